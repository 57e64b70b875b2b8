"""Rows straight from a damaged file's pages, as sqlite.org/fileformat.html describes them.

SQL stops at the first bad page, and reaches nothing below one. Python's module lacks SQLite's own recovery.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, BinaryIO

from graphmem.store.soundness import UNSOUND, require
from graphmem.store.sqlite.schema import PAGE_SIZE

# The first byte of an inner page of a tree, and of a leaf.
TABLE, INDEX = (5, 13), (2, 10)
UNREADABLE = (*UNSOUND, struct.error)

# A page's number, and a cell's offset in it.
Place = tuple[int, int]

_FILE_HEADER, _LOG_HEADER, _FRAME_HEADER = 100, 32, 24
_INTEGER_SIZES = (0, 1, 2, 3, 4, 6, 8)


@dataclass
class Tree:
    """A table or index: where its cells are, which pages it has, and how many of either are unreadable."""

    places: list[Place] = field(default_factory=list)
    pages: set[int] = field(default_factory=set)
    flaws: int = 0


class Pages:
    """The pages of a file, with the committed ones of its write-ahead log laid over them."""

    def __init__(self, file: BinaryIO, log: bytes) -> None:
        self._file, self._log = file, log
        self._size = self._page_size()
        self._logged = _committed_frames(log, self._size)
        self.count = max([-(-file.seek(0, 2) // self._size), *self._logged])
        self._page = lru_cache(8)(self._read)

    def kind(self, number: int) -> int:
        """The byte that tells a page's kind: see `TABLE` and `INDEX`."""
        return self._page(number)[_FILE_HEADER * (number == 1)]

    def tree(self, root: int, kinds: tuple[int, int]) -> Tree:
        tree, waiting = Tree(), [root]
        while waiting:
            number = waiting.pop()
            if number in tree.pages or self.kind(number) not in kinds:
                tree.flaws += 1
                continue
            tree.pages.add(number)
            page, places = self._page(number), self.places(number)
            if self.kind(number) != TABLE[0]:  # An index has entries in its inner pages too.
                tree.places += places
            if self.kind(number) == kinds[0]:
                pointers = [*(at for _, at in places), _FILE_HEADER * (number == 1) + 8]
                waiting += [int.from_bytes(page[at : at + 4]) for at in reversed(pointers)]
        return tree

    def places(self, number: int) -> list[Place]:
        page, header = self._page(number), _FILE_HEADER * (number == 1)
        start = header + (12 if page[header] in (TABLE[0], INDEX[0]) else 8)
        count = min(int.from_bytes(page[header + 3 : header + 5]), (self._size - start) // 6)
        return [(number, at) for at in struct.unpack_from(f">{count}H", page, start)]

    def rows(self, tree: Tree) -> Iterator[tuple[int, list[Any]]]:
        """The tree's readable rows, as `row` gives them. The others count as its flaws."""
        for place in tree.places:
            try:
                row = self.row(place)
            except UNREADABLE:
                tree.flaws += 1
            else:
                yield row

    def row_id(self, place: Place) -> int:
        page = self._page(place[0])
        return _varint(page, _varint(page, place[1])[1])[0]

    def row(self, place: Place) -> tuple[int, list[Any]]:
        """The id of the row at that place, which is 0 in an index, and its values. May raise `UNREADABLE`."""
        page, kind = self._page(place[0]), self.kind(place[0])
        size, at = _varint(page, place[1] + 4 * (kind == INDEX[0]))
        id, at = _varint(page, at) if kind == TABLE[1] else (0, at)
        return id, _values(self._payload(page, at, size, is_table=kind == TABLE[1]))

    def free(self) -> set[int] | None:
        """The pages that are not in use, and may have rows that were deleted. `None` if that is not known."""
        first, free = self._page(1), set[int]()
        trunk, count = struct.unpack_from(">2I", first, 32)
        while trunk and trunk not in free:
            page = self._page(trunk)
            leaves = min(int.from_bytes(page[4:8]), self._size // 4 - 2)
            free |= {trunk, *struct.unpack_from(f">{leaves}I", page, 8)}
            trunk = int.from_bytes(page[:4])
        return free if first.startswith(b"SQLite format 3") and len(free) == count else None

    def _page_size(self) -> int:
        """The header's page size if pages do start at its multiples, and else graphmem's own."""
        self._file.seek(16)
        size = int.from_bytes(self._file.read(2))
        size = 65536 if size == 1 else size
        return size if size >= 512 and size.bit_count() == 1 and self._starts_pages(size) else PAGE_SIZE

    def _starts_pages(self, size: int) -> bool:
        def first_byte(number: int) -> int:
            self._file.seek((number - 1) * size)
            return int.from_bytes(self._file.read(1))

        # Pages 3 and 5 are tables, and page 4 an index, in every store.
        return (first_byte(3) in TABLE) + (first_byte(4) in INDEX) + (first_byte(5) in TABLE) >= 2

    def _read(self, number: int) -> bytes:
        """A page's bytes, or zeros if there is no such page, or the disk cannot read it."""
        if (at := self._logged.get(number)) is not None:
            return self._log[at : at + self._size]
        try:
            self._file.seek((number - 1) * self._size)
            return self._file.read(self._size).ljust(self._size, b"\0")
        except OSError:
            return bytes(self._size)

    def _payload(self, page: bytes, at: int, size: int, *, is_table: bool) -> bytes:
        most = self._size - 35 if is_table else (self._size - 12) * 64 // 255 - 23
        if size <= most:
            return page[at : at + size]
        least, each = (self._size - 12) * 32 // 255 - 23, self._size - 4
        local = least + (size - least) % each
        local = local if local <= most else least
        require(size <= self.count * self._size)
        parts, following = [page[at : at + local]], int.from_bytes(page[at + local : at + local + 4])
        for _ in range(local, size, each):
            require(0 < following <= self.count)
            page = self._read(following)
            parts.append(page[4:])
            following = int.from_bytes(page[:4])
        require(not following)
        return b"".join(parts)[:size]


def _committed_frames(log: bytes, page_size: int) -> dict[int, int]:
    """Where in the log each page's newest content starts. Frames of an earlier round have another salt."""
    committed, pending, salt = dict[int, int](), dict[int, int](), log[16:24]
    for at in range(_LOG_HEADER, len(log) - _FRAME_HEADER - page_size + 1, _FRAME_HEADER + page_size):
        if log[at + 8 : at + 16] != salt:
            break
        number, pages_after_commit = struct.unpack_from(">2I", log, at)
        pending[number] = at + _FRAME_HEADER
        if pages_after_commit:
            committed |= {page: start for page, start in pending.items() if page <= pages_after_commit}
            pending = {}
    return committed


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The variable-length integer at that offset, and the offset after it."""
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 127
        if data[place] < 128:
            return value, place + 1
    return value << 8 | data[at + 8], at + 9


def _values(record: bytes) -> list[Any]:
    end_of_header, at = _varint(record, 0)
    values: list[Any] = []
    start = end_of_header
    while at < end_of_header:
        kind, at = _varint(record, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else 0 if kind > 7 else _INTEGER_SIZES[kind]
        data, start = record[start : start + size], start + size
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind >= 7:
            values.append(struct.unpack(">d", data)[0] if kind == 7 else (0, 1)[kind - 8])
        else:
            values.append(int.from_bytes(data, signed=True) if kind else None)
    require(start == len(record))
    return values
