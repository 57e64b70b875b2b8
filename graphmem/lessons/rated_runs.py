"""A policy's rated chats at one revision, as lessons are learned from them."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from graphmem.chats.chat import Chat, Heard
from graphmem.chats.masks import Mask as Masking
from graphmem.embedders.protocol import Vectors
from graphmem.models.chats.contrasts.courses import Course, CourseIndex
from graphmem.models.chats.contrasts.search import Log
from graphmem.records.identity import digest
from graphmem.replica.audience import Audience
from graphmem.replica.core import Core
from graphmem.replica.stored_log import StoredLog
from graphmem.replica.vocabulary import MOST_LIKE_STEPS, IsCommon
from graphmem.store.context_items import Items
from graphmem.store.documents import Node
from graphmem.store.turns import chat_of_turns, turns_among
from graphmem.values import arrays
from graphmem.values.arrays import Ints

# Older runs than the latest so many teach nothing new.
MOST_SEARCHED = 20_000
# Fewer chats of one user do not show that the policy has no others.
_ONE_USERS = 5
_AT_ONCE = 2000
_UNREAD = Course.of(Chat([Heard()], []), None)


class ReadRun(NamedTuple):
    """A run's chat, and the mask through which it may be quoted."""

    chat: Chat
    mask: Masking


class RatedRuns:
    """The rated chats that have a request. A *run* is a place among them, and the oldest comes first."""

    def __init__(self, core: Core, policy: str) -> None:
        self._core, self.policy = core, policy
        self._log = StoredLog(core, snapshot := core.snapshot(policy, valued=False))
        self.head, self.settings, self._revision = snapshot.head, snapshot.settings, snapshot.revision
        chats, steps = self._log.chats(), self._revision.steps
        requests = self._revision.requests[::-1] if chats else np.empty(0, np.int64)
        requests = requests[np.unique(steps.episode[requests], return_index=True)[1]]
        if chats:
            has_request = [bool(self._request_at(row).strip()) for row in requests.tolist()]
            requests = requests[~np.isnan(chats.ratings.of_episodes[steps.episode[requests]]) & has_request]
        self._rows = requests[np.lexsort((requests, steps.log.time[requests]))]
        self._episodes = steps.episode[self._rows]
        self.succeeded = chats.ratings.succeeded[self._episodes] if chats else np.empty(0, bool)
        self.ids = [str(self._log.names.episodes.items[each]) for each in self._episodes.tolist()]
        self.places = {id: run for run, id in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def request(self, run: int) -> str:
        return self._request_at(int(self._rows[run]))

    def vectors(self, runs: Ints) -> Vectors:
        matrix, places = self._log.request_vectors(self._revision.steps.log.state[self._rows[runs]])
        return np.asarray(matrix[places])

    def word_vectors(self, words: list[str]) -> Vectors:
        return self._log.name_vectors(words)

    @cached_property
    def searched(self) -> Ints:
        return np.arange(len(self))[-MOST_SEARCHED:]

    @cached_property
    def searched_vectors(self) -> Vectors:
        return self.vectors(self.searched)

    @cached_property
    def seals(self) -> list[int]:
        """For each run, a checksum of its turns' ids. Another chat under its id has another."""
        turns, ids = self._revision.turns_of(self._episodes), self._log.names.ids
        seals = dict.fromkeys(self._episodes.tolist(), 0)
        for row, episode in zip(turns.tolist(), self._revision.steps.episode[turns].tolist(), strict=True):
            seals[episode] = crc32(ids[row].encode(), seals[episode])
        return list(seals.values())

    def sources(self, runs: Iterable[int]) -> dict[str, int]:
        return {self.ids[run]: self.seals[run] for run in runs}

    def intact(self, sources: dict[str, int]) -> list[int]:
        """The runs of those sources that are still stored as they were, in the same order."""
        runs = ((self.places.get(id), seal) for id, seal in sources.items())
        return [run for run, seal in runs if run is not None and self.seals[run] == seal]

    @cached_property
    def checksum(self) -> str:
        """It changes with all that lessons rest on."""
        settings, space = self.settings, self._core.store.space()
        masking = [settings.examples, settings.user_key, settings.project_key, self.audience.user]
        read = repr([self.seals, self.succeeded.tolist(), masking])
        return f"{digest('read', space.id if space else '', read) % 2**64:016x}"

    def log(self, runs: Ints, *, with_labels: bool = False) -> Log:
        """The log in which those runs have their courses."""
        with self._log.index(CourseIndex) as index:
            courses = index.of(self._episodes[runs], self._revision)
        every = [courses.get(episode, _UNREAD) for episode in self._episodes.tolist()]
        return Log(every, self.succeeded, list(self._labels()) if with_labels else [])

    def read(self, runs: Iterable[int], is_common: IsCommon) -> dict[int, ReadRun]:
        """Read those runs, less any that another process has deleted."""
        nodes = {self.ids[run]: list[Node]() for run in runs}
        for node in self._core.store.nodes_of_episodes(self.policy, nodes) if nodes else ():
            nodes[str(node.episode)].append(node)
        return {
            self.places[id]: ReadRun(chat_of_turns(turns), self.audience.mask(own, is_common))
            for id, own in nodes.items()
            if (turns := turns_among(own))
        }

    def common_among(self, runs: Ints) -> IsCommon:
        """A test for the words that are common in the policy, or in the first turns of those runs."""
        sample = self._episodes[runs[-MOST_LIKE_STEPS:]]
        turns = self._revision.turns_of(sample)
        order = np.argsort(self._revision.steps.episode[turns], kind="stable")
        turns, starts = turns[order], arrays.runs_of(self._revision.steps.episode[turns[order]])
        places = np.arange(len(turns)) - starts[:-1].repeat(np.diff(starts))
        return self.audience.vocabulary.beside(turns[np.argsort(places, kind="stable")].tolist())

    @cached_property
    def audience(self) -> Audience:
        """The reader that lessons are masked for: the runs' user if they have just one, else anyone."""
        key, first = self.settings.user_key, None
        # A few runs mostly show that there are several users, or none.
        for some in (np.arange(len(self))[:: len(self) // 20 + 1], np.arange(len(self))):
            first = self._shared(some, key) if len(self) >= _ONE_USERS else None
            if first is None:
                break
        return Audience(self._revision, self._log.snapshot.models, first)

    def context_of(self, runs: Ints) -> dict[str, Any]:
        """A lesson's context: the user that it is masked for, and the project of all of its sources."""
        user, key = self.audience.items.stored, self.settings.project_key
        project = self._shared(runs, key)
        found = {name: user[name] for name in user.keys() & {self.settings.user_key}}
        return found | ({key: project.stored[key]} if project else {})

    def project_in(self, context: dict[str, Any]) -> str | None:
        return Items(context).identity(self.settings.project_key)

    def _shared(self, runs: Ints, key: str) -> Items | None:
        """The first run's items, if all of those runs name the same user or project by that item."""
        items = self._items(runs)
        identities = {each.identity(key) for each in items}
        return items[0] if len(identities) == 1 and all(identities) else None

    def _items(self, runs: Ints) -> list[Items]:
        rows, found = self._rows[runs].tolist(), list[Items]()
        for start in range(0, len(rows), _AT_ONCE):
            nodes = self._revision.nodes(some := rows[start : start + _AT_ONCE])
            found += (Items.of(nodes[row]) if row in nodes else Items({}) for row in some)
        return found

    def _labels(self) -> Iterable[Ints]:
        """The runs numbered by project, and by task if an analysis was told which item names that."""
        group_by = self._log.snapshot.models.group_by(self.head) if self.head else None
        items = self._items(self.searched)
        for key in filter(None, (self.settings.project_key, group_by)):
            labels, numbers = np.zeros(len(self), np.int64), {"None": 0}
            labels[self.searched] = [numbers.setdefault(str(e.stored.get(key)), len(numbers)) for e in items]
            yield labels

    def _request_at(self, row: int) -> str:
        return Heard.in_state(self._revision.label(int(self._revision.steps.log.state[row]))).user or ""
