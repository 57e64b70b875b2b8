"""Every stored turn's situation, and how like a new one it is."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from graphmem.learning.chats.postings import Postings
from graphmem.learning.chats.situation import Situation, situations
from graphmem.learning.chats.stored import StoredChat
from graphmem.learning.chats.tokens import hashed, tokens
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

# The user's message and the latest thing seen weigh 1 each. The last action, the tools used so far and the
# agent's own last words each weigh this.
_HISTORY = 0.5
_NONE = 0


class Likeness(NamedTuple):
    """By row, from 0 to 1: in all, of the user's message, and of the latest thing seen, or its errors.

    `last` says which turns came after the same action and status, and `failed` which after any error.
    """

    total: Floats
    user: Floats
    seen: Floats
    last: Mask
    failed: Mask


class _Sets:
    """Equal texts share a set, and set 0 stands for no texts."""

    def __init__(self, tokenize: Callable[..., Collection[int]]) -> None:
        self._tokenize, self._postings, self._numbers = tokenize, Postings(), {hash(()): _NONE}
        self._postings.add([()])

    @property
    def nbytes(self) -> int:
        return self._postings.nbytes + 110 * len(self._numbers)

    def number(self, items: Sequence[tuple[str, ...]]) -> list[int]:
        new = {key: texts for texts in items if (key := hash(texts)) not in self._numbers}
        first = len(self._postings)
        self._postings.add([self._tokenize(*texts) for texts in new.values()])
        self._numbers.update(zip(new, range(first, len(self._postings)), strict=True))
        return [self._numbers[hash(texts)] for texts in items]

    def cosines(self, texts: tuple[str, ...]) -> Floats:
        found = self._postings.cosines(self._tokenize(*texts))
        found[_NONE] = not texts
        return found


class TurnIndex:
    """Each column has, by row, the number of a set. `line` is the result in the turn's state."""

    def __init__(self) -> None:
        self._users, self._results, self._replies = _Sets(tokens), _Sets(tokens), _Sets(tokens)
        self._names = _Sets(lambda *names: set(hashed(names)))
        names = ("user", "results", "errors", "line", "last", "used", "asked")
        self._columns = {name: np.zeros(0, np.int64) for name in names}

    @property
    def nbytes(self) -> int:
        parts = (self._users, self._results, self._replies, self._names)
        return sum(part.nbytes for part in parts) + sum(column.nbytes for column in self._columns.values())

    def update(self, episodes: Ints, rows: Ints, chats: Sequence[StoredChat]) -> None:
        """Those episodes, which have those rows, now have only these chats."""
        self._grow(int(rows.max(initial=-1)) + 1)
        self._columns["user"][rows] = _NONE
        found = [situation for stored in chats for situation in situations(stored.chat)]
        lines = [Situation.of_text(state).results for stored in chats for state in stored.states]
        numbers = {
            "user": self._users.number([(each.user,) for each in found]),
            "results": self._results.number([each.results for each in found]),
            "errors": self._results.number([each.errors for each in found]),
            "line": self._results.number(lines),
            "last": self._names.number([(each.last or "",) for each in found]),
            "used": self._names.number([each.used for each in found]),
            "asked": self._replies.number([(each.asked,) if each.asked else () for each in found]),
        }
        placed = [row for stored in chats for row in stored.rows]
        for name, column in numbers.items():
            self._columns[name][placed] = column

    @property
    def is_mostly_stale(self) -> bool:
        """Never: equal texts share their sets, and many erasures make the replica start again."""
        return False

    def holds(self, size: int) -> Mask:
        """Which of the first rows are chat turns."""
        self._grow(size)
        return np.asarray(self._columns["user"][:size] != _NONE)

    def likeness(self, asked: Situation, size: int) -> Likeness:
        self._grow(size)
        of = {name: column[:size] for name, column in self._columns.items()}
        user, stored = self._users.cosines((asked.user,))[of["user"]], of["results" if asked.last else "line"]
        results = self._results.cosines(asked.results) if asked.results else None
        seen = user * (stored == _NONE) if results is None else results[stored]
        last, failed = self._names.cosines((asked.last or "",))[of["last"]] > 0, of["errors"] != _NONE
        if asked.last is None:
            return Likeness((user + seen) / 2, user, seen, last, failed)
        history = (
            last
            + self._names.cosines(asked.used)[of["used"]]
            + self._replies.cosines((asked.asked,) if asked.asked else ())[of["asked"]]
        )
        total = user + seen + _HISTORY * history
        if results is not None and asked.errors:
            errors = results if asked.errors == asked.results else self._results.cosines(asked.errors)
            # Among parallel results, the one that went wrong counts as much as all of them.
            total += (errors[of["errors"]] - seen) / 2
            seen = errors[of["errors"]]
        return Likeness(total / (2 + 3 * _HISTORY), user, seen, last, failed)

    def _grow(self, size: int) -> None:
        if size > len(self._columns["user"]):
            self._columns = {n: arrays.padded(c, size + size // 8, _NONE) for n, c in self._columns.items()}
