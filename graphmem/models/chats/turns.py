"""Every stored turn's situation, and how like a new one it is."""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.chats.chat import Heard
from graphmem.models import negation
from graphmem.models.chats.calls import Calls, text_hash
from graphmem.models.chats.postings import Postings
from graphmem.models.chats.situation import Situation, with_tools
from graphmem.models.chats.tokens import hashed, tokens
from graphmem.models.index import NO_ROW, Changed, Prelude, Rows, SavedIndex
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.parts import Parts, under, within

# The user's message and the latest thing seen weigh 1 each. The last action, the tools used so far and the
# agent's own last words each weigh this.
_HISTORY = 0.5
_REVERSED = 10
_NONE = 0
# As Python objects, tokens take many times the room that they take in the index.
_SETS_AT_ONCE = 5000


class ByRow(NamedTuple):
    """A value for each row, looked up only for the rows that are asked about: that of the row's set."""

    values: NDArray[Any]
    sets: Ints

    def of(self, rows: Ints | int) -> Any:
        # The index may have given a row a later set since.
        return self.values.take(self.sets[rows], mode="clip")


class Likeness(NamedTuple):
    """How like the asker's each row's situation is, from 0 to 1.

    `total` is in all, `user` of the user's message, and `seen` of the latest thing seen, or its errors.

    `last` says which turns came after the same action and status, and `failed` which after any error. A turn
    `reverses` the asker's message or result if its own denies what that says, or the other way round. Its
    `total` is then below 0.
    """

    total: Floats
    user: ByRow
    seen: ByRow
    last: ByRow
    failed: ByRow
    reverses_message: ByRow
    reverses_result: ByRow


class _Sets:
    """Numbered sets of tokens. Equal texts share a set, and set 0 stands for no texts."""

    def __init__(self, tokenize: Callable[..., Collection[int]]) -> None:
        self._tokenize, self.postings, self._numbers = tokenize, Postings(), {hash(()): _NONE}
        self._add([()])

    @property
    def nbytes(self) -> int:
        return self.postings.nbytes + 110 * len(self._numbers)

    def number(self, items: Sequence[tuple[str, ...]]) -> list[int]:
        new = {key: texts for texts in items if (key := hash(texts)) not in self._numbers}
        first, waiting = len(self.postings), list(new.values())
        for start in range(0, len(waiting), _SETS_AT_ONCE):
            self._add(waiting[start : start + _SETS_AT_ONCE])
        self._numbers.update(zip(new, range(first, len(self.postings)), strict=True))
        return [self._numbers[hash(texts)] for texts in items]

    def _add(self, items: Sequence[tuple[str, ...]]) -> None:
        self.postings.add([self._tokenize(*texts) for texts in items])

    def cosines(self, texts: tuple[str, ...]) -> Floats:
        found = self.postings.cosines(self._tokenize(*texts))
        found[_NONE] = not texts
        return found


class _Texts(_Sets):
    """Sets of the words of texts. `denials` has, under the same numbers, the words that each text denies."""

    def __init__(self) -> None:
        self.denials = Postings()
        super().__init__(tokens)

    @property
    def nbytes(self) -> int:
        return super().nbytes + self.denials.nbytes

    def _add(self, items: Sequence[tuple[str, ...]]) -> None:
        super()._add(items)
        self.denials.add([hashed(negation.denied("\n".join(texts))) for texts in items])

    def reversing(self, texts: tuple[str, ...]) -> Mask:
        """Which sets deny a word of those texts, or have a word that those deny."""
        text = "\n".join(texts)
        found = self.denials.having(hashed(negation.affirmed(text)))
        for word in negation.denied(text):
            forms = hashed([*negation.forms(word), *negation.affirmed(word)])
            found |= self.postings.having(forms) & ~self.denials.having(forms)
        return found


class TurnIndex(SavedIndex):
    """The situation before each stored turn. What it says of any other row means nothing.

    Its columns have, by row, the number of a set of tokens: one for each field of `Situation`, and `line` for
    the result in the turn's state. `previous` has the row of the turn before.

    `openings` has, by episode number, the row of the turn that took up its request. It is replaced and never
    changed, so it may be read without the index.
    """

    name = "turns with stopped calls"

    def __init__(self) -> None:
        self._users, self._results, self._replies = _Texts(), _Texts(), _Sets(tokens)
        self._names = _Sets(lambda *names: set(hashed(names)))
        names = ("user", "results", "errors", "line", "last", "used", "asked", "previous")
        self._columns = {name: np.zeros(0, np.int64) for name in names}
        self._calls, self.openings = Calls.empty(0), np.zeros(0, np.int64)
        self._project_key = 0

    @property
    def nbytes(self) -> int:
        sets, columns = self._sets.values(), [*self._columns.values(), self.openings]
        return sum(each.nbytes for each in sets) + sum(each.nbytes for each in columns) + self._calls.nbytes

    def dump(self) -> Parts:
        parts = under("columns", self._columns) | under("calls", self._calls._asdict())
        parts |= {"openings": self.openings, "project key": np.array([self._project_key])}
        for name, postings in self._postings.items():
            parts |= under(name, postings.dump())
        return parts

    def load(self, parts: Parts) -> None:
        """Fill an empty index. Later texts get new sets, since `hash` differs from process to process."""
        self._columns, self._calls = within("columns", parts), Calls(**within("calls", parts))
        self.openings, self._project_key = parts["openings"], int(parts["project key"][0])
        for name, postings in self._postings.items():
            postings.load(within(name, parts))

    @property
    def _postings(self) -> dict[str, Postings]:
        denials = {"denied by users": self._users.denials, "denied by results": self._results.denials}
        return {name: sets.postings for name, sets in self._sets.items()} | denials

    @property
    def _sets(self) -> dict[str, _Sets]:
        return {
            "users": self._users,
            "results": self._results,
            "replies": self._replies,
            "names": self._names,
        }

    def update(self, rows: Rows, changed: Changed) -> None:
        """Read only the turns that changed, or that follow a changed turn or another one than before."""
        episode, project_key = rows.steps.episode, text_hash(rows.settings.project_key)
        if project_key != self._project_key:
            changed = Changed(rows.turns, arrays.distinct(episode))
        self._grow(len(episode))
        own = np.flatnonzero(rows.turns & arrays.among(episode, changed.episodes))
        own = own[np.argsort(episode[own], kind="stable")]
        is_first = np.diff(episode[own], prepend=-1) != 0
        previous = np.where(is_first, NO_ROW, np.roll(own, 1))
        is_stale = changed.rows[own] | (changed.rows[previous] & ~is_first)
        stale = np.flatnonzero(is_stale | (self._columns["previous"][own] != previous))
        for start in range(0, len(stale), _SETS_AT_ONCE):
            some = stale[start : start + _SETS_AT_ONCE]
            self._write(rows.preludes(own[some], previous[some]))
            self._columns["previous"][own[some]] = previous[some]
        self._write_used(rows, own, is_first)
        self._write_openings(episode, own, is_first)
        self._project_key = project_key

    def _write(self, preludes: Sequence[Prelude]) -> None:
        found = [
            Situation.after(previous, heard, Heard.in_state(state).then(heard).user or "")
            for _, state, previous, heard, *_ in preludes
        ]
        numbers = {
            "user": self._users.number([(each.user,) for each in found]),
            "results": self._results.number([each.results for each in found]),
            "errors": self._results.number([each.errors for each in found]),
            "line": self._results.number([Situation.of_text(each.state).results for each in preludes]),
            "last": self._names.number([(each.last or "",) for each in found]),
            "asked": self._replies.number([(each.asked,) if each.asked else () for each in found]),
        }
        placed = [each.row for each in preludes]
        for name, column in numbers.items():
            self._columns[name][placed] = column
        for each, situation in zip(preludes, found, strict=True):
            self._calls.write(each.row, situation, each.turn, each.after, each.state)
            self._calls.project[each.row] = text_hash(each.project or "")

    def _write_openings(self, episode: Ints, own: Ints, is_first: Mask) -> None:
        openings = arrays.padded(self.openings, max(len(self.openings), episode.max(initial=0) + 1), 0).copy()
        for rows in (own[is_first], own[self._calls.message[own] != 0][::-1]):
            openings[episode[rows]] = rows
        self.openings = openings

    def calls(self, rows: Ints) -> Calls:
        return self._calls.take(rows)

    def _write_used(self, rows: Rows, own: Ints, is_first: Mask) -> None:
        """Note the tools used before each turn of `own`, which has whole chats that start at `is_first`."""
        action, names = rows.steps.log.action[own], rows.action_names
        # The tools change only where a chat takes an action for the first time.
        news = np.sort(np.unique(is_first.cumsum() << 32 | action, return_index=True)[1])
        used: list[tuple[str, ...]] = []
        for starts_chat, taken in zip(is_first[news].tolist(), action[news].tolist(), strict=True):
            used.append(with_tools(() if starts_chat else used[-1], [names[taken]]))
        after = np.array(self._names.number(used), np.int64).repeat(np.diff(news, append=len(own)))
        self._columns["used"][own] = np.where(is_first, _NONE, np.roll(after, 1))

    def likeness(self, asked: Situation, size: int) -> Likeness:
        """The likeness of each of the first `size` rows."""
        self._grow(size)
        of = {name: column[:size] for name, column in self._columns.items()}
        (results, errors), stored = self._of_results(asked), of["results" if asked.last else "line"]
        users, last = self._users.cosines((asked.user,)), self._names.cosines((asked.last or "",)) > 0
        reversals = self._users.reversing((asked.user,)), self._results.reversing(asked.results)
        total = (users - _REVERSED * reversals[0]).take(of["user"])
        if results is None:  # Then the latest thing seen is the message.
            seen = ByRow(users, np.where(stored == _NONE, of["user"], _NONE))
            total += users.take(seen.sets)
        else:
            seen = ByRow(results, stored)
            # Among parallel results, the one that went wrong counts as much as all of them.
            share = 1 if errors is None or asked.last is None else 0.5
            total += (share * results - _REVERSED * reversals[1]).take(stored)
            if errors is not None and asked.last is not None:
                seen = ByRow(errors, of["errors"])
                total += (errors / 2).take(seen.sets)
        if asked.last is not None:
            total += (_HISTORY * last).take(of["last"])
            total += (_HISTORY * self._names.cosines(asked.used)).take(of["used"])
            total += (_HISTORY * self._replies.cosines((asked.asked,) if asked.asked else ())).take(
                of["asked"]
            )
        total[self._calls.stopped[:size]] = -1  # A call that did not run is no precedent.
        total /= 2 if asked.last is None else 2 + 3 * _HISTORY
        return Likeness(
            total,
            ByRow(users, of["user"]),
            seen,
            ByRow(last, of["last"]),
            ByRow(np.array([False, True]), of["errors"]),
            ByRow(reversals[0], of["user"]),
            ByRow(reversals[1], stored),
        )

    def _of_results(self, asked: Situation) -> tuple[Floats | None, Floats | None]:
        """Each set's cosine with the asker's results, and with its errors, or `None` where it has none."""
        results = self._results.cosines(asked.results) if asked.results else None
        if results is None or not asked.errors:
            return results, None
        return results, results if asked.errors == asked.results else self._results.cosines(asked.errors)

    def _grow(self, size: int) -> None:
        if size > len(self._columns["user"]):
            self._columns = {n: arrays.padded(c, size + size // 8, _NONE) for n, c in self._columns.items()}
            self._calls = self._calls.then(Calls.empty(size + size // 8 - len(self._calls.deed)))


class TextIndex:
    """The situations of plain steps, by their states' texts alone. Any thread may use it."""

    def __init__(self) -> None:
        self._firsts, self._rests = _Sets(tokens), _Sets(tokens)
        self._first = self._rest = np.zeros(0, np.int64)
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._firsts.nbytes + self._rests.nbytes + 2 * self._first.nbytes

    def including(self, states: Ints, text_of: Callable[[int], str | None]) -> Mask:
        """Add those of the states that it lacks, and say which have a text."""
        with self._lock:
            size = max(len(self._first), int(states.max(initial=0)) + 1)
            first, rest = (arrays.padded(column, size, _NONE) for column in (self._first, self._rest))
            lacking = arrays.distinct(states[first[states] == _NONE]).tolist()
            new = {state: Situation.of_text(text) for state in lacking if (text := text_of(state))}
            first[list(new)] = self._firsts.number([(each.user,) for each in new.values()])
            rest[list(new)] = self._rests.number([each.results for each in new.values()])
            self._first, self._rest = first, rest
            return np.asarray(first[states] != _NONE)

    def likeness(self, asked: Situation, states: Ints) -> Likeness:
        with self._lock:
            rests = self._rests.cosines(asked.results) if asked.results else None
            firsts = self._firsts.cosines((asked.user,))
            first, rest = self._first[states], self._rest[states]
        user, never = ByRow(firsts, first), ByRow(np.array([False]), first)
        # Where the asker has no result, the latest thing seen is the message.
        seen = ByRow(firsts, np.where(rest == _NONE, first, _NONE)) if rests is None else ByRow(rests, rest)
        total = (firsts[first] + seen.values[seen.sets]) / 2
        return Likeness(total, user, seen, never, never, never, never)
