"""Computes a mean rating with its interval."""

import math

import numpy as np

from graphmem.models.scores import Z_95
from graphmem.records.report_parts import Tally
from graphmem.values.arrays import Floats
from graphmem.values.solver import tidied


def scale_of(ratings: Floats) -> tuple[float, float]:
    """The lowest and the highest rating.

    If all are equal, the scale is unknown, and is widened to 0 and 1.
    """
    given = ratings[~np.isnan(ratings)]
    low, high = (float(given.min()), float(given.max())) if len(given) else (0.0, 0.0)
    return (low, high) if low < high else (min(low, 0), max(high, 1))


def tally(ratings: Floats, scale: tuple[float, float]) -> Tally:
    """Count the ratings, and give their mean with its 95% interval. NaN stands for an unrated episode.

    The interval is Wilson's, narrowed as far as the ratings are not at the ends of the `scale`.
    """
    given, (low, high) = ratings[~np.isnan(ratings)], scale
    if not (size := len(given)):
        return Tally(episodes=len(ratings), rated=0, mean_reward=None, low=None, high=None)
    shares, mean = (given - low) / (high - low), float(tidied(given.mean(), high - low))
    share = min(max(float(shares.mean()), 0), 1)
    spread = share * (1 - share)
    z2 = Z_95**2 * (float(shares.var()) * size + 0.25) / (spread * size + 0.25) / size
    middle, margin = (share + z2 / 2) / (1 + z2), math.sqrt(z2 * spread + z2**2 / 4) / (1 + z2)
    return Tally(
        episodes=len(ratings),
        rated=size,
        mean_reward=mean,
        low=min(low + (high - low) * max(middle - margin, 0), mean),
        high=max(low + (high - low) * min(middle + margin, 1), mean),
    )
