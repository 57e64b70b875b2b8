"""What is more than chance: how far a few like runs may be trusted, and whether the world has changed."""

from typing import NamedTuple

import numpy as np

from graphmem.models.chats.calls import have_written
from graphmem.models.chats.outcomes.kinds import least_likeness, sigmoid
from graphmem.models.chats.outcomes.pool import Matrix, Pool
from graphmem.values import arrays
from graphmem.values.arrays import Ints

# So many made-up runs at the policy's usual rating join an action's like runs, with these prior chances.
_MADE_UP = np.array([0.5, 2, 8, 32], np.float32)
_CHANCES, _CHANCES_OF_WRITERS = np.array([[0.2, 0.05, 0.05, 0.7], [0.02, 0.02, 0.06, 0.9]])
# The chance that the world changes at any one like run, and at most at any of them.
_PER_RUN, _AT_ALL = 0.02, 0.2
# Where calls decide, luck explains less of a streak, so a change is so many times as likely.
_WHERE_CALLS_DECIDE = 6
_ODDS_OF_A_CHANGE = 3
_NEAR = 0.08
# Like runs that agree by so many standard deviations do so by more than chance.
_SIGMAS = 2.5
# The logarithm of odds of ten to one.
SOME_EVIDENCE = 2.3
# Where agents write, a few failures may lie in what they wrote, however well like runs foretell each other.
_FOR_WRITERS = 4
# The share of runs that may have written where runs are only calls, and the success where most runs fail.
_FEW, _MOSTLY_FAILS = 0.25, 0.25
_TRUSTED = 6


class Trust(NamedTuple):
    """How far like runs tell what will happen.

    An action's like runs are joined by `made_up` ones at the `usual` rating, which is from 0 to 1. They are
    few where like runs have foretold each other's ratings, and many where ratings seem to be luck.
    Runs are `only_calls` if they differ in nothing but their choice of calls. Otherwise a failure may as well
    lie in what an agent wrote. `calls_decide` if that choice also seems to be what makes them fail.
    """

    usual: float
    made_up: float
    only_calls: bool
    calls_decide: bool

    @classmethod
    def of(cls, pool: Pool, runs: Ints, requests: Matrix, usual: float) -> "Trust":
        """Test how each of the `runs` was foretold by the earlier ones. Their `requests` are `centred`."""
        last_calls, ratings = pool.deed[pool.last_call[runs]], pool.rating[runs]
        cosines = requests @ requests.T
        ordered, places = np.sort(cosines), np.arange(len(runs))
        medians = (ordered[:, len(runs) // 2] + ordered[:, (len(runs) - 1) // 2]) / 2
        like = sigmoid((cosines - least_likeness(medians) - _NEAR) / _NEAR) * (places < places[:, None])
        # Nearer runs count for more, as they do in advice.
        like *= np.exp(
            (cosines - np.where(like > 0, cosines, -1).max(axis=1, keepdims=True)).clip(max=0) / 0.3
        )

        def evidence(weights: Matrix) -> np.ndarray:
            runs, won = weights.sum(axis=1), weights @ ratings
            expected = (won + _MADE_UP[:, None] * usual) / (runs + _MADE_UP[:, None])
            return np.asarray(np.log(expected) @ ratings + np.log1p(-expected) @ (1 - ratings), float)

        best = np.maximum(evidence(like * (last_calls[:, None] == last_calls)), evidence(like))
        only_calls = bool(have_written(pool.calls.written, pool.starts)[runs].mean() <= _FEW)
        posterior = (_CHANCES if only_calls else _CHANCES_OF_WRITERS) * np.exp(best - best.max())
        made_up = float(np.exp(posterior @ np.log(_MADE_UP) / posterior.sum()))
        # Where most runs fail, ratings can show little, and an agent has little to lose.
        mostly_fails = usual - len(runs) ** -0.5 < _MOSTLY_FAILS
        if only_calls and made_up > 1:
            news = pool.news[runs] / np.sqrt((pool.news[runs] ** 2).sum(axis=1, keepdims=True) + 1)
            alike = (cosines + news @ news.T + 0.1) * (last_calls[:, None] == last_calls)
            made_up = 1 if _agreement(alike, ratings) > _SIGMAS else made_up
        made_up = made_up if only_calls else max(made_up, _FOR_WRITERS)
        found = cls(usual, made_up, only_calls, calls_decide=False)
        return found._replace(calls_decide=only_calls and (found.is_earned or mostly_fails))

    @property
    def is_earned(self) -> bool:
        return self.made_up < _TRUSTED

    @property
    def needed_evidence(self) -> float:
        """The logarithm of the odds that it takes to say that one action does worse than another."""
        return SOME_EVIDENCE if self.calls_decide else float(3 + 0.6 * np.log(self.made_up))

    def expected(self, won: Matrix | float, runs: Matrix | float) -> Matrix:
        """The rating to expect after so many runs with that sum of ratings."""
        return np.asarray((won + self.made_up * self.usual) / (runs + self.made_up))


def _agreement(alike: Matrix, ratings: Matrix) -> float:
    """By how many standard deviations runs that are `alike` agree more than shuffled ratings would."""
    pairs, apart = np.tril(alike, -1), ratings - ratings.mean()
    return float(apart @ pairs @ apart / (np.sqrt((pairs**2).sum()) * apart.var() + 1e-9))


def log_evidence(won: Matrix, runs: Matrix) -> Matrix:
    """About the logarithm of the chance of so many successes in order, at a rate that is often 0 or 1."""
    won = np.maximum(np.minimum(won, runs), 0)
    lost = np.maximum(runs - won, 0)
    rate = (won + 0.2) / (won + lost + 0.4)
    return np.asarray(won * np.log(rate) + lost * np.log1p(-rate) - 0.5 * np.log1p(won + lost))


def since_change(weights: Matrix, ratings: Matrix, actions: Ints, trust: Trust) -> Matrix:
    """By state and turn, the chance that the turn's action has not changed its worth since.

    The turns are sorted by `actions`, and then oldest first. It is 1 unless a change beats chance.
    """
    starts = arrays.runs_of(actions)
    owner = arrays.owners(starts)

    def so_far(items: Matrix) -> tuple[Matrix, Matrix]:
        """The sum up to each turn within its action, and the action's whole sum."""
        running = np.hstack([np.zeros((len(items), 1)), items.cumsum(axis=1, dtype=float)])
        before = running[:, starts[:-1]]
        whole = (running[:, starts[1:]] - before).astype(np.float32)
        return (running[:, 1:] - before[:, owner]).astype(np.float32), whole

    (runs, all_runs), (won, all_won) = so_far(weights), so_far(weights * ratings)
    gain = log_evidence(won, runs) + log_evidence(all_won[:, owner] - won, all_runs[:, owner] - runs)
    gain -= log_evidence(all_won, all_runs)[:, owner]
    prior = np.minimum(_PER_RUN, _AT_ALL / (all_runs + 1e-9))[:, owner] * weights
    prior[:, starts[1:] - 1] = 0
    prior *= _WHERE_CALLS_DECIDE if trust.calls_decide else 1
    # Each action's odds are scaled to at most 1, or a sure change would swamp the sums of the next action.
    scale = np.maximum.reduceat(gain, starts[:-1], axis=1).clip(0)
    odds = prior * np.exp(gain - scale[:, owner])
    (earlier, total), none = so_far(odds), np.exp(-scale)
    later = (total[:, owner] - earlier + odds).clip(0) / (total + none + 1e-30)[:, owner]
    return np.asarray(
        np.where((total > _ODDS_OF_A_CHANGE * none)[:, owner], (1 - later).clip(0), 1), np.float32
    )
