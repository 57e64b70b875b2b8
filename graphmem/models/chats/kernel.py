"""Kernel ridge regression of ratings on runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from graphmem.models.chats.features import Bag, Run
from graphmem.values import arrays
from graphmem.values.arrays import Floats

RIDGE = 1.5
# For a run under way, what stored runs did at later turns counts this much. It would else look like one that
# stopped short.
_LATER = 0.4
# A token that so many runs have goes into a dense product, which is quicker for it.
_COMMON = 24


class Fit:
    """The kernel of `stored` runs, ready to predict for some `asked` runs that share one reach.

    With B the mean cosine of the behaviour's bags and T that of the requests, both by binary TF-IDF, the
    kernel is B·(1 + 2T) + T: what a run does counts most beside runs with a like request.
    """

    def __init__(self, stored: Sequence[Run], asked: Sequence[Run]) -> None:
        runs, size = [*stored, *asked], len(stored)
        tokens, bags, turns = (np.concatenate([run[part] for run in runs]) for part in range(3))
        rows = np.repeat(np.arange(len(runs)), [len(run.tokens) for run in runs])
        self.tokens, columns = np.unique(tokens, return_inverse=True)
        self.counts = np.bincount(columns[rows < size], minlength=len(self.tokens))
        weights = (1 + np.log((1 + size) / (1 + self.counts)))[columns]
        weights[turns > asked[0].reach] *= _LATER
        cells = rows * len(Bag) + bags
        weights /= np.sqrt(np.bincount(cells, weights**2))[cells]
        is_request = bags == Bag.REQUEST
        weights[~is_request] /= (len(Bag) - 1) ** 0.5

        def matrix(kept: NDArray[np.bool_]) -> Any:
            starts = arrays.starts_of(np.bincount(rows[kept], minlength=len(runs)))
            shape = len(runs), len(self.tokens)
            return sparse.csr_array((weights[kept].astype(np.float32), columns[kept], starts), shape=shape)

        def cosines(kept: NDArray[np.bool_]) -> Floats:
            is_common = self.counts >= _COMMON
            rare, common = matrix(kept & ~is_common[columns]), matrix(kept)[:, is_common].toarray()
            return np.asarray((rare @ rare.T).toarray() + common @ common.T)[:, :size]

        self._behaviour, request = matrix(~is_request), cosines(is_request)
        kernel = cosines(~is_request) * (1 + 2 * request) + request
        self.similarities, self._emphasis = kernel[size:], 1 + 2 * request[size:]
        self._ridged = kernel[:size] + RIDGE * np.eye(size, dtype=np.float32)

    def expected(self, centred: Floats) -> Floats:
        """Each asked run's rating less the mean, from the stored runs' `centred` ratings.

        Each column of those is fitted apart, at little more cost.
        """
        return np.asarray(self.similarities @ self._weights(centred), float)

    def effects(self, centred: Floats) -> Floats:
        """For each of `tokens`, what it adds to the first asked run's value, over an average run's."""
        size = len(centred)
        stored, own = self._behaviour[:size], self._behaviour[[size]].toarray()[0]
        slopes = (self._weights(centred) * self._emphasis[0]) @ stored
        return np.asarray((own - self._emphasis[0] @ stored / self._emphasis[0].sum()) * slopes, float)

    def _weights(self, centred: Floats) -> Floats:
        # SciPy's Cholesky has threads of its own, which fight NumPy's for the cores and take far longer.
        return np.asarray(np.linalg.solve(self._ridged, centred.astype(np.float32)))
