"""Which users have used which words, in a bounded sample of a policy's steps. Words are kept as hashes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from graphmem.chats.words import words_in
from graphmem.models.chats.tokens import cosine, topic
from graphmem.models.index import NO_ROW, Changed, Index, Rows, Source
from graphmem.values import arrays
from graphmem.values.arrays import Ints

ENOUGH_USERS = 5

_MOST_SAMPLED = 2048
_TEXT, _TEXTS = 1000, 100
_MOST_COMPARED = 200
# Lower than what advice takes for the same topic, since a doubt must count against showing a word.
_LIKE_REQUESTS = 0.35
_ID = re.compile(r"(?=.*[\d@]).{5}")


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


Speaker = str | _Stranger


def _no_numbers() -> Ints:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Usages:
    """The words of some steps, and who spoke in each.

    `words` has them step after step, and `ends` where each step's end. A step that was dropped keeps its
    words, but has `NO_ROW` in `rows`.
    """

    rows: Ints = field(default_factory=_no_numbers)
    speakers: tuple[Speaker, ...] = ()
    words: Ints = field(default_factory=_no_numbers)
    ends: Ints = field(default_factory=_no_numbers)
    _common: set[int] = field(default_factory=set, init=False)

    def adding(self, sources: Mapping[int, Source]) -> "Usages":
        """A copy that also has those steps, by row, but for any whose speaker cannot be told."""
        new = {row: speaker for row, source in sources.items() if (speaker := _speaker(source))}
        words = [_words(sources[row]) for row in new]
        return Usages(
            np.append(self.rows, np.array(list(new), np.int64)),
            (*self.speakers, *new.values()),
            np.concatenate([self.words, *words]),
            np.append(self.ends, len(self.words) + np.cumsum(list(map(len, words)), dtype=np.int64)),
        )

    def keeping(self, rows: Ints) -> "Usages":
        """A copy with only the steps at those rows."""
        kept = np.isin(self.rows, rows)
        if 2 * np.count_nonzero(kept) >= len(kept):
            return Usages(np.where(kept, self.rows, NO_ROW), self.speakers, self.words, self.ends)
        sizes, speakers = np.diff(self.ends, prepend=0), map(self.speakers.__getitem__, np.flatnonzero(kept))
        return Usages(self.rows[kept], tuple(speakers), self.words[kept.repeat(sizes)], sizes[kept].cumsum())

    def is_common(self, word: str) -> bool:
        if hash(word) not in self._common and are_enough(self.speakers_of(word)):
            self._common.add(hash(word))
        return hash(word) in self._common

    def speakers_of(self, word: str) -> list[Speaker]:
        """Who spoke in each step that has the word, by ascending row, so that every process agrees."""
        steps = self.ends.searchsorted(np.flatnonzero(self.words == hash(word)), side="right")
        steps = steps[self.rows[steps] != NO_ROW]
        return list(
            map(self.speakers.__getitem__, steps[np.argsort(self.rows[steps], kind="stable")].tolist())
        )


class WordSample(Index):
    """The `usages` of a sample of the steps, which `is_whole` if it has them all.

    Every process samples the same steps.
    """

    def __init__(self) -> None:
        self.usages, self._one_in = Usages(), 1
        self._sampled, self._user_key = _no_numbers(), ""
        # For some episodes, a hash of who their steps were taken to be of when they were read.
        self._whose: dict[int, int] = {}

    @property
    def is_whole(self) -> bool:
        return self._one_in == 1

    @property
    def nbytes(self) -> int:
        return self.usages.words.nbytes + 600 * len(self.usages.rows)

    def update(self, rows: Rows, changed: Changed) -> None:
        live, user_key = rows.live, rows.settings.user_key
        one_in = 1 << (max(int(np.count_nonzero(live)) - 1, 0) // _MOST_SAMPLED).bit_length()
        is_same = (one_in, user_key) == (self._one_in, self._user_key)
        rows_to_try = np.flatnonzero(changed.rows & live if is_same else live)
        # Fibonacci hashing, since every nth step may be the same turn of each chat.
        scattered = rows.position[rows_to_try].astype(np.uint32) * np.uint32(2_654_435_769)
        sampled, kept = rows_to_try[scattered <= (2**32 - 1) // one_in], self._sampled[:0]
        if user_key == self._user_key:
            kept = self._sampled[~changed.rows[self._sampled]]
            kept = kept if is_same else np.intersect1d(sampled, kept, assume_unique=True)
        sampled, episode = arrays.distinct(np.append(sampled, kept)), rows.steps.episode
        # A step's speaker rests on its episode's start and end, of which the last step's source tells both.
        # A large sample's first reading leaves that out, and so reads an episode again at its first change.
        watched = episode[sampled if one_in == 1 or len(kept) else kept]
        own = rows.rows_of(watched[np.isin(watched, changed.episodes)])
        lasts = dict(zip(episode[own := own[live[own]]].tolist(), own.tolist(), strict=True))
        read = rows.sources(list(lasts.values()))
        whose = {episode.item(row): hash((*each.messages, each.users)) for row, each in read.items()}
        kept = kept[~np.isin(episode[kept], [each for each in whose if whose[each] != self._whose.get(each)])]
        new = np.setdiff1d(sampled, kept, assume_unique=True).tolist()
        read |= rows.sources([row for row in new if row not in read])
        if len(kept) < len(self._sampled):
            self.usages, left = self.usages.keeping(kept), set(episode[kept].tolist())
            self._whose = {each: self._whose[each] for each in left & self._whose.keys()}
        if new:
            self.usages = self.usages.adding({row: read[row] for row in new if row in read})
        self._whose |= whose
        self._one_in, self._sampled, self._user_key = one_in, sampled, user_key


def are_enough(speakers: list[Speaker]) -> bool:
    """Whether they are five different users.

    Named users and strangers are not added up, since a stranger may be one of those users.
    """
    different = dict.fromkeys(speakers)
    strangers, unlike = [each for each in different if not isinstance(each, str)], list[_Stranger]()
    if len(different) - len(strangers) >= ENOUGH_USERS:
        return True
    for stranger in islice(strangers, _MOST_COMPARED if len(strangers) >= ENOUGH_USERS else 0):
        if not any(map(stranger.may_be, unlike)):
            unlike.append(stranger)
            if len(unlike) == ENOUGH_USERS:
                return True
    return False


def _speaker(source: Source) -> Speaker | None:
    """Whose words a step has, or `None` if that cannot be told."""
    if source.users:
        return min(source.users) if len(source.users) == 1 else None
    stranger = _Stranger.of(source.messages)
    return stranger if stranger.topic else None


def _words(source: Source) -> Ints:
    text = "\n".join(each[:_TEXT] for each in islice(source.texts, _TEXTS))
    return np.fromiter(map(hash, set(words_in(text))), np.int64)
