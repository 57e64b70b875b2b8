"""Which runs are of one task, where nobody has named the tasks."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from graphmem.values.arrays import Ints

SAME_REQUEST = 0.8
_LIKE_TASK = 0.35
# Like tasks are joined only up to this share of the runs, or a chain of them would take in the whole log.
_LARGEST_SHARE = 1 / 15
_ANCHORS = 1200
_ROWS_AT_ONCE = 2000


def like_tasks(said: Sequence[Collection[int]]) -> Ints:
    """A group for each run, from all the words of its user. It errs toward joining, to split a log by.

    On a large log, groups form around a sample of the runs, and a run that is like none of them gets -1.
    """
    from scipy.cluster.hierarchy import DisjointSet  # It would slow a report, which never needs it.

    vectors, size = _unit_vectors(said), len(said)
    anchors = np.sort(np.random.default_rng(0).permutation(size)[:_ANCHORS])
    cosines = np.triu((vectors[anchors] @ vectors[anchors].T).toarray(), 1).round(5)
    joined, (first, second) = DisjointSet(range(len(anchors))), np.nonzero(cosines >= _LIKE_TASK)
    order = np.argsort(-cosines[first, second], kind="stable")
    for a, b in zip(first[order].tolist(), second[order].tolist(), strict=True):
        together = joined.subset_size(a) + joined.subset_size(b)
        if cosines[a, b] >= SAME_REQUEST or together <= max(_LARGEST_SHARE * len(anchors), 2):
            joined.merge(a, b)
    labels = np.array([joined[anchor] for anchor in range(len(anchors))], np.int64)
    groups = np.full(size, -1)
    for start in range(0, size if size > len(anchors) else 0, _ROWS_AT_ONCE):
        near = (vectors[start : start + _ROWS_AT_ONCE] @ vectors[anchors].T).toarray()
        groups[start : start + len(near)] = np.where(
            near.max(axis=1) >= _LIKE_TASK, labels[near.argmax(axis=1)], -1
        )
    groups[anchors] = labels
    return groups


def same_requests(requests: Sequence[Collection[int]], groups: Ints, leaders: int = 0) -> Ints:
    """A label for each run, shared by runs of one group that ask for nearly the same.

    Each run with no label yet starts one, which is its place. The first few are known to be such `leaders`.
    """
    vectors, labels = _unit_vectors(requests), np.arange(len(requests))
    for start in range(leaders, len(requests), _ROWS_AT_ONCE // 4):
        end = min(start + _ROWS_AT_ONCE // 4, len(requests))
        rivals = np.flatnonzero(labels[:end] == np.arange(end))
        near = (vectors[rivals] @ vectors[start:end].T).tocoo()
        is_same = near.data >= SAME_REQUEST
        first, second = rivals[near.row[is_same]], start + near.col[is_same]
        is_led = (first < second) & (groups[first] == groups[second])
        for leader, run in zip(first[is_led].tolist(), second[is_led].tolist(), strict=True):
            if labels[leader] == leader and labels[run] == run:
                labels[run] = leader
    return labels


def _unit_vectors(sets: Sequence[Collection[int]]) -> Any:
    """The sets as sparse rows of binary TF-IDF with length 1. Empty sets are alike."""
    sets = [each if len(each) else [0] for each in sets]
    rows = np.repeat(np.arange(len(sets)), list(map(len, sets)))
    _, columns, counts = np.unique(
        np.fromiter(chain.from_iterable(sets), np.int64), return_inverse=True, return_counts=True
    )
    weights = (1 + np.log((1 + len(sets)) / (1 + counts)))[columns]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    return sparse.csr_array((weights.astype(np.float32), (rows, columns)), shape=(len(sets), len(counts)))
