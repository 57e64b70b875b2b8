"""Long work gives way to questions. Python runs one thread at a time, so it would else slow them manyfold."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# While questions keep coming, the work rests this many times as long as it has worked.
_RESTS = 5
# It works for at least so many seconds at a time, and goes on once questions have been quiet for so many.
_STRETCH, _QUIET = 0.02, 0.1
# So often, a rest looks whether it must end.
_NAP = 0.02


@dataclass
class _Question:
    time: float
    thread: int | None


@dataclass
class _Work:
    rested_at: float
    check_stop: Callable[[], None] | None
    may_rest: bool


_latest = _Question(-_QUIET, None)
_work = ContextVar[_Work | None]("work", default=None)
# It has a lock once for each thread that waits for it.
_awaited: list["Lock"] = []


class Lock:
    """A lock whose `holder` takes no rest while another thread waits for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.holder: int | None = None

    def acquire(self, *, blocking: bool = True) -> bool:
        if not self._lock.acquire(blocking=False):
            if not blocking:
                return False
            _awaited.append(self)
            try:
                self._lock.acquire()
            finally:
                _awaited.remove(self)
        self.holder = threading.get_ident()
        return True

    def release(self) -> None:
        self.holder = None
        self._lock.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()


def giving_way(check_stop: Callable[[], None] | None = None) -> AbstractContextManager[None]:
    """Have this thread rest at each `give_way` in the block, while other threads ask questions.

    `check_stop` is called there and during each rest, and may raise to end the work.
    """
    return _working(_Work(time.monotonic(), check_stop, may_rest=True))


def without_rests() -> AbstractContextManager[None]:
    """For work that a question waits for. A `giving_way` inside the block does nothing."""
    return _working(_Work(time.monotonic(), None, may_rest=False))


@contextmanager
def _working(work: _Work) -> Iterator[None]:
    token = _work.set(_work.get() or work)
    try:
        yield
    finally:
        _work.reset(token)


def note_question() -> None:
    if _work.get() is None:
        _latest.time, _latest.thread = time.monotonic(), threading.get_ident()


def give_way() -> None:
    """Call this often in long work. It does nothing outside `giving_way`."""
    if (work := _work.get()) is None or not _may_rest(work):
        return
    if (worked := (now := time.monotonic()) - work.rested_at) < _STRETCH:
        return
    if _latest.time > work.rested_at - _QUIET and _latest.thread != threading.get_ident():
        until = now + _RESTS * worked
        # A question that the work has just held up needs time to end, before the next one shows.
        while (left := min(until, max(now, _latest.time) + _QUIET) - time.monotonic()) > 0:
            time.sleep(min(left, _NAP))
            if not _may_rest(work):
                break
    work.rested_at = time.monotonic()


def _may_rest(work: _Work) -> bool:
    if work.check_stop:
        work.check_stop()
    return work.may_rest and threading.get_ident() not in [lock.holder for lock in _awaited.copy()]
