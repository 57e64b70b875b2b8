"""What is known of each state once its value is: the figures that ranking and caution look up."""

from typing import NamedTuple

import numpy as np

from graphmem.values.arrays import Floats, Ints, Mask, reduce_runs, sums
from graphmem.values.graph import END, FIRST_STATE, Graph
from graphmem.values.lookahead import means
from graphmem.values.solver import TOLERANCE

# More tries than this count as so many, so that one more step in a busy state concerns no earlier state.
MOST_TRIES = 100


class Summary(NamedTuple):
    """Columns that are indexed by state number.

    `best` and `worst` are the state's highest and lowest Q, or NaN where nobody acted. The columns from
    `onward` on describe its best action.
    """

    best: Floats
    worst: Floats
    scatter: Floats  # The sum of the squared residuals of its returns.
    freedom: Floats  # The degrees of freedom of that sum: Σ (n − 1).
    largest_reward: Floats
    onward: Ints  # The state that it leads to, if it has only one outcome; else END.
    variance: Floats  # Of its returns.
    tries: Floats
    pays: Mask  # Whether it has ever paid and led to a state.
    turns_back: Mask  # Whether it has led to a state with no higher number. Every loop has such a step.

    def clear(self, states: Ints) -> None:
        for column, fill in zip(self, BLANK, strict=True):
            column[states] = fill

    def fill(self, graph: Graph, of_outcomes: Floats) -> None:
        """Write the summary of each state of `graph`, given the return of each of its outcomes."""
        mean, states, starts = means(graph, of_outcomes), graph.states, graph.pair_starts
        q, scatter = mean - graph.allowance, scatters(graph, of_outcomes, mean)
        self.best[states] = highest = reduce_runs(np.maximum, q, starts)
        self.worst[states] = reduce_runs(np.minimum, q, starts)
        self.scatter[states], self.freedom[states] = sums(scatter, starts), sums(graph.sample - 1, starts)
        self.largest_reward[states] = reduce_runs(
            np.maximum, np.abs(graph.reward), graph.outcome_starts[starts]
        )
        best, ways = best_pairs(graph, q, highest), graph.outcome_starts
        goes_on, tries = graph.next >= FIRST_STATE, graph.sample[best]
        last = reduce_runs(np.maximum, graph.next, ways)[best]
        self.onward[states] = np.where(graph.varied[best] | (last < FIRST_STATE), END, last)
        self.variance[states] = scatter[best] / np.maximum(tries - 1, 1)
        self.tries[states] = np.minimum(tries, MOST_TRIES)
        self.pays[states] = reduce_runs(np.logical_or, goes_on & (graph.reward > 0), ways)[best]
        is_back = goes_on & (graph.next <= states[graph.pair_owner[graph.outcome_pair]])
        self.turns_back[states] = reduce_runs(np.logical_or, is_back, ways)[best]


BLANK = (np.nan, np.nan, 0.0, 0.0, 0.0, END, 0.0, 0.0, False, False)


def scatters(graph: Graph, of_outcomes: Floats, mean: Floats) -> Floats:
    """For each pair, the sum of its returns' squared residuals, or 0 if only a solver's digits differ."""
    if len(of_outcomes) == len(mean):
        return np.zeros(len(mean))
    variance = means(graph, (of_outcomes - mean[graph.outcome_pair]) ** 2)
    return np.asarray(graph.sample * variance * (variance > (2 * TOLERANCE * mean) ** 2))


def best_pairs(graph: Graph, of_pairs: Floats, highest: Floats | None = None) -> Ints:
    """For each state, the pair with the `highest` of those figures. Of equal ones, it is the most tried."""
    starts, owner, places = graph.pair_starts, graph.pair_owner, np.arange(len(of_pairs))
    if len(places) == len(graph.states):
        return places
    highest = reduce_runs(np.maximum, of_pairs, starts) if highest is None else highest
    ranks = np.where(of_pairs == highest[owner], graph.count << 32 | places, 0)
    return np.asarray(reduce_runs(np.maximum, ranks, starts) & 0xFFFFFFFF)
