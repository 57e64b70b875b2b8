"""What an advised action really earned. Its value assumes the best choices after it; this does not."""

import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from graphmem.engine.runtime.snapshot import Past, Snapshot
from graphmem.learning.choices import Choice
from graphmem.learning.steps import Steps
from graphmem.records import TrackRecord
from graphmem.timing import timed
from graphmem.values.arrays import Floats


class TrackRecords:
    """Those of one answer's choices, as of its snapshot. They are costly, so they wait to be read.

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


def _work_out(held: weakref.ref[Snapshot], past: Past, choices: Sequence[Choice]) -> list[TrackRecord]:
    """An episode counts once, from the first time that it took the action in a voter's state."""
    snapshot = held()
    steps, returns = snapshot.derived("returns", partial(_returns, past)) if snapshot else _returns(past)
    is_voter = np.zeros(steps.states, bool)
    for choice in choices:
        is_voter[np.array(choice.voters, np.int64)] = True
    rows = np.flatnonzero(is_voter[steps.log.state] & steps.counted)
    action = steps.log.action[rows]

    def record(choice: Choice) -> TrackRecord:
        taken = rows[action == past.table.actions.numbers.get(choice.action, -1)]
        taken = taken[np.isin(steps.log.state[taken], choice.voters)]
        firsts = taken[np.unique(steps.runs[taken], return_index=True)[1]]
        ended = returns[firsts][~np.isnan(returns[firsts])]
        return TrackRecord(float(ended.mean()), len(ended)) if len(ended) else TrackRecord(None, len(firsts))

    return list(map(record, choices))


def _returns(past: Past) -> tuple[Steps, Floats]:
    with past.held() as table:
        steps = table.steps(past.settings)
    with timed("backup"):
        return steps, steps.returns()
