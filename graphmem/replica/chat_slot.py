"""Where a replica keeps the indexes of its policy's chats. Each is built when it is first asked for."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from graphmem.models.chats.runs import RunIndex
from graphmem.models.chats.stored import Ratings, StoredChat
from graphmem.models.chats.turns import TurnIndex
from graphmem.models.steps import NO_EPISODE, Steps
from graphmem.records.reports import JudgeTrial
from graphmem.replica.table import Table
from graphmem.store.documents import Head
from graphmem.store.protocol import Store
from graphmem.store.turns import chat_of_turns, turns_among
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.parts import Parts, under, within

Index = TypeVar("Index", TurnIndex, RunIndex)

_EPISODES_AT_ONCE = 2000
# The judge tests itself again once this share of the ratings are new, changed or gone.
_RETRIED_AFTER = 0.1


class Revision(NamedTuple):
    """A table's rows as they were at `head`. `revised` is the revision at which each last changed."""

    head: Head
    table: Table
    steps: Steps
    revised: Ints
    chatty: Mask


def changed_chats(at: Revision, changed: Mask) -> Ints:
    """The episodes that may be chats, and have such a row."""
    episode = at.steps.episode
    found = arrays.distinct(episode[arrays.among(episode, arrays.distinct(episode[changed])) & at.chatty])
    return np.asarray(found[found != NO_EPISODE])


def in_batches(episodes: Ints) -> Iterator[Ints]:
    """Few enough to read at once."""
    return (episodes[at : at + _EPISODES_AT_ONCE] for at in range(0, len(episodes), _EPISODES_AT_ONCE))


def read_chats(store: Store, at: Revision, episodes: Ints) -> Iterator[StoredChat]:
    """The store may be further on. What it has since gained is left out, and comes with a later revision."""
    numbers = {str(at.table.episodes.items[number]): number for number in episodes.tolist()}
    nodes = store.nodes_of_episodes(at.head.policy, numbers) if numbers else []
    rows, is_known = arrays.find(at.steps.position, np.array([node.position for node in nodes], np.int64))
    row_of, of_episode = {}, defaultdict(list)
    for node, row, known in zip(nodes, rows.tolist(), is_known.tolist(), strict=True):
        if known and at.table.ids[row] == node.id:
            row_of[node.id] = row
            of_episode[node.episode].append(node)
    for episode, own in of_episode.items():
        if turns := turns_among(own):
            placed, states = [row_of[each.node.id] for each in turns], [each.node.state for each in turns]
            yield StoredChat(numbers[str(episode)], placed, states, chat_of_turns(turns))


class _Follower(Generic[Index]):
    def __init__(self, store: Store, kind: type[Index], on_growth: Callable[[], None]) -> None:
        self._store, self._on_growth = store, on_growth
        self._index: Index = kind()
        self._revision = self.nbytes = 0
        self._lock = threading.Lock()

    @property
    def is_empty(self) -> bool:
        return not self._revision

    def dump(self: "_Follower[TurnIndex]") -> Parts:
        with self._lock:
            parts = {name: part.copy() for name, part in self._index.dump().items()}
            return under("index", parts) | {"revision": np.array([self._revision])}

    def load(self: "_Follower[TurnIndex]", parts: Parts) -> None:
        self._index.load(within("index", parts))
        self._revision, self.nbytes = int(parts["revision"][0]), self._index.nbytes

    @contextmanager
    def held(self, at: Revision) -> Iterator[Index]:
        """At that revision or a later one."""
        with self._lock:
            if self._revision < at.head.revision:
                try:
                    self._catch_up(at)
                except BaseException as error:
                    if not isinstance(error, Exception):  # An interrupt may leave the index half written.
                        self._start_again()
                    raise
                self._revision, self.nbytes = at.head.revision, self._index.nbytes
                self._on_growth()
            yield self._index

    def _start_again(self) -> None:
        self._index, self._revision = type(self._index)(), 0

    def _catch_up(self, at: Revision) -> None:
        if self._index.is_mostly_stale:
            self._start_again()
        steps = at.steps
        for some in in_batches(changed_chats(at, at.revised > self._revision)):
            rows, read = np.flatnonzero(arrays.among(steps.episode, some)), some
            # The judge learns only from rated runs, so a chat under way costs it nothing.
            if isinstance(self._index, RunIndex):
                read = arrays.distinct(steps.episode[rows[steps.ended[rows] | (steps.log.reward[rows] != 0)]])
            self._index.update(some, rows, list(read_chats(self._store, at, read)))


class ChatSlot:
    def __init__(self, store: Store, on_growth: Callable[[], None]) -> None:
        self._store = store
        self.turns, self.runs = _Follower(store, TurnIndex, on_growth), _Follower(store, RunIndex, on_growth)
        self._tried: tuple[Floats, str | None, JudgeTrial] | None = None
        self._trying = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self.turns.nbytes + self.runs.nbytes

    def judge_trial(
        self, at: Revision, ratings: Ratings, group_by: str | None, *, anew: bool = False
    ) -> JudgeTrial:
        from graphmem.models.chats.reliability import try_judge  # SciPy would slow any first answer.

        with self._trying:
            if (
                self._tried
                and not anew
                and self._tried[1] == group_by
                and _is_much_as(self._tried[0], ratings)
            ):
                return self._tried[2]
            with self.runs.held(at) as index:
                runs = index.nearest(None, ratings.rated, len(ratings.rated))
            tasks = None if group_by is None else self._tasks(at, list(runs), group_by)
            trial = try_judge(list(runs.values()), ratings.shares[list(runs)], tasks)
            self._tried = ratings.of_episodes, group_by, trial
            return trial

    def _tasks(self, at: Revision, episodes: list[int], group_by: str) -> Ints:
        names = [str(at.table.episodes.items[number]) for number in episodes]
        tails, numbers = self._store.survey(at.head.policy, episodes=names).tails, dict[object, int]()
        contexts = (json.loads(tails[name].context if name in tails else "{}") for name in names)
        keys = (
            json.dumps(c[group_by], sort_keys=True) if group_by in c else n for n, c in enumerate(contexts)
        )
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def _is_much_as(earlier: Floats, ratings: Ratings) -> bool:
    size = max(len(earlier), len(ratings.of_episodes))
    before, now = (arrays.padded(each, size, np.nan) for each in (earlier, ratings.of_episodes))
    return bool(np.count_nonzero(~np.isclose(before, now, 0, 0, True)) <= _RETRIED_AFTER * len(ratings.rated))
