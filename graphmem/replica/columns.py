"""Named arrays that grow, and can be searched, and read as they were."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Ints, Sources
from graphmem.values.parts import Parts

# So many rows are scanned sooner than they are sorted into an index.
_UNINDEXED = 2048


@dataclass(slots=True, eq=False)
class _Undo:
    """The cells that the next overwrite lost, once there is one.

    It points forward, so only a `Mark` keeps it alive.
    """

    lost: tuple[Ints, dict[str, NDArray[Any]], "_Undo"] | None = None


class Mark(NamedTuple):
    """A moment in the life of some columns."""

    size: int
    undo: _Undo


class _Index:
    """A column's first rows by their values. The `strays` among them have been overwritten since."""

    def __init__(self, column: Ints) -> None:
        self.size, self.strays = len(column), np.empty(0, np.int64)
        self.rows = Sources(np.arange(len(column)), column)


class Columns:
    """Named arrays of one length, with room to grow. They can be read as they were at any mark."""

    def __init__(self, **types: type) -> None:
        self._arrays: Parts = {name: np.empty(0, kind) for name, kind in types.items()}
        self._undo = _Undo()
        self._indexes: dict[str, _Index] | None = {}
        self._lent: set[str] = set()
        self.size = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name][: self.size]

    def dump(self) -> Parts:
        return {name: self[name] for name in self._arrays}

    def load(self, parts: Parts, roomy: Parts) -> None:
        """Take over saved columns. `roomy` has the same arrays as `parts`, with room to grow."""
        self._arrays, self.size = roomy, len(next(iter(parts.values())))

    def lend(self, name: str) -> NDArray[Any]:
        """A column as a read-only array that never changes. A later write copies the column first."""
        self._lent.add(name)
        column = self[name]
        column.flags.writeable = False
        return column

    def append(self, count: int, **cells: Any) -> Ints:
        """Add `count` rows, and give their numbers. Columns that are not named are 0 there."""
        new = slice(self.size, self.size + count)
        for name, array in self._arrays.items():
            if len(array) < new.stop:
                array = self._arrays[name] = arrays.padded(array, new.stop + new.stop // 8, 0)
            if name in cells:
                array[new] = cells[name]
        self.size = new.stop
        return np.arange(new.start, new.stop)

    def overwrite(self, rows: Ints, **cells: Any) -> None:
        """Set the named columns at those rows. Earlier marks still see the old cells."""
        changed = {name: new for name, new in cells.items() if (self._arrays[name][rows] != new).any()}
        if not changed:
            return
        earlier, self._undo = self._undo, _Undo()
        earlier.lost = rows, {name: self._arrays[name][rows] for name in changed}, self._undo
        for name, new in changed.items():
            if name in self._lent:
                self._lent.remove(name)
                self._arrays[name] = self._arrays[name].copy()
            self._arrays[name][rows] = new
            if self._indexes and (index := self._indexes.get(name)):
                index.strays = np.append(index.strays, rows)

    def where(self, name: str, values: Ints) -> Ints:
        """The rows, ascending, that have one of those numbers in that column."""
        if not len(values):
            return np.empty(0, np.int64)
        column = self[name]
        if self._indexes is None or self.size <= _UNINDEXED + 16 * len(values):
            return np.flatnonzero(arrays.among(column, values))
        index = self._indexes.get(name)
        if index is None or self.size - index.size + len(index.strays) > _UNINDEXED:
            index = self._indexes[name] = _Index(column)
        later = index.size + np.flatnonzero(arrays.among(column[index.size :], values))
        rows = np.concatenate([index.rows.of(values), later, index.strays])
        return arrays.distinct(rows[arrays.among(column[rows], values)] if len(index.strays) else rows)

    def mark(self) -> Mark:
        return Mark(self.size, self._undo)

    def at(self, mark: Mark) -> "Columns":
        """The columns as they were at a mark, valid until the next change.

        Only those that were overwritten since are copied.
        """
        if mark == self.mark():
            return self
        past, undo, overwrites = Columns(), mark.undo, []
        while undo.lost:
            rows, lost, undo = undo.lost
            overwrites.append((rows, lost))
        copied = {name for _, lost in overwrites for name in lost}
        past._arrays = {name: each.copy() if name in copied else each for name, each in self._arrays.items()}
        for rows, lost in reversed(overwrites):
            for name, column in lost.items():
                past._arrays[name][rows] = column
        past.size, past._indexes, past._lent = mark.size, None, self._lent
        return past
