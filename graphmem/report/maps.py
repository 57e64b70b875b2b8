"""Builds a policy's map: a small graph of which way its runs went, and how they ended."""

from typing import Any, NamedTuple

import numpy as np

from graphmem.chats.actions import Deed
from graphmem.chats.masks import GAP
from graphmem.models.chats.traits import CHIEFLY, REPLY
from graphmem.models.steps import NO_EPISODE
from graphmem.records.identity import action_id
from graphmem.records.maps import MapEdge, MapNode, MapNodeKind, PolicyMap
from graphmem.replica.stored_log import StoredLog
from graphmem.report.excerpts import (
    action_label,
    clipped,
    names_of_uses,
    numbered,
    state_labels,
)
from graphmem.report.keys import key
from graphmem.report.runs import Runs
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import END, UNFINISHED

_START, _END = 0, 1
_EDGES_PER_NODE = 2
_LABEL = 300


class Ways(NamedTuple):
    """Every passage of a run along an edge of the map, as columns. `place` is the place of its step.

    `source` and `target` are each a use's checksum, a state's id, `_START` or `_END`. `action` is an action's
    id, or 0.
    """

    place: Ints
    source: Ints
    target: Ints
    action: Ints


def ways_of(runs: Runs, log: StoredLog) -> Ways:
    def compute() -> Ways:
        parts = [*_of_chats(runs), *_of_steps(runs, log)]
        return Ways(
            *(np.concatenate([np.broadcast_to(way[at], len(way[0])) for way in parts]) for at in range(4))
        )

    return log.derived("ways", compute)


def policy_map(runs: Runs, log: StoredLog, chosen: Mask, limit: int) -> PolicyMap:
    """Map the `chosen` runs by their `limit` most used nodes.

    It has each node's main edges in and out, and then the most used edges among those nodes.
    """
    every = ways_of(runs, log)
    ways = Ways(*(column[chosen[runs.run[every.place]]] for column in every))
    run, size = runs.run[ways.place], len(ways.place)
    codes, ends = np.unique(np.append(ways.source, ways.target), return_inverse=True)
    actions = np.unique(ways.action, return_inverse=True)[1]
    pairs = np.unique(ends[:size] * len(codes) + ends[size:], return_inverse=True)[1]
    _, firsts, edges = np.unique(pairs << 32 | actions, return_index=True, return_inverse=True)
    nodes, links = _Traffic(runs, ends, np.tile(run, 2)), _Traffic(runs, edges, run)

    busiest, is_stop = np.argsort(-nodes.episodes, kind="stable"), np.isin(codes, (_START, _END))
    is_shown = is_stop.copy()
    is_shown[busiest[~is_stop[busiest]][:limit]] = True
    source, target = ends[firsts], ends[size + firsts]
    among = np.argsort(-links.episodes, kind="stable")
    among = among[is_shown[source[among]] & is_shown[target[among]]]
    is_main, onward = np.zeros(len(among), bool), np.flatnonzero(source[among] != target[among])
    for end in (source, target):
        is_main[onward[np.unique(end[among[onward]], return_index=True)[1]]] = True
    among = among[is_main | (np.cumsum(~is_main) <= _EDGES_PER_NODE * limit - is_main.sum())]

    shown = busiest[is_shown[busiest]].tolist()
    names = _names(runs, log, codes[shown].tolist())
    return PolicyMap(
        nodes=[MapNode(key=key("node", codes[at]), **names[codes[at]], **nodes.of(at)) for at in shown],
        edges=[
            MapEdge(
                key=key("edge", *(column[firsts[at]] for column in ways[1:])),
                label=_action_at(runs, ways.place[firsts[at]]) if ways.action[firsts[at]] else "",
                source=key("node", codes[source[at]]),
                target=key("node", codes[target[at]]),
                **links.of(at),
            )
            for at in among.tolist()
        ],
        all_nodes=len(codes),
        all_edges=len(firsts),
    )


class _Traffic:
    """Counts the runs through each node or edge.

    `parts` and `run` pair its number with a run that used it.
    """

    def __init__(self, runs: Runs, parts: Ints, run: Ints) -> None:
        pairs = arrays.distinct(parts << 32 | run)
        self._runs, self._run, self.episodes = runs, pairs & 0xFFFFFFFF, np.bincount(pairs >> 32)
        self._starts = arrays.starts_of(self.episodes)

    def of(self, part: int) -> dict[str, Any]:
        runs, own = self._runs, self._run[self._starts[part] : self._starts[part + 1]]
        rated = runs.rating[own[runs.is_rated[own]]]
        return {
            "episodes": len(own),
            "succeeded": int(runs.succeeded[own].sum()),
            "failed": int(runs.failed[own].sum()),
            "mean_reward": float(rated.mean()) if len(rated) else None,
        }


def _of_chats(runs: Runs) -> list[tuple[Any, ...]]:
    """The columns of `Ways` for chats, with an edge from each call of a turn to each call of the next.

    Replies before the last turn are left out, because they would only be a hub that everything passes.
    """
    is_shown = runs.is_turn & ((runs.deed != REPLY) | (np.diff(runs.run, append=-1) != 0))
    uses, turns = (runs.how == CHIEFLY) & is_shown[runs.use_place], np.flatnonzero(is_shown)
    place, used = runs.use_place[uses], runs.used[uses]
    turn, starts = turns.searchsorted(place), place.searchsorted(np.append(turns, len(runs.run)))
    is_first = (np.diff(runs.run[turns], prepend=-1) != 0)[turn]
    is_last = (np.diff(runs.run[turns], append=-1) != 0)[turn]
    later = np.flatnonzero(~is_first)
    earlier, spans = arrays.gather(starts, turn[later] - 1)
    later = later.repeat(np.diff(spans))
    return [
        (place[is_first], _START, used[is_first], 0),
        (place[later], used[earlier], used[later], 0),
        (place[is_last], used[is_last], _END, 0),
    ]


def _of_steps(runs: Runs, log: StoredLog) -> list[tuple[Any, ...]]:
    places = np.flatnonzero(~runs.is_turn)
    if not len(places):
        return []
    steps, rows, chart = runs.steps.log, runs.rows[places], log.model.chart(log, None)
    place_of = np.full(len(steps.state), -1)
    place_of[rows] = places
    links = np.flatnonzero(place_of[steps.link_source] >= 0)
    unlinked = np.setdiff1d(rows, steps.link_source[links])
    sources = np.append(unlinked, steps.link_source[links])
    targets = np.append(steps.next[unlinked], steps.state[steps.link_target[links]])
    known = arrays.distinct(np.append(steps.state[rows], targets[targets > UNFINISHED]))
    states = np.full(known[-1] + 1, _END)
    states[known] = runs.table.ids_of(chart.nodes(known))
    actions = np.array([action_id(runs.policy, name) for name in list(runs.table.action_names)], np.int64)
    firsts = runs.firsts(places)
    firsts = firsts[runs.episode[runs.run[firsts]] != NO_EPISODE]
    return [
        (firsts, _START, states[steps.state[runs.rows[firsts]]], 0),
        (place_of[sources], states[steps.state[sources]], states[targets], actions[steps.action[sources]]),
    ]


def _action_at(runs: Runs, place: int) -> str:
    return clipped(
        action_label(runs, runs.table.action_names[runs.steps.log.action[runs.rows[place]]]), _LABEL
    )


def _names(runs: Runs, log: StoredLog, codes: list[int]) -> dict[int, dict[str, Any]]:
    deeds, states = (
        names_of_uses(runs, codes),
        {code: runs.table.states.numbers.get(code, END) for code in codes},
    )
    labels = state_labels(runs, [state for state in states.values() if state != END])

    def name(code: int) -> tuple[str, MapNodeKind]:
        if code in (_START, _END):
            return ("start", "start") if code == _START else ("end", "end")
        if (state := states[code]) != END:
            kind: MapNodeKind = (
                "situation" if len(log.model.chart(log, None).members_of(state)) > 1 else "state"
            )
            return f"a {kind}" if labels[state] == GAP else clipped(labels[state], _LABEL), kind
        deed = deeds.get(code, Deed(("(deleted)",)))
        if deed.is_command:
            return clipped(deed.action, _LABEL) if deed.names else "a command", "command"
        return (clipped(deed.action, _LABEL), "tool") if deed.names else ("last reply", "reply")

    named = list(map(name, codes))
    shown = numbered((kind, label) for label, kind in named)
    return {
        code: {"label": label, "kind": kind}
        for code, label, (_, kind) in zip(codes, shown, named, strict=True)
    }
