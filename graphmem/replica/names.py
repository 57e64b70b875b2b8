"""Lists and numberings of names. One from a snapshot file unpacks only those that are asked for."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.parts import Parts

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class PackedList(Generic[T]):
    """A list whose first `size` items are made by `unpack` when read. It has only what a table needs."""

    def __init__(self, size: int, unpack: Callable[[int], T]) -> None:
        self._size, self._unpack = size, unpack
        self._own: dict[int, T] = {}

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, place: int) -> T:
        return self._own[place] if place in self._own else self._unpack(place)

    def __setitem__(self, place: int, item: T) -> None:
        self._own[place] = item

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(self._size))

    def extend(self, items: Collection[T]) -> None:
        self._own.update(enumerate(items, self._size))
        self._size += len(items)


def packed_texts(name: str, texts: Iterable[str]) -> Parts:
    encoded = list(map(str.encode, texts))
    starts = arrays.starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    return {name: np.frombuffer(b"".join(encoded), np.uint8), f"{name} starts": starts}


def unpacked_texts(name: str, parts: Parts) -> PackedList[str]:
    data, starts = parts[name].data, parts[f"{name} starts"].data
    return PackedList(len(starts) - 1, lambda place: str(data[starts[place] : starts[place + 1]], "utf-8"))


class Numbering(Generic[K]):
    """Numbers things in the order first seen. It only grows, so other threads may read it."""

    def __init__(self, *reserved: K) -> None:
        self.items: list[K] = list(reserved)
        self.numbers: dict[K, int] = dict(zip(reserved, range(len(reserved)), strict=True))

    def __len__(self) -> int:
        return len(self.items)

    def number(self, items: Collection[K]) -> Ints:
        """The items' numbers. Items that are new get the next ones."""
        first, new = len(self.items), [item for item in dict.fromkeys(items) if item not in self.numbers]
        self.items.extend(new)
        self.numbers.update(zip(new, range(first, len(self.items)), strict=True))
        if len(new) == len(items):
            return np.arange(first, len(self.items))
        return np.fromiter(map(self.numbers.__getitem__, items), np.int64, len(items))


class _PackedNumbers(dict[Any, int]):
    """Ids' numbers, found by bisection in saved arrays. The dict itself has only those added later."""

    def __init__(self, ordered: NDArray[Any], numbers: NDArray[Any]) -> None:
        self._ordered, self._numbers = ordered.data, numbers.data

    def __missing__(self, id: object) -> int:
        if isinstance(id, int):
            place = bisect_left(self._ordered, id)
            if place < len(self._ordered) and self._ordered[place] == id:
                return self._numbers[place]
        raise KeyError(id)

    def __contains__(self, id: object) -> bool:
        return self.get(id) is not None

    def get(self, id: object, default: Any = None) -> Any:
        try:
            return self[id]
        except KeyError:
            return default


def packed_ids(name: str, numbering: Numbering[Any], reserved: int) -> Parts:
    """A numbering of integers as arrays, less its first `reserved` items, which may be of any kind."""
    ids = np.array(list(numbering.items)[reserved:], np.int64)
    order = np.argsort(ids)
    return {name: ids, f"{name} ordered": ids[order], f"{name} numbers": order + reserved}


def unpack_ids(name: str, parts: Parts, numbering: Numbering[Any]) -> None:
    """Load what `packed_ids` gave into a numbering that has only its reserved items."""
    ids, reserved = parts[name].data, numbering.items
    numbers = _PackedNumbers(parts[f"{name} ordered"], parts[f"{name} numbers"])
    numbers.update(numbering.numbers)
    items: Any = PackedList(
        len(reserved) + len(ids),
        lambda number: reserved[number] if number < len(reserved) else ids[number - len(reserved)],
    )
    numbering.items, numbering.numbers = items, numbers
