"""Nodes, cut into the batches in which they are written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from graphmem.files.scratch.ledger import Spool
from graphmem.store.documents import Edge, EpisodeRecord, Message, Node

BATCH = 1000
# Some seconds of embedding: no more is lost to an interruption, and the progress bar keeps moving.
_BATCH_CHARACTERS = 2**17
# A chat's turns are not embedded, so that many times more of their characters fit.
_NOT_EMBEDDED = 32
# A commit costs more as the store's indexes grow, so a long import writes several parts at once: one more
# for each so many that are done.
_PARTS_PER_GROWTH = 16
_MOST_PARTS_AT_ONCE = 5


@dataclass(slots=True, kw_only=True)
class Origin:
    """What an import knows of a node beside the node itself. `place` is where it stood in the file.

    One that `is_restored` comes whole from an export. The id of one that `is_named` is the file's own.
    Any other is derived from the file's content, and the first release may have derived it as `former`.
    `record` is that of the episode which the node opens, and `messages` are an exported turn's.
    """

    place: str
    is_restored: bool = False
    is_named: bool = False
    former: str | None = None
    record: EpisodeRecord | None = None
    messages: list[Message] | None = None


@dataclass(slots=True)
class Part:
    """What is written whole or not at all."""

    policy: str
    is_linked: bool
    nodes: list[Node] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    characters: int = 0


class Parts:
    """Nodes and edges in the order given, cut into parts."""

    def __init__(self) -> None:
        self._spool, self._open = Spool[Part](), list[Part]()

    def close(self) -> None:
        self._spool.close()

    def __len__(self) -> int:
        return len(self._spool) + len(self._open)

    def __iter__(self) -> Iterator[Part]:
        yield from self._spool
        yield from self._open

    def add(self, nodes: Sequence[Node], origin: Origin) -> None:
        """Put the nodes into one part, unless they are more than it holds."""
        for start in range(0, len(nodes), BATCH):
            part = self.with_room(nodes[0].policy, is_linked=origin.is_restored)
            for node in nodes[start : start + BATCH]:
                part.nodes.append(node)
                part.origins.append(origin)
                size = len(node.state) + len(node.action) + len(node.context) + len(node.outcome)
                size += sum(len(message.text) for message in origin.messages or ())
                part.characters += size if node.turn is None else size // _NOT_EMBEDDED

    def with_room(self, policy: str, *, is_linked: bool) -> Part:
        for part in self._open:
            is_full = len(part.nodes) + len(part.edges) >= BATCH or part.characters > _BATCH_CHARACTERS
            if (part.policy, part.is_linked) == (policy, is_linked) and not is_full:
                return part
            self._spool.append(part)
        self._open = [Part(policy, is_linked)]
        return self._open[0]

    def batches(self) -> Iterator[list[Part]]:
        """All parts in order, in lists that each make one write."""
        batch: list[Part] = []
        for number, part in enumerate(self):
            room = min(1 + number // _PARTS_PER_GROWTH, _MOST_PARTS_AT_ONCE)
            if batch and (
                len(batch) >= room or (part.policy, part.is_linked) != (batch[0].policy, batch[0].is_linked)
            ):
                yield batch
                batch = []
            batch.append(part)
        if batch:
            yield batch
