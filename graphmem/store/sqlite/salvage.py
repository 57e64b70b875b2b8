"""Opening the remains of a damaged file of any format, in the newest layout."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphmem.errors import NotFoundError, StoreError
from graphmem.store.documents import EpisodeRecord, Head, Message, Node
from graphmem.store.migrations import upgraded_episode
from graphmem.store.soundness import UNSOUND
from graphmem.store.sqlite import format_1, migrations, schema, wal_guard
from graphmem.store.sqlite.connections import translating
from graphmem.store.sqlite.custody import sight
from graphmem.store.sqlite.pages import Pages
from graphmem.store.sqlite.remains import SqliteRemains
from graphmem.store.sqlite.trees import Trees


@contextlib.contextmanager
def open_remains(path: Path) -> Iterator[SqliteRemains]:
    """What can be read from the pages of that file and of its log. It changes neither."""
    if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on an unreadable folder.
        raise NotFoundError(f"There is no store at {path}. Check the path.", field="path")
    path = path.resolve()
    with contextlib.ExitStack() as stack:
        try:
            seen, file = sight(path), stack.enter_context(path.open("rb"))
            has_own_log = wal_guard.has_log(path) and not wal_guard.is_mismatched(path)
            log = wal_guard.beside(path, wal_guard.LOG).read_bytes() if has_own_log else b""
        except OSError as error:
            raise StoreError(f"The store at {path} cannot be read: {error.strerror}.") from None
        with translating(path):
            trees = Trees(Pages(file, log))
        if not trees.is_store:
            raise StoreError(f"Nothing of a graphmem store can be found in {path}. Check the path.")
        is_format_1 = trees.version == 1 or migrations.UNFINISHED in trees.meta
        yield (_Format1Remains if is_format_1 else SqliteRemains)(path, trees, seen)


@dataclass
class _Upgrade:
    """What the upgrade of a policy adds: records, and by the nodes' ids, turns and their messages."""

    records: list[EpisodeRecord] = field(default_factory=list)
    turns: dict[str, Node] = field(default_factory=dict)
    messages: dict[str, list[Message]] = field(default_factory=dict)


class _Format1Remains(SqliteRemains):
    """The remains of a format 1 file, or of one whose upgrade from that format was cut short."""

    _latest: tuple[str, _Upgrade] | None = None

    def nodes(self, head: Head) -> Iterator[Node]:
        turns = self._upgrade(head.policy).turns
        return (turns.get(node.id, node) for node in super().nodes(head))

    def episodes(self, head: Head) -> Iterator[EpisodeRecord]:
        yield from super().episodes(head)
        yield from self._upgrade(head.policy).records

    def messages(self, node: Node) -> list[Message]:
        return self._upgrade(node.policy).messages.get(node.id) or super().messages(node)

    def traces(self, head: Head) -> dict[str, str]:
        return format_1.notes_among(self.meta, head).traces | super().traces(head)

    def request_digests(self) -> Iterator[list[Any]]:
        yield from super().request_digests()
        yield from ([schema.request_digest(id), 0] for (id,) in self._trees.typed_rows("requests", str))

    def losses(self, heads: list[Head]) -> list[str]:
        lost = "Notes may be lost: which episodes were held out, and which lessons they were shown."
        return super().losses(heads) + [lost] * bool(self._trees["meta"].flaws)

    def _upgrade(self, policy: str) -> _Upgrade:
        """Upgrade the policy's episodes that are not yet. Only the latest policy's outcome is kept."""
        if self._latest and self._latest[0] == policy:
            return self._latest[1]
        head = next(head for head in self.heads() if head.policy == policy)
        notes, upgrade, places = format_1.notes_among(self.meta, head), _Upgrade(), defaultdict(list)
        done = {record.id for record in super().episodes(head)}
        for place in self._places[schema.policy_id(head)].values():
            if (node := self._node(policy, place)) and node.episode is not None:
                places[node.episode].append((node.index or 0, place))
                if node.turn is not None:
                    done.add(node.episode)
        for id in (places.keys() | notes.episodes) - done:
            with contextlib.suppress(*UNSOUND):  # Its nodes are then given as steps.
                nodes = [self._node_at(place, policy) for _, place in sorted(places[id])]
                record, turns, messages = upgraded_episode(policy, id, nodes, notes)
                upgrade.records.append(record)
                upgrade.turns |= {turn.id: turn for turn in turns}
                upgrade.messages |= messages
        self._latest = policy, upgrade
        return upgrade
