"""The judge, which estimates how an attempt will be rated."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphmem.models.chats.features import Bag, Run
from graphmem.models.chats.kernel import Fit
from graphmem.models.chats.ratings import Ratings
from graphmem.values.arrays import Floats

# Solving is cubic in the runs, so only the nearest take part.
NEAREST = 700
_NEAREST_REQUESTS = 300
_SIMILAR = 5

Nearest = Callable[[Run, int], Mapping[int, Run]]


class Verdict(NamedTuple):
    """A run's expected rating as `value`, and as `usual` that of any run with its request.

    `effects` are by token, as shares of the ratings' span. `similar` are episode numbers.
    """

    value: float
    usual: float
    effects: dict[int, float]
    similar: list[int]


def judge(ratings: Ratings, asked: Run, nearest: Nearest) -> Verdict | None:
    """The verdict on a run, or `None` if `nearest` finds no rated run."""
    request = asked.request()
    if not (like := nearest(request, _NEAREST_REQUESTS)):
        return None
    fit = Fit([run.request() for run in like.values()], [request])
    usual = _value(ratings, fit, list(like))
    if len(request.tokens) < len(asked.tokens):
        like = nearest(asked, NEAREST)
        fit = Fit(list(like.values()), [asked])
    episodes, similarities = list(like), fit.similarities[0].round(5)
    effects = fit.effects(ratings.shares[episodes] - ratings.mean_share)
    return Verdict(
        _value(ratings, fit, episodes),
        usual,
        dict(zip(fit.tokens[fit.counts > 1].tolist(), effects[fit.counts > 1].tolist(), strict=True)),
        [episodes[at] for at in np.argsort(-similarities, kind="stable")[:_SIMILAR] if similarities[at] > 0],
    )


def value_of(ratings: Ratings, asked: Run, nearest: Nearest) -> float | None:
    """The value that `judge` would give, at less cost."""
    if (asked.bags == Bag.REQUEST).all():
        verdict = judge(ratings, asked, nearest)
        return verdict.value if verdict else None
    like = nearest(asked, NEAREST)
    return _value(ratings, Fit(list(like.values()), [asked]), list(like)) if like else None


def _value(ratings: Ratings, fit: Fit, episodes: list[int]) -> float:
    (_, low, high), mean = ratings.scale, ratings.mean_share
    share = np.clip(mean + fit.expected(ratings.shares[episodes] - mean)[0], 0, 1)
    return min(low + round(float(share), 5) * (high - low), high)


def expected(stored: Sequence[Run], ratings: Floats, asked: Sequence[Run]) -> Floats:
    """The values that `judge` would give many runs, for each column of the stored runs' ratings."""
    values, mean = np.zeros((len(asked), ratings.shape[1])), ratings.mean(axis=0)
    for reach in {run.reach for run in asked}:
        places = [place for place, run in enumerate(asked) if run.reach == reach]
        values[places] = mean + Fit(stored, [asked[place] for place in places]).expected(ratings - mean)
    return values
