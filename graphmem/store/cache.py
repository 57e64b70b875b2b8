"""Caches for things that grow after they are put in, and the budget of memory that they draw on."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, Protocol, TypeVar


class Weighable(Protocol):
    """An entry that knows how much memory it takes."""

    @property
    def nbytes(self) -> int: ...


K = TypeVar("K")
V = TypeVar("V", bound=Weighable)

_shared = ContextVar["Budget | None"]("shared_budget", default=None)


class Budget:
    """The bytes that one or more caches may hold together.

    Past `max_bytes`, the least recently used entries go, but never the last `kept`: a call needs them anyway.
    """

    def __init__(self, max_bytes: int, kept: int = 1) -> None:
        self.max_bytes, self.kept, self.nbytes = max_bytes, kept, 0
        self.lock = threading.Lock()
        self.weights: OrderedDict[tuple[BoundedCache[Any, Any], Any], int] = OrderedDict()

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Every cache that this thread makes inside the block draws on this budget from then on."""
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)


class BoundedCache(Generic[K, V]):
    """A thread-safe cache of up to `max_bytes`, or of a shared `Budget` in their place."""

    def __init__(self, max_bytes: int) -> None:
        self._budget = _shared.get() or Budget(max_bytes)
        self._entries: dict[K, V] = {}
        self.nbytes = 0

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, key: K) -> bool:
        return key in self._entries

    def get(self, key: K, create: Callable[[], V]) -> V:
        """The entry for that key, created if need be. It counts against the budget once it is weighed."""
        with self._budget.lock:
            if key in self._entries:
                self._budget.weights.move_to_end((self, key))
            else:
                self._entries[key] = create()
                self._budget.weights[self, key] = 0
            return self._entries[key]

    def weigh(self, key: K) -> None:
        """Note an entry's present size, and make room for it."""
        budget = self._budget
        with budget.lock:
            if key in self._entries:
                self._set_weight(key, self._entries[key].nbytes)
            while budget.nbytes > budget.max_bytes and len(budget.weights) > budget.kept:
                cache, oldest = next(iter(budget.weights))
                cache._drop(oldest)

    def discard(self, key: K) -> None:
        with self._budget.lock:
            self._drop(key)

    def clear(self) -> None:
        with self._budget.lock:
            for key in list(self._entries):
                self._drop(key)

    def _set_weight(self, key: K, weight: int) -> None:
        growth = weight - self._budget.weights[self, key]
        self._budget.weights[self, key] = weight
        self._budget.nbytes += growth
        self.nbytes += growth

    def _drop(self, key: K) -> None:
        if key in self._entries:
            self._set_weight(key, 0)
            del self._entries[key], self._budget.weights[self, key]
