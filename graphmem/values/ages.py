"""How much an observation still weighs under a half-life."""

import time
from datetime import timedelta

import numpy as np

from graphmem.values.arrays import Floats, Ints

# It keeps the oldest observations from weighing exactly nothing.
_MOST_HALVINGS = 400


def in_half_lives(microseconds: Ints, half_life: timedelta) -> Floats:
    """Convert times to half-lives since 1970. A time in the future is a mistake, and becomes NaN."""
    is_past = microseconds <= time.time_ns() // 1000
    return np.where(is_past, microseconds / (half_life / timedelta(microseconds=1)), np.nan)


def faded(moments: Floats, newest: Floats | None = None) -> Floats:
    """The weight of each moment, which halves for each half-life that it is older than `newest`.

    `moments` are in half-lives. By default, `newest` is the latest of them.

    >>> faded(np.array([5, 7, np.nan])).tolist()
    [0.25, 1.0, 1.0]
    """
    ages = (np.fmax.reduce(moments, initial=-np.inf) if newest is None else newest) - moments
    return np.asarray(np.exp2(-np.fmin(np.fmax(ages, 0), _MOST_HALVINGS)))
