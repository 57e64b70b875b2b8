"""The containers that a table is made of."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Ints

K = TypeVar("K", bound=Hashable)


class Numbering(Generic[K]):
    """Numbers things in the order first seen. It only grows, so other threads may read it."""

    def __init__(self, *reserved: K) -> None:
        self.items: list[K] = list(reserved)
        self.numbers: dict[K, int] = {item: number for number, item in enumerate(reserved)}

    def __len__(self) -> int:
        return len(self.items)

    def number(self, items: Collection[K]) -> Ints:
        new = [item for item in dict.fromkeys(items) if item not in self.numbers]
        self.items += new
        self.numbers.update(zip(new, range(len(self.numbers), len(self.items)), strict=True))
        if len(new) == len(items):
            return np.arange(len(self.items) - len(new), len(self.items))
        return np.fromiter(map(self.numbers.__getitem__, items), np.int64, len(items))


@dataclass(slots=True, eq=False)
class _Undo:
    """What the next overwrite lost, once there is one. It points forward, so only a `Mark` keeps it alive."""

    lost: tuple[Ints, dict[str, NDArray[Any]], "_Undo"] | None = None


class Mark(NamedTuple):
    """A moment in the life of some columns."""

    size: int
    undo: _Undo


class Columns:
    """Named arrays of one length, with room to grow. They can be read as they were at any mark."""

    def __init__(self, **types: type) -> None:
        self._arrays: dict[str, NDArray[Any]] = {name: np.empty(0, kind) for name, kind in types.items()}
        self._undo = _Undo()
        self.size = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name][: self.size]

    def grow(self, by: int) -> Ints:
        self.size += by
        for name, array in self._arrays.items():
            if len(array) < self.size:
                self._arrays[name] = arrays.padded(array, self.size + self.size // 8, 0)
        return np.arange(self.size - by, self.size)

    def overwriting(self, rows: Ints) -> None:
        """Call it before changing any rows but new ones."""
        if len(rows):
            earlier, self._undo = self._undo, _Undo()
            earlier.lost = rows, {name: array[rows] for name, array in self._arrays.items()}, self._undo

    def mark(self) -> Mark:
        return Mark(self.size, self._undo)

    def at(self, mark: Mark) -> "Columns":
        """To read until the next change: they are copied only if rows were overwritten since."""
        past, undo, overwrites = Columns(), mark.undo, []
        while undo.lost:
            rows, lost, undo = undo.lost
            overwrites.append((rows, lost))
        past._arrays = {name: array.copy() if overwrites else array for name, array in self._arrays.items()}
        for rows, lost in reversed(overwrites):
            for name, column in lost.items():
                past._arrays[name][rows] = column
        past.size = mark.size
        return past
