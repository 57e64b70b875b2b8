"""Solving the equations: policy iteration, with local propagation while few values move."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.equations import Equations

# A value is right to within this share of the values and rewards ahead of it, so that a huge reward elsewhere
# does not blur it. It is never asked to be finer than FINEST of the largest |reward|, which floats can hold.
TOLERANCE = 1e-6
FINEST = 1e-12

# Fallbacks mix min with max, and there policy iteration can cycle. Plain sweeps cannot, so they take over.
MAX_POLICY_ROUNDS = 200
MAX_SWEEPS = 20_000

# A round of local propagation costs as much as this many states in it, even when it has only one.
ROUND_COST = 200

_DENSE_UP_TO = 96


class Solution(NamedTuple):
    x: Floats
    converged: bool
    iterations: int
    residual: float


def allowed_residual(discount: float, scale: float) -> float:
    """No sweep may move a value by more than this. Half of the tolerance is kept for rounding."""
    return TOLERANCE / 2 * scale * (1 - discount)


def allowed_changes(values: Floats, rewards: Floats, discount: float, scale: float) -> Floats:
    """The same for each value, by its own size and that of its state's largest |reward|."""
    sizes = np.minimum(np.maximum(np.maximum(np.abs(values), rewards), FINEST / TOLERANCE * scale), scale)
    return allowed_residual(discount, 1) * sizes


def propagate(
    frontier: Ints, update: Callable[[Ints], Ints], sources: Callable[[Ints], Ints], budget: int
) -> bool:
    """Update the frontier, then the sources of what `update` says has moved. False if the budget runs out."""
    while len(frontier):
        budget -= ROUND_COST + len(frontier)
        if budget < 0:
            return False
        frontier = sources(update(frontier))
    return True


def sweep(equations: Equations, times: int) -> Floats:
    """The values `times` steps ahead, from 0."""
    x = equations.highest(equations.reward) if times else np.zeros(equations.size + 1)
    for _ in range(times - 1):
        x, before = equations.highest(equations.rows(x)), x
        if np.array_equal(x, before):
            break
    return x


def solve(equations: Equations, discount: float, scale: float, start: Floats | None = None) -> Solution:
    """To convergence. It always ends with a plain sweep, whose largest change is the residual."""
    rewards = np.append(arrays.reduce_runs(np.maximum, np.abs(equations.reward), equations.row_starts), 0)
    x = _level_start(equations, discount) if start is None else start
    for iteration in range(1, MAX_SWEEPS + 1):
        rows = equations.rows(x)
        swept = equations.highest(rows)
        change = np.abs(swept - x)
        residual = float(change.max())
        # With a discount near 1, floats may be too coarse for the tolerance.
        coarseness = 4 * float(np.spacing(np.abs(swept).max()))
        allowed = np.maximum(allowed_changes(swept, rewards, discount, scale), coarseness)
        moved = np.flatnonzero(change > allowed)
        if not len(moved):
            break
        x = swept
        if iteration > MAX_POLICY_ROUNDS:
            continue
        if iteration > 1 and len(moved) * 50 < equations.size:
            if _propagate(equations, x, moved, allowed):
                continue
            rows = equations.rows(x)
            x = equations.highest(rows)
        least = float(allowed[moved].min())
        x = _follow_best_rows(equations, rows, x, max(residual / 100, least / 2), least / scale)
    return Solution(swept, residual <= allowed_residual(discount, scale), iteration, residual)


def _level_start(equations: Equations, discount: float) -> Floats:
    """What the usual reward pays for ever. In a maze this is already right, far from the goal."""
    best = equations.highest(equations.reward)
    sample = np.sort(best[:: 1 + len(best) // 1000])
    x = np.full(len(best), sample[len(sample) // 2] / (1 - discount))
    x[-1] = 0
    return x


def _propagate(equations: Equations, x: Floats, moved: Ints, allowed: Floats) -> bool:
    def update(unknowns: Ints) -> Ints:
        values = equations.highest_at(x, unknowns)
        moves = np.abs(values - x[unknowns]) > allowed[unknowns]
        x[unknowns[moves]] = values[moves]
        return unknowns[moves]

    def sources(unknowns: Ints) -> Ints:
        return arrays.distinct(equations.sources.of(unknowns))

    return propagate(sources(moved), update, sources, budget=equations.size)


def _follow_best_rows(
    equations: Equations, rows: Floats, x: Floats, residual: float, negligible: float
) -> Floats:
    """The values of always taking the rows that gave `x`, to about that residual."""
    # The last slot, and fallbacks held at their cap, have no such row: they stay 0.
    winners = np.flatnonzero(rows == x.take(equations.row_owner))
    chosen = np.full(len(x), -1)
    chosen[equations.row_owner[winners]] = winners
    active = chosen >= 0
    constant = equations.constant.take(chosen) * active
    if equations.is_deterministic:
        weight = equations.weight.take(chosen) * active
        return _sum_along_paths(constant, weight, equations.column.take(chosen), x, negligible)
    if len(x) <= _DENSE_UP_TO:
        entries, starts = arrays.gather(equations.entry_starts, chosen[active])
        system = np.eye(len(x))
        cells = np.flatnonzero(active)[arrays.owners(starts)], equations.column[entries]
        np.subtract.at(system, cells, equations.weight[entries])
        return np.asarray(np.linalg.solve(system, constant))
    return _solve_sparse(equations, chosen, constant, x, residual)


def _sum_along_paths(total: Floats, weight: Floats, ahead: Ints, x: Floats, negligible: float) -> Floats:
    """Each round doubles the length of the path that is summed, so a dozen cover thousands of steps."""
    for _ in range(64):
        if weight.max() <= negligible / 100:
            break
        total += weight * total.take(ahead)
        weight *= weight.take(ahead)
        ahead = ahead.take(ahead)
    return total + weight * x.take(ahead)


def _solve_sparse(equations: Equations, chosen: Ints, constant: Floats, x: Floats, residual: float) -> Floats:
    from scipy.sparse.linalg import LinearOperator, bicgstab

    step = equations.matrix[np.maximum(chosen, 0)]
    step.data[arrays.gather(step.indptr.astype(np.int64), np.flatnonzero(chosen < 0))[0]] = 0
    error = constant + step @ x - x
    size = float(np.abs(error).max())
    if size <= residual:
        return x
    # Scaled to 1, because the method's tests for a breakdown are absolute.
    error /= size
    system = LinearOperator(step.shape, matvec=lambda v: v - step @ v, dtype=np.float64)
    with np.errstate(all="ignore"):
        correction, _ = bicgstab(system, error, rtol=residual / size, maxiter=200)
        if np.linalg.norm(system @ correction - error) < np.linalg.norm(error) / 2:
            return np.asarray(x + size * correction)
    # It stalls on long chains, which plain steps get down.
    for _ in range(200):
        x = constant + step @ x
    return x
