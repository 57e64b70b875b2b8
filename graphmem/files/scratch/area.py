"""A whole input, checked and held on disk until it can be written."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

from graphmem import checks
from graphmem.episodes.traces import Arrival, Delivery
from graphmem.errors import InvalidInputError
from graphmem.files.scratch.claims import Claims
from graphmem.files.scratch.ledger import Groups, Ledger, Spool
from graphmem.files.scratch.parts import Origin, Parts
from graphmem.files.scratch.runs import Rating, Run
from graphmem.records.steps import PolicyKind
from graphmem.store.documents import EpisodeRecord, Node, Tombstone

_BAD_ROWS_NAMED = 3
CURE_FOR_IDS = "If the column holds no unique ids, `--map id=` leaves it to the context."


@dataclass(slots=True, kw_only=True)
class Target:
    """A policy to write to. Only an export brings `settings`, `tombstones` and episodes that have no turn.

    Its `additions` are settings that replace none: its rules, and the bookmarks that its lessons need.
    """

    kind: PolicyKind | None
    settings: dict[str, Any] | None = None
    wants_analysis: bool = True
    group_by: str | None = None
    additions: dict[str, Any] = field(default_factory=dict, compare=False)
    empty_episodes: list[EpisodeRecord] = field(default_factory=list, compare=False)
    tombstones: list[Tombstone] = field(default_factory=list, compare=False)


class Refusals:
    """Bad rows. The first few stop the import, unless they are to be skipped."""

    def __init__(self, *, skip: bool, messages: Sequence[str] = ()) -> None:
        self.skip, self.messages = skip, list(messages)

    def add(self, place: str, cause: object) -> None:
        self.messages.append(f"{place}{', ' if str(cause).startswith('column ') else ': '}{cause}")
        if len(self.messages) > _BAD_ROWS_NAMED:
            self.require_none()

    def require_none(self) -> None:
        if self.messages and not self.skip:
            more = " There are more." * (len(self.messages) > _BAD_ROWS_NAMED)
            raise BadRowsError(
                f"{' '.join(self.messages[:_BAD_ROWS_NAMED])}{more} Nothing was stored. "
                "Fix the file, or leave such rows out with --skip-bad-rows.",
                field="file",
            )


class NoRunsError(InvalidInputError):
    """The files are sound, but have nothing to store."""


class BadRowsError(InvalidInputError):
    pass


class Staging(ExitStack):
    """What was read of an import's files.

    `parts` has the nodes that are known by their ids, `runs` the other episodes of tables, and `spans`
    traces. `chats` are grouped by policy and name, and `aliases` has other names that a group may be stored
    under. `claims` shares out the turns that forked sessions have in common.

    `file` numbers the file being read, `file_name` names it, and `prefix` does where there are several.
    `tallies` counts how often each note applies, `good_rows` the rows that were read, and `taken` what came
    of them.
    """

    def __init__(self, *, skip_bad_rows: bool) -> None:
        super().__init__()
        self.ledger = self.enter_context(closing(Ledger()))
        self.claims = Claims(self.ledger)
        self.parts = self.enter_context(closing(Parts()))
        self.runs = self.enter_context(closing(Spool[Run]()))
        self.chats = self.enter_context(closing(Groups[Delivery]()))
        self.aliases = self.enter_context(closing(Groups[str]()))
        self.spans = self.enter_context(closing(Groups[Arrival]()))
        self.ratings = self.enter_context(closing(Spool[Rating]()))
        self.bad_rows = Refusals(skip=skip_bad_rows)
        self.targets: dict[str, Target] = {}
        self.file, self.file_name, self.prefix = 0, "", ""
        self.formats, self.encodings, self.tallies = Counter[str](), Counter[str](), Counter[str]()
        self.columns: dict[str, str] = {}
        self.repeats = self.unrated = self.good_rows = self.taken = 0
        self.notes: list[str] = []
        self.passed_over: dict[str, str] = {}

    def claim_id(self, node: Node, cure: str = "") -> bool:
        """Note an id that the file gave to a node. False if the very same node came before."""
        content = f"{node.policy}\0{node.fingerprint}"
        if self.ledger.add("ids", node.id, content):
            return True
        if self.ledger.get("ids", node.id) != content:
            raise InvalidInputError(
                f"the id {checks.quoted(node.id)} is also an earlier row's. {cure}".strip()
            )
        self.repeats += 1
        return False

    def holds(self, policy: str, id: str) -> bool:
        return (self.ledger.get("ids", id) or "").startswith(f"{policy}\0")

    def add_node(self, node: Node, origin: Origin) -> None:
        self.taken += 1
        self.parts.add([node], origin)

    def add_run(self, run: Run) -> None:
        self.taken += 1
        self.runs.append(run)

    def note(self, text: str) -> None:
        self.notes.append(f"{self.prefix}{text}")
