"""A snapshot's chats as the models see them."""

import json
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from graphmem.models.chats.calls import Calls
from graphmem.models.chats.features import Run
from graphmem.models.chats.likeness import Likeness
from graphmem.models.chats.ratings import LastRatings, Ratings
from graphmem.models.chats.runs import RunIndex
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.turns import TurnIndex
from graphmem.records.reports import JudgeTrial
from graphmem.replica.snapshot import Snapshot
from graphmem.store.protocol import Store
from graphmem.values.arrays import Ints, Mask


class StoredChats:
    """The `ChatLog` of a snapshot. If `counted` is given, only those rows take part."""

    def __init__(self, store: Store, snapshot: Snapshot, counted: Mask | None = None) -> None:
        self._store, self._policy = store, snapshot.policy
        self._models, self.revision = snapshot.models, snapshot.revision
        steps = self.revision.steps if counted is None else replace(self.revision.steps, counted=counted)
        self.ratings = Ratings(steps, steps.counted & self.revision.turns)
        # The latest rows may have none of a selection's.
        self._searches_all = snapshot.selection is not None
        if counted is None:
            with self._models.index(LastRatings, self.revision) as last:
                last.pass_on(self.ratings, self.revision.number)

    def requests_in(self, states: Ints) -> Ints:
        return self.revision.requests_in(states)

    def likeness(self, asked: Situation) -> Likeness:
        with self._models.index(TurnIndex, self.revision) as index:
            return index.likeness(asked, len(self.ratings.turns), of_all=self._searches_all)

    def openings(self) -> Ints:
        with self._models.index(TurnIndex, self.revision) as index:
            return index.openings

    def turns_of_runs(self, episodes: Ints) -> Ints:
        rows = self.revision.turns_of(episodes)
        return rows[self.ratings.turns[rows]]

    def calls(self, rows: Ints) -> Calls:
        with self._models.index(TurnIndex, self.revision) as index:
            return index.calls(rows)

    def nearest_runs(self, asked: Run | None, limit: int) -> Mapping[int, Run]:
        """The rated runs that are most like `asked`, by episode number. `None` asks for all of them."""
        with self._models.index(RunIndex, self.revision) as index:
            return index.nearest(asked, self.ratings.rated, limit)

    def judge_trial(self, group_by: str | None, *, anew: bool = False) -> JudgeTrial:
        """The test of the judge. An earlier one serves until many ratings change, unless `anew` is set."""
        from graphmem.models.chats.reliability import LastTrial, try_judge  # SciPy would slow a first answer.

        ratings = self.ratings
        with self._models.index(LastTrial, self.revision) as last:
            if anew or (trial := last.serving(ratings, group_by)) is None:
                runs = self.nearest_runs(None, len(ratings.rated))
                tasks = None if group_by is None else self._tasks(list(runs), group_by)
                trial = try_judge(list(runs.values()), ratings.shares[list(runs)], tasks)
                last.keep(ratings, group_by, trial)
            return trial

    def _tasks(self, episodes: list[int], group_by: str) -> Ints:
        """A number for each episode's `context` item `group_by`. One that lacks it gets its own."""
        names = [str(self.revision.past.table.episodes.items[number]) for number in episodes]
        records, numbers = self._store.survey(self._policy, episodes=names).episodes, dict[object, int]()
        contexts = (json.loads(records[name].context if name in records else "{}") for name in names)
        keys = (
            json.dumps(c[group_by], sort_keys=True) if group_by in c else n for n, c in enumerate(contexts)
        )
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
