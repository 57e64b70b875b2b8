"""Where a planner took an action though a better one is known, and not only luckier."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Values

_ALPHA = 0.05
LEAST_TRIES = 2
_SWEEPS = 30


class Regrets(NamedTuple):
    """By pair of a state and an action, ascending: the `best` action there, and the value forgone."""

    state: Ints
    action: Ints
    best: Ints
    forgone: Floats


def regrets(values: Values) -> Regrets:
    """Only those that stand out from the errors of both values, allowing for how many are compared."""
    graph = values.graph.whole
    q, owner = values.q(graph), graph.pair_owner
    best = np.lexsort((-graph.count, -q, owner))[graph.pair_starts[:-1]]
    tested = np.flatnonzero((best[owner] != np.arange(len(q))) & (graph.count >= LEAST_TRIES))
    if len(tested):
        errors, better = _errors(values, best), best[owner[tested]]
        bar = stdtrit(max(values.summary.freedom.sum(), 1), 1 - _ALPHA / 2 / len(tested))
        margins = bar * np.hypot(errors[tested], errors[better]) + 1e-4 * values.scale
        tested = tested[q[better] - q[tested] > margins]
    tested = tested[np.lexsort((graph.action[tested], graph.states[owner[tested]]))]
    better = best[owner[tested]]
    return Regrets(
        graph.states[owner[tested]], graph.action[tested], graph.action[better], q[better] - q[tested]
    )


def _errors(values: Values, best: Ints) -> Floats:
    """Of each pair's Q. A sure step to a state whose value is luck is no sure thing, so these back up."""
    graph, summary = values.graph.whole, values.summary
    scatter, freedom = summary.scatter[graph.states], summary.freedom[graph.states]
    # A state whose few tries happen to agree would else look certain.
    variances = np.maximum(scatter / np.maximum(freedom, 1), scatter.sum() / max(freedom.sum(), 1))
    own, ahead = variances[graph.pair_owner] / graph.sample, np.zeros(len(values.ahead))
    for _ in range(_SWEEPS):
        later = arrays.sums(graph.share * ahead[graph.next], graph.outcome_starts)
        errors = np.sqrt(own + (values.discount * later) ** 2)
        ahead[graph.states] = errors[best]
    return np.asarray(errors)
