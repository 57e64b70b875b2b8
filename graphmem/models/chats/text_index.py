"""The situations of plain steps, by their states' texts alone."""

import threading
from collections.abc import Callable

import numpy as np

from graphmem.models.chats.likeness import Likeness, Searched
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.text_sets import NONE, Sets
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask


class TextIndex:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._firsts, self._rests = Sets(), Sets()
        self._first = self._rest = np.zeros(0, np.int64)
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._firsts.nbytes + self._rests.nbytes + 2 * self._first.nbytes

    def including(self, states: Ints, text_of: Callable[[int], str | None]) -> Mask:
        """Add those of the states that it lacks, and say which have a text."""
        with self._lock:
            size = max(len(self._first), int(states.max(initial=0)) + 1)
            first, rest = (arrays.padded(column, size, NONE) for column in (self._first, self._rest))
            lacking = arrays.distinct(states[first[states] == NONE]).tolist()
            new = {state: Situation.of_text(text) for state in lacking if (text := text_of(state))}
            first[list(new)] = self._firsts.number([(each.user,) for each in new.values()])
            rest[list(new)] = self._rests.number([each.results for each in new.values()])
            self._first, self._rest = first, rest
            return np.asarray(first[states] != NONE)

    def likeness(self, asked: Situation, states: Ints) -> Likeness:
        """The likeness of rows that have those `states`."""
        with self._lock:
            rests = self._rests.cosines(asked.results) if asked.results else None
            firsts = self._firsts.cosines((asked.user,))
            first, rest = self._first[states], self._rest[states]
        user, never = firsts.take(first), np.zeros(len(states), bool).take
        # Where the asker has no result, the latest thing seen is the message.
        seen = user * (rest == NONE) if rests is None else rests.take(rest)
        totals, searched = (user + seen) / 2, Searched(states[:0], 0, len(states))
        return Likeness(searched, totals, totals.take, user.take, seen.take, never, never, never, never)
