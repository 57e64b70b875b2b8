"""Allowances, by which the server refuses work that would only have to wait."""

import contextlib
import threading
from collections import Counter
from collections.abc import Iterator

from graphmem.server.errors import overloaded


class Allowance:
    """At most `limit` of something at a time, for each key.

    If it `is_shared`, that is the limit for all keys together, and no key gets more than it leaves free. So
    one key takes half at most, and several that want all they can get still leave room for a newcomer.
    """

    def __init__(self, limit: int, *, is_shared: bool = False) -> None:
        self._limit, self._is_shared = limit, is_shared
        self._taken: Counter[str] = Counter()
        self._total = 0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def taking(self, amount: int = 1, key: str = "") -> Iterator[None]:
        """Hold `amount` under `key` for the block. Raises the refusal `OVERLOADED` if there is no room."""
        with self._lock:
            if self._taken[key] + amount > self._limit - self._total * self._is_shared:
                raise overloaded()
            self._taken[key] += amount
            self._total += amount
        try:
            yield
        finally:
            with self._lock:
                self._taken[key] -= amount
                self._total -= amount
                if not self._taken[key]:
                    del self._taken[key]
