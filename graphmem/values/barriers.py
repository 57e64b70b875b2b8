"""Barriers: the actions that may not be taken, and the states that may not be entered."""

from typing import NamedTuple

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask, reduce_runs
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import UNFINISHED, Graph
from graphmem.values.lookahead import nothing_ahead


class Barriers(NamedTuple):
    """Numbers of `actions` and of `states`. `pairs` has the keys of further pairs that are barred."""

    actions: Ints
    states: Ints
    pairs: Ints

    def pooled(self, leaders: Ints) -> "Barriers":
        """The same barriers in a graph where each state's leader stands for it."""
        pairs = leaders[self.pairs >> 32] << 32 | self.pairs & 0xFFFFFFFF
        return Barriers(self.actions, leaders[self.states], arrays.distinct(pairs))

    def bar(self, graph: Graph) -> Mask:
        """Which of the graph's pairs are barred. One that has entered a barred state even once is."""
        enters = reduce_runs(np.logical_or, arrays.among(graph.next, self.states), graph.outcome_starts)
        return np.asarray(
            enters | arrays.among(graph.action, self.actions) | arrays.find(self.pairs, graph.keys)[1]
        )


def behind(barriers: Barriers, values: Values, discount: float) -> Values:
    """The values backed up without the barred pairs, or those that lead only where all are barred."""
    graph = values.graph.whole
    is_open = ~barriers.bar(graph)
    if is_open.all():
        return values
    is_stuck, places = np.zeros(len(values.ahead), bool), np.arange(len(graph.states))
    is_stuck[UNFINISHED] = True
    while len(places):
        pairs, starts = arrays.gather(graph.pair_starts, places)
        ways, runs = arrays.gather(graph.outcome_starts, pairs)
        is_seen = reduce_runs(np.maximum, graph.next[ways], runs) != UNFINISHED
        is_open[pairs] &= ~(is_seen & reduce_runs(np.logical_and, is_stuck[graph.next[ways]], runs))
        stuck = graph.states[places[~reduce_runs(np.logical_or, is_open[pairs], starts)]]
        stuck = stuck[~is_stuck[stuck]]
        is_stuck[stuck] = True
        places = graph.states.searchsorted(arrays.distinct(graph.sources.of(stuck))) if len(stuck) else stuck
    left, given = graph.only(np.flatnonzero(is_open)), nothing_ahead(len(values.ahead))
    return back_up(left, given, discount, horizon=values.horizon, start=values.ahead)
