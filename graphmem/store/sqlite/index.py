"""Which vectors may be the nearest: an exact product among few; sign bits, then bytes, among many."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.embedders.protocol import Vectors
from graphmem.store.documents import Saved
from graphmem.store.sqlite.sketch import DIMENSIONS_READ, Sketch, highest, holds, rows_of
from graphmem.values.parts import Parts

Labels = NDArray[np.int64]

EXACT_UP_TO = 20_000
_UNSKETCHED = 256
# For few among many, the sketch is most of the cost: a rougher guess saves more than its rings take.
_FEW_IS_ONE_IN = 2000
# So many rows, as floats, stay in the processor's nearest caches.
_ROWS_AT_ONCE = 256
# Rounding to bytes moves a cosine by a step over √12. This is four times that, for two cosines.
_STEPS_OF_DOUBT = 1.6
_FLOAT_DOUBT = 1e-6
_MOST_IN_DOUBT = 256


class VectorIndex:
    """Unit vectors under ascending labels. Not thread-safe.

    A vector is the origin plus its row times its scale, which is NaN once it is removed. Bytes count
    from the mean of the first vectors, so that they still tell apart those that are all much alike.
    """

    def __init__(self, dimension: int) -> None:
        self.size = self.removed = 0
        self._labels: Labels = np.empty(0, np.int64)
        self._rows: NDArray[Any] = np.empty((0, dimension), np.float32)
        self._scales: Vectors = np.empty(0, np.float32)
        self._origin: Vectors = np.zeros(dimension, np.float32)
        self._sketch: Sketch | None = None

    @classmethod
    def load(cls, saved: Saved) -> "VectorIndex":
        index = cls(0)
        index._labels, index._rows, index._scales = (saved.roomy[n] for n in ("labels", "rows", "scales"))
        index.size, index._origin = len(saved.parts["labels"]), saved.parts["origin"]
        index._sketch = Sketch.load(saved.parts) if index._is_rounded else None
        return index

    def dump(self) -> Parts:
        whole: Parts = {"labels": self._labels, "rows": self._rows, "scales": self._scales}
        parts = {name: array[: self.size] for name, array in whole.items()} | {"origin": self._origin}
        return parts | (self._sketched().dump() if self._is_rounded else {})

    @property
    def nbytes(self) -> int:
        return 1024 + self.size * (int(self._rows.shape[1]) * self._rows.itemsize + 64)

    def reserve(self, count: int) -> None:
        """Make room for so many more, and some to spare. Room that is never used takes no memory."""
        size, needed, dimension = self.size, self.size + count, self._rows.shape[1]
        kind = np.int8 if needed > EXACT_UP_TO and dimension >= DIMENSIONS_READ else np.float32
        if needed > len(self._labels) or kind != self._rows.dtype:
            labels, rows, scales = self._labels[:size], self._rows[:size], self._scales[:size]
            if kind != rows.dtype:
                rows, steps = self._rounded(rows, is_first=True)
                scales = scales * steps
            room = needed + needed // 2
            self._labels, self._scales = np.empty(room, np.int64), np.empty(room, np.float32)
            self._rows = np.empty((room, dimension), kind)
            self._labels[:size], self._rows[:size], self._scales[:size] = labels, rows, scales

    def add(self, labels: list[int], vectors: Vectors) -> None:
        self.reserve(len(labels))
        new = slice(self.size, self.size + len(labels))
        self._labels[new] = labels
        self._rows[new], self._scales[new] = (
            self._rounded(vectors, is_first=not self.size) if self._is_rounded else (vectors, 1)
        )
        self.size = new.stop

    def remove(self, labels: Labels) -> None:
        self._scales[self._labels[: self.size].searchsorted(labels)] = np.nan
        self.removed += len(labels)

    def keep(self, labels: list[int]) -> None:
        """Remove all others."""
        held = self._labels[: self.size][~np.isnan(self._scales[: self.size])]
        self.remove(held[~np.isin(held, labels)])

    def candidates(self, query: Vectors, limit: int, least: float = -1) -> Labels:
        """The `limit` nearest with a cosine of `least`, and those that are too close to them to tell."""
        if self._is_rounded:
            rows, rough = self._in_rings(query, limit, least)
        else:
            # `vecdot` stays on one thread. BLAS's threads stall for milliseconds when the cores are busy.
            rows, rough = np.arange(self.size), np.vecdot(self._rows[: self.size], query)
            rough *= self._scales[: self.size]
        doubt = _FLOAT_DOUBT + (_STEPS_OF_DOUBT * self._scales[rows] if self._is_rounded else 0)
        near = np.flatnonzero(rough + doubt >= _bar(rough, limit, least))
        if self._is_rounded and len(near) > (most := limit + _MOST_IN_DOUBT):  # A crowd of near copies.
            near = near[np.argpartition(rough[near], -most)[-most:]]
        return self._labels[rows[near]]

    @property
    def _is_rounded(self) -> bool:
        return bool(self._rows.dtype == np.int8)

    def _rounded(self, vectors: Vectors, *, is_first: bool) -> tuple[NDArray[np.int8], Vectors]:
        if is_first and len(vectors):
            self._origin = vectors.mean(axis=0)
        offsets = vectors - self._origin
        steps = np.abs(offsets).max(axis=1) / 127
        offsets /= np.where(steps > 0, steps, 1)[:, None]
        return np.rint(offsets, out=offsets).astype(np.int8), steps

    def _vectors(self, rows: slice) -> Vectors:
        return np.asarray(self._origin + self._rows[rows] * np.nan_to_num(self._scales[rows, None]))

    def _sketched(self) -> Sketch:
        if self._sketch is None or self.size > 2 * self._sketch.centred_on:
            self._sketch = Sketch.around(self._vectors(slice(0, self.size, 1 + self.size // 2000)), self.size)
        if self.size > self._sketch.size + _UNSKETCHED:
            self._sketch.extend(self._vectors, self.size)
        return self._sketch

    def _in_rings(self, query: Vectors, limit: int, least: float) -> tuple[NDArray[np.int64], Vectors]:
        """Rows and their rough cosines, in rings by the sketch's guess, until one adds next to nothing."""
        sketch, is_few = self._sketched(), limit * _FEW_IS_ONE_IN < self.size
        agreement = sketch.agreement(query, DIMENSIONS_READ // 2 if is_few else DIMENSIONS_READ)
        # The first two rings are read at once, with the vectors that the sketch does not cover yet.
        inner = highest(agreement, 100 + 3 * limit)
        within = highest(agreement, 2 * int(np.bitwise_count(inner).sum()))
        rows = np.concatenate([np.arange(sketch.size, self.size), rows_of(within)])
        rough, is_thinning = self._cosines(rows, query), True
        while True:
            found = rows[rough >= _bar(rough, limit, least)]
            added = np.count_nonzero(~holds(inner, found[found < sketch.size]))
            if (is_thinning and added <= len(found) // 100) or len(rows) == self.size:
                return rows, rough
            # One empty ring after a rich one may be luck.
            is_thinning = bool(added <= len(found) // 20)
            inner, within = within, highest(agreement, 2 * len(rows))
            ring = rows_of(within & ~inner)
            rows, rough = np.append(rows, ring), np.append(rough, self._cosines(ring, query))

    def _cosines(self, rows: NDArray[np.int64], query: Vectors) -> Vectors:
        products = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            np.vecdot(self._rows.take(rows[some], 0).astype(np.float32), query, out=products[some])
        return np.asarray(products * self._scales[rows] + self._origin @ query)


def _bar(cosines: Vectors, limit: int, least: float) -> float:
    """The cosine that it takes to be among the results."""
    high = cosines[cosines >= least]
    return float(np.partition(high, -limit)[-limit]) if len(high) >= limit else least
