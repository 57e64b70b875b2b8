"""The graph of situations, backed up with some caution."""

from dataclasses import fields, replace

import numpy as np

from graphmem.models.model import Chart
from graphmem.models.situations.clusters import renumbered
from graphmem.models.situations.pool import Pooling
from graphmem.models.steps import Steps
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Options, Values, back_up
from graphmem.values.graph import END, UNFINISHED, Graph
from graphmem.values.lookahead import means, nothing_ahead

# Each action also counts this much of a try at the policy's lowest Q, so one lucky try leads nobody astray.
PESSIMISM = 0.1
_SWEEPS = 60
_AS_LOGGED = 0.1


class _CautiousValues(Values):
    def figures(self, graph: Graph) -> Options:
        figures = super().figures(graph)
        return figures._replace(score=_shrunk(figures.q, graph, self))


def chart_of(pooling: Pooling, discount: float, horizon: int | None) -> Chart:
    """Back up the pooled graph, pessimistically where an action has few tries."""
    values = back_up(pooling.graph, nothing_ahead(len(pooling.leaders)), discount, horizon=horizon)
    if horizon is None and len(pooling.graph.states):
        values = _cautious(values.wary)
    cautious = _CautiousValues(**{field.name: getattr(values, field.name) for field in fields(values)})
    return Chart(cautious, pooling.leaders, pooling.members)


def shares_of_visits(chart: Chart, steps: Steps) -> Floats:
    """For each state number, how often an agent that follows the advice is in that situation.

    A little of how often the logged agent was there is added.
    """
    values, graph, size = chart.values, chart.values.graph.whole, len(chart.values.ahead)
    scores = _shrunk(values.q(graph), graph, values)
    is_best = scores == arrays.reduce_runs(np.maximum, scores, graph.pair_starts)[graph.pair_owner]
    chances = (is_best / arrays.sums(is_best * 1.0, graph.pair_starts)[graph.pair_owner])[graph.outcome_pair]
    source, flow = graph.states[graph.pair_owner[graph.outcome_pair]], values.discount * chances * graph.share
    states = chart.nodes(steps.log.state[steps.counted])
    starts = states[np.unique(steps.runs[steps.counted], return_index=True)[1]]
    visits = first = np.bincount(starts, minlength=size).astype(float)
    for _ in range(_SWEEPS):
        visits = first + np.bincount(graph.next, flow * visits[source], size)
    logged = np.bincount(states, minlength=size) / len(states)
    return np.asarray(visits / visits[graph.states].sum() + _AS_LOGGED * logged)


def blurring(chart: Chart, graph: Graph) -> float:
    """How much likelier two steps with one action are to go the same way from a state than from a situation.

    `graph` is of states. A step whose state and action never repeat counts as 0.
    """
    known = graph.next != UNFINISHED
    pairs, seen, onward = graph.outcome_pair[known], graph.seen[known], chart.nodes(graph.next[known])
    state, action = graph.states[graph.pair_owner[pairs]], graph.action[pairs]

    def others(start: Ints) -> tuple[Ints, Ints]:
        """For each outcome: the other steps with its start and action, and those that went its way."""
        pair = renumbered(start << 32 | action)
        way = renumbered(pair << 32 | onward)
        return np.bincount(pair, seen)[pair] - 1, np.bincount(way, seen)[way] - 1

    (own, own_alike), (pooled, pooled_alike) = others(state), others(chart.nodes(state))
    repeats = own > 0
    lost = own_alike[repeats] / own[repeats] - pooled_alike[repeats] / pooled[repeats]
    return float(lost @ seen[repeats] / max(seen.sum(), 1))


def _shrunk(of_pairs: Floats, graph: Graph, values: Values) -> Floats:
    return (graph.sample * of_pairs + PESSIMISM * values.q_range[0]) / (graph.sample + PESSIMISM)


def _cautious(values: Values) -> Values:
    """The values, with what lies ahead valued pessimistically. Unseen continuations keep their values."""
    graph = values.graph.whole
    is_unknown = np.isnan(values.ahead[graph.next])
    rewards = means(graph, np.where(is_unknown, values.returns(graph), graph.reward))
    shrunk = replace(
        graph,
        next=np.where(is_unknown, END, graph.next),
        share=graph.share * (graph.sample / (graph.sample + PESSIMISM))[graph.outcome_pair],
        mean_reward=_shrunk(rewards, graph, values),
    )
    ahead = back_up(shrunk, nothing_ahead(len(values.ahead)), values.discount, start=values.ahead).ahead
    return replace(values, ahead=ahead, optimal=False, known_summary=None)
