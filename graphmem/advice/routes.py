"""Plans that lead to a goal, and the reason where there is none."""

from dataclasses import replace

import numpy as np

from graphmem.advice.moves import branches_of, trust
from graphmem.advice.road_map import RoadMap, road_map
from graphmem.records.question import Question
from graphmem.records.steps import Move, Plan
from graphmem.replica.state_finder import states_like
from graphmem.replica.stored_log import StoredLog
from graphmem.replica.table import Table
from graphmem.values.arrays import Floats
from graphmem.values.backup import back_up
from graphmem.values.graph import FIRST_STATE
from graphmem.values.lookahead import nothing_ahead
from graphmem.values.outlook import Outlook
from graphmem.values.routes import Route, on_its_own


def plan_to(log: StoredLog, question: Question, goal: str, max_steps: int) -> Plan | None:
    """The best route from the question's state to one like `goal`, or `None` if the log shows none.

    A route of more steps than the question's horizon is none.
    """
    start, (goals, is_exact) = log.model.place(log, question), states_like(log, goal)
    if start is None or not len(goals):
        return None
    chart, valid = log.model.chart(log, None), question.valid_actions
    roads, first = road_map(log, chart), None
    if valid is not None:
        first = np.array([action in valid for action in log.names.action_names])
    node, nodes = int(chart.nodes(np.array([start]))[0]), roads.nodes(goals)
    route = roads.roads.route(node, nodes[nodes < roads.roads.size], first)
    if route is None or len(route.pairs) > (question.horizon or np.inf):
        return None

    is_known = log.find(question) is not None
    if not len(route.pairs):
        is_exact &= is_known and start in goals
        return Plan(
            steps=[], value=0, probability=1, support=0, exact=is_exact, stop_reason="goal", downside=0
        )
    graph, states = on_its_own(roads.graph, route)
    values = back_up(graph, nothing_ahead(FIRST_STATE + len(graph.states)), log.settings.discount)
    steps = moves_along(log.names, roads, route, values.tidied(values.ahead[states]), max_steps)
    value = downside = steps[0].value
    if graph.varied.any():
        downside = Outlook(values, int(graph.action[-1]), value, [int(states[0])]).downside()
    is_pooled = chart.leaders is not None and any(
        len(chart.fellows(s)) > 1 for s in graph_states(roads, route)
    )
    return Plan(
        steps=steps,
        value=value,
        probability=route.chance * (1 if is_known else trust(steps[0].count)),
        support=min(move.count for move in steps),
        exact=is_exact and is_known and not is_pooled,
        stop_reason="goal" if len(steps) == len(route.pairs) else "limit",
        downside=downside,
    )


def graph_states(roads: RoadMap, route: Route) -> list[int]:
    """The state in which each of the route's steps is taken."""
    return list(roads.graph.states[roads.graph.pair_owner[route.pairs]].tolist())


def moves_along(table: Table, roads: RoadMap, route: Route, values: Floats, limit: int) -> list[Move]:
    """The route's first `limit` steps, with those values."""
    pairs, reached = route.pairs[:limit], route.reached[:limit].tolist()
    graph = roads.graph.only(np.unique(pairs))
    ways = branches_of(table, graph, graph.mean_reward, size=roads.size, into=set(reached))
    actions = (table.actions.items[action] for action in roads.graph.action[pairs].tolist())
    taken = zip(graph_states(roads, route), actions, reached, values.tolist(), strict=False)
    return [
        replace(next(way.move for way in ways[state, action] if way.next == to), value=value, depth=depth)
        for depth, (state, action, to, value) in enumerate(taken, 1)
    ]
