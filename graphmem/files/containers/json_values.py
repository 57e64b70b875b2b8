"""Reads the rows of a JSON file, one at a time.

The standard library parses each row. Unlike the streaming parsers, it accepts the `NaN` that Python's logs
are full of, and keeps half an emoji.
"""

import itertools
import json
import re
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TextIO

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.containers.rows import Row
from graphmem.files.containers.source import Source

_BLOCK = 2**18
# No word or escape of JSON is longer, so an error further from the end is not for want of more text.
_EDGE = 16
_SPACE = re.compile(r"[\s\ufeff]*")
_decode = json.JSONDecoder().raw_decode


class Nesting(NamedTuple):
    """Three tests that tell when a JSON object holds rows, instead of being one.

    `wraps` and `spreads` get the members so far, a list's key and its first item. If `wraps` holds, each item
    of the list is a row. If `spreads` holds, each item gives a copy of the object with only that item in the
    list. `keyed` gets a member's key and value. If it holds, the value is a row, and the key is its id.
    """

    wraps: Callable[[dict[str, Any], str, Any], bool]
    spreads: Callable[[dict[str, Any], str, Any], bool]
    keyed: Callable[[str, Any], bool]


def json_lines(source: Source) -> Generator[Row, None, None]:
    with source.text() as text:
        for number, line in enumerate(text, 1):
            if line := line.lstrip("\ufeff").strip():
                yield Row(f"row {number}", parsed(line))


def parsed(text: str | bytes) -> Any:
    """Parse a JSON text. If it is not JSON, return an `InvalidInputError` instead of raising it."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = f"{error.msg}, at character {error.pos + 1}"
    except (ValueError, RecursionError) as error:
        cause = str(error)
    return InvalidInputError(f"{checks.quoted(text)} is not JSON ({cause}).")


def json_values(source: Source, nesting: Nesting) -> Generator[Row, None, None]:
    number = 0
    with source.text() as text:
        cursor = _Cursor(text)
        try:
            for number, value in enumerate(_values(cursor, nesting), 1):
                yield Row(f"row {number}", value)
        except UnicodeError:
            raise
        except (ValueError, RecursionError) as error:
            cause = str(error)[:200]
            if isinstance(error, json.JSONDecodeError):
                cause = f"{error.msg.removesuffix(' at')} at character {cursor.passed + error.pos + 1}"
            raise InvalidInputError(
                f"The JSON is broken or cut off, at or after row {max(number, 1)}: {cause}.", field="file"
            ) from None


def _values(cursor: "_Cursor", nesting: Nesting) -> Iterator[Any]:
    while mark := cursor.peek():
        if mark == "[":
            yield from cursor.items()
        elif mark == "{":
            yield from _rows_of_object(cursor, nesting)
        else:
            yield cursor.value()


def _rows_of_object(cursor: "_Cursor", nesting: Nesting) -> Iterator[Any]:
    members: dict[str, Any] = {}
    keys = cursor.keys()
    for key in keys:
        if cursor.peek() != "[":
            members[key] = cursor.value()
        else:
            rest = cursor.items()
            first = list(itertools.islice(rest, 1))
            items = itertools.chain(first, rest)
            is_spread = first and nesting.spreads(members, key, first[0])
            if first and (is_spread or nesting.wraps(members, key, first[0])):
                yield from (members | {key: [item]} if is_spread else item for item in items)
                for later in keys:  # A set for training may be followed by one for testing.
                    values = cursor.items() if cursor.peek() == "[" else [cursor.value()]
                    yield from (value for value in values if not is_spread and nesting.keyed(later, value))
                if cursor.peek() and not is_spread:
                    raise ValueError("a second list of rows follows, and may not continue the first")
                return
            members[key] = list(items)
        if len(members) == 2 and all(itertools.starmap(nesting.keyed, members.items())):
            break
    if members and all(itertools.starmap(nesting.keyed, members.items())):
        for id, value in itertools.chain(members.items(), ((key, cursor.value()) for key in keys)):
            yield {"id": id} | (value if isinstance(value, dict) else {"messages": value})
    else:
        yield members


class _Cursor:
    """Reads JSON from a stream, one value at a time. `passed` counts the characters it has discarded."""

    def __init__(self, text: TextIO) -> None:
        self._text, self._held, self._at, self.passed = text, "", 0, 0

    def peek(self) -> str:
        """Skip white space, and give the next character without consuming it. At the end, give ""."""
        while True:
            space = _SPACE.match(self._held, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._held) or not self._read_on():
                return self._held[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._held, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos > len(self._held) - _EDGE
                if not (is_cut and self._read_on()):
                    raise
            else:
                if end < len(self._held) - _EDGE or not self._read_on():  # A number may go on.
                    self._at = end
                    return value

    def items(self) -> Iterator[Any]:
        return (self.value() for _ in self._entries("[", "]"))

    def keys(self) -> Iterator[str]:
        """Yield the keys of the next object. The caller must read each key's value before the next key."""
        for _ in self._entries("{", "}"):
            key = self.value() if self.peek() == '"' else self._take('"')
            self._take(":")
            yield key

    def _entries(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take(",", closing) == ",":
            yield

    def _take(self, *expected: str) -> str:
        if (mark := self.peek()) not in expected:
            raise json.JSONDecodeError(f"Expecting {' or '.join(map(repr, expected))}", self._held, self._at)
        self._at += 1
        return mark

    def _read_on(self) -> bool:
        """Read more text, and give whether there was any.

        The buffer doubles each time, so that a long value is parsed only a few times.
        """
        if more := self._text.read(max(_BLOCK, len(self._held) - self._at)):
            self.passed += self._at
            self._held, self._at = self._held[self._at :] + more, 0
        return bool(more)
