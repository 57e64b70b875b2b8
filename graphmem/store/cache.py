"""A cache for things that grow after they are put in."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar


class Weighable(Protocol):
    @property
    def nbytes(self) -> int: ...


K = TypeVar("K")
V = TypeVar("V", bound=Weighable)


class BoundedCache(Generic[K, V]):
    """Drops the least recently used past `max_bytes`, but never the last one: a call needs that anyway."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[K, V] = OrderedDict()
        self._weights: dict[K, int] = {}
        self._lock = threading.Lock()
        self.nbytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, key: K) -> bool:
        return key in self._entries

    def get(self, key: K, create: Callable[[], V]) -> V:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
            else:
                self._entries[key] = create()
            return self._entries[key]

    def weigh(self, key: K) -> None:
        """Note an entry's present size, and make room for it."""
        with self._lock:
            if key in self._entries:
                weight = self._entries[key].nbytes
                self.nbytes += weight - self._weights.get(key, 0)
                self._weights[key] = weight
            while self.nbytes > self._max_bytes and len(self._entries) > 1:
                self._drop(next(iter(self._entries)))

    def discard(self, key: K) -> None:
        with self._lock:
            self._drop(key)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._weights.clear()
            self.nbytes = 0

    def _drop(self, key: K) -> None:
        self._entries.pop(key, None)
        self.nbytes -= self._weights.pop(key, 0)
