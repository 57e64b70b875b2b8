"""Finds what goes with worse ratings among the runs of one task.

Runs of different tasks are not compared, because the tools that hard tasks need would look like bad habits.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints

LEAST_RUNS = 10
_SHUFFLES = 99
_MOST_WEIGHED = 300


class Costly(NamedTuple):
    """A token that goes with worse ratings. `cost` is how much lower its runs are rated, within a task."""

    token: int
    cost: float


def comparable(ratings: Floats, tasks: Ints) -> Ints:
    """The runs of the tasks whose ratings are not all equal, grouped by task."""
    order = np.argsort(tasks, kind="stable")
    starts = arrays.runs_of(tasks[order])
    lowest, highest = (arrays.reduce_runs(end, ratings[order], starts) for end in (np.minimum, np.maximum))
    return order[(lowest < highest)[arrays.owners(starts)]]


def centred(ratings: Floats, tasks: Ints) -> Floats:
    return np.asarray(ratings - (np.bincount(tasks, ratings) / np.maximum(np.bincount(tasks), 1))[tasks])


def costly(runs: Ints, tokens: Ints, plainness: Floats, ratings: Floats, tasks: Ints) -> Iterator[Costly]:
    """Yield the tokens whose loss beats that of every token under every shuffle of ratings within tasks.

    A token stands for something that a run did. `runs` and `tokens` say, pair by pair, which run has which.
    Ratings run from 0 to 1. Tokens that explain the same loss are one habit: the one that explains it best is
    kept, and each other must pass again with that taken out. `plainness` scales a token's claim to be kept.
    """
    had: Any = sparse.csr_array((np.ones(len(runs)), (tokens, runs)), shape=(len(plainness), len(ratings)))
    had.data[:] = 1
    common, mixed = np.flatnonzero(np.diff(had.indptr) >= LEAST_RUNS), comparable(ratings, tasks)
    if not len(common) or not len(mixed):
        return
    had, apart, sizes = had[common], centred(ratings, tasks), np.maximum(np.bincount(tasks), 1)
    losses = -(had[:, mixed] @ np.column_stack([apart[mixed], _shuffles(apart[mixed], tasks[mixed])]))
    # The true ratings count in the scale as any shuffle does, which keeps the test exact.
    errors = np.sqrt((losses**2).mean(axis=1)) + 1e-6
    bar, losses = max(float((losses[:, 1:] / errors[:, None]).max()), 0) + 1e-4, losses[:, 0]
    found = np.argsort(-losses / errors, kind="stable")[:_MOST_WEIGHED]
    found = found[losses[found] / errors[found] > bar]

    had = had[found]
    by_task = had @ sparse.csr_array((np.ones(len(tasks)), (np.arange(len(tasks)), tasks)))
    gram = (had @ had.T - by_task @ sparse.diags_array(1 / sizes) @ by_task.T).toarray()
    spreads, left = gram.diagonal().copy(), losses[found]
    for _ in found:
        fits = left / np.sqrt(np.maximum(gram.diagonal(), 1e-6 * spreads))
        passes = fits * np.sqrt(spreads) > bar * errors[found]
        if not passes.any():
            return
        best = int(np.argmax((passes * fits * plainness[common[found]]).round(6)))
        yield Costly(int(common[found[best]]), float(losses[found[best]] / spreads[best]))
        shares = gram[best] / gram[best, best]
        left, gram = left - shares * left[best], gram - np.outer(shares, gram[best])


def _shuffles(ratings: Floats, tasks: Ints) -> Floats:
    """Shuffle the ratings within each task, many times, and give a column for each shuffle.

    The runs of a task must lie together. Tasks of one size are shuffled at once.
    """
    draw, starts = np.random.default_rng(0), arrays.runs_of(tasks)
    columns, sizes = np.empty((len(ratings), _SHUFFLES)), np.diff(starts)
    for size in arrays.distinct(sizes).tolist():
        runs = starts[:-1][sizes == size, None] + np.arange(size)
        columns[runs] = draw.permuted(np.repeat(ratings[runs, None], _SHUFFLES, axis=2), axis=1)
    return columns
