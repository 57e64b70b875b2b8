"""The log pooled by situation, and kept in step with it at the cost of the situations that change."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.models.model import Chart, LogView
from graphmem.models.situations.atlas import NOWHERE, Atlas, Placed
from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.condensed_graph import condensed
from graphmem.values.graph import Graph, build_graph

# An erased text must not stand for its situation, nor a dead end for one that was acted in.
_GONE, _REACHED, _ACTED_IN = range(3)
_MOST_CARRIED = 500


class Pooling(NamedTuple):
    """A log pooled by situation. `leaders` and `members` are as in a `Chart`, and `graph` is of the leaders.

    `nodes` has each situation's leader, or NOWHERE if none of its states counts. `standing` is by state.
    """

    placed: Placed
    nodes: Ints
    standing: NDArray[np.int8]
    leaders: Ints
    members: Ints
    graph: Graph

    def precedence(self, state: int) -> tuple[int, int, int]:
        """The key by which `members` are sorted."""
        return self.leaders.item(state), -self.standing.item(state), self.placed.rank.item(state)


def pooled(log: LogView, atlas: Atlas) -> Pooling:
    """Pool the whole log by the atlas's situations."""
    steps, exact = log.steps(), log.recorded().graph.whole
    rows = np.flatnonzero(steps.counted)
    placed = atlas.placed(log, steps.log.state[rows])
    standing = np.zeros(max(steps.states, len(placed.rank)), np.int8)
    standing[exact.next], standing[exact.states] = _REACHED, _ACTED_IN
    order = np.argsort(-standing[placed.states], kind="stable")
    order = order[(standing[placed.states[order]] > _GONE) & (placed.labels[order] != NOWHERE)]
    members, labels = placed.states[order], placed.labels[order]
    present, firsts = np.unique(labels, return_index=True)
    nodes, leaders = np.full(len(placed.centres), NOWHERE), np.arange(len(standing))
    nodes[present] = members[firsts]
    leaders[members] = nodes[labels]
    members = members[np.argsort(leaders[members], kind="stable")]
    graph = condensed(build_graph(steps.log, rows, steps.settings.half_life, leaders))
    return Pooling(placed, nodes, standing, leaders, members, graph)


def carried_on(earlier: Pooling, touched: Ints, log: LogView, atlas: Atlas) -> Pooling | None:
    """What `pooled` would give, worked out from an earlier pooling and the states touched since.

    It gives `None` where much has changed, or a situation has another leader.
    """
    values = log.values()
    if len(touched) > _MOST_CARRIED:
        return None
    rows, steps = log.steps_of(touched[atlas.lacks(touched)])
    placed = atlas.placed(log, steps.state[rows])
    size = max(len(earlier.leaders), len(values.ahead), len(placed.rank))
    now = earlier._replace(
        placed=placed,
        nodes=arrays.padded(earlier.nodes, len(placed.centres), NOWHERE),
        standing=arrays.padded(earlier.standing, size, _GONE),
        leaders=np.append(earlier.leaders, np.arange(len(earlier.leaders), size)),
    )
    was_led_by = now.leaders[touched]
    for state in touched.tolist():
        is_reached = values.acted_in(state) or len(values.graph.sources(np.array([state])))
        standing = _ACTED_IN if values.acted_in(state) else _REACHED if is_reached else _GONE
        if standing < now.standing[state] and state in now.nodes:
            return None
        now.standing[state] = standing
    members = _seated(now, earlier, touched)
    if members is None:
        return None

    moved = touched[now.leaders[touched] != was_led_by]
    nodes = np.concatenate([was_led_by, now.leaders[touched], now.leaders[values.graph.sources(moved)]])
    nodes, chart = arrays.distinct(nodes), Chart(values, values, now.leaders, members)
    states = [chart.members_of(node) for node in nodes[now.leaders[nodes] == nodes].tolist()]
    rows, steps = log.steps_of(np.concatenate([nodes[:0], *states]))
    anew = condensed(build_graph(steps, rows, log.settings.half_life, now.leaders))
    return now._replace(members=members, graph=earlier.graph.replacing(nodes, anew))


def _seated(now: Pooling, earlier: Pooling, touched: Ints) -> Ints | None:
    """Set the touched states' leaders in `now`, and give all members, or `None` if a leader is displaced."""
    placed, joining, leaving = now.placed, [], []
    for state in touched.tolist():
        if earlier.placed.label_of(state) != NOWHERE and earlier.standing[state] > _GONE:
            leaving.append(bisect_left(earlier.members, earlier.precedence(state), key=earlier.precedence))
        now.leaders[state] = state
        if placed.label_of(state) != NOWHERE and now.standing[state] > _GONE:
            joining.append(state)
    for state in sorted(joining, key=lambda state: now.precedence(state)[1:]):
        if now.nodes[label := placed.label_of(state)] == NOWHERE:
            now.nodes[label] = state
        now.leaders[state] = now.nodes[label]
        if now.precedence(state) < now.precedence(now.nodes[label]):
            return None
    staying = np.delete(earlier.members, leaving)
    joining.sort(key=now.precedence)
    places = [bisect_left(staying, now.precedence(state), key=now.precedence) for state in joining]
    return np.insert(staying, places, joining)
