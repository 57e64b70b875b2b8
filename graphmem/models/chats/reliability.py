"""The judge's test of itself: whether it tells good runs from bad ones of a task that it has not seen."""

from collections.abc import Sequence

import numpy as np

from graphmem.models import scores
from graphmem.models.chats import judge
from graphmem.models.chats.features import Run
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.tasks import like_tasks, same_requests
from graphmem.models.index import Changed, Index, Rows
from graphmem.records.reports import JudgeTrial
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints

_FOLDS = 5
_SHUFFLES = 99
# So that each fold learns from as many runs as a judgement does.
_MOST_RUNS = judge.NEAREST * _FOLDS // (_FOLDS - 1)
_RETRIED_AFTER = 0.1


class LastTrial(Index):
    """The judge's last test, which serves until a tenth of the ratings are new, changed or gone."""

    def __init__(self) -> None:
        self._kept: tuple[Floats, str | None, JudgeTrial] | None = None

    def update(self, rows: Rows, changed: Changed) -> None:
        """Do nothing, since `serving` compares the ratings themselves."""

    @property
    def nbytes(self) -> int:
        return self._kept[0].nbytes if self._kept else 0

    def keep(self, ratings: Ratings, group_by: str | None, trial: JudgeTrial) -> None:
        self._kept = ratings.of_episodes, group_by, trial

    def serving(self, ratings: Ratings, group_by: str | None) -> JudgeTrial | None:
        """The kept trial, if it was of those tasks and of much the same ratings."""
        if self._kept is None or self._kept[1] != group_by:
            return None
        both = self._kept[0], ratings.of_episodes
        before, now = (arrays.padded(each, max(map(len, both)), np.nan) for each in both)
        changed = np.count_nonzero(~np.isclose(before, now, 0, 0, equal_nan=True))
        return self._kept[2] if changed <= _RETRIED_AFTER * len(ratings.rated) else None


def try_judge(runs: Sequence[Run], shares: Floats, tasks: Ints | None = None) -> JudgeTrial:
    """Test the judge on those runs, whose ratings are `shares` from 0 to 1.

    Without `tasks`, runs with the same request count as one task.
    """
    draw = np.random.default_rng(0)
    groups = like_tasks([run.said for run in runs]) if tasks is None else tasks
    sample = _sample(groups, draw)
    runs, shares, groups = [runs[place] for place in sample], shares[sample], groups[sample]
    tasks = same_requests([run.request().tokens for run in runs], groups) if tasks is None else groups
    members = [np.flatnonzero(tasks == task) for task in arrays.distinct(tasks)]
    mixed = [own for own in members if np.ptp(shares[own]) > 0]
    if not mixed:
        return JudgeTrial(reliable=False, runs=len(runs), tasks=0, separation=None)

    columns = np.tile(shares[:, None], 1 + _SHUFFLES)
    for own in mixed:
        columns[own, 1:] = draw.permuted(columns[own, 1:], axis=0)
    values = _held_out(runs, columns, groups, draw)
    apart = np.concatenate([values[own] - values[own].mean(axis=0) for own in mixed])
    fits = (apart * columns[np.concatenate(mixed)]).sum(axis=0) / (np.linalg.norm(apart, axis=0) + 1e-4)
    wins = np.array([_wins(values[own, 0], shares[own]) for own in mixed])
    return JudgeTrial(
        reliable=bool(fits[0] > max(fits[1:].max(), 0) + 1e-3),
        runs=len(runs),
        tasks=len(mixed),
        separation=scores.share(wins, np.ones(len(wins)), np.arange(len(wins))),
    )


def _sample(groups: Ints, draw: np.random.Generator) -> Ints:
    """The places of the runs to test on: whole groups, but only part of a large one, to leave room."""
    order = draw.permutation(np.flatnonzero(groups >= 0))
    names, codes = np.unique(groups[order], return_inverse=True)
    rank = draw.permutation(len(names))[codes]
    order, rank = order[np.argsort(rank, kind="stable")], np.sort(rank)
    place_in_group = np.arange(len(rank)) - rank.searchsorted(rank)
    return np.sort(order[np.argsort(place_in_group // (_MOST_RUNS // 20), kind="stable")[:_MOST_RUNS]])


def _held_out(runs: Sequence[Run], ratings: Floats, groups: Ints, draw: np.random.Generator) -> Floats:
    """Each run's values by a judge that learned from other folds.

    No group is on both sides, unless there is only one group.
    """
    names, codes = np.unique(groups if np.ptp(groups) else np.arange(len(groups)), return_inverse=True)
    folds, values = draw.permutation(len(names))[codes] % _FOLDS, np.zeros(ratings.shape)
    for fold in arrays.distinct(folds):
        kept, held = np.flatnonzero(folds != fold).tolist(), np.flatnonzero(folds == fold).tolist()
        values[held] = judge.expected([runs[at] for at in kept], ratings[kept], [runs[at] for at in held])
    return values


def _wins(values: Floats, ratings: Floats) -> float:
    """The chance that a better run has the higher value. Ties count as half."""
    gaps = np.subtract.outer(values, values)[np.subtract.outer(ratings, ratings) > 0]
    return float((np.sign(gaps.round(5)).mean() + 1) / 2)
