"""Walks through the state graph, level by level: what follows a state, and what leads to it."""

from collections import Counter
from dataclasses import replace

import numpy as np

from graphmem.advice.moves import Branch, branches, branches_of
from graphmem.advice.road_map import RoadMap, road_map
from graphmem.records.question import Question
from graphmem.records.steps import Listing, Move
from graphmem.replica.state_finder import states_near
from graphmem.replica.stored_log import StoredLog
from graphmem.replica.table import Table
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Values
from graphmem.values.graph import END, UNFINISHED, Graph


def successors(
    log: StoredLog, question: Question, action: str | None, depth: int, limit: int | None
) -> Listing[Move]:
    """The moves within `depth` steps of the question's state, breadth first.

    `action` and the question's valid actions restrict only the first level.
    """
    start, valid = log.model.place(log, question), question.valid_actions
    values, moves = log.values(question.horizon), list[Move]()
    level, seen = [] if start is None else [start], {start, END, UNFINISHED}
    for distance in range(1, depth + 1):
        if not level or (limit is not None and len(moves) > limit):
            break
        expanded = branches(log.names, values, level, distance)
        found = [
            branch
            for state in level
            for tried, ways in expanded.get(state, {}).items()
            if distance > 1 or (action in (None, tried) and (valid is None or tried in valid))
            for branch in ways
        ]
        moves += [branch.move for branch in found]
        level = [state for state in dict.fromkeys(branch.next for branch in found) if state not in seen]
        seen.update(level)
    return Listing.of(moves, limit)


def predecessors(log: StoredLog, question: Question, depth: int, limit: int | None) -> Listing[Move]:
    """The moves from which the question's state is within `depth` steps, breadth first, in the model's graph.

    The question's valid actions restrict only the moves into that state.
    """
    known, valid = log.find(question), question.valid_actions
    states = states_near(log, question).states if known is None else np.array([known])
    chart = log.model.chart(log, question.horizon)
    roads, moves = road_map(log, chart), list[Move]()
    level, seen = [chart.nodes(states)] if len(states) else [], set(chart.nodes(states).tolist())
    for distance in range(1, depth + 1):
        if not level or (limit is not None and len(moves) > limit):
            break
        found = [
            branch
            for ways in arrivals(log.names, roads, level, distance, is_last=distance == 1)
            for branch in ways
            if distance > 1 or valid is None or branch.move.action in valid
        ]
        moves += [branch.move for branch in found]
        earlier = [state for state in dict.fromkeys(branch.next for branch in found) if state not in seen]
        level = [np.array([state]) for state in earlier]
        seen.update(earlier)
    return Listing.of(moves, limit)


def arrivals(
    table: Table, roads: RoadMap, places: list[Ints], depth: int = 1, *, is_last: bool = True
) -> list[list[Branch]]:
    """For each place, which is some nodes, the moves into it, commonest first. `next` is where each starts.

    A move's probability is its share of them. One that ended an episode counts only if the place `is_last`.
    """
    place_of = {
        node: at for at, own in enumerate(places) for node in (roads.nodes(own) if is_last else own).tolist()
    }
    nodes = np.array(sorted(place_of), np.int64)
    graph = roads.graph.select(arrays.distinct(roads.graph.sources.of(nodes)))
    graph = graph.only(arrays.distinct(graph.outcome_pair[arrays.find(nodes, graph.next)[1]]))
    ways = branches_of(table, graph, _values_of(graph, roads), depth, size=roads.size, into=place_of)
    moves: list[dict[tuple[int, str, int], Move]] = [{} for _ in places]
    totals = Counter[int]()
    for (state, action), own in ways.items():
        for move, next in own:
            found, key = moves[place_of[next]], (state, action, next % roads.size)
            totals[place_of[next]] += move.count
            found[key] = _together(found[key], move) if key in found else move
    return [
        sorted(
            (
                Branch(replace(move, probability=move.count / totals[at]), key[0])
                for key, move in found.items()
            ),
            key=lambda each: (-each.move.count, each.move.state, each.move.action, each.move.next_state),
        )
        for at, found in enumerate(moves)
    ]


def _together(one: Move, other: Move) -> Move:
    """A move that sometimes ended its episode, and sometimes did not."""
    count = one.count + other.count
    earned = one.count * one.mean_reward + other.count * other.mean_reward
    return replace(one, count=count, mean_reward=earned / count)


def _values_of(graph: Graph, roads: RoadMap) -> Floats:
    """The plain Q of those pairs. One that barriers leave with no way on keeps the Q that it has without."""

    def looked_up(values: Values, otherwise: Floats) -> Floats:
        own = values.graph.select(graph.states).in_order()
        places, is_found = arrays.find(own.keys, graph.keys)
        return np.where(is_found, np.append(values.tidied(values.q(own)), 0)[places], otherwise)

    return looked_up(roads.chart.values, looked_up(roads.chart.recorded, graph.mean_reward))
