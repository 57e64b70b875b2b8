"""The graph of situations, backed up."""

from dataclasses import replace

import numpy as np

from graphmem.models.model import Chart
from graphmem.models.situations.clusters import renumbered
from graphmem.models.situations.pool import Pooling
from graphmem.models.steps import Steps
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import back_up
from graphmem.values.barriers import Barriers, behind
from graphmem.values.graph import UNFINISHED, Graph
from graphmem.values.lookahead import nothing_ahead
from graphmem.values.options import options_in
from graphmem.values.wary import wary

# Each action also counts this much of a try at the lowest Q, since a situation has more ways to go wrong
# than one lucky try shows.
PESSIMISM = 0.1
_SWEEPS = 60
_AS_LOGGED = 0.1


def chart_of(
    pooling: Pooling, discount: float, horizon: int | None, barriers: Barriers | None = None
) -> Chart:
    recorded = back_up(pooling.graph, nothing_ahead(len(pooling.leaders)), discount, horizon=horizon)
    values = behind(barriers.pooled(pooling.leaders), recorded, discount) if barriers else recorded
    cautious = replace(values, pessimism=PESSIMISM)
    return Chart(cautious, recorded if barriers else cautious, pooling.leaders, pooling.members)


def shares_of_visits(chart: Chart, steps: Steps) -> Floats:
    """For each state number, how often an agent that follows the advice is in that situation.

    A little of how often the logged agent was there is added.
    """
    values, graph, size = wary(chart.values), chart.values.graph.whole, len(chart.values.ahead)
    scores = options_in(values, values.graph.whole).score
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

    `graph` is of states. A step whose state and action never repeat counts as 0, unless the log is a map: its
    states recur, and no step has ever gone two ways. Such a step is then taken to be sure.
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
    total = float(lost @ seen[repeats])
    if not graph.varied.any() and 2 * len(graph.states) <= len(graph.action):
        alone = ~repeats & (pooled > 0)
        total += float((1 - pooled_alike[alone] / pooled[alone]).sum())
    return total / max(int(seen.sum()), 1)
