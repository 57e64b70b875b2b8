"""Shrinks a graph in which nearly every step has a reward of its own to one with few outcomes."""

from dataclasses import replace

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import ratio, sums
from graphmem.values.graph import Graph

# Fewer rewards on one way are left as they are.
_MANY = 16


def condensed(graph: Graph) -> Graph:
    """A copy of `graph` in which many rewards from one pair to one next state are replaced by three.

    The three have the same mean, variance, lowest and highest reward.
    """
    starts = arrays.runs_of(graph.outcome_pair, graph.next)
    sizes = np.diff(starts)
    if not len(many := np.flatnonzero(sizes > _MANY)):
        return graph
    places, runs = arrays.gather(starts, many)
    share, reward = graph.share[places], graph.reward[places]
    whole, low, high = sums(share, runs), reward[runs[:-1]], reward[runs[1:] - 1]
    mean = np.clip(sums(share * reward, runs) / whole, low, high)
    variance = sums(share * (reward - mean[arrays.owners(runs)]) ** 2, runs) / whole
    lowest, highest = (ratio(variance, gap * (high - low), 0) for gap in (mean - low, high - mean))

    # The first three outcomes of each such way stay, and take those values.
    sizes[many] = 3
    kept, kept_starts = arrays.spans(starts[:-1], sizes)
    shares, rewards, seen = graph.share[kept], graph.reward[kept], graph.seen[kept]
    three = kept_starts[many] + np.arange(3)[:, None]
    shares[three] = whole * np.array([lowest, np.maximum(1 - lowest - highest, 0), highest])
    rewards[three] = low, mean, high
    seen[three], seen[three[1]] = 0, sums(graph.seen[places], runs)
    outcome_starts = arrays.runs_of(graph.outcome_pair[kept])
    return replace(
        graph, outcome_starts=outcome_starts, next=graph.next[kept], reward=rewards, share=shares, seen=seen
    )
