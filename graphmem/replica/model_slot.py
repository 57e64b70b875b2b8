"""Where a replica keeps its policy's model."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from graphmem.models.model import Model
from graphmem.models.plain import PLAIN
from graphmem.store.documents import Head
from graphmem.store.protocol import Store

if TYPE_CHECKING:
    from graphmem.models.chats.traits import Traits
    from graphmem.replica.chat_slot import ChatSlot, Revision
    from graphmem.replica.trait_slot import Stored, TraitSlot
    from graphmem.replica.vocabulary import Sample


class ModelSlot:
    """The stored analysis's model, loaded when it is first asked for, and again after each analysis."""

    def __init__(self, store: Store, on_growth: Callable[[], None]) -> None:
        self._store, self._on_growth = store, on_growth
        self._model, self._analyzed = PLAIN, 0
        self._group_by: str | None = None
        self._chats: ChatSlot | None = None
        self._traits: TraitSlot | None = None
        self._sample: Sample | None = None
        self._stored_traits: Stored = {}
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        parts = self._model, self._chats, self._traits, self._sample, *self._stored_traits.values()
        return sum(part.nbytes for part in parts if part is not None)

    def at(self, head: Head) -> Model:
        """That head's model, or a later one."""
        with self._lock:
            if self._analyzed < head.analyzed:
                from graphmem.models import archive  # It would slow the first answer of any other policy.

                stored = archive.decode(self._store.analysis(head.policy))
                self._model, self._analyzed = stored.model if stored else PLAIN, head.analyzed
                self._group_by = stored.header["report"]["group_by"] if stored else None
                self._stored_traits = stored.traits if stored and not self._traits else {}
            return self._model

    def group_by(self, head: Head) -> str | None:
        """What that analysis was told names the tasks."""
        self.at(head)
        return self._group_by

    def chats(self) -> "ChatSlot":
        from graphmem.replica.chat_slot import ChatSlot

        with self._lock:
            self._chats = self._chats or ChatSlot(self._store, self._on_growth)
            return self._chats

    def sample(self) -> "Sample":
        from graphmem.replica.vocabulary import Sample

        with self._lock:
            self._sample = self._sample or Sample(self._store, self._on_growth)
            return self._sample

    def traits(self, at: "Revision") -> "Traits":
        from graphmem.replica.trait_slot import TraitSlot

        self.at(at.head)
        with self._lock:
            slot = self._traits = self._traits or TraitSlot(self._store)
        traits, self._stored_traits = slot.at(at, self._stored_traits), {}
        self._on_growth()
        return traits
