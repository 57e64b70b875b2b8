"""What got past each error of a report's chats, as their exit codes show it with no ratings."""

from collections import Counter
from functools import cached_property

import numpy as np

from graphmem.models.fixes.history import Session
from graphmem.models.fixes.sessions import Meeting
from graphmem.notes.held_history import history_of
from graphmem.notes.notebook import Notebook
from graphmem.replica.core import Core
from graphmem.replica.snapshot import Snapshot
from graphmem.report.runs import Runs
from graphmem.values.arrays import Ints, Mask

# A lesson ends in a count of the latest sessions of one project, which are not the report's episodes.
_LESSONS_COUNT = ": that worked in "


def sessions_of(snapshot: Snapshot) -> dict[int, Session]:
    """The policy's chats, by their episodes' numbers."""
    if not snapshot.table.may_hold_chats:
        return {}
    with history_of(snapshot) as history:
        return dict(history.sessions)


class Mends:
    def __init__(self, core: Core, snapshot: Snapshot, runs: Runs, sessions: dict[int, Session]) -> None:
        self._core, self._snapshot, self._runs, self._sessions = core, snapshot, runs, sessions

    @cached_property
    def is_stopped(self) -> Mask:
        """For each place, whether it is a turn of which no call ran."""
        runs, found = self._runs, np.zeros(len(self._runs.run), bool)
        stopped = {episode: each.stopped for episode, each in self._sessions.items() if each.stopped}
        for run in np.flatnonzero(np.isin(runs.episode, list(stopped))).tolist():
            own = runs.places(run)
            found[own] = np.isin(own - own[0], stopped[int(runs.episode[run])])
        return found

    def at(self, places: Ints) -> dict[int, tuple[Session, Meeting]]:
        """By run, its first meeting with the error at any of those places."""
        runs, found = self._runs, dict[int, tuple[Session, Meeting]]()
        for place, run in zip(places.tolist(), runs.run[places].tolist(), strict=True):
            if run not in found and (session := self._sessions.get(int(runs.episode[run]))):
                own = (each for each in session.meetings if each.place == place - runs.starts[run])
                if meeting := next(own, None):
                    found[run] = session, meeting
        return found

    def fix(self, met: list[tuple[Session, Meeting]]) -> str | None:
        """The fix for the commonest error among those meetings, in words, with how many of them took it.

        It is `None` if that error has no fix, or none of them took it.
        """
        for (project, subject, error), _ in Counter(
            (s.project, m.subject, m.error) for s, m in met
        ).most_common(1):
            notebook = Notebook(self._core, self._snapshot, self._runs.audience, project=project)
            if found := notebook.fix(subject, error):
                ways = set.intersection(*(_ways(each.meeting(error)) for each in found.sources))
                if count := sum(ways <= _ways(meeting) for _, meeting in met):
                    advice = found.lesson.rpartition(_LESSONS_COUNT)[0]
                    return f"Of those, {count:,} used this fix: {advice[:1].lower()}{advice[1:]}."
        return None


def _ways(meeting: Meeting) -> set[int]:
    return {way.key for way in meeting.ways}
