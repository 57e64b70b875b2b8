"""Timers on the slow parts, which a server can listen to without those parts knowing of it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

Work = Literal["embedding", "backup"]

listeners: list[Callable[[Work, float], None]] = []


@contextmanager
def timed(work: Work) -> Iterator[None]:
    """Tell each of `listeners` how many seconds the block took."""
    started = time.perf_counter()
    yield
    for listener in listeners:
        listener(work, time.perf_counter() - started)
