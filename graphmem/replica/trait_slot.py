"""Where a replica keeps its chats' traits: an analysis's, brought up to date."""

import threading
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.chats.chat import Heard
from graphmem.models.chats.task_groups import grouped
from graphmem.models.chats.traits import NO_REQUEST, UNGROUPED, Traits
from graphmem.replica.chat_slot import Revision, changed_chats, in_batches, read_chats
from graphmem.store.protocol import Store
from graphmem.values import arrays
from graphmem.values.arrays import Ints

Stored = dict[str, NDArray[Any]]


class TraitSlot:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._traits, self._revision = Traits.of([], np.empty(0, np.int64)), 0

    @property
    def nbytes(self) -> int:
        return self._traits.nbytes

    def at(self, at: Revision, stored: Stored) -> Traits:
        """At that revision or a later one. `stored` is what `dumped` gave an analysis, or else empty."""
        with self._lock:
            if self._revision < at.head.revision:
                traits, changed = self._traits, at.revised > self._revision
                if not self._revision and (since := self._changed_since(at, stored)) is not None:
                    traits, changed = Traits.load(stored), np.isin(at.steps.position, since)
                self._traits = _grouped(self._caught_up(traits, at, changed_chats(at, changed)), at)
                self._revision = at.head.revision
            return self._traits

    def _changed_since(self, at: Revision, stored: Stored) -> Ints | None:
        """The positions, if the store's log still tells."""
        if not stored:
            return None
        revision, written = stored["head"].tolist()
        head = replace(at.head, epoch=str(stored["epoch"]), revision=revision, written=written)
        changes = self._store.changes(head.policy, head)
        if changes is None or changes.reset or revision > at.head.revision:
            return None
        # What is left of a chat that lost a turn reads differently.
        touched = np.isin(stored["position"], changes.removed)
        bereft = stored["position"][np.isin(stored["chat"], stored["chat"][touched])]
        return np.append(np.array([row[0] for row in changes.rows], np.int64), bereft)

    def _caught_up(self, traits: Traits, at: Revision, episodes: Ints) -> Traits:
        positions = at.steps.position
        chats = (chat for some in in_batches(episodes) for chat in read_chats(self._store, at, some))
        gone = np.append(
            positions[np.isin(at.steps.episode, episodes)], np.setdiff1d(traits.position, positions)
        )
        return traits.replacing(gone, Traits.of(chats, positions)) if len(gone) else traits


def dumped(traits: Traits, at: Revision) -> Stored:
    head = at.head
    return vars(traits) | {"head": np.array([head.revision, head.written]), "epoch": np.array(head.epoch)}


def _grouped(traits: Traits, at: Revision) -> Traits:
    if UNGROUPED not in traits.task:
        return traits
    asking, task = np.flatnonzero(traits.task != NO_REQUEST), traits.task.copy()
    states = at.steps.log.state[arrays.find(at.steps.position, traits.position[asking])[0]].tolist()
    task[asking] = grouped(task[asking], lambda run: Heard.in_state(at.table.label(states[run])).user or "")
    return replace(traits, task=task)
