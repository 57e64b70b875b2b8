"""The stored runs, and which of them are nearest to a new one."""

from itertools import islice

import numpy as np

from graphmem.models.chats.features import Bag, Run, run_of
from graphmem.models.chats.postings import Postings
from graphmem.models.extracts import Extracted, Extractor, Reading, joined
from graphmem.models.index import Changed, Index, Rows
from graphmem.values import arrays
from graphmem.values.arrays import Ints

_ABSENT = -1
_RUNS_AT_ONCE = 5000


def _parts_of(chat: Reading) -> list[bytes]:
    run = run_of(chat.chat)
    tokens, said = (each.astype("<u4").tobytes() for each in (run.tokens, run.said))
    return [tokens, run.bags.tobytes(), run.turns.tobytes(), bytes([run.reach]), said]


def run_in(extract: Extracted) -> Run:
    tokens, bags, turns, reach, said = extract.parts
    return Run(
        np.frombuffer(tokens, "<u4"),
        np.frombuffer(bags, np.uint8),
        np.frombuffer(turns, np.uint8),
        reach[0],
        np.frombuffer(said, "<u4"),
    )


RUNS = Extractor("runs", 1, _parts_of)


class RunIndex(Index):
    """The rated chats as `Run`s, by episode number.

    A run that changes is added again, and its old sets are no longer pointed to.
    """

    def __init__(self) -> None:
        self.runs: dict[int, Run] = {}
        self._requests, self._behaviours = Postings(), Postings()
        self._sets = np.zeros(0, np.int64)
        self._tokens = 0

    @property
    def nbytes(self) -> int:
        return self._requests.nbytes + self._behaviours.nbytes + 7 * self._tokens + 800 * len(self.runs)

    @property
    def is_mostly_stale(self) -> bool:
        return len(self._requests) > 1000 + 2 * len(self.runs)

    def update(self, rows: Rows, changed: Changed) -> None:
        steps, episodes = rows.steps, changed.episodes
        # The judge learns only from rated runs, so a chat under way costs it nothing.
        own = rows.turns_of(episodes)
        rated = arrays.distinct(steps.episode[own[steps.ended[own] | (steps.log.reward[own] != 0)]])
        self._sets = arrays.padded(
            self._sets, max(len(self._sets), int(episodes.max(initial=0)) + 1), _ABSENT
        )
        self._sets[episodes] = _ABSENT
        self._tokens -= sum(
            len(self.runs.pop(each).tokens) for each in episodes.tolist() if each in self.runs
        )
        extracts = rows.extracts(RUNS, rated)
        while some := list(islice(extracts, _RUNS_AT_ONCE)):
            self._add(some)

    def _add(self, extracts: list[Extracted]) -> None:
        new = {each.episode: run_in(each) for each in extracts}
        self._sets[list(new)] = len(self._requests) + np.arange(len(new))
        tokens, is_request = joined(extracts, 0, "<u4"), joined(extracts, 1, np.uint8) == Bag.REQUEST
        starts = arrays.starts_of(np.array([len(run.tokens) for run in new.values()], np.int64))
        sizes = np.diff(np.flatnonzero(is_request).searchsorted(starts))
        self._requests.extend(tokens[is_request], sizes)
        self._behaviours.extend(tokens[~is_request], np.diff(starts) - sizes)
        self.runs |= new
        self._tokens += len(tokens)

    def nearest(self, asked: Run | None, among: Ints, limit: int) -> dict[int, Run]:
        """Up to `limit` of the episodes `among` that are nearest to `asked`, by a rough form of the kernel.

        The newest win a tie. With no `asked`, it gives them all.
        """
        among = among[among < len(self._sets)]
        among = among[self._sets[among] != _ABSENT]
        if asked and len(among) > limit:
            request = self._requests.cosines(asked.tokens[asked.bags == Bag.REQUEST].tolist()).all()
            behaviour = self._behaviours.cosines(asked.tokens[asked.bags != Bag.REQUEST].tolist()).all()
            scores = (behaviour * (1 + 2 * request) + request)[self._sets[among]].round(9)
            among = among[np.sort(np.argsort(scores, kind="stable")[-limit:])]
        return {episode: self.runs[episode] for episode in among.tolist()}
