"""A second backup, in which rarely seen states also draw on their neighbours."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphmem.learning.generalizing.ballots import ballots
from graphmem.learning.nearby import Nearby
from graphmem.learning.ranking import MIN_WEIGHT_FOR_PRIOR, PRIOR_WEIGHT
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, reduce_runs, sums
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import END, EVIDENCE_ROWS, Graph
from graphmem.values.lookahead import means, nothing_ahead, returns

POOLED_PRIOR_WEIGHT = 0.2
_POOLED_VISITS = 3

# The longest way that borrowing can open up. It also bounds the time, whatever the discount.
MAX_SWEEPS = 60
_SETTLED = 1e-4


class Borrowed(NamedTuple):
    """By state number, the best score that neighbours offer, or NaN.

    A state seen at most once is worth at least that. If `pooled`, one seen at most three times is worth just
    that: its own steps are votes like the others, so that its luck is not kept.
    """

    scores: Floats
    pooled: bool


def visits(graph: Graph, size: int) -> Ints:
    """By state number."""
    counts = np.zeros(size, np.int64)
    counts[graph.states] = sums(graph.count, graph.pair_starts)
    return counts


def borrowable(values: Values, nearby: Nearby, min_similarity: float, *, pooled: bool) -> Borrowed:
    graph, size = values.graph.whole, len(values.ahead)
    seen, found = visits(graph, size), Borrowed(np.full(size, np.nan), pooled)
    occurs = seen > 0
    occurs[graph.next] = True
    nearby = nearby.take(np.flatnonzero((occurs & (seen <= _most_visits(pooled)))[nearby.states]))
    cast = ballots(values, nearby.with_own() if pooled else nearby, min_similarity)
    if not len(cast.states):
        return found

    places, is_acted_in = arrays.find(graph.states, cast.states)
    askers = np.flatnonzero(is_acted_in & (not pooled))
    tried, is_voted = cast.rows_of(askers, graph.action[graph.pair_starts[places[askers]]])
    least = np.where(is_acted_in | pooled, -np.inf, min(0, graph.reward.min()))
    owner, is_slight = cast.keys >> 32, cast.weight < MIN_WEIGHT_FOR_PRIOR
    weight, cap = (POOLED_PRIOR_WEIGHT, 0) if pooled else (PRIOR_WEIGHT, np.inf)
    ahead = values.ahead.copy()
    for _ in range(MAX_SWEEPS):
        q = means(graph, returns(graph, ahead, values.discount))
        totals = cast.totals(q)
        lowest = reduce_runs(np.minimum, np.where(is_slight, np.inf, totals / cast.weight), cast.starts)
        scores = (totals + weight * np.minimum(lowest, cap)[owner]) / (cast.weight + weight)
        scores[tried[is_voted]] = -np.inf
        best = np.maximum(reduce_runs(np.maximum, scores, cast.starts), least)
        found.scores[cast.states] = np.where(np.isfinite(best), best, np.nan)
        before, ahead = ahead, nothing_ahead(size)
        ahead[graph.states] = reduce_runs(np.maximum, q, graph.pair_starts)
        if pooled:
            ahead[cast.states] = np.nan
        ahead = np.fmax(ahead, found.scores)
        if np.allclose(ahead, before, rtol=0, atol=_SETTLED * values.scale, equal_nan=True):
            break
    return found


def stitch(values: Values, borrowed: Borrowed, last: tuple[Values, Values] | None = None) -> Values:
    """A backup in which each state that borrows has an action which pays its score and ends.

    `last` is an earlier revision's plain and stitched values, on the same scores. It only saves time.
    """
    size = len(values.ahead)
    borrowed = borrowed._replace(scores=arrays.padded(borrowed.scores[:size], size, np.nan))
    if last and last[0].graph.base is values.graph.base:
        changed = values.graph.patched
        return last[1].updated(changed, _borrowing(values.graph.patch, changed, borrowed), size)
    graph = _borrowing(values.graph.whole, np.arange(size), borrowed)
    start = arrays.padded(last[1].ahead, size, np.nan) if last else np.fmax(values.ahead, borrowed.scores)
    return back_up(graph, nothing_ahead(size), values.discount, start=start)


def on_tried_actions(stitched: Values, plain: Values) -> Values:
    """Q̃ and Ṽ, without the added action."""
    return replace(stitched, graph=plain.graph, known_summary=stitched.summary)


def _most_visits(pooled: bool) -> int:
    return _POOLED_VISITS if pooled else 1


def _borrowing(graph: Graph, states: Ints, borrowed: Borrowed) -> Graph:
    scores, pooled = borrowed
    states = states[~np.isnan(scores[states]) & (visits(graph, len(scores))[states] <= _most_visits(pooled))]
    if pooled:
        graph = graph.take(np.flatnonzero(~arrays.find(states, graph.states)[1]))
    ones, runs = np.ones(len(states), np.int64), np.arange(len(states) + 1)
    added = Graph(
        states=states,
        pair_starts=runs,
        action=-ones,
        count=ones,
        weight=ones.astype(float),
        mean_reward=scores[states],
        evidence=np.full((len(states), EVIDENCE_ROWS), -1),
        outcome_starts=runs,
        next=ones * END,
        reward=scores[states],
        share=ones.astype(float),
        seen=ones,
    )
    both = graph + added
    both = both.take(np.argsort(both.states, kind="stable"))
    starts = arrays.runs_of(both.states)
    return replace(both, states=both.states[starts[:-1]], pair_starts=both.pair_starts[starts])
