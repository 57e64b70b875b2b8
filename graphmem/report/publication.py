"""Writes a policy's map and values where the database's own UI can show them."""

from collections.abc import Mapping
from typing import Literal

from graphmem import checks
from graphmem.advice.moves import branches
from graphmem.errors import NotFoundError
from graphmem.records.maps import MAP_NODES
from graphmem.records.reports import PublishReport
from graphmem.records.selection import Selection
from graphmem.records.steps import Situation
from graphmem.replica.core import Core
from graphmem.replica.stored_log import StoredLog
from graphmem.replica.table import Table
from graphmem.report.maps import policy_map
from graphmem.report.runs import runs_of
from graphmem.report.situations import situations
from graphmem.report.summary import habits_of
from graphmem.store.documents import PublishedGraph, PublishedMap, PublishedMove, PublishedState
from graphmem.values.backup import Values
from graphmem.values.graph import END, UNFINISHED

_STOPS: dict[int, Literal["end", "unfinished"]] = {END: "end", UNFINISHED: "unfinished"}


def publish(core: Core, policy: str) -> PublishReport:
    def attempt() -> PublishReport:
        # Read before the graph, so that any erasure which the graph may have missed makes it stale.
        head = core.store.head(policy)
        if head is None:
            raise NotFoundError(
                f"There is no policy {checks.quoted(policy)} to publish. Check its name.", field="policy"
            )
        log = StoredLog(core, core.snapshot(policy))
        states, learned = _graph(log.names, log.values(), {}), PublishedGraph([], [])
        if found := situations(log):
            learned = _graph(log.names, log.model.chart(log, None).values, found)
        view = core.store.publish(head, states, learned, _map(core, log))
        return PublishReport(
            states=len(states.states),
            moves=len(states.moves),
            situations=len(learned.states),
            map_start=view.start if view else None,
            map_depth=view.depth if view else None,
        )

    return core.retrying(attempt)


def _map(core: Core, log: StoredLog) -> PublishedMap:
    runs = runs_of(core, log.snapshot)
    everything = runs.selected(Selection())
    habits, _ = habits_of(runs, log, everything)
    return PublishedMap(policy_map(runs, log, everything, MAP_NODES), habits)


def _graph(table: Table, values: Values, situations: Mapping[int, Situation]) -> PublishedGraph:
    places: dict[int, int] = {}
    moves, best = [], {}
    for state, actions in branches(table, values, values.graph.whole.states.tolist()).items():
        source, best[state] = places.setdefault(state, len(places)), next(iter(actions))
        for move, target in (branch for ways in actions.values() for branch in ways):
            end = _STOPS[target] if target in _STOPS else places.setdefault(target, len(places))
            moves.append(
                PublishedMove(
                    source, end, move.action, move.probability, move.value, move.count, move.mean_reward
                )
            )

    def vertex(state: int) -> PublishedState:
        text, key = table.label(state), table.key(state)
        if situation := situations.get(state):
            return PublishedState(text, key, situation.value, situation.best_action, situation.wordings)
        return PublishedState(
            text,
            key,
            values.tidy(float(values.summary.best[state])) if state in best else None,
            best.get(state),
        )

    return PublishedGraph(list(map(vertex, places)), moves)
