"""Extracts: what an index needs of one chat, as bytes with no text in them.

Reading a chat and hashing its words takes most of the time that an index needs to be built. So a large policy
keeps each chat's extracts in its store, where an erasure takes only those of the erased chats.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.values.arrays import Ints


class WholeChat(NamedTuple):
    """A chat with its errors whole, and its user's messages too if it names a `user`.

    `position` is its first turn's, and `times` has each turn's. It `is_delegated` if it is a sub-agent's,
    whose "user" is another agent.
    """

    chat: Chat
    position: int
    times: Sequence[int]
    project: str | None
    user: str | None
    is_delegated: bool


class Prelude(NamedTuple):
    """What led to a turn: its `state`, the turn before it if any, and what was `heard` between.

    Then come the `turn` itself, what was heard `after` it if that is known, and its chat's `project`.
    """

    state: str
    previous: Turn | None
    heard: Heard
    turn: Turn
    after: Heard | None
    project: str | None


class Reading(Protocol):
    """One stored chat, in each of the forms that extracts are made from."""

    @property
    def chat(self) -> Chat: ...

    def preludes(self) -> list[Prelude]: ...

    def whole(self) -> WholeChat: ...


class Extractor(NamedTuple):
    """A `kind` of extract. Raise its `version` whenever `parts_of` would give a chat other parts."""

    kind: str
    version: int
    parts_of: Callable[[Reading], Sequence[bytes]]


class Extracted(NamedTuple):
    """The extract of the chat with that `episode` number, whose turns are at those `rows`."""

    episode: int
    rows: Ints
    parts: Sequence[bytes]


def joined(extracts: Sequence[Extracted], part: int, kind: DTypeLike) -> NDArray[Any]:
    """That part of each extract, one after another, as a read-only array."""
    return np.frombuffer(b"".join([each.parts[part] for each in extracts]), kind)
