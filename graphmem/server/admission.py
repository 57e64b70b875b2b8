"""Refusing work that would only have to wait."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator

from graphmem.server.errors import overloaded


class Allowance:
    """At most `limit` of something at a time, for each key."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._taken: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def taking(self, amount: int = 1, key: str = "") -> Iterator[None]:
        with self._lock:
            if self._taken[key] + amount > self._limit:
                raise overloaded()
            self._taken[key] += amount
        try:
            yield
        finally:
            with self._lock:
                self._taken[key] -= amount
                if not self._taken[key]:
                    del self._taken[key]
