"""The stored runs, and which of them are nearest to a new one."""

import numpy as np

from graphmem.models.chats.features import Bag, Run, run_of
from graphmem.models.chats.postings import Postings
from graphmem.models.index import Changed, Index, Rows
from graphmem.values import arrays
from graphmem.values.arrays import Ints

_ABSENT = -1
_RUNS_AT_ONCE = 2000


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
        return self._requests.nbytes + self._behaviours.nbytes + 7 * self._tokens + 600 * len(self.runs)

    @property
    def is_mostly_stale(self) -> bool:
        return len(self._requests) > 1000 + 2 * len(self.runs)

    def update(self, rows: Rows, changed: Changed) -> None:
        steps, episodes = rows.steps, changed.episodes
        # The judge learns only from rated runs, so a chat under way costs it nothing.
        own = np.flatnonzero(rows.turns & arrays.among(steps.episode, episodes))
        rated = arrays.distinct(steps.episode[own[steps.ended[own] | (steps.log.reward[own] != 0)]])
        self._sets = arrays.padded(
            self._sets, max(len(self._sets), int(episodes.max(initial=0)) + 1), _ABSENT
        )
        self._sets[episodes] = _ABSENT
        self._tokens -= sum(
            len(self.runs.pop(each).tokens) for each in episodes.tolist() if each in self.runs
        )
        for start in range(0, len(rated), _RUNS_AT_ONCE):
            chats = rows.chats(rated[start : start + _RUNS_AT_ONCE])
            self._add({stored.episode: run_of(stored.chat) for stored in chats})

    def _add(self, new: dict[int, Run]) -> None:
        self._sets[list(new)] = len(self._requests) + np.arange(len(new))
        self._requests.add([run.tokens[run.bags == Bag.REQUEST].tolist() for run in new.values()])
        self._behaviours.add([run.tokens[run.bags != Bag.REQUEST].tolist() for run in new.values()])
        self.runs |= new
        self._tokens += sum(len(run.tokens) for run in new.values())

    def nearest(self, asked: Run | None, among: Ints, limit: int) -> dict[int, Run]:
        """Up to `limit` of the episodes `among` that are nearest to `asked`, by a rough form of the kernel.

        The newest win a tie. With no `asked`, it gives them all.
        """
        among = among[among < len(self._sets)]
        among = among[self._sets[among] != _ABSENT]
        if asked and len(among) > limit:
            request = self._requests.cosines(asked.tokens[asked.bags == Bag.REQUEST].tolist())
            behaviour = self._behaviours.cosines(asked.tokens[asked.bags != Bag.REQUEST].tolist())
            scores = (behaviour * (1 + 2 * request) + request)[self._sets[among]].round(9)
            among = among[np.sort(np.argsort(scores, kind="stable")[-limit:])]
        return {episode: self.runs[episode] for episode in among.tolist()}
