"""Groups of runs with like requests, from single tasks up to whole kinds. No rating has a say in them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from graphmem.embedders.protocol import Vectors
from graphmem.models.chats.outcomes.kinds import centred, centring
from graphmem.values.arrays import Floats, Ints

LEAST_RUNS = 6
# A group is judged by its latest runs.
MOST_RUNS = 500
_CLUSTERED_AT_ONCE = 2500
# Requests that lie within this distance, 1 less their cosine, are of one task.
_SAME_TASK = 0.2
# A group must be this many times the largest one within it, or it would only repeat that one's tests.
_GROWTH = 1.2
_CUTS = (2, 4, 8, 16)


class Group(NamedTuple):
    """Some `runs`, in ascending order. Each of `partitions` labels them by sub-group, the coarsest first."""

    runs: Ints
    partitions: list[Ints]


def groups_of(requests: Vectors, least_cosine: float) -> list[Group]:
    """The groups whose typical request has at least that cosine with the mean of the others."""
    vectors = centred(requests, centring(requests.mean(axis=0), len(requests)))
    found = (group for part in _parts(vectors, np.arange(len(vectors))) for group in _clusters(vectors, part))
    return [group for group in found if np.median(cosines_to_the_rest(requests[group.runs])) >= least_cosine]


def cosines_to_the_rest(requests: Vectors) -> Vectors:
    """Each request's cosine with the mean of the others, which is what a new request can expect."""
    rest = requests.sum(axis=0) - requests
    return np.asarray(np.vecdot(requests, rest) / np.linalg.norm(rest, axis=1).clip(1e-9))


def _parts(vectors: Vectors, runs: Ints) -> Iterator[Ints]:
    """The runs in parts that are few enough to cluster. Each split is by two means."""
    if len(runs) <= _CLUSTERED_AT_ONCE:
        yield runs
        return
    own = vectors[runs]
    poles = own[[far := int((own @ own.mean(axis=0)).argmin()), int((own @ own[far]).argmin())]]
    for _ in range(5):
        side = own @ (poles[0] - poles[1]) > (poles[0] @ poles[0] - poles[1] @ poles[1]) / 2
        if side.all() or not side.any():  # They are all one request.
            yield runs[-_CLUSTERED_AT_ONCE:]
            return
        poles = np.array([own[side].mean(axis=0), own[~side].mean(axis=0)])
    yield from _parts(vectors, runs[side])
    yield from _parts(vectors, runs[~side])


def _clusters(vectors: Vectors, runs: Ints) -> Iterator[Group]:
    """The branches of the runs' dendrogram, by average linkage. No task is split."""
    if len(runs) < LEAST_RUNS:
        return
    # Rounding gives the same tree wherever the vectors were computed.
    distances = (1 - vectors[runs] @ vectors[runs].T).round(4).clip(0)
    tree = _Tree(hierarchy.linkage(squareform(distances, checks=False), "average"))
    largest = [0] * len(runs)  # By node, the size of the largest group within it.
    for node, (left, right) in enumerate(tree.children, len(runs)):
        size, within = tree.size(node), max(largest[left], largest[right])
        is_group = not tree.splits_a_task(node) and size >= max(LEAST_RUNS, _GROWTH * within)
        largest.append(size if is_group else within)
        if is_group:
            leaves = np.sort(tree.leaves(node))[-MOST_RUNS:]
            yield Group(runs[leaves], [labels[leaves] for labels in tree.partitions(node)])


class _Tree:
    """A dendrogram. Its first nodes are the leaves, and each later one joins two earlier ones."""

    def __init__(self, linkage: Floats) -> None:
        self._leaves = len(linkage) + 1
        self.children: list[list[int]] = linkage[:, :2].astype(int).tolist()
        self._heights = np.append(np.zeros(self._leaves), linkage[:, 2])
        self._sizes = np.append(np.ones(self._leaves, int), linkage[:, 3].astype(int))
        self._order = hierarchy.leaves_list(linkage)
        self._tasks = hierarchy.fcluster(linkage, _SAME_TASK, "distance")
        self._starts, self._above = np.zeros(len(self._sizes), int), np.full(len(self._sizes), np.inf)
        for node in range(len(self._sizes) - 1, self._leaves - 1, -1):
            left, right = self.children[node - self._leaves]
            self._starts[[left, right]] = self._starts[node], self._starts[node] + self._sizes[left]
            self._above[[left, right]] = self._heights[node]

    def size(self, node: int) -> int:
        return int(self._sizes[node])

    def splits_a_task(self, node: int) -> bool:
        return bool(self._above[node] <= _SAME_TASK)

    def leaves(self, node: int) -> Ints:
        return np.asarray(self._order[self._starts[node] : self._starts[node] + self._sizes[node]], np.int64)

    def partitions(self, node: int) -> Iterator[Ints]:
        """Labels of the leaves, for the node cut into ever more branches, and at last into its tasks."""
        branches, labels = [node], np.zeros(self._leaves, np.int64)
        while self._heights[top := max(branches)] > _SAME_TASK and len(branches) < _CUTS[-1]:
            branches.remove(top)
            for child in self.children[top - self._leaves]:
                branches.append(child)
                labels[self.leaves(child)] = child
            if len(branches) in _CUTS:
                yield labels.copy()
        yield self._tasks.astype(np.int64)
