"""The one interface between the memory and its databases. Each call is one round trip where it can be."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, Protocol

from graphmem.embedders.protocol import Vectors
from graphmem.errors import EmbedderMismatchError, InvalidInputError, StoreError
from graphmem.records.reports import BackupReport, Finding
from graphmem.store.documents import (
    ActionTotals,
    Batch,
    Changes,
    Edge,
    EpisodeRecord,
    Extract,
    Head,
    Hit,
    MapView,
    Message,
    Node,
    PublishedGraph,
    PublishedMap,
    Recipe,
    Saved,
    Space,
    StepTexts,
    Survey,
    Tombstone,
    VectorKey,
    VectorKind,
)
from graphmem.store.terms import Term
from graphmem.values.parts import Parts

Direction = Literal["successors", "predecessors"]

# A policy has snapshot files from this size on. They are saved again once they lack so many steps or writes.
SNAPSHOT_FROM = 20_000
SNAPSHOT_LAG = 2000

SALVAGE = "Restore a backup, or run `graphmem export --salvage FILE` and import that into a new store."


class StaleError(Exception):
    """What a write relied on has changed. Nothing was written: look again, and retry."""


class ReadOnlyError(StoreError):
    """The store can be read, but this process may not write to it."""


def space_changed() -> EmbedderMismatchError:
    return EmbedderMismatchError(
        "Another process moved this store to another embedding model. Restart with that model."
    )


def use_arangodump() -> InvalidInputError:
    return InvalidInputError(
        "ArangoDB is backed up by its own arangodump, and restored by arangorestore: see "
        "docs/how-to/backups.md. `graphmem export` works on it too."
    )


class Store(Protocol):
    """Thread-safe. Failures are `StoreError`s. A call that names a `space` raises `space_changed()` if the
    store is no longer in it."""

    def close(self) -> None:
        """May be called again. Any other call then raises `StoreError`."""

    def check(self) -> list[Finding]:
        """Examine the store's health, without changing it."""

    def back_up(self, path: Path, progress: Callable[[str, float], None]) -> BackupReport:
        """Write a verified copy of one moment. A store with tools of its own raises `InvalidInputError`."""

    # Writing

    def survey(
        self,
        policy: str,
        *,
        node_ids: Collection[str] = (),
        vectors: Collection[VectorKey] = (),
        episodes: Collection[str] = (),
        request_id: str | None = None,
    ) -> Survey: ...

    def commit(self, batch: Batch) -> None:
        """Apply it exactly once and advance the revision by one, or raise `StaleError`."""

    def drop_policy(self, policy: str) -> bool:
        """Remove the policy with its episodes, tombstones and request ids. False if there was none."""

    def publish(
        self, base: Head, states: PublishedGraph, situations: PublishedGraph, drawn: PublishedMap
    ) -> MapView | None:
        """Replace the policy's part of the graphs that the database's own UI shows, atomically.

        Raises `StaleError` if its `epoch` or `removals` are no longer `base`'s. The next removing batch
        withdraws it. A store that has no UI raises `InvalidInputError`. Gives `None` if it left the map out.
        """

    # Policies

    def head(self, policy: str) -> Head | None: ...

    def heads(self) -> list[Head]:
        """In any order."""

    def last_written(self) -> Head | None:
        """The policy of the latest batch that `adds_steps`. `None` if that is gone, or is not known."""

    def changes(self, policy: str, since: Head | None) -> Changes | None:
        """`None` if there is no such policy. A reset if `since` is `None`, of another epoch, or too old."""

    def analysis(self, policy: str) -> bytes | None:
        """`None` also if damage keeps it from being read."""

    # Episodes. `survey` gives their records by id.

    def episodes_named(self, policy: str, names: Collection[str]) -> list[EpisodeRecord]:
        """The records that have one of those as their `name`, in any order."""

    def episodes_in_order(self, policy: str, *, after: str | None = None, limit: int) -> list[EpisodeRecord]:
        """A page of the records, in an order of the store's own. `after` is the last id of the page before.

        That record may have been removed since.
        """

    def turns(
        self, policy: str, episode: str, *, last: int | None = None
    ) -> list[tuple[Node, list[Message]]]:
        """An episode's nodes by index, each with its messages: all, or else the first and the `last` few.

        The cost is that of the nodes that it gives, however long the episode is.
        """

    def messages(self, ids: Collection[str]) -> dict[str, list[Message]]:
        """The messages of those nodes, for each that has any."""

    def turns_with(self, policy: str, term: Term) -> list[int]:
        """The positions of the turns that have the term in a message, in any order."""

    def episode_of_trace(self, policy: str, trace: str) -> str | None:
        """The episode that a batch's `traces` gave for that trace."""

    def tombstones(self, policy: str, names: Collection[int] | None = None) -> set[Tombstone]:
        """The policy's tombstones: all, or those with one of those `names`."""

    # Snapshot files, which only save time

    @property
    def keeps_snapshots(self) -> bool:
        """Only a store whose erasures reach the files can."""

    def saves_snapshots(self) -> bool:
        """Whether it keeps them, and can be written now."""

    def saved_table(self, policy: str) -> Saved | None:
        """What `save_table` kept, unless it is damaged."""

    def save_table(self, head: Head, parts: Parts) -> None:
        """They must hold nothing that was erased before `head`. The next removing batch takes them."""

    def save_vectors(self, policy: str) -> None:
        """Have the next process find the policy's nearest states at once."""

    # Extracts, which only save time. A store that keeps no snapshots keeps none of these either.

    def extracts(self, policy: str, recipe: Recipe, episodes: Collection[str]) -> dict[str, bytes]:
        """The data of the sound extracts that those episodes have by that recipe."""

    def chats_without_extracts(self, policy: str, recipe: Recipe) -> list[str]:
        """The ids of the chats that have turns, and no extract by that recipe."""

    def episode_versions(self, policy: str, episodes: Collection[str]) -> dict[str, int]:
        """The versions that extracts of those episodes must name. Read them before the episodes' turns."""

    def save_extracts(self, policy: str, extracts: Collection[Extract]) -> None:
        """Keep each until its episode changes or goes. It does nothing if the store is busy or read-only."""

    # Nodes

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        """Those that exist."""

    def step_texts(self, policy: str, positions: Collection[int]) -> list[StepTexts]:
        """Of the nodes at those positions that are no turns. It is several times quicker than `nodes`."""

    def nodes_in_order(self, policy: str, *, after: int = -1, limit: int) -> list[Node]:
        """By position, past position `after`."""

    def nodes_by_reward(
        self, policy: str, *, after: tuple[float, int] | None = None, limit: int
    ) -> list[Node]:
        """By falling `total_reward`, then by position, past the node that had those two."""

    def nodes_of_episodes(self, policy: str, episodes: Collection[str]) -> list[Node]:
        """By position."""

    def nodes_of_states(self, state_ids: Collection[int]) -> list[Node]:
        """In any order."""

    def edges_from(self, ids: Collection[str]) -> list[Edge]:
        """In any order."""

    def walk(
        self, ids: Collection[str], direction: Direction, *, depth: int, limit: int
    ) -> dict[str, list[Node]]:
        """For each id, the first `limit` distinct nodes within `depth` edges, by distance and then position.

        A node is in its own list only if it has an edge to itself, at distance 1. `depth` is at least 1.
        """

    def action_totals(self, policy: str) -> list[ActionTotals]:
        """In any order."""

    def action_totals_of_states(self, state_ids: Collection[int]) -> list[ActionTotals]:
        """In any order."""

    # Vectors

    def space(self) -> Space | None: ...

    def claim_space(self, space: Space) -> Space:
        """Record it unless there is one, and give the one in force."""

    def nearest_states(
        self, policy: str | None, query: Vectors, *, limit: int, space: str, least: float = -1
    ) -> list[Hit]:
        """By falling cosine in double precision; ties by ascending id. `limit` is at least 1.

        A `policy` of `None` means all that hold steps. Those with a cosine under `least` may be left out.
        """

    def nearest_to_state(self, policy: str, state_id: int, *, limit: int, least: float = -1) -> list[Hit]:
        """The same, around a state's stored vector, itself left out. Empty if it has none."""

    def nearest_nodes(
        self, policy: str | None, query: Vectors, *, limit: int, space: str
    ) -> list[tuple[Node, float]]:
        """The same for nodes, by their observation vectors; ties by `observation_id`, then position."""

    def vectors(
        self, policy: str, kind: VectorKind, only: Collection[int] | None = None
    ) -> tuple[list[int], Vectors]:
        """Every key, or `only` some, and its vector, in any order. A damaged one counts as missing."""

    def turns_without_vectors(
        self, policy: str, kind: Literal["state", "observation"], *, after: int = -1, limit: int
    ) -> list[Node]:
        """The chat turns past position `after` that lack their vector of that kind, by position."""

    def add_vectors(self, policy: str, space: str, vectors: dict[VectorKey, Vectors]) -> None:
        """Store those of the state and observation vectors that are missing, and that a node still has.

        It leaves the policy's revision alone, is never stale, and keeps nothing of a node that is erased
        meanwhile. Where the store may only be read, it raises `ReadOnlyError`.
        """

    def replace_vectors(
        self, space: Space, heads: Sequence[Head], parts: Iterable[tuple[Head, dict[VectorKey, Vectors]]]
    ) -> None:
        """Move to `space`: all vectors become `parts`, and analyses go.

        The switch is atomic, comes after the last part, and counts as a removing batch in each policy. It
        raises `StaleError` unless `heads` are still exactly the store's. Until then readers are undisturbed.
        """


class Remains(Protocol):
    """What can still be read of a damaged store. Damage raises nothing here: it is told by `losses`.

    They are in the newest layout, whatever the store's format is.
    """

    def heads(self) -> list[Head]:
        """In code point order of the policies' names."""

    def nodes(self, head: Head) -> Iterator[Node]:
        """By position."""

    def edges(self, head: Head) -> Iterator[Edge]:
        """After `nodes`."""

    def episodes(self, head: Head) -> Iterator[EpisodeRecord]:
        """The records that can be read, in any order. Nodes may name an episode whose record is lost."""

    def messages(self, node: Node) -> list[Message]:
        """Those of the node's messages that can be read."""

    def tombstones(self, head: Head) -> set[Tombstone]: ...

    def analysis(self, head: Head) -> bytes | None: ...

    def losses(self, heads: list[Head]) -> list[str]:
        """In words, after all else of those policies was read."""

    def is_unchanged(self) -> bool:
        """Whether nobody has written to the store since these were opened."""
