"""The states' vectors, and the nearest states of many at once."""

from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.ranker import NEIGHBOURS_ASKED, Neighbour
from graphmem.values.arrays import Ints

_BLOCK = 4_000_000
_NOBODY = -2.0  # Below any cosine.


class Geometry(NamedTuple):
    """The states' `vectors` by number, and the `states` that have one, in the same order in any process."""

    vectors: Vectors
    states: Ints


class Nearby:
    """For each of `askers`, the other states `among` some that are nearest to it."""

    def __init__(self, vectors: Vectors, askers: Ints, among: Ints) -> None:
        self._lists: dict[int, tuple[Ints, Vectors]] = {}
        width, rows = min(NEIGHBOURS_ASKED, len(among)), 1 + _BLOCK // len(vectors)
        for start in range(0, len(askers) if width else 0, rows):
            some = askers[start : start + rows]
            cosines = (vectors[some] @ vectors.T).take(among, axis=1)
            cosines[some[:, None] == among] = _NOBODY
            for asker, found in zip(some.tolist(), cosines, strict=True):
                places = np.flatnonzero((found >= np.partition(found, -width)[-width]) & (found > _NOBODY))
                places = places[np.argsort(-found[places], kind="stable")[:width]]
                self._lists[asker] = among[places], found[places]

    def of(self, state: int, least: float = _NOBODY, limit: int = NEIGHBOURS_ASKED) -> list[Neighbour]:
        """An asker's neighbours with at least that cosine, nearest first."""
        if state not in self._lists:
            return []
        near, cosines = self._lists[state]
        kept = np.count_nonzero(cosines[:limit] >= least)
        return list(map(Neighbour, near[:kept].tolist(), cosines[:kept].tolist()))
