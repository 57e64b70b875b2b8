"""The chats that were sent under one id. One holds the id, and the others are kept under derived ids."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphmem import checks
from graphmem.episodes.drafts import Draft
from graphmem.episodes.sendings import Sending
from graphmem.store.documents import Batch, EpisodeRecord, Node, Survey, Tombstone
from graphmem.store.episode_records import name_digest, new_version
from graphmem.store.nodes import now
from graphmem.store.protocol import Store
from graphmem.store.settings import require_kind

# A chat that is not found by its ending is compared with so many of the latest that open alike, and of the
# rest.
_MOST_ALIKE, _MOST_OTHERS = 20, 3
_MOST_LOOKED_AT, _MOST_EQUAL = 200, 10_000


class Namesakes:
    """The drafts of the chats that are named `name`, or one of the `aliases`. Each is read when it is needed.

    With no `store`, there are none yet. `fill` gives what became of them as one write.
    """

    def __init__(self, store: Store | None, policy: str, name: str, aliases: Sequence[str] = ()) -> None:
        self._store, self.policy, self.name, self._names = store, policy, name, {name, *aliases}
        self._versions: dict[str, int | None] = {}
        self._by_id: dict[str, Draft] = {}
        self._dropped: list[Draft] = []
        self._by_ending: dict[int, dict[Draft, None]] | None = None
        self._open: dict[Draft, int] = {}
        self._copies: dict[str, int] = {}
        self._tombstones: set[Tombstone] | None = None
        self._traces: dict[str, str] = {}
        self.head = self._look_up(name).head
        require_kind(self.head, "steps")

    @property
    def holder(self) -> Draft | None:
        return self._by_id.get(self.name)

    def draft(self, id: str) -> Draft | None:
        """The episode with that id, whatever its name is."""
        if id not in self._versions:
            self._look_up(id)
        return self._by_id.get(id)

    def tombstones(self) -> set[Tombstone]:
        if self._tombstones is None:
            names = [name_digest(self.policy, name) for name in self._names]
            self._tombstones = (
                self._store.tombstones(self.policy, names) if self._store and self.head else set()
            )
        return self._tombstones

    def candidates(self, sending: Sending) -> Iterator[Draft]:
        """The chats that the sent one may be, the likeliest first: those that end in one of its turns."""
        by_ending = self._index()
        if not self._open or list(itertools.islice(self._open, 2)) == [self.holder]:
            yield from self._open
            return
        for ending in reversed(sending.endings):
            yield from itertools.islice(by_ending.get(ending, ()), _MOST_EQUAL)
        latest = list(itertools.islice(reversed(self._open), _MOST_LOOKED_AT))
        yield from [each for each in latest if each.record.opening in sending.openings][:_MOST_ALIKE]
        yield from [each for each in latest if each.record.opening not in sending.openings][:_MOST_OTHERS]

    def file(self, draft: Draft, *, is_open: bool = True) -> None:
        """Note how a chat ends now. Unless it `is_open`, it is no candidate until it is filed again."""
        if self._by_ending is not None:
            self._by_ending[self._open.pop(draft, 0)].pop(draft, None)
            if is_open and draft.size:
                draft.record = draft.current_record()
                self._open[draft] = draft.record.ending
                self._by_ending[draft.record.ending][draft] = None

    def new(self) -> Draft:
        """An empty chat, which `put` is to give its id."""
        moment = now()
        record = EpisodeRecord(
            policy=self.policy,
            id=self.name,
            name=self.name,
            kind="chat",
            started_at=moment,
            updated_at=moment,
        )
        return Draft(self._store, record, None)

    def put(self, draft: Draft, id: str | None = None) -> None:
        """Give a chat that id, which must be free, or else one derived from its name and its ending."""
        if self._by_id.get(draft.record.id) is draft:
            del self._by_id[draft.record.id]
        draft.move_to(id or self._derived_id(draft))
        self._by_id[draft.record.id] = draft

    def link(self, trace: str) -> Draft:
        """Note that a trace belongs to the chat that holds the name.

        Gives that chat, which may have no turn yet.
        """
        if (holder := self.holder) is None:
            self.put(holder := self.new(), self.name)
        if not (self._store and self.head and self._store.episode_of_trace(self.policy, trace)):
            self._traces[trace] = self.name
        return holder

    def unlink(self) -> None:
        """Undo `link` where no turn came of it, so that nothing is stored for a chat that was refused."""
        if (holder := self.holder) and not holder.size and not holder.stored:
            del self._by_id[self.name]
            self._traces.clear()

    def drop(self, draft: Draft, *, is_erasure: bool = False) -> None:
        draft.read()
        draft.cut(0, is_erasure=is_erasure)
        self.file(draft)
        self._dropped.append(self._by_id.pop(draft.record.id))

    def fill(self, batch: Batch, requests: list[Node]) -> None:
        """Add every change to the batch, and the turns whose states need vectors to `requests`."""
        touched = set()
        for draft in self._dropped:
            draft.fill(batch, requests)
        for id, draft in self._by_id.items():
            nodes = len(batch.inserts) + len(batch.updates) + len(batch.deletes)
            record = draft.fill(batch, requests)
            if record != draft.stored or nodes != len(batch.inserts) + len(batch.updates) + len(
                batch.deletes
            ):
                batch.episodes.append(replace(record, version=new_version()))
                touched.add(id)
        vacated = [id for id, version in self._versions.items() if version and id not in self._by_id]
        batch.dropped_episodes += vacated
        batch.traces |= self._traces
        if touched or vacated or self._traces:
            # What is done with the others rests on which chat holds the name.
            batch.expected_episodes |= {id: self._versions[id] for id in (*touched, *vacated, self.name)}

    def _look_up(self, id: str) -> Survey:
        survey = Survey(head=None, nodes={}, vectors=set(), tails={}, episodes={}, request_seen=False)
        if self._store:
            survey = self._store.survey(self.policy, episodes=[id])
        self._versions[id] = None
        if record := survey.episodes.get(id):
            self._add(record)
        return survey

    def _add(self, record: EpisodeRecord) -> None:
        self._versions[record.id] = record.version
        self._by_id[record.id] = Draft(self._store, record, record)

    def _index(self) -> dict[int, dict[Draft, None]]:
        if self._by_ending is None:
            named = self._store.episodes_named(self.policy, self._names) if self._store and self.head else []
            for record in named:
                if record.id not in self._versions:
                    self._add(record)
            self._by_ending = defaultdict(dict)
            chats = (each for each in self._by_id.values() if each.record.kind == "chat")
            for draft in sorted(chats, key=lambda each: (each.record.started_at, each.record.id)):
                self.file(draft)
        return self._by_ending

    def _derived_id(self, draft: Draft) -> str:
        name, ending = draft.record.name, draft.current_record().ending
        stem = f"{name[: checks.MAX_NAME_LENGTH - 30]}~{ending % 2**24:06x}"
        while True:
            # A file may have thousands of equal runs, and each goes on counting where the last one stopped.
            copy = self._copies[stem] = self._copies.get(stem, 0) + 1
            if self.draft(id := stem + f"-{copy}" * (copy > 1)) is None:
                return id
