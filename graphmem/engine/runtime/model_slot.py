"""Where a replica keeps its policy's model."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from graphmem.learning.model import Model
from graphmem.learning.plain import PLAIN
from graphmem.store.documents import Head
from graphmem.store.protocol import Store

if TYPE_CHECKING:
    from graphmem.engine.runtime.chat_slot import ChatSlot


class ModelSlot:
    """The stored analysis's model, loaded when it is first asked for, and again after each analysis."""

    def __init__(self, store: Store, on_growth: Callable[[], None]) -> None:
        self._store, self._on_growth = store, on_growth
        self._model, self._analyzed = PLAIN, 0
        self._group_by: str | None = None
        self._chats: ChatSlot | None = None
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._model.nbytes + (self._chats.nbytes if self._chats else 0)

    def at(self, head: Head) -> Model:
        """That head's model, or a later one."""
        with self._lock:
            if self._analyzed < head.analyzed:
                from graphmem.learning import archive  # It would slow the first answer of any other policy.

                stored = archive.decode(self._store.analysis(head.policy))
                self._model, self._analyzed = stored.model if stored else PLAIN, head.analyzed
                self._group_by = stored.header["report"]["group_by"] if stored else None
            return self._model

    def group_by(self, head: Head) -> str | None:
        """What that analysis was told names the tasks."""
        self.at(head)
        return self._group_by

    def chats(self) -> "ChatSlot":
        from graphmem.engine.runtime.chat_slot import ChatSlot

        with self._lock:
            self._chats = self._chats or ChatSlot(self._store, self._on_growth)
            return self._chats
