"""What counts as a success, and the scale on which ratings are weighed."""

import math
from typing import NamedTuple

import numpy as np

from graphmem.values.arrays import Floats, Mask

# At each end, 1 of 6 ratings may be a stray, 2 of 24, 5 of 150 and 40 of 10,000.
_RATINGS_FOR_A_STRAY = 6
# Stars and marks end at 5 or 10. A lone rating that is more times all the others is on no scale with them.
_WIDEST_SCALE = 10


class RatingScale(NamedTuple):
    """How a policy's ratings are read.

    `success` is the least rating of a successful run, or `None` if none is set and nothing is rated. `low`
    and `high` are the lowest and highest ratings, leaving out strays. In the methods, NaN is no rating.
    """

    success: float | None
    low: float
    high: float

    def succeeded(self, ratings: Floats) -> Mask:
        return np.asarray(ratings >= (np.nan if self.success is None else self.success))

    def failed(self, ratings: Floats) -> Mask:
        return np.asarray(~self.succeeded(ratings) & ~np.isnan(ratings))

    def shares(self, ratings: Floats) -> Floats:
        """The ratings from 0 for `low` or less to 1 for `high` or more. All are 1 if those two are equal."""
        if self.low == self.high:
            return np.where(np.isnan(ratings), np.nan, 1.0)
        return np.asarray((ratings.clip(self.low, self.high) - self.low) / (self.high - self.low))


def rating_scale(ratings: Floats, success: float | None = None) -> RatingScale:
    """The scale of those ratings, among which NaN is no rating. `success` is the policy's setting.

    Unless it is set, a run succeeded if it was rated above the middle of the usual range. That range leaves
    out the few most extreme ratings, and starts at 0 or below, so that four stars among fives are no failure.
    A stray is a rating that lies outside the range by as much as the range is wide.

    >>> rating_scale(np.array([0, 1] * 20 + [100.0]))
    RatingScale(success=1.0, low=0.0, high=1.0)
    >>> rating_scale(np.array([4.0, 5.0]))
    RatingScale(success=4.0, low=4.0, high=5.0)
    """
    given = np.sort(ratings[~np.isnan(ratings)])
    if not len(given):
        return RatingScale(success, 0.0, 0.0)
    low, high = _usual_range(given)
    if success is None:
        above = given[given > low / 2 + high / 2]
        success = float(above[0]) if len(above) else high
    else:
        high = max(high, success)
    is_stray = (given <= low - (high - low)) | (given >= high + (high - low))
    tamed = np.where(is_stray, given.clip(low, high), given)
    return RatingScale(success, float(tamed.min()), float(tamed.max()))


def _usual_range(ascending: Floats) -> tuple[float, float]:
    """The narrowest range, from 0 or below, of the ratings that are left once a few extreme ones are dropped.

    Where all the others are equal, a rare rating is the only sign of the scale, so it is not dropped unless
    it is huge. Where all are equal and none is above 0, the range ends at 1.
    """
    few = math.isqrt(len(ascending) // _RATINGS_FOR_A_STRAY)
    one, first = min(few, 1), float(ascending[0])
    if one and 0 < ascending[1] == ascending[-2] < ascending[-1] / _WIDEST_SCALE:
        return 0.0, float(ascending[1])
    ranges = [
        (min(float(ascending[lowest]), 0.0), float(ascending[-1 - highest]))
        for lowest, highest in ((few, few), (one, one), (one, 0), (0, one))
        if ascending[lowest] < ascending[-1 - highest]
    ]
    all_equal = (0.0, first) if first > 0 else (first, 1.0)
    return min(ranges, key=lambda ends: ends[1] - ends[0], default=all_equal)
