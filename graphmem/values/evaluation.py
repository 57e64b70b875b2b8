"""Policy evaluation: the values of always taking the same rows of equations that have several outcomes."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.equations import Equations

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A correction is found in single precision, which halves the memory that a step reads, and is this good.
_FINEST = 1e-5
_ROUGHEST = 0.2
# Plain steps go on while each leaves no more than about this share of the error.
_SHRINKING = 0.8


class Evaluator:
    """Evaluates successive choices of rows in one set of equations.

    Few choices change from round to round, so it keeps the matrix of the others.
    """

    def __init__(self, equations: Equations) -> None:
        self._equations = equations
        self._kept: tuple[Ints, csr_array[np.float32]] | None = None
        self._last: Ints | None = None
        self._mixes = True

    def values(self, chosen: Ints, before: Floats, after: Floats, least: float) -> Floats:
        """Approximate the values of always taking the `chosen` rows.

        `chosen` has each unknown's row, or -1 for a fixed 0. One step of those rows led from `before` to
        `after`. The more the choice has changed since the last call, the rougher the result may be. Its
        residual need never be under `least`.
        """
        error = after - before
        size = float(np.abs(error).max())
        unsettled = 1 if self._last is None else np.count_nonzero(chosen != self._last) / len(chosen)
        self._last = chosen
        if size <= least:
            return after
        # Scaled to 1, because the tests for a breakdown are absolute.
        error /= size
        if self._mixes and chosen.max() >= 0:
            wanted = max(min(unsettled, _ROUGHEST), _FINEST, least / size)
            if (correction := self._by_steps(chosen, error, wanted)) is not None:
                return before + size * correction
            self._mixes = False
        # A value is off by up to its residual over the leak. Any rougher, and the rows never settle.
        wanted = float(np.clip(self._equations.leak.min(), _FINEST, 0.01))
        return self._by_krylov(chosen, before, error, size, max(wanted, least / size))

    def _by_steps(self, chosen: Ints, error: Floats, wanted: float) -> Floats | None:
        """Find the correction for `error` by plain steps, or give `None` if they converge too slowly.

        Where states mix well, only an error that is common to all is slow to fade, so each step solves for
        it.
        """
        if self._kept is None or np.count_nonzero(chosen != self._kept[0]) > len(chosen) // 8:
            self._kept = chosen, self._rough_rows(chosen)
        changed = np.flatnonzero(chosen != self._kept[0])
        kept, patch = self._kept[1], self._rough_rows(chosen[changed])

        def step(values: NDArray[np.float32]) -> NDArray[np.float32]:
            ahead: NDArray[np.float32] = kept @ values
            if len(changed):
                ahead[changed] = patch @ values
            return ahead

        is_free = chosen >= 0
        leak = (self._equations.leak.take(chosen) * is_free).astype(np.float32)
        if not is_free[:-1].all():
            leak += step((~is_free).astype(np.float32))
        rest, total, level = error.astype(np.float32), np.zeros(len(error), np.float32), 0.0
        whole_leak, allowed = float(leak.sum()), 4.0
        while True:
            shift = float(rest.sum()) / whole_leak
            rest -= np.float32(shift) * leak
            total += rest
            level += shift
            if (largest := max(rest.max(), -rest.min())) <= wanted:
                return np.asarray(total + level * is_free)
            if not largest <= (allowed := allowed * _SHRINKING):
                return None
            rest = step(rest)

    def _by_krylov(self, chosen: Ints, x: Floats, error: Floats, size: float, wanted: float) -> Floats:
        """Correct the values `x` with BiCGSTAB, or with plain steps if that stalls."""
        from scipy.sparse.linalg import LinearOperator, bicgstab

        step = self._rows(chosen)
        system = LinearOperator(step.shape, matvec=lambda v: v - step @ v, dtype=np.float64)
        with np.errstate(all="ignore"):
            correction, _ = bicgstab(system, error, rtol=wanted, maxiter=round(20 / min(wanted, 0.01) ** 0.5))
            if np.linalg.norm(system @ correction - error) < np.linalg.norm(error) / 2:
                return np.asarray(x + size * correction)
        # It stalls on long chains, which plain steps get down.
        constant = self._equations.constant.take(chosen) * (chosen >= 0)
        for _ in range(200):
            x = constant + step @ x
        return x

    def _rough_rows(self, chosen: Ints) -> "csr_array[np.float32]":
        step = self._rows(chosen)
        step.data = step.data.astype(np.float32)
        return step

    def _rows(self, chosen: Ints) -> "csr_array[Any]":
        step = self._equations.matrix[np.maximum(chosen, 0)]
        step.data[arrays.gather(step.indptr.astype(np.int64), np.flatnonzero(chosen < 0))[0]] = 0
        return step
