"""Walking the state graph: moves, successors and plans."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphmem.engine.advice.advisor import Advisor
from graphmem.identity import StateRef
from graphmem.learning.ranking import Choice
from graphmem.records import Move, Plan, StopReason
from graphmem.values.graph import END, UNFINISHED


class Branch(NamedTuple):
    """A move, and the number of the state that it leads to, or END or UNFINISHED."""

    move: Move
    next: int


def branches(advisor: Advisor, states: list[int], depth: int = 1) -> dict[int, dict[str, list[Branch]]]:
    """For each state acted in: its tried actions, best first, with their outcomes, likeliest first."""
    table, graph = advisor.snapshot.table, advisor.values.graph.select(np.array(states, np.int64))
    outcomes: dict[tuple[int, str], dict[int, list[float]]] = defaultdict(dict)
    pair = graph.outcome_pair
    columns = graph.states[graph.pair_owner[pair]], graph.action[pair], graph.next, graph.share
    for state, action, next, share, reward, seen in zip(
        *(column.tolist() for column in (*columns, graph.reward, graph.seen)), strict=True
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
        for state, choices in advisor.ranker().own_of(states).items()
    }


def successors(
    advisor: Advisor, ref: StateRef, action: str | None, depth: int, limit: float = math.inf
) -> list[Move]:
    """Breadth first. `action` restricts the first level only. No level starts past `limit` moves."""
    start = advisor.find_or_nearest(ref)
    moves: list[Move] = []
    level, seen = [] if start is None else [start], {start, END, UNFINISHED}
    for distance in range(1, depth + 1):
        if not level or len(moves) > limit:
            break
        expanded = branches(advisor, level, distance)
        found = [
            branch
            for state in level
            for tried, ways in expanded.get(state, {}).items()
            if distance > 1 or action in (None, tried)
            for branch in ways
        ]
        moves += [branch.move for branch in found]
        level = [state for state in dict.fromkeys(branch.next for branch in found) if state not in seen]
        seen.update(level)
    return moves


def plan(advisor: Advisor, ref: StateRef, max_steps: int) -> Plan | None:
    table = advisor.snapshot.table
    steps: list[Move] = []
    choices: list[Choice] = []
    visited = {advisor.snapshot.known(ref)}
    stop: StopReason | None = None
    while stop is None:
        ranked = advisor.rank(ref)
        if not ranked:
            return None
        choice = ranked[0]
        move, state = _likeliest(advisor, ref, choice)
        choices.append(choice)
        steps.append(replace(move, depth=len(steps) + 1))
        visited.add(choice.source)
        if state == END:
            stop = "end"
        elif not advisor.values.acted_in(state):
            stop = "dead_end"
        elif state in visited:
            stop = "loop"
        elif len(steps) == max_steps:
            stop = "limit"
        visited.add(state)
        ref = StateRef(table.text(state), table.key(state))
    return Plan(
        steps=steps,
        value=choices[0].value,
        probability=math.prod(move.probability for move in steps),
        support=min(move.count for move in steps),
        exact=all(choice.exact for choice in choices),
        stop_reason=stop,
    )


def _likeliest(advisor: Advisor, ref: StateRef, choice: Choice) -> Branch:
    if choice.source is not None:
        return branches(advisor, [choice.source])[choice.source][choice.action][0]
    # Rule 7 can advise an action that no similar state tried.
    untried = Move(
        state=ref.text or ref.key or "",
        state_key=ref.key,
        action=choice.action,
        next_state=None,
        next_state_key=None,
        probability=1.0,
        count=0,
        mean_reward=choice.mean_reward,
        value=choice.value,
        depth=1,
        unfinished=True,
    )
    return Branch(untried, UNFINISHED)


def _likeliest_first(move: Move) -> tuple[float, str, str]:
    return -round(move.probability, 9), move.next_state or "", move.next_state_key or ""
