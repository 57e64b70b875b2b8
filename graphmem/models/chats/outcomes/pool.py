"""The runs that bear on a question, as matrices: what each turn had done and seen, and how its run ended."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.models.chats.calls import Calls
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask

Matrix = NDArray[np.floating[Any]]

# A turn's stage is what its last few calls were, and what they gave.
REMEMBERED = 4
# Near runs with more deeds than this have little in common.
MANY_DEEDS = 60


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool:
    """Stretches of some rated runs, the oldest run first.

    A *deed* is a tool, or a shell's program. A *finding* is a word that a deed gave. The last of the `deeds`
    stands for an error that has just come, whatever gave it.

    - By run: its `episodes` number, and its `rating` from 0 to 1.
    - By turn: its `rows`, `run`, `action`, `deed` and `calls`. It `is_ending` if its run made no later call,
      and `is_whole` unless the stretch lacks turns that its stage is made of.
    - By turn, with one more row for the asker: the deeds that it had `done`, and the findings `seen`.
    - By run: the deeds whose results it has seen as `run_done`, and its findings as `run_seen`.
    - By finding: the deed that is its `source`.
    """

    episodes: Ints
    rating: Matrix
    rows: Ints
    run: Ints
    action: Ints
    deed: Ints
    calls: Calls
    is_ending: Mask
    is_whole: Mask
    deeds: Ints
    done: Matrix
    seen: Matrix
    source: Ints
    run_done: Matrix
    run_seen: Matrix

    @classmethod
    def of(
        cls, calls: Calls, most_findings: int, *, episodes: Ints, rows: Ints, run: Ints, **others: Any
    ) -> "Pool":
        """`calls` has the turns, and then the asker's `Calls.ending`."""
        size, chat = len(rows), np.append(run, np.full(len(calls.deed) - len(rows), len(episodes)))
        has_next = np.append(chat[1:] == chat[:-1], False)
        erred = calls.erred | (has_next & np.roll(calls.after_error, -1))
        deeds, deed = np.unique(calls.deed[:-1], return_inverse=True)
        outlet = np.where(erred[:-1], len(deeds), deed)

        turn, place = np.nonzero(calls.heard[1:] * has_next[:-1, None])
        findings, column = _commonest(
            outlet[turn] << 16 | calls.heard[turn + 1, place], turn >= size, most_findings
        )
        source, answered, is_kept = findings >> 16, np.flatnonzero(has_next), column >= 0
        done, run_done = _marked(
            answered, outlet[answered], np.arange(len(deeds) + 1) < len(deeds), chat, size
        )
        seen, run_seen = _marked(turn[is_kept], column[is_kept], source < len(deeds), chat, size)
        return cls(
            episodes=episodes,
            rows=rows,
            run=run,
            deed=deed[:size],
            calls=calls._replace(erred=erred).take(slice(size)),
            deeds=np.append(deeds, 0),
            done=done,
            seen=seen,
            source=source,
            run_done=run_done,
            run_seen=run_seen,
            **others,
        )

    @cached_property
    def starts(self) -> Ints:
        return arrays.runs_of(self.run)

    @cached_property
    def has_next(self) -> Mask:
        return np.append(self.run[1:] == self.run[:-1], False)

    @cached_property
    def could_see(self) -> Matrix:
        """By run and finding, whether the run did the deed that gives it."""
        return self.run_done[:, self.source]

    @cached_property
    def share(self) -> Matrix:
        """For each finding, its share of the runs that could see it."""
        return np.asarray(self.run_seen.sum(axis=0) / self.could_see.sum(axis=0).clip(1))

    @cached_property
    def news(self) -> Matrix:
        """By run and finding, how far it differs from what is usual. The asker has the last row."""
        seen, could = np.vstack([self.run_seen, self.seen[-1]]), self.done[-1, self.source]
        return np.asarray((seen - self.share) * np.vstack([self.could_see, could]))

    @cached_property
    def surprise(self) -> Matrix:
        """By run and deed, how much more unusual its result was than most. The asker has the last row."""
        spread = (self.share * (1 - self.share)) @ self.by_source
        could = np.vstack([self.run_done, self.done[-1]])
        return np.asarray((self.news**2 @ self.by_source - spread * could) / (spread + 1))

    @cached_property
    def last_call(self) -> Ints:
        """By run, the turn that is its last call, or else the last of its stretch."""
        found = self.starts[1:] - 1
        endings = np.flatnonzero(self.is_ending)[::-1]
        found[self.run[endings]] = endings
        return found

    @cached_property
    def by_source(self) -> Matrix:
        """The matrix that sums findings by their deeds."""
        return one_hot(self.source, len(self.deeds))


def one_hot(places: Ints, size: int) -> Matrix:
    found = np.zeros((len(places), size), np.float32)
    found[np.arange(len(places)), places] = 1
    return found


def _commonest(found: Ints, is_askers: Mask, most: int) -> tuple[Ints, Ints]:
    """The findings to keep, the asker's first, and each given one's place among them or -1."""
    distinct, place, counts = np.unique(found, return_inverse=True, return_counts=True)
    counts[place[is_askers]] += len(found)
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    column = np.full(len(distinct), -1)
    column[kept] = np.arange(len(kept))
    return distinct[kept], column[place]


def _marked(turns: Ints, columns: Ints, lasts: Mask, chat: Ints, size: int) -> tuple[Matrix, Matrix]:
    """Where the `turns` have those `columns`: what the few before each turn have, and what each run has.

    `chat` is each turn's run. The turns from `size` on are the asker's, of which only the last gets a row.
    A column that never `lasts` is remembered for one turn alone.
    """
    by_turn, by_run = (np.zeros((rows, len(lasts)), np.float32) for rows in (size + 1, chat[-1]))
    is_stored = turns < size
    by_run[chat[turns[is_stored]], columns[is_stored]] = 1
    left = (chat.searchsorted(chat, "right") - 1 - np.arange(len(chat)))[turns]
    lags = np.minimum(left, np.where(lasts, REMEMBERED, 1)[columns])
    by_turn[size, columns[~is_stored & (lags == left)]] = 1
    lags *= is_stored
    by_turn[arrays.spans(turns + 1, lags)[0], columns.repeat(lags)] = 1
    return by_turn, by_run
