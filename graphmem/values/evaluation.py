"""A round of policy iteration, for equations whose rows have several outcomes."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.equations import Equations

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Singles = NDArray[np.float32]

# A correction is found in single precision, which halves the memory that a step reads, and is this good.
_FINEST = 1e-5
_ROUGHEST = 0.2
# With rivals, few choices are left to the next round, so a correction is worth making this much finer.
_FINER_WITH_RIVALS = 0.002
# Past so many for each unknown, rivals make a step cost about as much as a whole sweep.
_MOST_RIVALS = 1.5
# The level is solved for, and the error measured, once in so many steps.
_STRIDE = 2
# Plain steps go on while each leaves no more than about this share of the error, with some slack.
_SHRINKING, _SLACK = 0.8, 3


class _Rows(NamedTuple):
    """Some rows of the equations. `leak` is the share of a rise in all free values that each one loses."""

    matrix: "csr_array[np.float32]"
    leak: Singles


class Evaluator:
    """Evaluates successive choices of rows in one set of equations.

    Few choices change from round to round, so it keeps the matrix of the others. Rows that are nearly as good
    as the chosen ones are their rivals. Each step takes the best of them, which saves whole rounds.
    """

    def __init__(self, equations: Equations) -> None:
        self._equations = equations
        self._kept: tuple[Ints, _Rows] | None = None
        self._last: Ints | None = None
        self.mixes = True  # Until plain steps prove too slow.

    def values(self, rows: Floats, before: Floats, after: Floats, least: float) -> Floats:
        """Approximate the values of always taking the best of the `rows`, or their rivals where those gain.

        `rows` has each row's value under `before`, and `after` the best for each unknown. The more the choice
        has changed since the last call, the rougher the result may be. Its residual need never be under
        `least`.
        """
        error, chosen = after - before, self._equations.best_rows(rows, after)
        lowest, highest = float(error[:-1].min()), float(error[:-1].max())
        size = max(highest, -lowest)
        unsettled = 1 if self._last is None else np.count_nonzero(chosen != self._last) / len(chosen)
        self._last = chosen
        if size <= least:
            return after
        # Scaled to 1, because the tests for a breakdown are absolute.
        error /= size
        if self.mixes and chosen.max() >= 0:
            # The correction may yet move two states apart by about half the spread of the error.
            is_rival = self._equations.reaching(rows, after - (highest - lowest) / 2)
            wanted = unsettled * _FINER_WITH_RIVALS
            if np.count_nonzero(is_rival) > (1 + _MOST_RIVALS) * len(chosen):
                is_rival, wanted = np.zeros_like(is_rival), min(unsettled, _ROUGHEST)
            steps = self._steps(chosen, is_rival, rows, before, size)
            if (correction := steps.correction(error, max(wanted, _FINEST, least / size))) is not None:
                return before + size * correction
            self.mixes = False
        # A value is off by up to its residual over the leak. Any rougher, and the rows never settle.
        wanted = float(np.clip(self._equations.least_leak, _FINEST, 0.01))
        return self._by_krylov(chosen, before, error, size, max(wanted, least / 2 / size))

    def _steps(self, chosen: Ints, is_rival: Mask, rows: Floats, before: Floats, size: float) -> "_Steps":
        """The steps among the `chosen` rows and their rivals. It overwrites `is_rival`."""
        is_free = chosen >= 0
        if (
            self._kept is None
            or np.count_nonzero(chosen != self._kept[0]) > len(chosen) // 8
            or not np.array_equal(is_free, self._kept[0] >= 0)
        ):
            self._kept = chosen, self._rough_rows(chosen, is_free)
        kept, kept_rows = self._kept
        # A choice that has changed joins the rivals of the row that is kept.
        is_rival[chosen[chosen != kept]] = True
        is_rival[kept[is_free]] = False
        rivals = np.flatnonzero(is_rival)
        owners = self._equations.owners_of(rivals)
        rivals, owners = rivals[is_free[owners]], owners[is_free[owners]]
        return _Steps(
            kept_rows,
            ((rows.take(kept) * is_free - before) / size).astype(np.float32),
            self._rough_rows(rivals, is_free),
            ((rows[rivals] - before[owners]) / size).astype(np.float32),
            owners,
            is_free,
        )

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

    def _rough_rows(self, chosen: Ints, is_free: Mask) -> _Rows:
        step = self._rows(chosen)
        leak = (chosen >= 0) - step @ is_free.astype(np.float64)
        step.data = step.data.astype(np.float32)
        return _Rows(step, leak.astype(np.float32))

    def _rows(self, chosen: Ints) -> "csr_array[Any]":
        step = self._equations.matrix[np.maximum(chosen, 0)]
        step.data[arrays.gather(step.indptr.astype(np.int64), np.flatnonzero(chosen < 0))[0]] = 0
        return step


class _Steps(NamedTuple):
    """The equations of a correction: one `kept` row for each unknown, and `rivals` for their `owners`.

    A row's gain is how far it is above its unknown's value before the correction.
    """

    kept: _Rows
    gain: Singles
    rivals: _Rows
    rival_gain: Singles
    owners: Ints
    is_free: Mask

    def correction(self, error: Floats, wanted: float) -> Floats | None:
        """Find the correction for `error` by plain steps, or give `None` if they converge too slowly.

        Where states mix well, only an error that is common to all is slow to fade, so that is solved for.
        """
        gain, rival_gain = self.gain.copy(), self.rival_gain.copy()
        total, level, allowed = np.zeros(len(error), np.float32), 0.0, 0.0
        ahead, offers = error.astype(np.float32), rival_gain
        leak = self.kept.leak
        # If rivals leak as their kept rows do, the level need not know which of them wins.
        is_even = bool((np.abs(self.rivals.leak - leak[self.owners]) <= 1e-3 * self.rivals.leak).all())
        while True:
            if not is_even:
                leak, winners = self.kept.leak.copy(), np.flatnonzero(offers >= ahead[self.owners])
                leak[self.owners[winners]] = self.rivals.leak[winners]
            rest = ahead - total
            shift = np.float32(float(rest.sum()) / float(leak.sum()))
            fall = shift * leak
            rest -= fall
            ahead -= fall
            level += float(shift)
            if (largest := max(rest.max(), -rest.min())) <= wanted:
                return np.asarray(ahead + level * self.is_free)
            # The first shift may raise the error, where a few rows leak far more than the others.
            allowed = allowed * _SHRINKING**_STRIDE or _SLACK * max(1.0, float(largest))
            if not largest < allowed:
                return None
            gain -= shift * self.kept.leak
            rival_gain -= shift * self.rivals.leak
            for _ in range(_STRIDE):
                total, ahead, offers = ahead, self.kept.matrix @ ahead, self.rivals.matrix @ ahead
                ahead += gain
                offers += rival_gain
                np.maximum.at(ahead, self.owners, offers)
