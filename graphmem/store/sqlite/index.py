"""Nearest neighbours by cosine: exact among few vectors, sign bits and an exact re-rank among many."""

import numpy as np
from numpy.typing import NDArray

from graphmem.embedders.protocol import Vectors
from graphmem.store.sqlite.sketch import DIMENSIONS_READ, Sketch, highest, rows_of

EXACT_UP_TO = 20_000
_UNSKETCHED = 512
# For few among very many, the sketch is most of the cost: a rougher guess saves more than its rings take.
_FEW_IS_ONE_IN = 20_000


def cosines(vectors: Vectors, query: Vectors) -> NDArray[np.float64]:
    """In double precision, as ArangoDB computes them, so that both stores order alike."""
    rows, target = vectors.astype(np.float64), query.astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows) * (target @ target))
    return np.asarray(np.einsum("ij,j->i", rows, target) / np.where(lengths > 0, lengths, 1))


class VectorIndex:
    """Unit vectors under integer labels. Not thread-safe."""

    def __init__(self, dimension: int) -> None:
        self._size = 0
        self._labels = np.empty(0, np.int64)
        self._vectors = np.empty((0, dimension), np.float32)
        self._sketch: Sketch | None = None
        self._queries = 0

    @property
    def nbytes(self) -> int:
        return 1024 + self._size * (self._vectors.shape[1] * 4 + 64)

    def reserve(self, count: int) -> None:
        """Make room for so many more, and some to spare. Room that is never used takes no memory."""
        if (needed := self._size + count) > len(self._labels):
            labels, vectors = self._labels[: self._size], self._vectors[: self._size]
            self._labels = np.empty(needed + needed // 2, np.int64)
            self._vectors = np.empty((len(self._labels), vectors.shape[1]), np.float32)
            self._labels[: self._size], self._vectors[: self._size] = labels, vectors

    def add(self, labels: list[int], vectors: Vectors) -> None:
        self.reserve(len(labels))
        end = self._size + len(labels)
        self._labels[self._size : end] = labels
        self._vectors[self._size : end] = vectors
        self._size = end

    def keep(self, labels: list[int]) -> None:
        """Remove all others."""
        is_kept = np.isin(self._labels[: self._size], labels)
        self._size = int(is_kept.sum())
        # The last rows fill the holes, so that the matrix is not copied.
        holes, last = (
            np.flatnonzero(~is_kept[: self._size]),
            self._size + np.flatnonzero(is_kept[self._size :]),
        )
        self._labels[holes], self._vectors[holes] = self._labels[last], self._vectors[last]
        self._sketch = None

    def nearest(self, query: Vectors, limit: int) -> dict[int, float]:
        """The `limit` nearest labels with their cosines, and any that tie with the last of them."""
        vectors = self._vectors[: self._size]
        # `vecdot` stays on one thread. BLAS's threads stall for milliseconds when the cores are busy.
        rows, rough = self._candidates(vectors, query, limit) or (
            np.arange(self._size),
            np.vecdot(vectors, query),
        )
        if limit < len(rows):
            rows = rows[rough >= np.partition(rough, -limit)[-limit] - 1e-6]
        return dict(zip(self._labels[rows].tolist(), cosines(vectors[rows], query).tolist(), strict=True))

    def _candidates(
        self, vectors: Vectors, query: Vectors, limit: int
    ) -> tuple[NDArray[np.int64], Vectors] | None:
        """Rows and their cosines, in rings by the sketch's guess, until a ring adds next to nothing.

        `None` where the exact product is as cheap, or the sketch proves a poor guide.
        """
        # A process that asks only once or twice would spend more on the sketch than it saves.
        self._queries += 1
        if self._queries <= 2 or len(vectors) <= EXACT_UP_TO or vectors.shape[1] < DIMENSIONS_READ:
            return None
        if self._sketch is None or len(vectors) > 2 * self._sketch.centred_on:
            self._sketch = Sketch(vectors)
        elif len(vectors) > self._sketch.size + _UNSKETCHED:
            self._sketch.extend(vectors)

        is_few = limit * _FEW_IS_ONE_IN < len(vectors)
        agreement = self._sketch.agreement(query, DIMENSIONS_READ // 2 if is_few else DIMENSIONS_READ)
        rows, rough = (
            np.arange(self._sketch.size, len(vectors)),
            np.vecdot(vectors[self._sketch.size :], query),
        )
        seen, wanted = np.zeros_like(agreement[0]), 300 + 3 * limit
        while wanted < len(vectors) // 8:
            within = highest(agreement, wanted)
            ring = rows_of(within & ~seen)
            if len(ring) > len(vectors) // 8:
                break
            in_ring = np.concatenate(
                [np.vecdot(vectors.take(ring[i : i + 128], 0), query) for i in range(0, len(ring), 128)]
            )
            rows, rough = np.append(rows, ring), np.append(rough, in_ring)
            if seen.any() and (in_ring >= np.partition(rough, -limit)[-limit]).sum() <= limit // 100:
                return rows, rough
            seen, wanted = within, 2 * len(rows)
        return None
