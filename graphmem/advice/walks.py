"""Walks through the state graph: moves, successors and plans."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphmem.models.choices import Choice
from graphmem.models.ranker import Ranker
from graphmem.records.question import Question
from graphmem.records.steps import Move, Plan, StopReason
from graphmem.replica.stored_log import StoredLog
from graphmem.replica.table import Table
from graphmem.values.backup import Values
from graphmem.values.graph import END, UNFINISHED


class Branch(NamedTuple):
    """A move, and the number of the state that it leads to, or END or UNFINISHED."""

    move: Move
    next: int


def branches(
    table: Table, values: Values, states: list[int], depth: int = 1, only: str | None = None
) -> dict[int, dict[str, list[Branch]]]:
    """For each state that was acted in, its actions, best first, with their outcomes, likeliest first."""
    graph = values.graph.select(np.array(states, np.int64))
    outcomes: dict[tuple[int, str], dict[int, list[float]]] = defaultdict(dict)
    pair = graph.outcome_pair
    columns = graph.states[graph.pair_owner[pair]], graph.action[pair], graph.next, graph.share
    wanted = slice(None) if only is None else graph.action[pair] == table.actions.numbers[only]
    for state, action, next, share, reward, seen in zip(
        *(column[wanted].tolist() for column in (*columns, graph.reward, graph.seen)), strict=True
    ):
        totals = outcomes[state, table.actions.items[action]].setdefault(next, [0, 0, 0])
        totals[:] = totals[0] + share, totals[1] + share * reward, totals[2] + seen

    def branches_of(state: int, choice: Choice) -> list[Branch]:
        ways = outcomes[state, choice.action]
        if len(ways) > 1:
            ways.pop(UNFINISHED, None)
        whole = sum(share for share, _, _ in ways.values())
        found = [
            Branch(
                Move(
                    state=table.label(state),
                    state_key=table.key(state),
                    action=choice.action,
                    next_state=table.label(next) if next > UNFINISHED else None,
                    next_state_key=table.key(next),
                    probability=share / whole,
                    count=int(seen),
                    mean_reward=earned / share,
                    value=choice.value,
                    depth=depth,
                    unfinished=next == UNFINISHED,
                ),
                next,
            )
            for next, (share, earned, seen) in ways.items()
        ]
        return sorted(found, key=lambda branch: _likeliest_first(branch.move))

    return {
        state: {choice.action: branches_of(state, choice) for choice in choices}
        for state, choices in Ranker(values, table.action_names, None if only is None else {only})
        .own_of(states)
        .items()
    }


def successors(
    log: StoredLog, question: Question, action: str | None, depth: int, limit: int | None
) -> list[Move]:
    """The moves within `depth` steps of the question's state, breadth first.

    `action` and the question's valid actions restrict only the first level.
    """
    start, valid, values = (
        log.model.place(log, question),
        question.valid_actions,
        log.values(question.horizon),
    )
    moves: list[Move] = []
    level, seen = [] if start is None else [start], {start, END, UNFINISHED}
    for distance in range(1, depth + 1):
        if not level or (limit is not None and len(moves) >= limit):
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
    return moves[:limit]


def plan(log: StoredLog, question: Question, max_steps: int) -> Plan | None:
    """The likeliest path under the best actions through the model's graph, or `None` with no advice.

    The question's valid actions restrict only the first step.
    """
    table, chart = log.names, log.model.chart(log, question.horizon)
    steps: list[Move] = []
    choices: list[Choice] = []
    visited = {chart.node(log.known(question))}
    ranked = log.rank(question)
    stop: StopReason | None = None
    while stop is None:
        if not ranked:
            return None
        choice = ranked[0]
        node = chart.node(choice.source)
        move, state = _likeliest(table, chart.values, question, choice, node)
        choices.append(choice)
        steps.append(replace(move, depth=len(steps) + 1))
        visited.add(node)
        if state == END:
            stop = "end"
        elif not chart.values.acted_in(state):
            stop = "dead_end"
        elif state in visited:
            stop = "loop"
        elif len(steps) == max_steps:
            stop = "limit"
        else:
            visited.add(state)
            text, key = table.text(state), table.key(state)
            question = replace(question, state=text, state_key=key, messages=None, valid_actions=None)
            is_situation = len(chart.members_of(state)) > 1
            # The state only stands for its situation, so its own record says little.
            ranked = log.model.borrowed(log, question) if is_situation else log.rank(question)
            ranked = [replace(each, exact=each.exact and not is_situation) for each in ranked[:1]]
    return Plan(
        steps=steps,
        value=choices[0].value,
        probability=math.prod(move.probability for move in steps),
        support=min(0 if move.unfinished else move.count for move in steps),
        exact=all(choice.exact for choice in choices),
        stop_reason=stop,
    )


def _likeliest(table: Table, values: Values, question: Question, choice: Choice, node: int | None) -> Branch:
    """The likeliest outcome of a choice at that node.

    A borrowed step's probability is lowered, since what came of it elsewhere need not come of it here.
    """
    if node is not None:
        ways = branches(table, values, [node], only=choice.action)[node][choice.action]
        move, state = ways[0]
        trust = 1 if choice.exact else _trust(sum(way.move.count for way in ways))
        return Branch(replace(move, probability=move.probability * trust), state)
    # A learned model can advise an action that no similar state tried.
    untried = Move(
        state=question.text or question.state_key or "",
        state_key=question.state_key,
        action=choice.action,
        next_state=None,
        next_state_key=None,
        probability=_trust(0),
        count=0,
        mean_reward=choice.mean_reward,
        value=choice.value,
        depth=1,
        unfinished=True,
    )
    return Branch(untried, UNFINISHED)


def _trust(sightings: int) -> float:
    """How far to trust a step that was seen so often elsewhere, by Laplace's rule of succession."""
    return (sightings + 1) / (sightings + 2)


def _likeliest_first(move: Move) -> tuple[float, str, str]:
    return -round(move.probability, 9), move.next_state or "", move.next_state_key or ""
