"""Backs ratings up through like turns, so that a good step is not blamed for a later slip."""

from typing import NamedTuple

import numpy as np

from graphmem.models.chats.outcomes.chances import Trust
from graphmem.models.chats.outcomes.pool import MANY_DEEDS, REMEMBERED, Matrix, Pool, one_hot
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

# A turn is worth this share of the best that is known to follow it. The rest is its own run's rating.
_BEST_AFTERWARDS = 0.85
# Of two ways that end as well, the shorter is better. A call that gave an error keeps little of its worth.
_PER_TURN, _AFTER_ERROR = 0.95, 0.3
# Half a made-up run at this rating keeps one lucky run, or a few unlike ones, from looking sure.
_DOUBT, _DOUBTED = 0.5, 0.15
# Where agents write or runs share few tools, values tell little for their cost, so fewer states are valued.
_MOST_STATES, _FEW_STATES = 64, 16


class Worths(NamedTuple):
    """By move, in the asker's state: the weight of its like `runs`, and some means of what followed.

    `value` is the rating to expect if the best known moves follow, and `chance` the same from 0 to 1. `worth`
    is that less the cost of turns and errors, and `cautious` is the worth with some doubt.
    """

    runs: Matrix
    value: Floats
    chance: Matrix
    worth: Matrix
    cautious: Matrix


def turns_to_follow(pool: Pool, turns: Ints, moves: Ints, like: Matrix, trust: Trust) -> Ints:
    """The places among `turns` of those whose next state is valued. Each move gets its most like ones."""
    going = np.flatnonzero(_goes_on(pool)[turns])[::-1]
    going = going[np.lexsort((-like[going].round(3), moves[going]))]
    starts = arrays.runs_of(moves[going])
    rank = np.arange(len(going)) - starts[arrays.owners(starts)]
    most = _MOST_STATES if trust.only_calls and len(pool.deeds) <= MANY_DEEDS else _FEW_STATES
    return np.sort(going[np.argsort((rank + 1) / (like[going] + 1e-6), kind="stable")[:most]])


def back_up(
    pool: Pool, stars: Floats, turns: Ints, moves: Ints, count: int, followed: Ints, weights: Matrix
) -> Worths:
    """`weights` are by state and turn. The states are those after the `followed` turns, then the asker's.

    The `turns` are sorted by their `moves`. `stars` are the runs' ratings on the policy's own scale.
    """
    rating, starts = pool.rating[pool.run[turns]], arrays.runs_of(moves)[:-1]

    def by_move(of_turns: Floats) -> Floats:
        sums = np.zeros((len(of_turns), count))
        sums[:, moves[starts]] = np.add.reduceat(of_turns, starts, axis=1)
        return sums

    # The rows are for the value, the chance and the worth.
    own = np.stack([stars[pool.run[turns]], rating, rating])
    kept = np.ones(own.shape)
    kept[1:, pool.calls.erred[turns]] = _AFTER_ERROR
    kept[2, _goes_on(pool)[turns]] *= _PER_TURN
    shares, states = weights.astype(float), np.arange(len(followed))
    runs = by_move(shares)

    # A turn that is not followed gains as much over its rating as those of its move that are.
    left = np.setdiff1d(np.flatnonzero(_goes_on(pool)[turns]), followed, assume_unique=True)
    of_followed = one_hot(moves[followed], count) * (shares[-1, followed, None] + 1e-6)
    of_followed /= of_followed.sum(axis=0).clip(1e-12)

    found = own * kept
    for _ in range(REMEMBERED if len(followed) else 0):
        cautious = _doubted(by_move(shares[:-1] * found[2]), runs[:-1])
        best = np.where(runs[:-1] > 0, cautious, -1).argmax(axis=1)
        ahead = found @ (shares[:-1] * (moves == best[:, None])).T / runs[states, best].clip(1e-30)
        ahead[2] = cautious[states, best]
        gain = _BEST_AFTERWARDS * (ahead - own[:, followed]) * (runs[states, best] > 0)
        found = own.copy()
        found[:, followed] += gain
        found[:, left] += (gain @ of_followed)[:, moves[left]]
        found *= kept
    sums = by_move(found * shares[-1])
    value, chance, worth = sums / runs[-1].clip(1e-30)
    value = value.clip(stars.min(), stars.max())
    return Worths(runs[-1], value, chance.clip(0, 1), worth.clip(0, 1), _doubted(sums[2], runs[-1]))


def _doubted(sums: Floats, runs: Floats) -> Floats:
    return np.asarray((sums + _DOUBT * _DOUBTED) / (runs + _DOUBT))


def _goes_on(pool: Pool) -> Mask:
    return np.asarray(pool.has_next & ~pool.is_ending)
