"""A snapshot's chats as the models see them."""

from collections.abc import Mapping

from graphmem.models.chats.features import Run
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.stored import Ratings
from graphmem.models.chats.turns import Likeness
from graphmem.records.reports import JudgeTrial
from graphmem.records.steps import PolicySettings
from graphmem.replica.chat_slot import Revision
from graphmem.replica.snapshot import Snapshot
from graphmem.store.documents import Head
from graphmem.values.arrays import Ints, Mask


def revision_at(snapshot: Snapshot, head: Head, settings: PolicySettings) -> Revision:
    with snapshot.past.held() as table:
        revised, chatty = table.rows["revised"].copy(), table.rows.lend("chatty")
        return Revision(head, snapshot.table, table.steps(settings), revised, chatty)


class StoredChats:
    """A `ChatLog`. If `counted` is given, only those rows take part."""

    def __init__(self, snapshot: Snapshot, head: Head, counted: Mask | None = None) -> None:
        self._slot = snapshot.models.chats()
        self.revision = revision_at(snapshot, head, snapshot.settings)
        steps = self.revision.steps
        if counted is not None:
            steps.counted[:] = counted
        with self._slot.turns.held(self.revision) as index:
            self.ratings = Ratings(steps, steps.counted & index.holds(len(steps.counted)))

    def likeness(self, asked: Situation) -> Likeness:
        with self._slot.turns.held(self.revision) as index:
            return index.likeness(asked, len(self.ratings.turns))

    def near(self, asked: Situation, least_seen: float) -> tuple[Ints, Likeness]:
        with self._slot.turns.held(self.revision) as index:
            return index.near(asked, len(self.ratings.turns), least_seen)

    def nearest_runs(self, asked: Run, limit: int) -> Mapping[int, Run]:
        """Rated ones, by episode number."""
        with self._slot.runs.held(self.revision) as index:
            return index.nearest(asked, self.ratings.rated, limit)

    def judge_trial(self, group_by: str | None, *, anew: bool = False) -> JudgeTrial:
        return self._slot.judge_trial(self.revision, self.ratings, group_by, anew=anew)
