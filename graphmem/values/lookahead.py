"""One step of the backup, as its equations are written, on any part of a graph.

`ahead` holds the value of each state number: 0 at `END`, and NaN where nobody saw what followed.
"""

import numpy as np

from graphmem.values.arrays import Floats, ratio, reduce_runs, sums
from graphmem.values.graph import END, UNFINISHED, Graph


def nothing_ahead(size: int) -> Floats:
    """The values of `size` states before any is known: 0 at `END`, and NaN elsewhere."""
    ahead = np.full(size, np.nan)
    ahead[END] = 0
    return ahead


def returns(graph: Graph, ahead: Floats, discount: float, fallback: Floats | None = None) -> Floats:
    """The return r + γ·V(s′) of each outcome in `graph`.

    `fallback` has, for each state number, the value that a step from there gets if nobody saw what followed.
    By default it is derived from `ahead`. Under a horizon it must be given, because it is one step behind.
    """
    onward = ahead[graph.next]
    unknown = np.isnan(onward)
    if unknown.any():
        starts, pair = graph.outcome_starts, graph.outcome_pair
        if fallback is None:
            known_share = np.where(unknown, 0, graph.share)
            known_sum = sums(known_share * (graph.reward + discount * np.where(unknown, 0, onward)), starts)
            known_q = ratio(known_sum, sums(known_share, starts), np.nan)
            of_states = np.minimum(0, reduce_runs(np.fmax, known_q, graph.pair_starts))
        else:
            of_states = fallback[graph.states]
        guess = of_states[graph.pair_owner[pair]]
        onward = np.where(unknown, np.where(np.isnan(guess), np.minimum(0, graph.reward), guess), onward)

        finished_share = np.where(graph.next == UNFINISHED, 0, graph.share)
        like_others = ratio(sums(finished_share * onward, starts), sums(finished_share, starts), np.nan)[pair]
        onward = np.where((graph.next == UNFINISHED) & ~np.isnan(like_others), like_others, onward)
    return graph.reward + discount * onward


def means(graph: Graph, of_outcomes: Floats) -> Floats:
    """The weighted mean of `of_outcomes` over each pair's outcomes."""
    return sums(graph.share * of_outcomes, graph.outcome_starts)
