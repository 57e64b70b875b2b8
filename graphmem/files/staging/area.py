"""A whole input, checked and held on disk until it can be written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.staging.ledger import Ledger, Spool
from graphmem.records import PolicyKind
from graphmem.store.documents import Edge, Node

BATCH = 1000
# Some seconds of embedding: no more is lost to an interruption, and the progress bar keeps moving.
_BATCH_CHARACTERS = 2**17
# A commit costs more as the store's indexes grow, so a long import writes several parts at once: one more
# for each so many that are done.
_PARTS_PER_GROWTH = 16
_MOST_PARTS_AT_ONCE = 5
_BAD_ROWS_NAMED = 3


@dataclass(slots=True, kw_only=True)
class Target:
    """A policy to write to. Only an export brings `settings`."""

    kind: PolicyKind | None
    settings: dict[str, Any] | None = None
    wants_analysis: bool = True
    group_by: str | None = None


@dataclass(slots=True)
class Part:
    """What is written whole or not at all. `places` says where each node stood in the file."""

    policy: str
    nodes: list[Node] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    characters: int = 0


class Staging:
    def __init__(self, *, skip_bad_rows: bool) -> None:
        self._skip_bad_rows = skip_bad_rows
        self._part: Part | None = None
        self.ledger, self.parts = Ledger(), Spool[Part]()
        self.targets: dict[str, Target] = {}
        self.format = self.encoding = ""
        self.columns: dict[str, str] = {}
        self.is_export = False
        self.steps = self.repeats = self.unrated = 0
        self.total_reward = 0.0
        self.bad_rows: list[str] = []
        self.notes: list[str] = []

    def close(self) -> None:
        self.ledger.close()
        self.parts.close()

    def claim_id(self, node: Node) -> bool:
        """For an id that the file gave. False if the very same node came before."""
        content = f"{node.policy}\0{node.fingerprint}"
        if self.ledger.add("ids", node.id, content):
            return True
        if self.ledger.get("ids", node.id) != content:
            raise InvalidInputError(
                f"the id {checks.quoted(node.id)} is also an earlier row's. {self.cure_for_ids}".strip()
            )
        self.steps += 1
        self.repeats += 1
        return False

    def holds(self, policy: str, id: str) -> bool:
        return (self.ledger.get("ids", id) or "").startswith(f"{policy}\0")

    @property
    def cure_for_ids(self) -> str:
        return (
            ""
            if self.is_export
            else "If the column holds no unique ids, `--map id=` leaves it to the context."
        )

    def add_nodes(self, place: str, nodes: Sequence[Node]) -> None:
        """They go into one batch."""
        part = self._part_of(nodes[0].policy)
        for node in nodes:
            part.nodes.append(node)
            part.places.append(place)
            part.characters += len(node.state) + len(node.action) + len(node.context) + len(node.outcome)
            self.steps += 1
            self.total_reward += node.total_reward
            self.ledger.add("states", str(node.state_id))
            if node.episode is not None:
                self.ledger.add("episodes", f"{node.policy}\0{node.episode}")

    def add_edge(self, policy: str, edge: Edge) -> None:
        self._part_of(policy).edges.append(edge)

    def reject(self, place: str, cause: object) -> None:
        self.bad_rows.append(f"{place}{', ' if str(cause).startswith('column ') else ': '}{cause}")
        if len(self.bad_rows) > _BAD_ROWS_NAMED:
            self.require_good_rows()

    def require_good_rows(self) -> None:
        if self.bad_rows and not self._skip_bad_rows:
            more = " There are more." * (len(self.bad_rows) > _BAD_ROWS_NAMED)
            raise InvalidInputError(
                f"{' '.join(self.bad_rows[:_BAD_ROWS_NAMED])}{more} Nothing was stored. "
                "Mend the file, or leave such rows out with --skip-bad-rows.",
                field="file",
            )

    def flush(self) -> None:
        if self._part:
            self.parts.append(self._part)
        self._part = None

    def batches(self) -> Iterator[list[Part]]:
        """All parts in order, in lists of one policy, each for one write."""
        batch: list[Part] = []
        for number, part in enumerate(self.parts):
            room = min(1 + number // _PARTS_PER_GROWTH, _MOST_PARTS_AT_ONCE)
            if batch and (len(batch) >= room or part.policy != batch[0].policy):
                yield batch
                batch = []
            batch.append(part)
        if batch:
            yield batch

    def _part_of(self, policy: str) -> Part:
        part = self._part
        is_full = part and (len(part.nodes) + len(part.edges) >= BATCH or part.characters > _BATCH_CHARACTERS)
        if part is None or part.policy != policy or is_full:
            self.flush()
            part = self._part = Part(policy)
        return part
