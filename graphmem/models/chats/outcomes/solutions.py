"""What would solve the asker's task, by elimination. A solution is a last call, and the steps that it needs.

A run that ended with that call after those steps speaks for it if it succeeded, and against it if it failed.
So a last call that keeps failing is tried after other steps, even where no error says that one is missing.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from graphmem.models.chats.outcomes.moves import Moves
from graphmem.models.chats.outcomes.pool import Matrix, Pool, one_hot
from graphmem.models.chats.outcomes.tools import UNKNOWN, Tools
from graphmem.values.arrays import Ints

# A solution needs at most so many steps, out of the so many likeliest.
_MOST_STEPS, _STEPS_AT_HAND = 2, 7
# The prior odds that a step is needed: of any step, and of one whose name fits and whose result never tells.
_ANY_STEP, _LIKELY_STEP, _PER_TELLING = 0.03, 0.35, 10
# How sharply a name's fit counts. A step that the asker has taken counts as fitting this well.
_SHARPNESS, _FIT_OF_A_TAKEN_STEP = 3.2, 0.7
# Each further call keeps this share of a solution's worth.
_PER_CALL = 0.88
# The chance that a rating goes against the true solution, and a last call's rate of success before any run.
_MISRATED, _USUAL = 0.04, 0.4
# A run fades by this much for each later like run with its last call, since the world may have changed.
_PER_LATER_RUN = 0.09
# Like runs share their flaws, so they tell less than as many separate ones, and never more than the second.
_SHARED_FLAWS, _MOST_EVIDENCE = 0.14, 5.5
# A last call that has stopped working loses this much for each failure beyond the excused, of runs this like.
_PER_LAPSE, _EXCUSED, _SURELY_LIKE = 2, 0.5, 0.4
# What has failed so often is never guessed again, however bad the rest is. A success makes up for three.
_REFUTED, _PER_SUCCESS = 1.5, 3


class Solution(NamedTuple):
    """The `ending` with its `move`, and the next `step` before it. Tools are given by their places."""

    ending: int
    move: int
    step: int | None


def likeliest(pool: Pool, tools: Tools, runs: Matrix, moves: Moves, spare_calls: int) -> Solution | None:
    """`runs` says how like the asker's each run is. No more steps are left to take than `spare_calls`."""
    # The last column is for a tool that no run has called.
    is_move = np.column_stack([pool.deed[moves.turn] == tools.deed[:, None], tools.deed == UNKNOWN])
    tool, move = np.nonzero(is_move & (tools.may_guess & ~tools.leads_on)[:, None])
    if not len(tool):
        return None
    steps, needs, prior = _sets_of_steps(pool, tools)
    ended = one_hot(moves.of_turn[pool.last_call], len(moves.turn) + 1)
    evidence = (ended * _evidence(pool, runs, ended)[:, None]).T @ ((1 - pool.run_done) @ needs.T == 0)
    evidence = np.where(evidence > 0, _MOST_EVIDENCE * np.tanh(evidence / _MOST_EVIDENCE), evidence)
    weights = ended[:, move] * runs[:, None]
    lapses = _lapses(pool, weights)[:, None]
    odds = np.exp((evidence[move] - _PER_LAPSE * lapses).clip(-50) + prior)
    odds *= tools.fit(_SHARPNESS, ~tools.leads_on)[tool, None]

    # To take a set of steps serves every solution that needs no others.
    taken = np.maximum(needs, pool.done[-1])
    calls = (taken - pool.done[-1]).sum(axis=1)
    worth = odds @ (needs @ (1 - taken).T == 0) * _PER_CALL**calls * (calls <= max(spare_calls, 0))
    has_taken = (1 - pool.run_done[:, :-1]) @ taken[:, :-1].T == 0
    won, lost = ((weights * each[:, None]).T @ has_taken for each in (pool.rating, 1 - pool.rating))
    worth[(lapses >= _REFUTED) | (lost - _PER_SUCCESS * won >= _REFUTED)] = 0
    if not worth.any():
        return None
    best, chosen = np.unravel_index(worth.astype(np.float32).argmax(), worth.shape)
    step = next((each for each in steps.tolist() if needs[chosen, tools.deed[each]]), None)
    return Solution(int(tool[best]), int(move[best]) if move[best] < len(moves.turn) else UNKNOWN, step)


def _sets_of_steps(pool: Pool, tools: Tools) -> tuple[Ints, Matrix, Matrix]:
    """The tools that may be steps, the likeliest first. By set of steps, its deeds and its prior log odds."""
    telling = np.sqrt((pool.surprise[:-1].clip(0) ** 2).sum(axis=0) / (pool.run_done.sum(axis=0) + 1))
    fit = np.full(len(pool.deeds), _FIT_OF_A_TAKEN_STEP)
    fit[tools.deed[tools.leads_on]] = tools.fit(_SHARPNESS, tools.leads_on)[tools.leads_on]
    odds = _ANY_STEP + _LIKELY_STEP * np.exp(-_PER_TELLING * telling) * fit

    steps = np.flatnonzero(tools.leads_on & tools.may_guess)
    steps = steps[np.argsort(-odds[tools.deed[steps]], kind="stable")[:_STEPS_AT_HAND]]
    deeds = [*tools.deed[steps].tolist(), *np.flatnonzero(pool.done[-1, :-1]).tolist()]
    sets = [each for size in range(_MOST_STEPS + 1) for each in combinations(deeds, size)]
    needs = np.zeros((len(sets), len(pool.deeds)), np.float32)
    for at, each in enumerate(sets):
        needs[at, each] = 1
    return steps, needs, needs @ np.log(odds)


def _evidence(pool: Pool, runs: Matrix, ended: Matrix) -> Matrix:
    """By run, the logarithm of the odds that it gives to any solution which it followed.

    A run of another case went as its last call usually does. One whose last call was refused says nothing.
    """
    usual = ended @ ((pool.rating @ ended + 2 * _USUAL) / (ended.sum(axis=0) + 2))
    elsewhere = (1 - runs) * np.stack([usual, 1 - usual])
    won, lost = np.log((runs * (1 - _MISRATED) + elsewhere) / (runs * _MISRATED + elsewhere))
    weights = ended * runs[:, None]
    later = ((weights.sum(axis=0) - weights.cumsum(axis=0)) * ended).sum(axis=1)
    kept = np.exp(-_PER_LATER_RUN * later) / np.sqrt(1 + _SHARED_FLAWS * ended @ weights.sum(axis=0))
    odds = pool.rating * won - (1 - pool.rating) * lost
    return np.asarray(odds * kept * ~pool.calls.erred[pool.last_call])


def _lapses(pool: Pool, weights: Matrix) -> Matrix:
    """By last call, its failures since it last worked in a like run. No step is likely to mend those."""
    weights = weights * (weights > _SURELY_LIKE)
    has_worked = weights * pool.rating[:, None] > _SURELY_LIKE
    is_since = has_worked[::-1].cumsum(axis=0)[::-1] == 0
    return np.asarray(((1 - pool.rating) @ (weights * is_since) - _EXCUSED).clip(0) * has_worked.any(axis=0))
