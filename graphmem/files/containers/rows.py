"""What every kind of file is read as."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple

from graphmem.errors import InvalidInputError


class Row(NamedTuple):
    """`place` is for messages. `content` is the error itself if the row could not be read."""

    place: str
    content: Any


class Rows(NamedTuple):
    """`read` starts from the top each time. A table has a `delimiter`, and its cells are all texts."""

    format: str
    read: Callable[[], Generator[Row, None, None]]
    delimiter: str | None = None


class UnknownKindError(InvalidInputError):
    """The file is no log at all, so in a folder it is passed over. `cure` is for one that was meant to be."""

    def __init__(self, looks: str, cure: str = "", field: str = "file") -> None:
        super().__init__(looks, field=field)
        self.cure = cure
