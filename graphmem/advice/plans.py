"""Plans that follow the best actions, and why a question has none."""

import math
from collections import Counter
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from graphmem.advice.moves import Branch, branches_of, trust
from graphmem.advice.road_map import road_map
from graphmem.models.choices import Choice
from graphmem.models.model import Chart
from graphmem.records.question import Question
from graphmem.records.steps import Move, Plan, StopReason
from graphmem.replica.narrowing import narrowed
from graphmem.replica.rules_in_force import Bans
from graphmem.replica.state_finder import states_like
from graphmem.replica.stored_log import StoredLog
from graphmem.replica.table import Table
from graphmem.values import arrays
from graphmem.values.backup import Values
from graphmem.values.graph import END, UNFINISHED
from graphmem.values.options import options_in
from graphmem.values.solver import FINEST
from graphmem.values.wary import wary

NO_ADVICE = "Nothing like this situation has been recorded."
_LIMITS = {
    "valid_actions": "The log shows no way that starts with one of the valid actions.",
    "avoid": "Every way that the log shows takes an action that is to be avoided.",
    "avoid_states": "Every way that the log shows may enter a state that is to be avoided.",
    "where": "The steps that have the `where` items show no way.",
    "horizon": "The best route has more steps than the horizon.",
}


def plan(
    log: StoredLog, question: Question, goal: str | None, max_steps: int, *, obeys_bans: bool = True
) -> Plan | None:
    """The route to `goal` or, with none, the likeliest path under the best actions. `log` is the whole."""
    log = narrowed(log, question, obeys_bans=obeys_bans)
    if goal is None:
        return _by_best_actions(log, question, max_steps)
    from graphmem.advice.routes import plan_to  # SciPy would slow a first answer.

    return plan_to(log, question, goal, max_steps)


def why_none(log: StoredLog, question: Question, goal: str | None) -> str | None:
    """Why `plan` gives nothing, in a sentence that quotes no stored text. `None` if it gives a plan."""
    if plan(log, question, goal, 1) is not None:
        return None
    limits = [name for name in _LIMITS if getattr(question, name) is not None]

    def without(*names: str, obeys_bans: bool = True) -> Plan | None:
        cleared: dict[str, Any] = dict.fromkeys(names)
        return plan(log, replace(question, **cleared), goal, 1, obeys_bans=obeys_bans)

    if limits and without(*limits) is not None:
        culprit = next((name for name in limits if without(name) is not None), None)
        return _LIMITS[culprit] if culprit else f"Together, {' and '.join(limits)} leave no way."
    if Bans.of(log.snapshot.head, question.context) and without(*limits, obeys_bans=False):
        return "Every way that the log shows takes an action that the owner has banned."
    if goal is None or log.model.place(log, question) is None:
        return NO_ADVICE
    if not len(states_like(log, goal).states):
        return "No state like the goal has been recorded."
    return "The log shows no way from this situation to the goal."


def _by_best_actions(log: StoredLog, question: Question, max_steps: int) -> Plan | None:
    """The question's valid actions restrict only the first step."""
    table, chart = log.names, log.model.chart(log, question.horizon)
    steps: list[Move] = []
    choices: list[Choice] = []
    nodes: list[int | None] = []
    visited = {chart.node(log.known(question)): 0}
    avoided = set(chart.nodes(log.barriers.states).tolist()) if log.barriers else set()
    ranked = log.rank(question)
    stop: StopReason | None = None if ranked else "end"
    while stop is None:
        choice = ranked[0]
        nodes.append(chart.node(choice.source))
        move, state = _likeliest(table, chart.values, question, choice, nodes[-1])
        visited.setdefault(nodes[-1], len(steps))
        choices.append(choice)
        steps.append(move)
        if state == END:
            stop = "end"
        elif not chart.values.acted_in(state):
            stop = "dead_end"
        elif state in visited:
            start = visited[state]
            more, stop = _round_and_out(
                log, chart, steps[start:], nodes[start:], state, max_steps - len(steps)
            )
            steps += more
        elif len(steps) == max_steps:
            stop = "limit"
        else:
            visited[state] = len(steps)
            text, key = table.text(state), table.key(state)
            question = replace(question, state=text, state_key=key, messages=None, valid_actions=None)
            is_situation = len(chart.members_of(state)) > 1
            # The state only stands for its situation, so its own record says little.
            ranked = log.rank(question, as_new=is_situation)
            # A step that is borrowed from an avoided state would be taken in it.
            allowed = (each for each in ranked if chart.node(each.source) not in avoided)
            ranked = [replace(each, exact=each.exact and not is_situation) for each in islice(allowed, 1)]
            stop = None if ranked else "dead_end"
    if not steps:
        return None
    first = choices[0]
    return Plan(
        steps=[replace(move, depth=depth) for depth, move in enumerate(steps, 1)],
        value=first.value,
        probability=math.prod(move.probability for move in steps),
        support=min(0 if move.unfinished else move.count for move in steps),
        exact=all(choice.exact for choice in choices),
        stop_reason=stop,
        downside=first.outlook.downside() if first.outlook else first.downside,
    )


def _round_and_out(
    log: StoredLog, chart: Chart, loop: list[Move], nodes: list[int | None], state: int, room: int
) -> tuple[list[Move], StopReason]:
    """What follows one round of a loop that is back at `state`, in at most `room` steps.

    One that gains goes on as often as an episode did, and then takes the best way to an end.
    """
    if sum(move.mean_reward for move in loop) <= FINEST * chart.values.scale:
        return [], "loop"
    from graphmem.advice.routes import graph_states, moves_along  # SciPy would slow a first answer.

    roads = road_map(log, chart)
    if (route := roads.roads.route(state, roads.ends)) is None:
        return [], "loop"
    values = wary(chart.values)
    part = values.graph.select(np.array(graph_states(roads, route), np.int64)).in_order()
    q = options_in(values, part).q[arrays.find(part.keys, roads.graph.keys[route.pairs])[0]]
    *way, last = moves_along(log.names, roads, route, q, len(route.pairs))
    way.append(replace(last, next_state=None, next_state_key=None))
    rounds = min(_most_rounds(log, chart, loop, nodes) - 1, max(room - len(way), 0) // len(loop))
    return (loop * rounds + way)[:room], "end" if len(way) <= room else "limit"


def _most_rounds(log: StoredLog, chart: Chart, loop: list[Move], nodes: list[int | None]) -> int:
    """How often one episode took every step of the loop, at most. It is at least 1."""
    fewest: Counter[int] | None = None
    for move, node in zip(loop, nodes, strict=True):
        rows, steps = log.steps_of(chart.members_of(END if node is None else node))
        rows = rows[steps.action[rows] == log.names.actions.numbers.get(move.action)]
        taken = Counter(log.steps().runs[rows].tolist())
        fewest = taken if fewest is None else fewest & taken
    return max((fewest or {}).values(), default=1)


def _likeliest(table: Table, values: Values, question: Question, choice: Choice, node: int | None) -> Branch:
    """The likeliest outcome of a choice at that node.

    A borrowed step's probability is lowered, since what came of it elsewhere need not come of it here.
    """
    graph = values.graph.select(np.array([] if node is None else [node], np.int64))
    graph = graph.only(np.flatnonzero(graph.action == table.actions.numbers.get(choice.action)))
    if len(graph.action):
        (ways,) = branches_of(table, graph, np.array([choice.value])).values()
        move, state = ways[0]
        trusted = 1 if choice.exact else trust(sum(way.move.count for way in ways))
        return Branch(replace(move, probability=move.probability * trusted), state)
    # A learned model can advise an action that no similar state tried.
    untried = Move(
        state=question.text or question.state_key or "",
        state_key=question.state_key,
        action=choice.action,
        next_state=None,
        next_state_key=None,
        probability=trust(0),
        count=0,
        mean_reward=choice.mean_reward,
        value=choice.value,
        depth=1,
        unfinished=True,
    )
    return Branch(untried, UNFINISHED)
