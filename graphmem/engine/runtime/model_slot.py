"""Where a replica keeps its policy's model."""

import threading

from graphmem.learning.model import Model
from graphmem.learning.plain import PLAIN
from graphmem.store.documents import Head
from graphmem.store.protocol import Store


class ModelSlot:
    """The stored analysis's model, loaded when it is first asked for, and again after each analysis."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._model, self._analyzed = PLAIN, 0
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._model.nbytes

    def at(self, head: Head) -> Model:
        """That head's model, or a later one."""
        with self._lock:
            if self._analyzed < head.analyzed:
                from graphmem.learning import archive  # It would slow the first answer of any other policy.

                stored = archive.decode(self._store.analysis(head.policy))
                self._model, self._analyzed = stored.model if stored else PLAIN, head.analyzed
            return self._model
