"""Lists of nearest states, for many states at once."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.embedders.protocol import Vectors, unit
from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values
from graphmem.values.graph import END

LISTED = 50

# Past this many comparisons, a state is compared only with those in the cells nearest to it.
EXACT_UP_TO = 400_000_000
_CELLS, _CELLS_SEARCHED = 256, 20
_BLOCK = 8_000_000
_NOBODY = -2.0  # Below any cosine.


class Geometry(NamedTuple):
    """`vectors` are by state number. `states` have one, and are in an order that every process agrees on."""

    vectors: Vectors
    states: Ints
    min_similarity: float

    def acted_in(self, values: Values) -> Ints:
        return self.states[~np.isnan(values.ahead[self.states])]


class Nearby(NamedTuple):
    """For each of `states`, a row of other states in any order, padded with END, and their cosines."""

    states: Ints
    near: NDArray[np.int32]
    similarity: NDArray[np.float32]

    @classmethod
    def empty(cls, states: Ints, width: int = LISTED) -> "Nearby":
        shape = len(states), width
        return cls(states, np.full(shape, END, np.int32), np.full(shape, _NOBODY, np.float32))

    def take(self, places: Ints) -> "Nearby":
        return Nearby(self.states[places], self.near[places], self.similarity[places])

    def joined(self, other: "Nearby") -> "Nearby":
        return Nearby(*joined_columns(self, other))

    def with_own(self) -> "Nearby":
        """Each state is also its own neighbour."""
        near = np.column_stack([self.near, self.states.astype(np.int32)])
        return Nearby(self.states, near, np.column_stack([self.similarity, np.ones(len(near), np.float32)]))

    def renumbered(self, numbers: Ints) -> "Nearby":
        """States that `numbers` maps to END drop out."""
        kept = self.take(np.flatnonzero(numbers[self.states] != END))
        near = numbers.astype(np.int32)[kept.near]
        return Nearby(numbers[kept.states], near, np.where(near == END, np.float32(_NOBODY), kept.similarity))


def joined_columns(these: Iterable[NDArray[Any]], those: Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
    return [np.concatenate(both) for both in zip(these, those, strict=True)]


def nearest(
    vectors: Vectors,
    lists: Nearby,
    among: Ints,
    progress: Callable[[float], None] = lambda share: None,
) -> Nearby:
    """`lists`, improved by any nearer states `among` some that they lack. `vectors` are by state number."""
    near, similarity, width = lists.near.copy(), lists.similarity.copy(), lists.near.shape[1]
    for done, places, candidates in _comparisons(vectors, lists.states, among):
        found = vectors[lists.states[places]] @ vectors[candidates].T
        found[lists.states[places, None] == candidates] = _NOBODY
        improves = np.flatnonzero(found.max(axis=1) > similarity[places].min(axis=1))
        places, found = places[improves], found[improves]
        both = np.hstack([similarity[places], found])
        best = np.argpartition(both, -width, axis=1)[:, -width:]
        listed = np.take_along_axis(near[places], np.minimum(best, width - 1), axis=1)
        similarity[places] = np.take_along_axis(both, best, axis=1)
        near[places] = np.where(best < width, listed, candidates[np.maximum(best - width, 0)])
        progress(done)
    near[similarity == _NOBODY] = END
    return Nearby(lists.states, near, similarity)


def _comparisons(vectors: Vectors, askers: Ints, among: Ints) -> Iterator[tuple[float, Ints, Ints]]:
    """The share done, some places in `askers`, and the states to compare those with."""
    groups = [(np.arange(len(askers)), among)]
    if len(askers) * len(among) > EXACT_UP_TO:
        centres = centres_of(vectors[among[:: 1 + len(among) // (40 * _CELLS)]], _CELLS)
        closeness = vectors @ centres.T
        home = closeness[among].argmax(axis=1)
        searched = np.argsort(-closeness[askers], axis=1)[:, :_CELLS_SEARCHED]
        visitors = arrays.Sources(np.arange(len(askers)).repeat(searched.shape[1]), searched.ravel())
        groups = [(visitors.of(np.array([cell])), among[home == cell]) for cell in range(len(centres))]
    work, done = sum(len(places) * len(candidates) for places, candidates in groups), 0
    for places, candidates in groups:
        if len(candidates):
            rows = 1 + _BLOCK // (len(candidates) + LISTED)
            for start in range(0, len(places), rows):
                part = places[start : start + rows]
                done += len(part) * len(candidates)
                yield done / work, part, candidates


def centres_of(sample: Vectors, most: int) -> Vectors:
    """A few rounds of spherical k-means."""
    centres = sample[:: 1 + len(sample) // most]
    for _ in range(5):
        members = (sample @ centres.T).argmax(axis=1) == np.arange(len(centres))[:, None]
        centres = unit(members.astype(np.float32) @ sample)
    return centres
