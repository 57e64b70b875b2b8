"""The ratings of a policy's chats."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from graphmem.models.index import Changed, Index, Rows
from graphmem.models.steps import Steps
from graphmem.models.success import RatingScale, rating_scale
from graphmem.records.steps import PolicySettings
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

LEAST_RUNS = 5
_FEW_CHANGES = 100
_FIGURES = ("of_episodes", "rated", "scale", "shares", "goodness", "usual", "failed", "succeeded")


@dataclass(frozen=True, eq=False)
class Ratings:
    """The runs' ratings at one revision. `turns` marks the rows that are chats' turns and count."""

    steps: Steps
    turns: Mask

    @cached_property
    def of_episodes(self) -> Floats:
        """Each chat's rating by episode number, or NaN if it has none. More NaN may follow.

        The rating is the sum of its rewards, once it has ended or its last turn has a reward.
        """
        steps = self.steps
        rows = np.flatnonzero(steps.counted & (steps.ended | (steps.log.reward != 0)))
        size = int(steps.episode.max(initial=0)) + 1
        is_chat, is_rated = np.zeros(size, bool), np.zeros(size, bool)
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
    def usual(self) -> float:
        """The mean `goodness`, drawn a little toward one half."""
        return float((self.goodness[self.rated].sum() + 1) / (len(self.rated) + 2))

    @cached_property
    def mean_share(self) -> float:
        return float(self.shares[self.rated].mean())

    @cached_property
    def failed(self) -> Mask:
        return self.scale.failed(self.of_episodes)

    @cached_property
    def succeeded(self) -> Mask:
        return self.scale.succeeded(self.of_episodes)


class LastRatings(Index):
    """The ratings of the last revision that was asked about. Most turns change none of them."""

    def __init__(self) -> None:
        # The cached properties of those `Ratings`, and the episodes that have changed since, with their rows.
        self._figures: dict[str, Any] = {}
        self._changed: list[tuple[Ints, Ints]] = []
        self._revision, self._settings = 0, PolicySettings()

    @property
    def nbytes(self) -> int:
        return 5 * self._figures["of_episodes"].nbytes if "of_episodes" in self._figures else 0

    def update(self, rows: Rows, changed: Changed) -> None:
        if rows.settings != self._settings or len(changed.episodes) + len(self._changed) > _FEW_CHANGES:
            self._figures, self._changed = {}, []
        elif "of_episodes" in self._figures:
            self._changed.append((changed.episodes, rows.rows_of(changed.episodes)))
        self._revision, self._settings = rows.number, rows.settings

    def pass_on(self, ratings: Ratings, revision: int) -> None:
        """Give the ratings of all steps at that revision whichever figures still hold."""
        if revision != self._revision:
            return
        if self._changed:
            self._figures = self._revised(ratings, *map(np.concatenate, zip(*self._changed, strict=True)))
        vars(ratings).update(self._figures)
        self._figures, self._changed = {name: getattr(ratings, name) for name in _FIGURES}, []

    def _revised(self, ratings: Ratings, episodes: Ints, rows: Ints) -> dict[str, Any]:
        steps, known, episodes = ratings.steps, self._figures["of_episodes"], arrays.distinct(episodes)
        rows = arrays.distinct(rows)
        rows = rows[steps.counted[rows]]
        new = np.full(len(episodes), np.nan)
        for at, episode in enumerate(episodes.tolist()):
            own = rows[steps.episode[rows] == episode]
            if ratings.turns[own].any() and (steps.ended[own].any() or steps.log.reward[own[-1]]):
                new[at] = steps.log.reward[own].cumsum()[-1]
        size = int(episodes.max(initial=0)) + 1
        if size <= len(known) and np.array_equal(known[episodes], new, equal_nan=True):
            return self._figures
        # The room for more episodes lets a new chat leave the other figures as they are.
        revised = arrays.padded(known, len(known) if size <= len(known) else size + _FEW_CHANGES, np.nan)
        revised[episodes] = new
        return {"of_episodes": revised}
