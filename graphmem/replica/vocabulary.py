"""The words that five different users have used, which a quote may therefore show to anyone.

They are counted in a bounded sample of the steps, and in the steps that are most like the quoted one. So the
cost does not grow with the policy, and a rare name does not become common just because the policy is large.
"""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from graphmem.chats.chat import USER, Heard, texts_of
from graphmem.chats.words import words_in
from graphmem.models.chats.tokens import cosine, topic
from graphmem.models.steps import NO_EPISODE
from graphmem.store.context_items import Items
from graphmem.store.documents import Node
from graphmem.store.protocol import Store
from graphmem.store.turns import StoredTurn
from graphmem.values import arrays
from graphmem.values.arrays import Ints

if TYPE_CHECKING:
    from graphmem.replica.snapshot import Past

IsCommon = Callable[[str], bool]

ENOUGH_USERS = 5
MOST_LIKE_STEPS = 40

_MOST_SAMPLED = 2048
_TEXT, _TEXTS = 1000, 100
_MOST_COMPARED = 200
_FIRST_STATES = 6
# Lower than what advice takes for the same topic, since a doubt must count against showing a word.
_LIKE_REQUESTS = 0.35
_ID = re.compile(r"(?=.*[\d@]).{5}")


class Source(NamedTuple):
    """A `step`, the first `messages` of its episode's user, and the `users` that it or its episode names."""

    step: Node
    messages: list[str]
    users: frozenset[str]


class _Stranger(NamedTuple):
    """A user with no name, known by the `topic` of their request and by the `ids` that they gave."""

    topic: frozenset[str]
    ids: frozenset[str]

    @classmethod
    def of(cls, messages: list[str]) -> "_Stranger":
        ids = (word for message in messages for word in words_in(message) if _ID.match(word))
        return cls(frozenset(topic(messages[0] if messages else "")), frozenset(ids))

    def may_be(self, other: "_Stranger") -> bool:
        return cosine(self.topic, other.topic) >= _LIKE_REQUESTS or not self.ids.isdisjoint(other.ids)


class _Usage(NamedTuple):
    """The hashes of a step's `words`, and its user."""

    speaker: str | _Stranger
    words: Ints


class _Usages:
    def __init__(self, usages: Sequence[_Usage]) -> None:
        self._speakers = [usage.speaker for usage in usages]
        self._words = np.concatenate([np.empty(0, np.int64), *(usage.words for usage in usages)])
        self._ends = np.cumsum([len(usage.words) for usage in usages])
        self._common: set[int] = set()

    @property
    def nbytes(self) -> int:
        return self._words.nbytes

    def is_common(self, word: str) -> bool:
        if hash(word) not in self._common and _are_enough(self.speakers_of(word)):
            self._common.add(hash(word))
        return hash(word) in self._common

    def speakers_of(self, word: str) -> list[str | _Stranger]:
        steps = self._ends.searchsorted(np.flatnonzero(self._words == hash(word)), side="right")
        return [self._speakers[step] for step in steps.tolist()]


class Sample:
    """Where a replica keeps the words of its sampled steps, as hashes. Every process samples the same."""

    def __init__(self, store: Store, on_growth: Callable[[], None]) -> None:
        self._store, self._on_growth, self._lock = store, on_growth, threading.Lock()
        self._read: dict[tuple[int, int], _Usage | None] = {}
        self._usages, self._user_key = _Usages([]), ""

    @property
    def nbytes(self) -> int:
        return 2 * self._usages.nbytes + 600 * len(self._read)

    def at(self, past: "Past") -> tuple[_Usages, bool]:
        """The usages at that revision, and whether they are those of all the steps."""
        with past.held() as table:
            live = table.rows["live"]
            one_in = 1 << (max(int(np.count_nonzero(live)) - 1, 0) // _MOST_SAMPLED).bit_length()
            # Fibonacci hashing, since every nth step may be the same turn of each chat.
            scattered = table.rows["position"].astype(np.uint32) * np.uint32(2_654_435_769)
            rows = np.flatnonzero(live & (scattered <= (2**32 - 1) // one_in))
            wanted = list(zip(rows.tolist(), table.rows["revised"][rows].tolist(), strict=True))
        with self._lock:
            read = self._read if self._user_key == past.settings.user_key else {}
            if wanted != list(read):
                new = sources(self._store, past, [key[0] for key in wanted if key not in read])
                self._read = {key: read.get(key) or _usage(new.get(key[0])) for key in wanted}
                self._usages = _Usages(list(filter(None, self._read.values())))
                self._user_key = past.settings.user_key
            usages = self._usages
        self._on_growth()
        return usages, one_in == 1


class Vocabulary:
    """A policy's common words at one revision. Nothing is read until a word is asked about."""

    def __init__(self, store: Store, past: "Past", sample: Sample) -> None:
        self._store, self._past, self._sample = store, past, sample

    @cached_property
    def _sampled(self) -> tuple[_Usages, bool]:
        return self._sample.at(self._past)

    def beside(self, like: Iterable[int]) -> IsCommon:
        """Tells whether a word in lower case is common, where the steps at the rows `like` count too."""

        @cache
        def near() -> _Usages:
            found = sources(self._store, self._past, list(islice(like, MOST_LIKE_STEPS)))
            return _Usages(list(filter(None, map(_usage, found.values()))))

        @cache
        def is_common(word: str) -> bool:
            sampled, is_whole = self._sampled
            if sampled.is_common(word):
                return True
            more = [] if is_whole else near().speakers_of(word)
            return bool(more) and _are_enough(sampled.speakers_of(word) + more)

        return is_common


def sources(store: Store, past: "Past", rows: Sequence[int]) -> dict[int, Source]:
    """The steps at those rows, but for any that another process has since deleted."""
    if not rows:
        return {}
    with past.held() as table:
        episodes = table.rows["episode"][list(rows)]
        own = table.rows.where("episode", arrays.distinct(episodes[episodes != NO_EPISODE]))
        own = own[table.rows["live"][own]]
        own = own[np.argsort(table.rows["episode"][own], kind="stable")]
        firsts, ends = (table.rows["episode"][own].searchsorted(episodes, side) for side in ("left", "right"))
        starts = (
            own[a:b][:_FIRST_STATES].tolist() or [row] for row, a, b in zip(rows, firsts, ends, strict=True)
        )
        openings = [[table.label(state) for state in table.rows["state"][each].tolist()] for each in starts]
        # Each turn of a chat has the chat's items. A planner may name its user at the start or the end alone.
        around = [
            [row] if table.rows["chatty"][row] or a == b else [row, own[a], own[b - 1]]
            for row, a, b in zip(rows, firsts, ends, strict=True)
        ]
    nodes = store.nodes({table.ids[row] for each in around for row in each})
    found = {}
    for row, states, near in zip(rows, openings, around, strict=True):
        if step := nodes.get(table.ids[row]):
            steps = [nodes[id] for id in {table.ids[each] for each in near} if id in nodes]
            messages = dict.fromkeys(Heard.in_state(state[:_TEXT]).user or "" for state in states)
            found[row] = Source(step, list(filter(None, messages)), users_of(steps, past.settings.user_key))
    return found


def users_of(steps: Iterable[Node], user_key: str) -> frozenset[str]:
    named = (Items.of(step).identity(user_key) for step in steps if step.context != "{}")
    return frozenset(user for user in named if user is not None)


def _usage(source: Source | None) -> _Usage | None:
    """`None` where it cannot be told whose words they are."""
    if source is None or len(source.users) > 1:
        return None
    speaker = min(source.users) if source.users else _Stranger.of(source.messages)
    if not (speaker.topic if isinstance(speaker, _Stranger) else speaker):
        return None
    text = "\n".join(each[:_TEXT] for each in islice(_texts(source.step), _TEXTS))
    return _Usage(speaker, np.fromiter(map(hash, set(words_in(text))), np.int64))


def _texts(step: Node) -> Iterator[str]:
    _, turn, _, after, _ = StoredTurn.of(step)
    heard = [
        Heard.in_state(step.state) if step.state.startswith(USER) else Heard(step.state),
        after or Heard(),
    ]
    yield from texts_of(heard)
    yield from filter(None, (step.state_key, step.next_state, step.next_state_key, step.outcome, turn.reply))
    yield from _keys_and_values([call.arguments for call in turn.calls])


def _keys_and_values(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in (*data, *data.values()) if isinstance(data, dict) else data:
            yield from _keys_and_values(each)
    else:
        yield str(data)


def _are_enough(speakers: list[str | _Stranger]) -> bool:
    """Named users and unlike requests are not added up: a request may be one of those users'."""
    if len({each for each in speakers if isinstance(each, str)}) >= ENOUGH_USERS:
        return True
    strangers, unlike = (
        dict.fromkeys(each for each in speakers if not isinstance(each, str)),
        list[_Stranger](),
    )
    for stranger in islice(strangers, _MOST_COMPARED if len(strangers) >= ENOUGH_USERS else 0):
        if not any(map(stranger.may_be, unlike)):
            unlike.append(stranger)
            if len(unlike) == ENOUGH_USERS:
                return True
    return False
