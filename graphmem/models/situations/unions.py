"""The union of groups of texts that both read and behave alike."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import gammaln

from graphmem.embedders.protocol import Vectors, unit
from graphmem.models.situations.clusters import renumbered, sums
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.graph import UNFINISHED, Graph

# What a whole unit of cosine is worth, as a log likelihood.
_SHARPNESS = 40
# Above it the texts speak for a merge, and below it against.
_EVEN_COSINE = 0.5
_REWARD_LEVELS = 16
# In all, shared among the outcomes. With that much for each of them, unlike situations merge.
_PRIOR_WEIGHT = 0.5
_CANDIDATES = 16


def merged(graph: Graph, group_of: Ints, totals: Vectors) -> Ints:
    """Each group's situation. `group_of` is by state number, or -1, and `totals` sum each group's vectors."""
    pair = graph.outcome_pair
    owner = group_of[graph.states[graph.pair_owner[pair]]]
    is_used = (owner >= 0) & (graph.next != UNFINISHED)
    owner, action, reward, next, seen = (
        column[is_used] for column in (owner, graph.action[pair], graph.reward, graph.next, graph.seen)
    )
    labels = np.arange(len(totals))
    if not len(owner):
        return labels
    levels = np.quantile(np.unique(reward), np.arange(1, _REWARD_LEVELS) / _REWARD_LEVELS)
    action, level, nothing = (
        renumbered(action),
        renumbered(levels.searchsorted(reward)),
        np.zeros_like(action),
    )
    while (size := int(labels.max()) + 1) > 1:
        centres = unit(sums(totals, labels))
        cosines = centres @ centres.T - 3 * np.eye(size)
        pairs = _Pairs(cosines, labels[owner], seen)
        onward = renumbered(np.where(group_of[next] >= 0, labels[group_of[next]], size + next))
        evidence = pairs.log_bayes_factors(action, level) + pairs.log_bayes_factors(level, onward)
        # Unlike situations may share a habit and where it leads, so these two may only speak against a merge.
        evidence += np.minimum(pairs.log_bayes_factors(nothing, action), 0)
        evidence += np.minimum(pairs.log_bayes_factors(action, onward), 0)
        scores = np.full((size, size), -np.inf)
        scores[pairs.left, pairs.right] = scores[pairs.right, pairs.left] = evidence
        scores += _SHARPNESS * (cosines - _EVEN_COSINE)
        each, best = np.arange(size), scores.argmax(axis=1)
        joins = (best[best] == each) & (scores[each, best] > 0)
        if not joins.any():
            break
        labels = renumbered(np.where(joins, np.minimum(each, best), each))[labels]
    return labels


class _Pairs:
    """Each group paired with those that read most like it.

    `owner` and `seen` are each outcome's group and count.
    """

    def __init__(self, cosines: Floats, owner: Ints, seen: Ints) -> None:
        self._size, self._owner, self._seen = len(cosines), owner, seen.astype(float)
        near = np.argsort(-cosines, axis=1, kind="stable")[:, : min(_CANDIDATES, self._size - 1)]
        each = np.arange(self._size)[:, None]
        keys = np.minimum(each, near) * self._size + np.maximum(each, near)
        self.left, self.right = np.divmod(arrays.distinct(keys.ravel()), self._size)

    def log_bayes_factors(self, given: Ints, outcome: Ints) -> Floats:
        """For each pair, the evidence that its groups share the distribution of `outcome` for each `given`.

        It compares one Dirichlet-multinomial for both with one for either group.
        """
        kinds = int(outcome.max()) + 1
        return self._gain(given * kinds + outcome, _PRIOR_WEIGHT / kinds) - self._gain(given, _PRIOR_WEIGHT)

    def _gain(self, cell: Ints, prior: float) -> Floats:
        def log_gammas(counts: "csr_array[np.float64]") -> Floats:
            rows = np.arange(counts.shape[0]).repeat(np.diff(counts.indptr))
            return np.bincount(rows, gammaln(prior + counts.data) - gammaln(prior), counts.shape[0]).astype(
                float
            )

        counts = csr_array((self._seen, (self._owner, cell)), shape=(self._size, cell.max() + 1))
        apart = log_gammas(counts)
        return log_gammas(counts[self.left] + counts[self.right]) - apart[self.left] - apart[self.right]
