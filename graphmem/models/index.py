"""The seam between a policy's replica and anything that is kept up to date with its rows.

An index is a subclass of `Index`, and needs no registering: `with log.index(MyIndex) as index:` builds it at
first use, and afterwards tells it what has changed. The replica does the reading, locking, weighing and
saving.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple, Protocol

from graphmem.chats.chat import Chat
from graphmem.models.extracts import Extracted, Extractor, Prelude
from graphmem.models.steps import Steps
from graphmem.records.steps import PolicySettings
from graphmem.values.arrays import Ints, Mask
from graphmem.values.parts import Parts

NO_ROW = -1


class StoredChat(NamedTuple):
    """A whole chat, with its episode's number, each turn's row, and its project's identity."""

    episode: int
    rows: Sequence[int]
    chat: Chat
    project: str | None = None


class Source(NamedTuple):
    """A step's `texts`, its user's first `messages`, and the `users` that it or its episode names."""

    texts: Iterable[str]
    messages: list[str]
    users: frozenset[str]


class Changed(NamedTuple):
    """The `rows` that have come, changed or gone, and the `episodes` that have or had one of them."""

    rows: Mask
    episodes: Ints


class Rows(Protocol):
    """A policy's rows at one revision. A deleted step keeps its row, which is then no longer `live`.

    The methods that read the store leave out any step that another process has deleted since. A later update
    tells of that.
    """

    @property
    def number(self) -> int:
        """The policy's revision."""

    @property
    def settings(self) -> PolicySettings: ...

    @property
    def steps(self) -> Steps: ...

    @property
    def position(self) -> Ints:
        """Each row's position in the store, ascending. Unlike a row's number, it holds in any process."""

    @property
    def live(self) -> Mask: ...

    @property
    def turns(self) -> Mask:
        """Which rows are live turns of chats."""

    @property
    def action_names(self) -> Sequence[str]: ...

    def label(self, state: int) -> str:
        """A state's text, or else its key."""

    def chats(self, episodes: Ints) -> Iterator[StoredChat]:
        """Read those of the episodes that are chats, whole."""

    def rows_of(self, episodes: Ints) -> Ints:
        """The rows of those episodes, live or not, in ascending order."""

    def turns_of(self, episodes: Ints) -> Ints:
        """The rows of those chats' turns, in ascending order."""

    def extracts(self, extractor: Extractor, episodes: Ints) -> Iterator[Extracted]:
        """The extracts of those of the episodes that are chats, in no order."""

    def preludes(self, rows: Ints, previous: Ints) -> dict[int, Prelude]:
        """Read what led to the turns at `rows`. `previous` has the row before each, or `NO_ROW`."""

    def item_digests(self, rows: Sequence[int]) -> dict[int, list[int]]:
        """Read the steps at `rows`, and give a digest of each of their `context` items."""

    def sources(self, rows: Sequence[int]) -> dict[int, Source]:
        """Read the texts of the steps at `rows`, and whose they are."""


class Index(ABC):
    """Something worked out from a policy's rows. It starts empty, and one thread uses it at a time."""

    @abstractmethod
    def update(self, rows: Rows, changed: Changed) -> None:
        """Catch up with `rows`. At first, all of them have changed.

        If the store fails meanwhile, the same changes come again with the next update.
        """

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """Roughly the memory that it holds, which counts against the cache's size."""

    @property
    def is_mostly_stale(self) -> bool:
        """Whether it holds so much of what is gone that it should be built anew."""
        return False


class SavedIndex(Index):
    """An index that a large policy keeps in its snapshot file. Change its `name` when its parts change."""

    name: ClassVar[str]

    @abstractmethod
    def dump(self) -> Parts:
        """Its arrays. They are written with no hold on it, so copy any that an update changes in use."""

    @abstractmethod
    def load(self, parts: Parts) -> None:
        """Fill an empty index with what `dump` gave."""
