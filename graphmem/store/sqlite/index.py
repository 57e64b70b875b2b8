"""Nearest neighbours by cosine: an exact product among few; sign bits, then bytes, among many."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.embedders.protocol import Vectors
from graphmem.store.documents import Saved
from graphmem.store.sqlite.sketch import DIMENSIONS_READ, Sketch, highest, holds, rows_of
from graphmem.values.arrays import Floats, Ints
from graphmem.values.parts import Parts

EXACT_UP_TO = 20_000
_UNSKETCHED = 256
# For few among many, the sketch is most of the cost: a rougher guess saves more than its rings take.
_FEW_IS_ONE_IN = 2000
# So many rows, as floats, stay in the processor's nearest caches.
_ROWS_AT_ONCE = 256
# Rounding to bytes moves a cosine by a step over √12. This is four times that, for two cosines.
_STEPS_OF_DOUBT = 1.6
_FLOAT_DOUBT = 1e-6
_FINE_STEPS = 15
# So few that every process has the same ones, and so rounds alike.
_FIRST = 64
_COLUMNS = ("labels", "keys", "scales", "rows", "fine")


def cosines(vectors: NDArray[Any], query: Vectors) -> Floats:
    """Each vector's cosine with the query. In double precision, so that both stores order alike."""
    rows, target = vectors.astype(np.float64), query.astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows) * (target @ target))
    return np.asarray(np.einsum("ij,j->i", rows, target) / np.where(lengths > 0, lengths, 1))


class VectorIndex:
    """Unit vectors, each with a key, under ascending labels. Not thread-safe.

    Few are kept as they are. Of many, each is the origin plus its row of bytes times its scale, and `fine`
    has what that rounds off, in half a byte each. The origin is the mean of the first vectors, so that bytes
    still tell apart those that are all much alike. A removed vector's scale is NaN.
    """

    def __init__(self, dimension: int) -> None:
        self.size = self.removed = 0
        self._of = _room(0, dimension, rounded=False)
        self._origin: Vectors = np.zeros(dimension, np.float32)
        self._sketch: Sketch | None = None

    @classmethod
    def load(cls, saved: Saved) -> "VectorIndex":
        index = cls(0)
        index._of = {name: saved.roomy[name] for name in _COLUMNS}
        index.size, index._origin = len(saved.parts["labels"]), saved.parts["origin"]
        index._sketch = Sketch.load(saved.parts) if index._is_rounded else None
        return index

    def dump(self) -> Parts:
        parts = {name: column[: self.size] for name, column in self._of.items()} | {"origin": self._origin}
        return parts | (self._sketched().dump() if self._is_rounded else {})

    @property
    def nbytes(self) -> int:
        return 1024 + self.size * (len(self._origin) * (3 if self._is_rounded else 8) // 2 + 64)

    def reserve(self, count: int) -> None:
        """Make room for `count` more vectors, and some to spare. Room that is never used takes no memory."""
        size, needed, dimension = self.size, self.size + count, len(self._origin)
        rounded = needed > EXACT_UP_TO and dimension >= DIMENSIONS_READ
        if needed > len(self._of["labels"]) or rounded > self._is_rounded:
            held = {name: column[:size] for name, column in self._of.items()}
            if rounded > self._is_rounded:
                scales, held = held["scales"], held | self._rounded(held["rows"], is_first=True)
                held["scales"] *= scales
            self._of = _room(needed + needed // 2, dimension, rounded=rounded or self._is_rounded)
            for name, column in held.items():
                self._of[name][:size] = column

    def add(self, labels: list[int], keys: list[int], vectors: Vectors) -> None:
        self.reserve(len(labels))
        cells: dict[str, Any] = {"labels": labels, "keys": keys, "rows": vectors, "scales": 1}
        cells |= self._rounded(vectors, is_first=not self.size) if self._is_rounded else {}
        for name, column in cells.items():
            self._of[name][self.size : self.size + len(labels)] = column
        self.size += len(labels)

    def remove(self, labels: Ints) -> None:
        self._of["scales"][self._of["labels"][: self.size].searchsorted(labels)] = np.nan
        self.removed += len(labels)

    def keep(self, labels: list[int]) -> None:
        """Remove every vector whose label is not among those."""
        held = self._of["labels"][: self.size][~np.isnan(self._of["scales"][: self.size])]
        self.remove(held[~np.isin(held, labels)])

    def nearest(self, query: Vectors, limit: int, least: float = -1) -> tuple[Ints, Ints, Floats]:
        """The labels, keys and cosines of the `limit` nearest that reach `least`, best first; ties by key."""
        of = self._of
        if self._is_rounded:
            rows, rough = self._in_rings(query, limit, least)
            doubt = _FLOAT_DOUBT + _STEPS_OF_DOUBT * of["scales"][rows]
            rows = rows[rough + doubt >= _bar(rough, limit, least)]
            steps = of["rows"][rows] + _unpacked(of["fine"][rows])[:, : len(query)]
            vectors = self._origin + steps * of["scales"][rows, None]
        else:
            # `vecdot` stays on one thread. BLAS's threads stall for milliseconds when the cores are busy.
            rough = np.vecdot(of["rows"][: self.size], query) * of["scales"][: self.size]
            vectors = of["rows"][rows := np.flatnonzero(rough + _FLOAT_DOUBT >= _bar(rough, limit, least))]
        found = cosines(vectors, query)
        order = np.lexsort((of["keys"][rows], -found))[:limit]
        return of["labels"][rows[order]], of["keys"][rows[order]], found[order]

    @property
    def _is_rounded(self) -> bool:
        return bool(self._of["rows"].dtype == np.int8)

    def _rounded(self, vectors: Vectors, *, is_first: bool) -> Parts:
        if is_first and len(vectors):
            self._origin = vectors[:_FIRST].mean(axis=0)
        parts = _room(len(vectors), len(self._origin), rounded=True)
        for some in _slices(len(vectors)):
            steps = vectors[some] - self._origin
            parts["scales"][some] = scales = np.abs(steps).max(axis=1) / 127
            steps /= np.where(scales > 0, scales, 1)[:, None]
            parts["rows"][some] = whole = np.rint(steps)
            parts["fine"][some] = _packed(steps - whole)
        return {name: parts[name] for name in ("scales", "rows", "fine")}

    def _rough_vectors(self, rows: slice) -> Vectors:
        return np.asarray(
            self._origin + self._of["rows"][rows] * np.nan_to_num(self._of["scales"][rows, None])
        )

    def _sketched(self) -> Sketch:
        if self._sketch is None or self.size > 2 * self._sketch.centred_on:
            sample = self._rough_vectors(slice(0, self.size, 1 + self.size // 2000))
            self._sketch = Sketch.around(sample, self.size)
        if self.size > self._sketch.size + _UNSKETCHED:
            self._sketch.extend(self._rough_vectors, self.size)
        return self._sketch

    def _in_rings(self, query: Vectors, limit: int, least: float) -> tuple[Ints, Vectors]:
        """Rows and their rough cosines, in rings by the sketch's guess, until one adds next to nothing."""
        sketch, is_few = self._sketched(), limit * _FEW_IS_ONE_IN < self.size
        agreement = sketch.agreement(query, DIMENSIONS_READ // 2 if is_few else DIMENSIONS_READ)
        # The first two rings are read at once, with the vectors that the sketch does not cover yet.
        inner = highest(agreement, 100 + 3 * limit)
        within = highest(agreement, 2 * int(np.bitwise_count(inner).sum()))
        rows = np.concatenate([np.arange(sketch.size, self.size), rows_of(within)])
        rough, is_thinning = self._rough_cosines(rows, query), True
        while True:
            found = rows[rough >= _bar(rough, limit, least)]
            added = np.count_nonzero(~holds(inner, found[found < sketch.size]))
            if (is_thinning and added <= len(found) // 100) or len(rows) == self.size:
                return rows, rough
            # One empty ring after a rich one may be luck.
            is_thinning = bool(added <= len(found) // 20)
            inner, within = within, highest(agreement, 2 * len(rows))
            ring = rows_of(within & ~inner)
            rows, rough = np.append(rows, ring), np.append(rough, self._rough_cosines(ring, query))

    def _rough_cosines(self, rows: Ints, query: Vectors) -> Vectors:
        products = np.empty(len(rows), np.float32)
        for some in _slices(len(rows)):
            np.vecdot(self._of["rows"].take(rows[some], 0).astype(np.float32), query, out=products[some])
        return np.asarray(products * self._of["scales"][rows] + self._origin @ query)


def _room(size: int, dimension: int, *, rounded: bool) -> Parts:
    return {
        "labels": np.empty(size, np.int64),
        "keys": np.empty(size, np.int64),
        "scales": np.empty(size, np.float32),
        "rows": np.empty((size, dimension), np.int8 if rounded else np.float32),
        "fine": np.empty((size, (dimension + 1) // 2 if rounded else 0), np.uint8),
    }


def _packed(rests: Vectors) -> NDArray[np.uint8]:
    """Pack numbers from −½ to ½, two to a byte."""
    levels, half = np.rint((rests + 0.5) * _FINE_STEPS).astype(np.uint8), (rests.shape[1] + 1) // 2
    levels[:, : rests.shape[1] - half] += levels[:, half:] * np.uint8(16)
    return levels[:, :half]


def _unpacked(pairs: NDArray[np.uint8]) -> Vectors:
    return np.asarray(np.hstack([pairs & 15, pairs >> 4]).astype(np.float32) / _FINE_STEPS - 0.5, np.float32)


def _slices(size: int) -> list[slice]:
    return [slice(start, start + _ROWS_AT_ONCE) for start in range(0, size, _ROWS_AT_ONCE)]


def _bar(cosines: Vectors, limit: int, least: float) -> float:
    """The cosine that it takes to be among the results."""
    high = cosines[cosines >= least]
    return float(np.partition(high, -limit)[-limit]) if len(high) >= limit else least
