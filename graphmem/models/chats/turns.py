"""Every stored turn's situation, and the search for those that are like a new one."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.models.chats.calls import Calls, text_hash
from graphmem.models.chats.likeness import ByRow, Likeness, Searched
from graphmem.models.chats.postings import Cosines
from graphmem.models.chats.situation import Situation, with_tools
from graphmem.models.chats.text_sets import MOST_REMEMBERED, NONE, Sets, Statements
from graphmem.models.chats.tokens import hashed
from graphmem.models.chats.turn_extracts import NO_KEY, REPLIES, RESULTS, TEXTS, TURNS, USERS, TurnNumbers
from graphmem.models.index import NO_ROW, Changed, Rows, SavedIndex
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.parts import Parts, under, within

# A question is compared with so many of the latest rows. Older ones are found by its rarest words.
LATEST_ROWS = 120_000
_OLDER_TEXTS, _ROWS_OF_A_TEXT = 100, 10
# The older rows are sorted by their texts again once they are so many more.
_STEP = 4096
# The user's message and the latest thing seen weigh 1 each. The last action, the tools used so far and the
# agent's own last words each weigh this.
_HISTORY = 0.5
_REVERSED = 10
_TURNS_AT_ONCE, _EXTRACTED_AT_ONCE = 5000, 40_000
# Fewer turns are read one by one, so that a long chat's next turn costs no more than a short one's.
_MANY_TURNS = 200

# It gives a column's values at some rows.
_Pick = Callable[[NDArray[Any]], NDArray[Any]]


class TurnIndex(SavedIndex):
    """The situation before each stored turn. What it says of any other row means nothing.

    Its columns have, by row, the number of a set of tokens for each of the `TEXTS` and for the tools `used`,
    a hash of the `last` action, and the row of the `previous` turn.

    `openings` has, by episode number, the row of the turn that took up its request. It is replaced and never
    changed, so it may be read without the index.
    """

    name = "turns"

    def __init__(self) -> None:
        self._users, self._results, self._replies = Statements(), Statements(), Sets()
        self._tools = Sets(lambda *names: set(hashed(names)))
        self._numbers = {NO_KEY: NONE}
        self._columns: Parts = {name: np.zeros(0, np.int64) for name in (*TEXTS, "used", "previous")}
        self._columns["last"] = np.zeros(0, np.uint32)
        self._calls, self.openings = Calls.empty(0), np.zeros(0, np.int64)
        self._project_key = 0
        self._older_by_text: dict[str, Ints] = {}

    @property
    def nbytes(self) -> int:
        columns = [*self._columns.values(), *self._older_by_text.values(), self.openings]
        own = sum(each.nbytes for each in columns) + self._calls.nbytes + 110 * len(self._numbers)
        return own + sum(each.nbytes for each in self._sets.values())

    def dump(self) -> Parts:
        by_row = under("columns", self._columns) | under("calls", self._calls._asdict())
        parts = {name: column.copy() for name, column in by_row.items()}
        parts |= {"openings": self.openings, "project key": np.array([self._project_key])}
        for name, sets in self._sets.items():
            parts |= under(name, sets.dump())
        return parts

    def load(self, parts: Parts) -> None:
        self._columns, self._calls = within("columns", parts), Calls(**within("calls", parts))
        self.openings, self._project_key = parts["openings"], int(parts["project key"][0])
        for name, sets in self._sets.items():
            sets.load(within(name, parts))

    @property
    def _sets(self) -> dict[str, Sets]:
        return {
            "users": self._users,
            "results": self._results,
            "replies": self._replies,
            "tools": self._tools,
        }

    def update(self, rows: Rows, changed: Changed) -> None:
        """Read only the turns that changed, or that follow a changed turn or another one than before."""
        episode, project_key = rows.steps.episode, text_hash(rows.settings.project_key)
        if project_key != self._project_key:
            changed = Changed(rows.turns, arrays.distinct(episode))
        self._grow(len(episode))
        own = rows.turns_of(changed.episodes)
        own = own[np.argsort(episode[own], kind="stable")]
        previous = np.append(NO_ROW, own)[:-1]
        is_first = (previous == NO_ROW) | (episode[previous] != episode[own])
        previous[is_first] = NO_ROW
        is_stale = changed.rows[own] | (changed.rows[previous] & ~is_first)
        stale = np.flatnonzero(is_stale | (self._columns["previous"][own] != previous))
        if len(stale) >= _MANY_TURNS:
            self._write_chats(rows, own[stale])
        else:
            preludes = rows.preludes(own[stale], previous[stale])
            self._write(
                np.array(list(preludes), np.int64), TurnNumbers.of([*preludes.values()], self._numbers)
            )
        self._columns["previous"][own] = previous
        self._write_used(rows, own, is_first)
        self._write_openings(episode, own, is_first)
        self._project_key = project_key

    def _write_chats(self, rows: Rows, turns: Ints) -> None:
        """Write the whole chats of those turns, which are in the order of their episodes."""
        episodes = rows.steps.episode[turns]
        firsts = arrays.runs_of(episodes)[:-1]
        for some in np.split(episodes[firsts], arrays.runs_of(firsts // _EXTRACTED_AT_ONCE)[1:-1]):
            if extracts := list(rows.extracts(TURNS, some)):
                self._write(
                    np.concatenate([each.rows for each in extracts]), TurnNumbers.of_extracts(extracts)
                )

    def _write(self, rows: Ints, numbers: TurnNumbers) -> None:
        self._add_sets(numbers)
        keys = numbers.turns["keys"]
        sets = np.array([self._numbers[key] for key in keys.ravel().tolist()], np.int64).reshape(keys.shape)
        for name, column in zip([*TEXTS, "last"], [*sets.T, numbers.turns["last"]], strict=True):
            self._columns[name][rows] = column
        for field, new in numbers.calls._asdict().items():
            getattr(self._calls, field)[rows] = new
        if len(self._numbers) > MOST_REMEMBERED:
            self._numbers = {NO_KEY: NONE}

    def _add_sets(self, numbers: TurnNumbers) -> None:
        sets, keys = numbers.sets, numbers.sets["key"].tolist()
        new = {key: at for at, key in enumerate(keys) if key not in self._numbers}
        is_new = np.zeros(len(keys), bool)
        is_new[list(new.values())] = True
        for family, target in ((USERS, self._users), (RESULTS, self._results), (REPLIES, self._replies)):
            if not (is_own := is_new & (sets["family"] == family)).any():
                continue
            first = len(target.postings)
            parts = [(target.postings, numbers.tokens, sets["tokens"])]
            parts += (
                [(target.denials, numbers.denied, sets["denied"])] if isinstance(target, Statements) else []
            )
            for postings, tokens, sizes in parts:
                postings.extend(tokens[is_own.repeat(sizes)], sizes[is_own].astype(np.int64))
            added = compress(keys, is_own.tolist())
            self._numbers.update(zip(added, range(first, len(target.postings)), strict=True))

    def _write_openings(self, episode: Ints, own: Ints, is_first: Mask) -> None:
        spoken = own[self._calls.message[own] != 0][::-1]
        found = dict(
            zip(episode[rows := np.append(own[is_first], spoken)].tolist(), rows.tolist(), strict=True)
        )
        episodes, rows = np.array(list(found), np.int64), np.array(list(found.values()), np.int64)
        size = max(len(self.openings), episodes.max(initial=0) + 1)
        if size > len(self.openings) or (self.openings[episodes] != rows).any():
            openings = arrays.padded(self.openings, size, 0)
            openings[episodes] = rows
            self.openings = openings

    def calls(self, rows: Ints) -> Calls:
        return self._calls.take(rows)

    def _write_used(self, rows: Rows, own: Ints, is_first: Mask) -> None:
        """Note the tools used before each turn of `own`, which has whole chats that start at `is_first`."""
        action, names = rows.steps.log.action[own], rows.action_names
        # The tools change only where a chat takes an action for the first time.
        news = np.sort(np.unique(is_first.cumsum() << 32 | action, return_index=True)[1])
        starts, taken, after, used = (
            is_first[news].tolist(),
            action[news].tolist(),
            list[int](),
            tuple[str, ...](),
        )
        for start in range(0, len(news), _TURNS_AT_ONCE):
            some, piece = [], slice(start, start + _TURNS_AT_ONCE)
            for starts_chat, number in zip(starts[piece], taken[piece], strict=True):
                some.append(used := with_tools(() if starts_chat else used, [names[number]]))
            after += self._tools.number(some)
        before = np.array([NONE, *after], np.int64)[news.searchsorted(np.arange(len(own)))]
        self._columns["used"][own] = np.where(is_first, NONE, before)

    def likeness(self, asked: Situation, size: int, *, of_all: bool = False) -> Likeness:
        """The likeness of the first `size` rows. Unless it is `of_all`, only some old ones are searched."""
        self._grow(size)
        of, stopped = dict(self._columns), self._calls.stopped
        stored, has_history = "results" if asked.last else "line", asked.last is not None
        start = 0 if of_all else max(size - LATEST_ROWS, 0) // _STEP * _STEP
        searched = Searched(self._older_rows(asked, stored, start), start, size)

        def cosines(sets: Sets, texts: tuple[str, ...], column: str) -> Cosines:
            return sets.cosines(texts, _first_of_most(of[column][start:size]) if start else 0)

        users, last = cosines(self._users, (asked.user,), "user"), text_hash(asked.last or "")
        results = cosines(self._results, asked.results, stored) if asked.results else None
        errors = None
        if results and asked.errors and has_history:
            is_all = asked.errors == asked.results
            errors = results if is_all else cosines(self._results, asked.errors, stored)
        used = cosines(self._tools, asked.used, "used") if has_history else None
        replies = cosines(self._replies, (asked.asked,), "asked") if has_history and asked.asked else None
        reversals = {
            "user": self._users.reversing((asked.user,)),
            stored: self._results.reversing(asked.results),
        }
        denying = {column: sets for column, sets in reversals.items() if sets.any()}

        def seen(pick: _Pick) -> Any:
            if results is None:  # Then the latest thing seen is the message.
                return users.take(pick(of["user"])) * (pick(of[stored]) == NONE)
            return errors.take(pick(of["errors"])) if errors else results.take(pick(of[stored]))

        def total(pick: _Pick) -> Floats:
            found: Floats = seen(pick)
            if results and errors:  # Among parallel results, the one that went wrong counts as much as all.
                found += results.take(pick(of[stored]))
                found /= 2
            found += users.take(pick(of["user"]))
            if used:
                history = used.take(pick(of["used"]))
                history += pick(of["last"]) == last
                history += replies.take(pick(of["asked"])) if replies else pick(of["asked"]) == NONE
                history *= _HISTORY
                found += history
            for column, sets in denying.items():
                found[sets.take(pick(of[column]), mode="clip")] -= _REVERSED
            found[pick(stopped)] = -1  # A call that did not run shows nothing.
            found *= 1 / (2 + 3 * _HISTORY * has_history)
            return found

        def by_row(values: Callable[[_Pick], Any]) -> ByRow:
            return lambda rows: values(lambda column: column[rows])

        def of_sets(values: Mask, column: str) -> ByRow:
            return lambda rows: values.take(of[column][rows], mode="clip")

        totals = total(lambda column: column[start:size])
        return Likeness(
            searched,
            np.append(by_row(total)(searched.older), totals) if len(searched.older) else totals,
            total=by_row(total) if start else totals.take,
            user=lambda rows: users.take(of["user"][rows]),
            seen=by_row(seen),
            last=lambda rows: of["last"][rows] == last,
            failed=lambda rows: of["errors"][rows] != NONE,
            reverses_message=of_sets(reversals["user"], "user"),
            reverses_result=of_sets(reversals[stored], stored),
        )

    def _older_rows(self, asked: Situation, stored: str, stop: int) -> Ints:
        """The rows before `stop` whose message or results share the asker's rarest words, ascending."""
        found = [np.empty(0, np.int64)]
        searches = [(self._users, (asked.user,), "user"), (self._results, asked.results, stored)]
        for sets, texts, column in searches if stop else ():
            # A row that was written again since has a new set, but its old one still has its words.
            if len(ordered := self._older_by_text.get(column, found[0])) != stop:
                ordered = self._older_by_text[column] = self._columns[column][:stop] << 32 | np.arange(stop)
                ordered.sort()
            near = sets.nearest(texts, _OLDER_TEXTS)
            ends = ordered.searchsorted(near + 1 << 32)
            sizes = np.minimum(ends - ordered.searchsorted(near << 32), _ROWS_OF_A_TEXT)
            found.append(ordered[arrays.spans(ends - sizes, sizes)[0]] & 0xFFFFFFFF)
        return arrays.distinct(np.concatenate(found))

    def _grow(self, size: int) -> None:
        if size > len(self._columns["user"]):
            self._columns = {n: arrays.padded(c, size + size // 8, NONE) for n, c in self._columns.items()}
            self._calls = self._calls.then(Calls.empty(size + size // 8 - len(self._calls.deed)))


def _first_of_most(sets: Ints) -> int:
    """A set number that few of those are below, going by a sample."""
    sample = sets[::61]
    sample = np.sort(sample[sample != NONE])
    return int(sample[len(sample) // 400]) if len(sample) else 0
