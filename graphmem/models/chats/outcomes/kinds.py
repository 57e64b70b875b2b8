"""Which runs are of the asker's kind. An embedder alone finds "ripe tomatoes" nearest to "sick tomatoes"."""

from typing import NamedTuple

import numpy as np

from graphmem.models.chats.outcomes.pool import Matrix, Pool, one_hot
from graphmem.values.arrays import Ints

# What all of a policy's requests share says nothing, so most of their mean is taken off. But where all are
# of one kind, no more is taken off than the cosine of two unrelated requests.
_CENTRING, _UNRELATED = 0.8, 0.3
_RIDGE = 1.5
_LEARNED = 0.38
# A run is as likely to be of the kind as not at this likeness, or this far below the tenth nearest run.
EVEN, _BELOW_TENTH = 0.2, 0.3
_SOFTNESS = 0.09
_OF_TOOLS, _OF_FINDINGS, _OF_FAILURE = 0.9, 0.7, 0.3
_PER_SHARED_FINDING = 1.2


class Kinds(NamedTuple):
    """By run, the `chance` that it is of the asker's kind. By finding, how `typical` it is of some kind."""

    chance: Matrix
    typical: Matrix

    @classmethod
    def unknown(cls, pool: Pool) -> "Kinds":
        return cls(np.zeros(len(pool.episodes), np.float32), np.zeros(len(pool.source), np.float32))


def centring(mean: Matrix, runs: int) -> Matrix:
    """What to take off each request in a policy whose requests have that `mean`, of so many runs."""
    most = 1 - max(1 - _UNRELATED / max(float(mean @ mean), 1e-9), 0) ** 0.5
    return np.asarray(mean * np.float32(min(_CENTRING * runs / (runs + 3), most)))


def centred(vectors: Matrix, shift: Matrix) -> Matrix:
    found = vectors - shift
    return np.asarray(found / np.sqrt(np.vecdot(found, found)).clip(1e-9)[:, None])


def least_likeness(likeness: Matrix) -> float:
    """The likeness at which a run is as likely to be of the kind as not. Many close runs raise it."""
    tenth = np.partition(likeness, -10)[-10] if len(likeness) >= 10 else 0
    return max(EVEN, float(tenth) - _BELOW_TENTH)


def kinds_of(pool: Pool, requests: Matrix, taught: Ints) -> Kinds:
    """Learn from the runs `taught` what a request foretells, and compare the requests by that.

    `requests` are `centred`, with the asker's last. A request foretells the calls that solve it and the
    findings that it meets, by ridge regression. What the asker has found so far counts too.
    """
    cosines = requests @ requests[taught].T
    inverse = np.linalg.inv(cosines[taught] + _RIDGE * np.eye(len(taught), dtype=np.float32))
    typical = _foretold(pool.news[taught], inverse)

    rating, done = pool.rating[taught, None], pool.run_done[taught]
    endings = one_hot(pool.deed[pool.last_call[taught]], len(pool.deeds)) * (rating - _OF_FAILURE)
    course = [
        endings - endings.mean(axis=0),
        _OF_TOOLS * (done - done.mean(axis=0)) * rating,
        _OF_FINDINGS * pool.news[taught] * typical,
    ]
    foretold = cosines @ (inverse @ np.hstack(course))
    foretold /= np.sqrt((foretold**2).sum(axis=1, keepdims=True) + 0.02)
    likeness = (1 - _LEARNED) * (requests[:-1] @ requests[-1]) + _LEARNED * (foretold[:-1] @ foretold[-1])

    shared = pool.news[:-1] @ (pool.news[-1] * typical / (pool.share * (1 - pool.share) + 0.1))
    odds = (likeness - least_likeness(likeness)) / _SOFTNESS + _PER_SHARED_FINDING * shared.clip(-3, 4)
    return Kinds(sigmoid(odds), typical)


def _foretold(news: Matrix, inverse: Matrix) -> Matrix:
    """For each finding, how surely the other runs' requests foretell it. They cannot foretell noise."""
    left_out = news - (inverse @ news) / np.diag(inverse)[:, None]
    agreed = left_out * news
    return sigmoid(2 * (agreed.sum(axis=0) / np.sqrt((agreed**2).sum(axis=0) + 1e-3) - 1.2))


def sigmoid(odds: Matrix) -> Matrix:
    return np.asarray(1 / (1 + np.exp(-odds.clip(-30, 30))), np.float32)
