"""An advice's `std_error` and `downside`, which are computed when they are first read.

They need their revision's values, which may take megabytes, and callers keep advice for long. So unread
advice that outlives a few later revisions has its figures computed then, and lets go of the values.
"""

import threading
import weakref
from collections import deque

from graphmem.values.outlook import Outlook

_REVISIONS_HELD = 8
# Values that more answers than this share cost little for each, and stay.
_FEW = 16


class Pending:
    """The two figures of one outlook, in an answer that has `answer_size` of them."""

    def __init__(self, outlook: Outlook, answer_size: int) -> None:
        self.answer_size = answer_size
        self._outlook: Outlook | None = outlook
        self._figures: dict[str, float] = {}
        for overdue in _register(self, outlook):
            overdue.std_error(), overdue.downside()

    def std_error(self) -> float:
        return self._figure("std_error")

    def downside(self) -> float:
        return self._figure("downside")

    def _figure(self, name: str) -> float:
        outlook = self._outlook
        if name not in self._figures:
            self._figures[name] = getattr(outlook, name)()
            self._outlook = None if len(self._figures) == 2 else self._outlook
        return self._figures[name]


_lock = threading.Lock()
_held: deque[weakref.WeakSet[Pending]] = deque()


def _register(pending: Pending, outlook: Outlook) -> list[Pending]:
    """Note that it holds its revision's values, and give those that have held others' for too long."""
    with _lock:
        if (holders := outlook.values.memo.get(Pending)) is None:
            _held.append(holders := outlook.values.memo.setdefault(Pending, weakref.WeakSet()))
        holders.add(pending)
        oldest = list(_held.popleft()) if len(_held) > _REVISIONS_HELD else []
    return oldest if len(oldest) <= _FEW * max((each.answer_size for each in oldest), default=1) else []
