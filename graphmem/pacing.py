"""Long work gives way to questions. Python runs one thread at a time, so it would else slow them manyfold."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# While questions keep coming, the work rests this many times as long as it has worked.
_RESTS = 5
# It works for at least so many seconds at a time, and goes on once questions have been quiet for so many.
_STRETCH, _QUIET = 0.02, 0.1


@dataclass
class _Clock:
    time: float


_asked_at = _Clock(-_QUIET)
_rested_at = ContextVar[_Clock | None]("rested_at", default=None)


@contextmanager
def giving_way() -> Iterator[None]:
    """Have this thread rest at each `give_way` in the block, while other threads ask questions."""
    token = _rested_at.set(_Clock(time.monotonic()))
    try:
        yield
    finally:
        _rested_at.reset(token)


def note_question() -> None:
    if _rested_at.get() is None:
        _asked_at.time = time.monotonic()


def give_way() -> None:
    """Call this often in long work. It does nothing outside `giving_way`."""
    if (rested_at := _rested_at.get()) is None or (worked := time.monotonic() - rested_at.time) < _STRETCH:
        return
    until = time.monotonic() + _RESTS * worked
    # A question that the work has just held up needs time to end, before the next one shows.
    if _asked_at.time > rested_at.time - _QUIET:
        time.sleep(min(_RESTS * worked, _QUIET))
        while (left := min(until, _asked_at.time + _QUIET) - time.monotonic()) > 0:
            time.sleep(left)
    rested_at.time = time.monotonic()
