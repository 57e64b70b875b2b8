"""A graph's outcomes as the `Move`s that callers get."""

from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

import numpy as np

from graphmem.models.ranker import Ranker
from graphmem.records.steps import Move
from graphmem.replica.table import Table
from graphmem.values import arrays
from graphmem.values.arrays import Floats, sums
from graphmem.values.backup import Values
from graphmem.values.graph import UNFINISHED, Graph
from graphmem.values.solver import FINEST
from graphmem.values.wary import wary


class Branch(NamedTuple):
    """A move, and the number of the state that it leads to, or END or UNFINISHED."""

    move: Move
    next: int


def branches_of(
    table: Table,
    graph: Graph,
    q: Floats,
    depth: int = 1,
    *,
    size: int = 2**31,
    into: Container[int] | None = None,
) -> dict[tuple[int, str], list[Branch]]:
    """By state and action, the graph's moves, likeliest first: all, or only those `into` some states.

    `q` has the pairs' values. A next state's number may have `size` added, which marks an episode's end.
    """
    starts = arrays.runs_of(graph.outcome_pair, graph.next)
    pair, share = graph.outcome_pair[starts[:-1]], sums(graph.share, starts)
    earned, largest = (
        sums(graph.share * graph.reward, starts),
        sums(graph.share * np.abs(graph.reward), starts),
    )
    reward = np.where(np.abs(earned) > FINEST * largest, earned / share, 0)
    columns = graph.states[graph.pair_owner[pair]], graph.action[pair], graph.next[starts[:-1]], q[pair]
    figures = sums(graph.flow, starts), sums(graph.seen, starts), reward
    found: dict[tuple[int, str], list[Branch]] = defaultdict(list)
    for state, action, next, value, chance, seen, mean_reward in zip(
        *(column.tolist() for column in (*columns, *figures)), strict=True
    ):
        if chance and (into is None or next in into):
            move = Move(
                state=table.label(state),
                state_key=table.key(state),
                action=table.actions.items[action],
                next_state=table.label(next % size) if next > UNFINISHED else None,
                next_state_key=table.key(next % size),
                probability=1.0 if chance > 1 - FINEST else chance,
                count=seen,
                mean_reward=mean_reward,
                value=value,
                depth=depth,
                unfinished=next == UNFINISHED,
            )
            found[state, move.action].append(Branch(move, next))
    return {pair: sorted(ways, key=_likeliest_first) for pair, ways in found.items()}


def branches(
    table: Table, values: Values, states: list[int], depth: int = 1
) -> dict[int, dict[str, list[Branch]]]:
    """For each state that was acted in, its actions, best first, with their outcomes under plain values."""
    graph = values.graph.select(np.array(states, np.int64))
    ways = branches_of(table, graph, values.tidied(values.q(graph)), depth)
    return {
        state: {action: ways[state, action] for action in ranking.actions()}
        for state, ranking in Ranker(wary(values), table.action_names, None).own_of(states).items()
    }


def trust(sightings: int) -> float:
    """How far to trust a step that was seen so often elsewhere, by Laplace's rule of succession."""
    return (sightings + 1) / (sightings + 2)


def _likeliest_first(branch: Branch) -> tuple[float, str, str]:
    move = branch.move
    return -round(move.probability, 9), move.next_state or "", move.next_state_key or ""
