"""The models and indexes that a replica owns. Each is made when it is first asked for, then kept current."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from graphmem.models.index import Changed, Index, SavedIndex
from graphmem.models.model import AnIndex, Model
from graphmem.models.plain import PLAIN
from graphmem.pacing import Lock
from graphmem.replica.revision import Revision
from graphmem.store.documents import Head
from graphmem.store.protocol import Store
from graphmem.values import arrays
from graphmem.values.parts import Parts, under, within

if TYPE_CHECKING:
    from graphmem.models.chats.trait_index import TraitIndex
    from graphmem.models.chats.traits import Traits

# Gives an index that is not empty, and what has changed since it was made; or `None` to start from nothing.
_Seed = Callable[[], tuple[Index, Changed] | None]


class _Analysis(NamedTuple):
    """What a replica needs of the analysis that was stored at `revision`."""

    revision: int = 0
    model: Model = PLAIN
    header: dict[str, Any] | None = None


@dataclass(eq=False)
class _Slot:
    """An index as of `revision`, which is 0 while it is empty."""

    index: Index
    revision: int = 0
    nbytes: int = 0
    lock: Lock = field(default_factory=Lock)

    def clear(self) -> None:
        self.index, self.revision, self.nbytes = type(self.index)(), 0, 0


class Models:
    """Those of one table. Any thread may use it, but not while it holds the replica.

    `on_growth` is called when `nbytes` may have changed, and `on_built` when there is a new index to save.
    `saved` is what `dump` gave for the same table.
    """

    def __init__(
        self, store: Store, on_growth: Callable[[], None], on_built: Callable[[], None], saved: Parts
    ) -> None:
        self._store, self._on_growth, self._on_built = store, on_growth, on_built
        self._slots: dict[type[Index], _Slot] = {}
        names = {part.partition(".")[0] for part in saved}
        self._unloaded = {name: within(name, saved) for name in names}
        self._analysis, self._stored_traits = _Analysis(), Parts()
        self._has_traits = False
        self._slots_lock, self._analysis_lock = threading.Lock(), threading.Lock()

    @property
    def nbytes(self) -> int:
        indexes = sum(slot.nbytes for slot in self._slots.values())
        return indexes + self._analysis.model.nbytes + sum(a.nbytes for a in self._stored_traits.values())

    def at(self, head: Head) -> Model:
        """The model of that head's analysis, or of a later one."""
        return self._analysis_at(head).model

    def group_by(self, head: Head) -> str | None:
        """The `context` item that names the tasks, as that head's analysis was told."""
        header = self.header(head)
        return header["report"]["group_by"] if header else None

    def header(self, head: Head) -> dict[str, Any] | None:
        """That head's analysis's header as it is stored, or `None` if there is none that can be read."""
        return self._analysis_at(head).header

    @contextmanager
    def index(self, kind: type[AnIndex], at: Revision, seed: _Seed | None = None) -> Iterator[AnIndex]:
        """Hold the index of that kind, brought up to that revision unless it is further on already."""
        slot = self._slot(kind)
        with slot.lock:
            is_new = not slot.revision
            if at.head and slot.revision < at.head.revision:
                _catch_up(slot, at, seed)
                slot.revision, slot.nbytes = at.head.revision, slot.index.nbytes
                self._on_growth()
            yield cast(AnIndex, slot.index)
        if is_new and issubclass(kind, SavedIndex):
            self._on_built()

    def traits(self, at: Revision) -> "Traits":
        """The traits of the chats' turns. Only chats that changed since the last analysis are read."""
        from graphmem.models.chats.trait_index import TraitIndex  # It would bring SciPy into every import.

        with self.index(TraitIndex, at, lambda: self._analysed_traits(at, TraitIndex)) as index:
            self._has_traits, self._stored_traits, traits = True, {}, index.traits
        self._on_growth()
        return traits

    def traits_to_store(self, at: Revision) -> Parts:
        """The traits as an analysis stores them, with the head that they are of."""
        assert at.head
        head = {"head": np.array([at.head.revision, at.head.written]), "epoch": np.array(at.head.epoch)}
        return vars(self.traits(at)) | head

    @property
    def saved_names(self) -> set[str]:
        """The names of the indexes that `dump` gives."""
        with self._slots_lock:
            return {*self._unloaded, *self._to_save()}

    def dump(self) -> Parts | None:
        """The indexes for a snapshot file, or `None` if one is in use.

        It does not wait, since the caller holds the replica, which that index may be waiting for.
        """
        with self._slots_lock:
            saved, slots = dict(self._unloaded), self._to_save()
        for name, slot in slots.items():
            if not slot.lock.acquire(blocking=False):
                return None
            try:
                parts = cast(SavedIndex, slot.index).dump()
                saved[name] = under("parts", parts) | {"revision": np.array([slot.revision])}
            finally:
                slot.lock.release()
        return {part: array for name, parts in saved.items() for part, array in under(name, parts).items()}

    def _to_save(self) -> dict[str, _Slot]:
        return {
            k.name: slot for k, slot in self._slots.items() if issubclass(k, SavedIndex) and slot.revision
        }

    def _slot(self, kind: type[Index]) -> _Slot:
        with self._slots_lock:
            if kind not in self._slots:
                slot = _Slot(index := kind())
                if isinstance(index, SavedIndex) and (saved := self._unloaded.pop(index.name, None)):
                    index.load(within("parts", saved))
                    slot.revision, slot.nbytes = int(saved["revision"][0]), index.nbytes
                self._slots = self._slots | {kind: slot}  # A new dict, since `nbytes` takes no lock.
            return self._slots[kind]

    def _analysis_at(self, head: Head) -> _Analysis:
        with self._analysis_lock:
            if self._analysis.revision < head.analyzed:
                from graphmem.models import archive  # It would slow the first answer of any other policy.

                stored = archive.decode(self._store.analysis(head.policy))
                learned = (stored.model, stored.header) if stored else (PLAIN, None)
                self._analysis = _Analysis(head.analyzed, *learned)
                self._stored_traits = stored.traits if stored and not self._has_traits else {}
            return self._analysis

    def _analysed_traits(self, at: Revision, kind: type["TraitIndex"]) -> tuple[Index, Changed] | None:
        """The last analysis's traits and what has changed since, if the store's log still tells that."""
        assert at.head
        self._analysis_at(at.head)
        if not (stored := self._stored_traits):
            return None
        revision, written = stored["head"].tolist()
        then = replace(at.head, epoch=str(stored["epoch"]), revision=revision, written=written)
        changes = self._store.changes(then.policy, then)
        if changes is None or changes.reset or revision > at.head.revision:
            return None
        rows = np.isin(at.position, [row[0] for row in changes.rows])
        return kind.stored(stored), Changed(rows, arrays.distinct(at.steps.episode[rows]))


def _catch_up(slot: _Slot, at: Revision, seed: _Seed | None) -> None:
    if slot.index.is_mostly_stale:
        slot.clear()
    try:
        seeded = seed() if seed and not slot.revision else None
        index, changed = seeded or (slot.index, at.changed_since(slot.revision))
        index.update(at, changed)
        slot.index = index
    except BaseException as error:
        if not isinstance(error, Exception):  # An interrupt may leave the index half written.
            slot.clear()
        raise
