"""What an advised action really earned. Its value assumes the best choices after it; this does not."""

import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from graphmem.engine.runtime.snapshot import Past, Snapshot
from graphmem.engine.runtime.table import NO_EPISODE
from graphmem.learning.ranking import Choice
from graphmem.records import TrackRecord
from graphmem.timing import timed
from graphmem.values import arrays
from graphmem.values.backup import Values


class TrackRecords:
    """Those of one answer's choices, as of its snapshot. They take a second backup, so they wait to be read.

    Callers keep advice for long, so the snapshot is held weakly: each revision's values take megabytes.
    """

    def __init__(self, snapshot: Snapshot, choices: Sequence[Choice]) -> None:
        self._records: list[TrackRecord] | Callable[[], list[TrackRecord]]
        self._records = partial(_work_out, weakref.ref(snapshot), snapshot.past, choices)
        self._lock = threading.Lock()

    def at(self, place: int) -> TrackRecord:
        with self._lock:
            if callable(self._records):
                self._records = self._records()
            return self._records[place]


def _work_out(snapshot: weakref.ref[Snapshot], past: Past, choices: Sequence[Choice]) -> list[TrackRecord]:
    """Borrowed choices pool their voters'."""
    voters = [dict(choice.voters) for choice in choices]
    states = sorted({state for cast in voters for state in cast})
    observed = _observed(snapshot(), past).options(states)
    with past.held() as table:
        rows = table.rows_of(np.array(states, np.int64), table.counted(past.settings.finished_only))
        state_of, action_of, episode_of = (table.rows[name][rows] for name in ("state", "action", "episode"))
    episode_of = np.where(episode_of == NO_EPISODE, -1 - rows, episode_of)  # A lone step is an episode.

    def record(choice: Choice, weights: dict[int, float]) -> TrackRecord:
        action = table.actions.numbers.get(choice.action)
        q = {state: option.q for state in weights for option in observed[state] if option.action == action}
        if not q:
            return TrackRecord()
        episodes = episode_of[(action_of == action) & np.isin(state_of, list(q))]
        earned = sum(weights[state] * q[state] for state in q) / sum(weights[state] for state in q)
        return TrackRecord(earned, len(arrays.distinct(episodes)))

    return list(map(record, choices, voters))


def _observed(snapshot: Snapshot | None, past: Past) -> Values:
    """Q when the logged agent goes on as it did."""
    if snapshot:
        return snapshot.backed_up(observed=True)
    with past.held() as table:
        steps = table.steps(past.settings)
    with timed("backup"):
        return steps.values(observed=True)
