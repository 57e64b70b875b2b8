"""The ratings of a policy's chats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphmem.models.steps import Steps
from graphmem.models.success import RatingScale, rating_scale
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

LEAST_RUNS = 5


@dataclass(frozen=True, eq=False)
class Ratings:
    """The runs' ratings at one revision. `turns` marks the rows that are chats' turns and count."""

    steps: Steps
    turns: Mask

    @cached_property
    def of_episodes(self) -> Floats:
        """Each chat's rating by episode number, or NaN if it has none.

        The rating is the sum of its rewards, once it has ended or its last turn has a reward.
        """
        steps, size = self.steps, int(self.steps.episode.max(initial=0)) + 1
        is_chat, is_rated = np.zeros(size, bool), np.zeros(size, bool)
        rows = np.flatnonzero(steps.counted & (steps.ended | (steps.log.reward != 0)))
        # Only a rating that is on a plain step takes a look at all turns.
        is_chat[steps.episode[rows if self.turns[rows].all() else self.turns]] = True
        is_rated[steps.episode[rows[steps.ended[rows]]]] = True
        if len(unended := steps.episode[rows][~is_rated[steps.episode[rows]]]):
            own = np.flatnonzero(steps.counted & arrays.among(steps.episode, unended))
            is_rated[steps.episode[own]] = steps.log.reward[own] != 0  # Each episode's last row prevails.
        return np.where(
            is_rated & is_chat, np.bincount(steps.episode[rows], steps.log.reward[rows], size), np.nan
        )

    @cached_property
    def rated(self) -> Ints:
        """The numbers of the rated episodes."""
        return np.flatnonzero(~np.isnan(self.of_episodes))

    @cached_property
    def scale(self) -> RatingScale:
        return rating_scale(self.of_episodes, self.steps.settings.success)

    @property
    def are_enough_to_judge(self) -> bool:
        return len(self.rated) >= LEAST_RUNS and self.scale.low < self.scale.high

    @cached_property
    def shares(self) -> Floats:
        """Each episode's rating on the scale, from 0 to 1. An unrated run has the mean of the others."""
        shares = self.scale.shares(self.of_episodes)
        return np.nan_to_num(shares, nan=shares[self.rated].mean() if len(self.rated) else 1)

    @cached_property
    def goodness(self) -> Floats:
        """Each rating from 0 to 1, where a success has at least 2/3, and a failure at most 1/3."""
        shares = self.shares if self.scale.low < self.scale.high else self.succeeded
        return np.asarray((shares + 2.0 * self.succeeded) / 3)

    @cached_property
    def mean_share(self) -> float:
        return float(self.shares[self.rated].mean())

    @cached_property
    def failed(self) -> Mask:
        return self.scale.failed(self.of_episodes)

    @cached_property
    def succeeded(self) -> Mask:
        return self.scale.succeeded(self.of_episodes)
