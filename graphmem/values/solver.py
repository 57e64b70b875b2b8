"""Solving the equations: policy iteration, with local propagation while few values move."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.equations import Equations
from graphmem.values.evaluation import Evaluator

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
_OPENING_SWEEPS = 2


class Solution(NamedTuple):
    x: Floats
    converged: bool
    iterations: int
    residual: float


def allowed_residual(discount: float, scale: float) -> float:
    """The most that a sweep may move a converged value. Half of the tolerance is kept for rounding."""
    return TOLERANCE / 2 * scale * (1 - discount)


def allowed_changes(values: Floats, rewards: Floats, discount: float, scale: float) -> Floats:
    """The most that a sweep may move each value, given its size and its state's largest absolute reward."""
    sizes = np.minimum(np.maximum(np.maximum(np.abs(values), rewards), FINEST / TOLERANCE * scale), scale)
    return allowed_residual(discount, 1) * sizes


def propagate(
    frontier: Ints, update: Callable[[Ints], Ints], sources: Callable[[Ints], Ints], budget: int
) -> bool:
    """Update the `frontier`, then the sources of the values that moved, and so on until nothing moves.

    `update` gives those that moved. The result is whether that finished within the `budget`.
    """
    while len(frontier):
        budget -= ROUND_COST + len(frontier)
        if budget < 0:
            return False
        frontier = sources(update(frontier))
    return True


def sweep(equations: Equations, times: int) -> Floats:
    """The values with a horizon of `times` steps, by that many sweeps from 0."""
    x = equations.highest(equations.reward) if times else np.zeros(equations.size + 1)
    for _ in range(times - 1):
        x, before = equations.highest(equations.rows(x)), x
        if np.array_equal(x, before):
            break
    return x


def solve(equations: Equations, discount: float, scale: float, start: Floats | None = None) -> Solution:
    """Solve the equations to convergence, from the guess `start` if there is one.

    The last step is always a plain sweep, whose largest change is the residual.
    """
    rewards = equations.largest(np.abs(equations.reward))
    x = _first_guess(equations, discount) if start is None else start
    evaluator = Evaluator(equations)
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
        before, x = x, swept
        if iteration > MAX_POLICY_ROUNDS:
            continue
        is_followed = equations.is_deterministic or len(x) <= _DENSE_UP_TO
        # Where states mix well, a change soon reaches all of them.
        if iteration > 1 and len(moved) * 50 < equations.size and (is_followed or not evaluator.mixes):
            if _propagate(equations, x, moved, allowed):
                continue
            before, rows = x, equations.rows(x)
            x = equations.highest(rows)
        least = float(allowed[moved].min())
        if is_followed:
            x = _follow(equations, equations.best_rows(rows, x), x, least / scale)
        else:
            x = evaluator.values(rows, before, x, least)
    return Solution(swept, residual <= allowed_residual(discount, scale), iteration, residual)


def _first_guess(equations: Equations, discount: float) -> Floats:
    """Give every state its best reward, and then what the median reward would pay for ever.

    In a maze this is already right for the states far from the goal.
    """
    x = equations.highest(equations.reward)
    sample = np.sort(x[:: 1 + len(x) // 1000])
    x[:-1] += sample[len(sample) // 2] * discount / (1 - discount)
    # The first choices are the least sure, and a sweep mends them for less than their evaluation costs.
    for _ in range(0 if equations.is_deterministic else _OPENING_SWEEPS):
        x = equations.highest(equations.rows(x))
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


def _follow(equations: Equations, chosen: Ints, x: Floats, negligible: float) -> Floats:
    """The values of always taking the `chosen` rows. Use this if they are few, or have one outcome each."""
    active = chosen >= 0
    constant = equations.constant.take(chosen) * active
    if equations.is_deterministic:
        weight = equations.weight.take(chosen) * active
        return _sum_along_paths(constant, weight, equations.column.take(chosen), x, negligible)
    entries, starts = arrays.gather(equations.entry_starts, chosen[active])
    system = np.eye(len(x))
    cells = np.flatnonzero(active)[arrays.owners(starts)], equations.column[entries]
    np.subtract.at(system, cells, equations.weight[entries])
    return np.asarray(np.linalg.solve(system, constant))


def _sum_along_paths(total: Floats, weight: Floats, ahead: Ints, x: Floats, negligible: float) -> Floats:
    """Sum the discounted rewards along the path that `ahead` gives from each unknown.

    Each round doubles the length that is summed, so a dozen rounds cover thousands of steps.
    """
    for _ in range(64):
        if weight.max() <= negligible / 100:
            break
        total += weight * total.take(ahead)
        weight *= weight.take(ahead)
        ahead = ahead.take(ahead)
    return total + weight * x.take(ahead)


def tidied(figures: Floats, scale: Floats | float) -> Floats:
    """The figures, with 0 for each that is only the rounding of a sum of rewards as large as `scale`."""
    return np.where(np.abs(figures) <= FINEST * scale, 0, figures)
