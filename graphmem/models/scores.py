"""Figures for held-out episodes. Their intervals come from resampling whole groups of episodes."""

from collections.abc import Callable

import numpy as np

from graphmem.records.reports import Estimate
from graphmem.values.arrays import Floats, Ints, Mask

_RESAMPLES = 200
Z_95 = 1.96
# Calling luck a signal is the worse mistake, and folds that train on each other vary more than resamples do.
_Z_SIGNAL = 3


def better_half(returns: Floats) -> Mask:
    """Which episodes are above the median return or, if none is, at it."""
    median = np.median(returns)
    return np.asarray(returns > median if returns.max() > median else returns == median)


def share(hits: Floats, trials: Floats, groups: Ints) -> Estimate:
    """The share of `trials` that were `hits`, with its interval. The arguments are by episode."""
    return _resampled(lambda weights: weights @ hits / (weights @ trials), groups)


def separation(ratings: Floats, is_better: Mask, groups: Ints) -> Estimate:
    """The chance that a better episode is rated above a worse one. Ties count as half."""
    wins = (1 + np.sign(ratings[is_better, None] - ratings[~is_better])) / 2

    def chance(weights: Floats) -> Floats:
        better, worse = weights[:, is_better], weights[:, ~is_better]
        return np.asarray((better @ wins * worse).sum(axis=1) / (better.sum(axis=1) * worse.sum(axis=1)))

    return _resampled(chance, groups)


def beats_a_coin(estimate: Estimate) -> bool:
    """Whether a separation is above one half by three standard errors."""
    return estimate.value - (estimate.value - estimate.low) * _Z_SIGNAL / Z_95 > 0.5


def _resampled(figure: Callable[[Floats], Floats], groups: Ints) -> Estimate:
    """A figure with its 95% interval, by the Bayesian bootstrap over groups, which leaves none out.

    `figure` takes rows of weights for the episodes, and gives a value for each row.
    """
    distinct, group = np.unique(groups, return_inverse=True)
    value = float(figure(np.ones((1, len(groups))))[0])
    weights = np.random.default_rng(0).exponential(size=(_RESAMPLES, len(distinct)))[:, group]
    # A few episodes that all agree show no spread, and still prove little.
    margin = Z_95 * max(float(figure(weights).std()), 1 / len(distinct))
    return Estimate(value=value, low=max(value - margin, 0), high=min(value + margin, 1))
