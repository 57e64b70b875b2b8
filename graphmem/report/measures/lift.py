"""Measures what advice adds to the mean rating, by a confidence sequence, which holds at every look."""

import math
from typing import NamedTuple

import numpy as np

from graphmem.models.confidence import radius
from graphmem.values.arrays import Floats, Mask

_ALPHA = 0.05
# Of the ratings' span. Nobody is told to wait for a smaller lift than this, while it could still be larger.
_SMALLEST_OF_NOTE = 0.05
_UNEVEN_Z = 2.5


class Measure(NamedTuple):
    """A measured lift, whose interval is `value` ± `radius`.

    `radius` is infinite while an arm has no rating. `information` is n·m/(n + m) for arms with n and m
    ratings.
    """

    value: float
    radius: float
    variance: float
    information: float


def measure(shares: Floats, held_out: Mask, holdouts: Floats) -> Measure:
    """Measure the lift of the advised episodes over the `held_out` ones.

    `shares` are their ratings from 0 to 1, or NaN, and `holdouts` the setting that each ran under. Episodes
    are compared only under the same setting. Otherwise a good month with a small holdout would pass for a
    lift.
    """
    gaps, weights, variances = [], [], []
    for holdout in np.unique(holdouts):
        among = (holdouts == holdout) & ~np.isnan(shares)
        arms = shares[among & ~held_out], shares[among & held_out]
        if all(map(len, arms)):
            weights.append(1 / sum(1 / len(arm) for arm in arms))
            gaps.append(arms[0].mean() - arms[1].mean())
            # A small arm that happens to agree with itself shows too little spread of its own.
            welch = weights[-1] * sum(_variance(arm) / len(arm) for arm in arms)
            variances.append(max(welch, _variance(shares[among])))
    if not weights:
        return Measure(0.0, math.inf, 0.25, 0.0)
    value, variance = (float(np.average(each, weights=weights)) for each in (gaps, variances))
    return Measure(value, radius(variance, sum(weights), _ALPHA), variance, sum(weights))


def sought(found: Measure) -> float:
    """The lift to wait for: the one seen so far, unless that is tiny."""
    return max(abs(found.value), min(_SMALLEST_OF_NOTE, found.radius / 2))


def episodes_needed(found: Measure, holdout: float, rated: float) -> int | None:
    """Roughly how many more episodes make the interval as narrow as the lift `sought`, or `None` if unknown.

    `rated` is the share of them that will get a rating.
    """
    if not (gain := holdout * (1 - holdout) * rated) or not found.information:
        return None
    information = found.information
    while radius(found.variance, information, _ALPHA) >= sought(found):
        information *= 1.05
    return max(int(float(f"{(information - found.information) / gain:.2g}")), 1)


def is_unevenly_rated(is_rated: Mask, held_out: Mask) -> bool:
    arms, share = (is_rated[held_out], is_rated[~held_out]), is_rated.sum() / max(len(is_rated), 1)
    if not all(map(len, arms)):
        return False
    error = math.sqrt(share * (1 - share) * sum(1 / len(arm) for arm in arms))
    return bool(abs(arms[0].mean() - arms[1].mean()) > _UNEVEN_Z * error)


def _variance(shares: Floats) -> float:
    """The variance of ratings from 0 to 1, padded as if by one more rating of the widest spread."""
    return float((shares.var() * len(shares) + 0.25) / len(shares))
