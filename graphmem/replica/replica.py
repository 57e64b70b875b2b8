"""The one follower of the store's changes to a policy."""

import itertools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from graphmem.records.steps import PolicySettings
from graphmem.replica.models import Models
from graphmem.replica.revision import Past, Revision
from graphmem.replica.snapshot import Snapshot
from graphmem.replica.table import Table
from graphmem.store.documents import Head, Saved
from graphmem.store.protocol import SNAPSHOT_FROM, SNAPSHOT_LAG, Store
from graphmem.store.settings import require_kind, settings_of, valued_by
from graphmem.timers import timed
from graphmem.values import arrays, wary
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import Graph, build_graph
from graphmem.values.lookahead import nothing_ahead
from graphmem.values.parts import Parts, dump_values, load_values, under, within

_MOST_UNVALUED = 64


class Replica:
    """One policy's table, values, models and indexes, kept in step with the store.

    Read `table`, `head` and `settings`, and call its methods, only inside `current()`.
    """

    def __init__(self, store: Store, policy: str, on_growth: Callable[[], None]) -> None:
        self._store, self._policy, self._on_growth = store, policy, on_growth
        self._lock = threading.RLock()
        self._clock = itertools.count(1)
        self._asked_at = 0
        self._snapshot: Snapshot | None = None
        self._saved: Head | None = None
        self._saved_indexes: set[str] = set()
        self._reset()

    @property
    def nbytes(self) -> int:
        snapshot = self._snapshot
        return self.table.nbytes + self._models.nbytes + (wary.nbytes(snapshot.values) if snapshot else 0)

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
        """The policy as it is now, with its values brought up to date."""
        require_kind(self.head, "steps")
        if self._snapshot is None or self._snapshot.head != self.head:
            is_first = self._snapshot is None
            with timed("backup"):
                values = self._back_up()
            self._snapshot = self.snapshot_with()(values)
            self._on_growth()
            if is_first:
                self.save()
        return self._snapshot

    def unvalued_snapshot(self) -> Snapshot:
        """The policy as it is now, with values that may be of an earlier revision.

        They still catch up now and then, so that nobody meets a long wait.
        """
        last = self._snapshot
        if last and last.head != self.head and len(self._touched) < _MOST_UNVALUED:
            return self.snapshot_with()(last.values)
        return self.snapshot()

    def save(self) -> None:
        """Bring a large policy's snapshot file up to date, unless the table holds anything erased."""
        head, saved = self.head, self._saved
        if not head or not self.is_free_of_erased or not is_large(self._store, head):
            return
        names = self._models.saved_names
        is_due = saved is None or _is_far_behind(saved, head) or names > self._saved_indexes
        if is_due and (indexes := self._models.dump()) is not None:
            self._saved, self._saved_indexes = head, names
            parts = under("values", dump_values(self.snapshot().values)) | under("indexes", indexes)
            self._store.save_table(head, self.table.dump() | parts)

    @property
    def is_free_of_erased(self) -> bool:
        """Whether nothing was erased since the table was read. A table keeps the texts of its dead rows."""
        return self.head is not None and self.head.removals == self._removals_when_read

    def snapshot_with(self) -> Callable[[Values], Snapshot]:
        """A function that makes this revision's snapshot from values, which may be backed up with no lock."""
        policy, head, models = self._policy, self.head, self._models
        past = Past(self.table, self.table.marks(), self.settings, self._lock)
        revision = Revision(
            self._store, head, past, is_large=head is not None and is_large(self._store, head)
        )
        return lambda values: Snapshot(
            policy=policy,
            head=head,
            settings=past.settings,
            table=past.table,
            values=values,
            revision=revision,
            models=models,
        )

    def graph_of(self, rows: Ints) -> Graph:
        """The graph of the steps at those rows."""
        return build_graph(self.table.log(rows), rows, self.settings.half_life)

    def _reset(self) -> None:
        self.table, self._models = Table(), self._new_models({})
        self.head: Head | None = None
        self.settings = PolicySettings()
        self._snapshot = None
        self._removals_when_read: int | None = None
        self._saved, self._saved_indexes = None, set()
        self._touched = np.empty(0, np.int64)

    def _new_models(self, saved: Parts) -> Models:
        # A weak reference, so that a replica which the cache drops is freed at once.
        held = weakref.ref(self)

        def save() -> None:
            if (replica := held()) and (head := replica.head) and is_large(replica._store, head):
                with replica.current():
                    replica.save()

        return Models(self._store, self._on_growth, save, saved)

    def _catch_up(self) -> None:
        if self.head is None and (saved := self._store.saved_table(self._policy)):
            self._load(saved)
        is_mostly_dead = self.table.dead_rows > 1000 + self.table.rows.size // 2
        changes = self._store.changes(self._policy, None if is_mostly_dead else self.head)
        if changes is None:
            if self.head:
                self._reset()
        elif changes.reset or changes.head != self.head:
            if changes.reset:
                self._reset()
                self._removals_when_read = changes.head.removals
            settings = settings_of(changes.head)
            try:
                touched = self.table.apply(changes, settings.finished_only)
            except BaseException:  # An interrupt may leave the table half written.
                self._reset()
                raise
            self._touched = (
                arrays.distinct(np.concatenate([self._touched, touched])) if self._snapshot else touched
            )
            self.head, self.settings = changes.head, settings
        self._on_growth()

    def _load(self, saved: Saved) -> None:
        self.table, self.settings = Table.load(saved), settings_of(saved.head)
        self.head = self._saved = saved.head
        self._removals_when_read = saved.head.removals
        self._models = self._new_models(within("indexes", saved.parts))
        self._saved_indexes = self._models.saved_names
        self._snapshot = self.snapshot_with()(load_values(within("values", saved.parts)))

    def _back_up(self) -> Values:
        table, settings, last, states = self.table, self.settings, self._snapshot, self._touched
        if last and valued_by(last.settings) == valued_by(settings):
            graph = self.graph_of(table.rows_of(states, settings.finished_only))
            values = wary.updated(last.values, states, graph, len(table.states))
        else:
            graph = self.graph_of(np.flatnonzero(table.counted(settings.finished_only)))
            values = back_up(graph, nothing_ahead(len(table.states)), settings.discount)
        self._touched = states[:0]
        return values


def is_large(store: Store, head: Head) -> bool:
    """Whether a policy is large enough to have snapshot files, in a store that keeps them."""
    return store.keeps_snapshots and head.kind == "steps" and head.written >= SNAPSHOT_FROM


def _is_far_behind(saved: Head, head: Head) -> bool:
    return max(head.written - saved.written, head.revision - saved.revision) >= SNAPSHOT_LAG
