"""The graph of situations, backed up with some caution."""

from dataclasses import fields, replace

import numpy as np

from graphmem.learning.model import Chart
from graphmem.learning.situations.atlas import NOWHERE, Placed
from graphmem.learning.situations.grouping import renumbered
from graphmem.learning.steps import Steps
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Option, Values, back_up
from graphmem.values.graph import END, UNFINISHED, Graph, build_graph
from graphmem.values.lookahead import means, nothing_ahead

# Each action also counts this much of a try at the policy's lowest Q, so one lucky try leads nobody astray.
PESSIMISM = 0.1
_SWEEPS = 60
_AS_LOGGED = 0.1


class _CautiousValues(Values):
    def options_in(self, graph: Graph) -> list[Option]:
        scores = _shrunk(self.q(graph), graph, self).tolist()
        return [option._replace(score=s) for option, s in zip(super().options_in(graph), scores, strict=True)]


def chart_of(steps: Steps, placed: Placed, horizon: int | None) -> Chart:
    rows, log = np.flatnonzero(steps.counted), steps.log
    # An erased text must not stand for its situation, nor a dead end for one that was acted in.
    standing = np.zeros(max(steps.states, placed.states.max(initial=0) + 1), np.int8)
    standing[log.next[rows]], standing[log.state[rows]] = 1, 2
    order = np.argsort(-standing[placed.states], kind="stable")
    order = order[(standing[placed.states[order]] > 0) & (placed.labels[order] != NOWHERE)]
    members, labels = placed.states[order], placed.labels[order]
    _, firsts, places = np.unique(labels, return_index=True, return_inverse=True)
    leaders = np.arange(len(standing))
    leaders[members] = members[firsts][places]
    members = members[np.argsort(leaders[members], kind="stable")]

    pooled = replace(log, state=leaders[log.state], next=leaders[log.next])
    graph, given = build_graph(pooled, rows, steps.settings.half_life), nothing_ahead(len(leaders))
    values = back_up(graph, given, steps.settings.discount, horizon=horizon)
    if horizon is None and len(rows):
        values = _cautious(values.wary)
    return Chart(
        _CautiousValues(**{f.name: getattr(values, f.name) for f in fields(values)}), leaders, members
    )


def shares_of_visits(chart: Chart, steps: Steps) -> Floats:
    """By state number: how often an agent that follows the advice is in that situation, and a little of how
    often the logged one was."""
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
    """How much likelier two steps with one action are to go the same way from one state than from one
    situation. `graph` is of states. A step whose state and action never repeat counts as 0."""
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
    """With what lies ahead valued pessimistically. Unseen continuations keep their values."""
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
