"""Tests of a log against itself: states are hidden in turn, and their neighbours vote."""

from typing import NamedTuple

import numpy as np

from graphmem.learning.generalizing.ballots import ballots
from graphmem.learning.generalizing.stitching import visits
from graphmem.learning.nearby import Nearby
from graphmem.values import arrays
from graphmem.values.arrays import Floats, ratio, reduce_runs, sums
from graphmem.values.backup import Values
from graphmem.values.graph import Graph

MIN_PAIRS = 100
HIDDEN_STATES = 1000
LIGHT_PRIOR = 0.1

_TRUSTED_SAVING = 0.05
_SIGHTED_SAVING = 0.5
_NEAR_IDENTICAL = 0.9
# Where one action is nearly all there is, an error on actions rests on a handful of steps.
_LEAST_VARIETY = 0.1


class Verdicts(NamedTuple):
    """`spread` is τ: how far a state's true Q̃ tends to lie from its neighbours' vote."""

    trusted: bool
    habitual: bool
    fresh: bool
    blind: bool
    spread: float
    focused: bool = False
    pooled: bool = False


def action_means(graph: Graph, of_pairs: Floats) -> Floats:
    """By action number, over the whole policy. NaN for one that was never tried."""
    totals = np.bincount(graph.action, of_pairs).astype(float)
    return ratio(totals, np.bincount(graph.action).astype(float), np.nan)


def is_fresh(values: Values) -> bool:
    graph = values.graph.whole
    return bool(2 * (visits(graph, len(values.ahead)) == 1).sum() > graph.count.sum())


class Unexplained(NamedTuple):
    """Squared errors of the neighbours' votes, as shares of those of the policy-wide means."""

    rewards: float
    values: float
    actions: float


def unexplained(values: Values, hidden: Nearby, min_similarity: float) -> Unexplained:
    """How well neighbours predict each action's immediate reward and Q, and which action is taken."""
    graph, cast = values.graph.whole, ballots(values, hidden, min_similarity)
    if not len(cast.states):
        return Unexplained(1, 1, 1)
    pairs, starts = arrays.gather(graph.pair_starts, graph.states.searchsorted(cast.states))
    owner = arrays.owners(starts)
    rows, is_voted = cast.rows_of(owner, graph.action[pairs])

    def share(of_pairs: Floats) -> float:
        z = of_pairs - action_means(graph, of_pairs)[graph.action]
        votes = is_voted * (cast.totals(z) / (cast.weight + LIGHT_PRIOR))[rows]
        return 1 - _saving(
            float(np.mean((votes - z[pairs]) ** 2)), float(np.mean(z[pairs] ** 2)), values.scale
        )

    chances = cast.weight / sums(cast.weight, cast.starts)[cast.keys >> 32]
    brier = 1 - 2 * is_voted * chances[rows] + sums(chances**2, cast.starts)[owner]
    usual = np.bincount(graph.action) / len(graph.action)
    variety = float(1 - usual @ usual)
    actions = 1 - _saving(float(brier.mean()), variety, 1) if variety > _LEAST_VARIETY else 1
    return Unexplained(share(graph.mean_reward), share(values.q(graph)), actions)


def _saving(error: float, without: float, scale: float) -> float:
    return 1 - error / without if without > (1e-4 * scale) ** 2 else 0


def judge(values: Values, stitched: Values, hidden: Nearby, min_similarity: float) -> Verdicts:
    """`hidden` lists the neighbours of a sample of the states that were acted in."""
    graph, fresh = values.graph.whole, is_fresh(values)
    cast = ballots(values, hidden, min_similarity)
    if not len(cast.states):
        return Verdicts(trusted=False, habitual=False, fresh=fresh, blind=False, spread=0.0)
    pairs, starts = arrays.gather(graph.pair_starts, graph.states.searchsorted(cast.states))
    owner = arrays.owners(starts)
    rows, is_voted = cast.rows_of(owner, graph.action[pairs])

    def errors(of_pairs: Floats) -> tuple[float, float]:
        """The mean squared error of the vote on each action, and of one that ignores the action."""
        z = of_pairs - action_means(graph, of_pairs)[graph.action]
        totals = cast.totals(z)
        level = (sums(totals, cast.starts) / sums(cast.weight, cast.starts))[owner]
        vote = np.where(
            is_voted, (totals[rows] + LIGHT_PRIOR * level) / (cast.weight[rows] + LIGHT_PRIOR), level
        )
        return float(np.mean((vote - z[pairs]) ** 2)), float(np.mean((level - z[pairs]) ** 2))

    support = cast.totals(graph.weight)
    is_usual = is_voted & (support[rows] >= reduce_runs(np.maximum, support, cast.starts)[owner])
    error, without = errors(stitched.q(graph))
    trusted = _saving(error, without, values.scale) >= _TRUSTED_SAVING
    noise = float(np.mean(stitched.std_errors(graph)[pairs] ** 2))
    return Verdicts(
        trusted=trusted,
        habitual=bool(2 * graph.count[pairs[is_usual]].sum() >= graph.count[pairs].sum()),
        fresh=fresh,
        blind=not trusted
        and bool(np.median(cast.nearest) > _NEAR_IDENTICAL)
        and _saving(*errors(graph.mean_reward), values.scale) < _SIGHTED_SAVING,
        spread=max(error - noise, 0.05 * error) ** 0.5,
    )
