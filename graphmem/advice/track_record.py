"""What an advised action really earned. Its value assumes the best choices after it; this does not."""

import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from graphmem.models.choices import Choice
from graphmem.models.steps import Steps
from graphmem.records.steps import TrackRecord
from graphmem.replica.revision import Past
from graphmem.replica.snapshot import Selection, Snapshot
from graphmem.timers import timed
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.solver import tidied


class TrackRecords:
    """The track records of one answer's choices, as of its snapshot, computed when one is first read.

    Callers keep advice for long, so the snapshot is held weakly: each revision's values take megabytes.
    """

    def __init__(self, snapshot: Snapshot, choices: Sequence[Choice]) -> None:
        self._records: list[TrackRecord] | Callable[[], list[TrackRecord]]
        self._records = partial(_work_out, weakref.ref(snapshot), snapshot.past, snapshot.selection, choices)
        self._lock = threading.Lock()

    def at(self, place: int) -> TrackRecord:
        """The track record of the choice at that place."""
        with self._lock:
            if callable(self._records):
                self._records = self._records()
            return self._records[place]


def _work_out(
    held: weakref.ref[Snapshot], past: Past, selection: Selection | None, choices: Sequence[Choice]
) -> list[TrackRecord]:
    """Each choice's mean return and number of episodes.

    An episode counts once, from the first time that it took the action in a voter's state.
    """
    if not choices:
        return []
    with past.held() as table:
        voters = [np.array(choice.voters, np.int64) for choice in choices]
        rows = table.rows_of(arrays.distinct(np.concatenate(voters)), past.settings.finished_only)
        rows = rows[selection.counted[rows]] if selection else rows
        state, action = table.rows["state"][rows], table.rows["action"][rows]
        taken = []
        for choice, own in zip(choices, voters, strict=True):
            places = np.flatnonzero(action == table.actions.numbers.get(choice.action, -1))
            in_voters = rows[places[arrays.among(state[places], own)]]
            taken.append(in_voters if choice.turns is None else np.sort(choice.turns))
        few = table.runs_from(arrays.distinct(np.concatenate(taken)), past.settings)
    if few:
        taken, steps, returns = list(map(few[0].searchsorted, taken)), few[1], few[1].returns()
    else:
        snapshot = held()
        steps, returns = snapshot.derived("returns", partial(_returns, past)) if snapshot else _returns(past)

    largest = max(steps.log.reward.max(initial=0), -steps.log.reward.min(initial=0))

    def record(rows: Ints) -> TrackRecord:
        runs = steps.runs[rows]
        order = runs.argsort(kind="stable")
        firsts = returns[rows[order[arrays.runs_of(runs[order])[:-1]]]]
        ended = firsts[~np.isnan(firsts)]
        if not len(ended):
            return TrackRecord(None, len(firsts))
        return TrackRecord(float(tidied(ended.sum() / len(ended), largest)), len(ended))

    return list(map(record, taken))


def _returns(past: Past) -> tuple[Steps, Floats]:
    with past.held() as table:
        steps = table.steps(past.settings)
    with timed("backup"):
        return steps, steps.returns()
