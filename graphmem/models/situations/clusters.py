"""Small groups of texts that read alike, and a space in which what varies within them counts for little."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from graphmem.embedders.protocol import Vectors, unit
from graphmem.values.arrays import Ints, Mask

_FEWEST_GROUPS, _MOST_GROUPS = 128, 384
_ROUNDS, _SWEEPS = 3, 10
# Centres and spreads are estimated from this many texts at most.
_SAMPLE = 15_000


class Whitening(NamedTuple):
    """A map that shrinks the directions which vary within groups, such as ticket numbers and small talk."""

    origin: Vectors
    matrix: Vectors

    @classmethod
    def of(cls, vectors: Vectors, groups: Ints) -> "Whitening":
        centres = sums(vectors, groups) / np.bincount(groups)[:, None].astype(np.float32)
        within = _sample(vectors) - centres[_sample(groups)]
        variances, axes = np.linalg.eigh((within.T @ within).astype(float) / len(within))
        matrix = axes / np.sqrt(np.maximum(variances, 0) + variances.mean() + 1e-9)
        return cls(centres.mean(axis=0), matrix.astype(np.float32))

    def __call__(self, vectors: Vectors) -> Vectors:
        points = vectors @ self.matrix
        points -= self.origin @ self.matrix
        return unit(points, out=points)


def grouped(vectors: Vectors, denies: Mask) -> tuple[Ints, Vectors]:
    """Each text's group, and the sum of each group's whitened vectors.

    A text that `denies` something shares no group with one that does not: "not" barely moves a vector.
    """
    draw, sample = np.random.default_rng(0), _sample(vectors)
    size = int(np.clip(2 * len(vectors) ** 0.5, _FEWEST_GROUPS, _MOST_GROUPS))
    groups, _ = _k_means(unit(sample - sample.mean(axis=0)), size, draw)
    for _ in range(_ROUNDS):
        whitening = Whitening.of(sample, renumbered(2 * groups + _sample(denies)))
        groups, centres = _k_means(whitening(sample), size, draw)
    points = whitening(vectors)
    if len(sample) < len(vectors):
        groups = _nearest(points, centres)
    groups = renumbered(2 * groups + denies)
    return groups, sums(points, groups)


def sums(rows: Vectors, groups: Ints) -> Vectors:
    """The sum of each group's rows."""
    return np.asarray(csr_array((np.ones(len(rows), np.float32), (groups, np.arange(len(rows))))) @ rows)


def renumbered(labels: Ints) -> Ints:
    """The labels, numbered from 0 with no gaps."""
    return np.unique(labels, return_inverse=True)[1]


def _k_means(points: Vectors, size: int, draw: np.random.Generator) -> tuple[Ints, Vectors]:
    """Each point's group, and the groups' centres, by spherical k-means from k-means++ seeds."""
    if len(points) <= size:
        return np.arange(len(points)), points
    seeds, distance = [], np.ones(len(points))
    for _ in range(size):
        seeds.append(draw.choice(len(points), p=distance / distance.sum()))
        distance = np.minimum(distance, np.maximum(1 - points @ points[seeds[-1]], 1e-12))
    centres = points[seeds]
    for _ in range(_SWEEPS):
        groups = _nearest(points, centres)
        centres = unit(sums(points, groups))
    return groups, centres


def _nearest(points: Vectors, centres: Vectors) -> Ints:
    blocks = np.array_split(points, 1 + len(points) // _SAMPLE)
    return renumbered(np.concatenate([(block @ centres.T).argmax(axis=1) for block in blocks]))


def _sample(rows: NDArray[Any]) -> NDArray[Any]:
    return rows[:: 1 + len(rows) // _SAMPLE]
