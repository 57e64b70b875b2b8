"""Keeping one policy's table, values and model in step with the store."""

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from graphmem.engine.runtime.model_slot import ModelSlot
from graphmem.engine.runtime.settings import require_kind, settings_of
from graphmem.engine.runtime.snapshot import Past, Snapshot
from graphmem.engine.runtime.table import Table
from graphmem.records import PolicySettings
from graphmem.store.documents import Head
from graphmem.store.protocol import Store
from graphmem.timing import timed
from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import Graph, build_graph
from graphmem.values.lookahead import nothing_ahead


class Replica:
    """`table`, `head` and `settings` may be read only inside `current()`."""

    def __init__(self, store: Store, policy: str, on_growth: Callable[[], None]) -> None:
        self._store, self._policy, self._on_growth = store, policy, on_growth
        self._lock = threading.RLock()
        self._clock = itertools.count(1)
        self._asked_at = 0
        self._snapshot: Snapshot | None = None
        self._reset()

    @property
    def nbytes(self) -> int:
        snapshot = self._snapshot
        return self.table.nbytes + self._models.nbytes + (snapshot.values.nbytes if snapshot else 0)

    @contextmanager
    def current(self) -> Iterator["Replica"]:
        """Hold the replica, caught up with every write that was acknowledged before this call."""
        called_at = next(self._clock)
        with self._lock:
            # Threads that waited for the lock share the answer to a question put after they came.
            if self._asked_at < called_at:
                asked_at = next(self._clock)
                self._catch_up()
                self._asked_at = asked_at
            yield self

    def snapshot(self) -> Snapshot:
        """The table's values, brought up to date. Call it inside `current()`."""
        require_kind(self.head, "steps")
        if self._snapshot is None or self._snapshot.head != self.head:
            with timed("backup"):
                values = self._back_up()
            self._snapshot = self.snapshot_with()(values)
            self._on_growth()
        return self._snapshot

    def snapshot_with(self) -> Callable[[Values], Snapshot]:
        """For values of this revision that are backed up later, with no lock. Call it inside `current()`."""
        policy, head, models = self._policy, self.head, self._models
        past = Past(self.table, self.table.marks(), self.settings, self._lock)
        return lambda values: Snapshot(
            policy=policy,
            head=head,
            settings=past.settings,
            table=past.table,
            values=values,
            past=past,
            models=models,
        )

    def graph_of(self, rows: Ints) -> Graph:
        """Call it inside `current()`."""
        return build_graph(self.table.log(), rows, self.settings.half_life)

    def _reset(self) -> None:
        self.table, self._models = Table(), ModelSlot(self._store, self._on_growth)
        self.head: Head | None = None
        self.settings = PolicySettings()
        self._snapshot = None
        self._counted = np.empty(0, bool)
        self._touched = np.empty(0, np.int64)

    def _catch_up(self) -> None:
        is_mostly_dead = self.table.dead_rows > 1000 + self.table.rows.size // 2
        changes = self._store.changes(self._policy, None if is_mostly_dead else self.head)
        if changes is None:
            if self.head:
                self._reset()
        elif changes.reset or changes.head != self.head:
            if changes.reset:
                self._reset()
            try:
                touched = self.table.apply(changes)
            except BaseException:  # An interrupt may leave the table half written.
                self._reset()
                raise
            self._touched = (
                arrays.distinct(np.concatenate([self._touched, touched])) if self._snapshot else touched
            )
            self.head, self.settings = changes.head, settings_of(changes.head)
        self._on_growth()

    def _back_up(self) -> Values:
        table, settings, last = self.table, self.settings, self._snapshot
        counted, size = table.counted(settings.finished_only), len(table.states)
        if last and (last.settings.discount, last.settings.half_life) == (
            settings.discount,
            settings.half_life,
        ):
            flipped = np.flatnonzero(counted[: len(self._counted)] != self._counted)
            states = arrays.distinct(np.concatenate([self._touched, table.rows["state"][flipped]]))
            values = last.values.updated(states, self.graph_of(table.rows_of(states, counted)), size)
        else:
            values = back_up(self.graph_of(np.flatnonzero(counted)), nothing_ahead(size), settings.discount)
        self._counted, self._touched = counted, self._touched[:0]
        return values
