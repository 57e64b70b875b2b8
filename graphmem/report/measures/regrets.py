"""Finds where a planner took an action though another is known to be better, by more than luck."""

from typing import NamedTuple

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.backup import Values
from graphmem.values.graph import END
from graphmem.values.lookahead import means

_ALPHA = 0.01
_LEAST_TRIES = 2
_TIE = 1e-4  # Of the largest reward.
_SWEEPS = 30


class Regrets(NamedTuple):
    """The state-action pairs that are not the best of their state, as columns in ascending order.

    `best` is the state's best action, and `forgone` is how much more that is worth. `is_sure` says that the
    gap stands out from the errors of both values, allowing for how many pairs are compared.
    """

    state: Ints
    action: Ints
    best: Ints
    forgone: Floats
    is_sure: Mask


def regrets(values: Values) -> Regrets:
    from scipy.special import stdtrit  # It is slow to import, and chats never need it.

    graph = values.graph.whole
    q, owner = values.q(graph), graph.pair_owner
    best = np.lexsort((-graph.count, -q, owner))[graph.pair_starts[:-1]]
    worse = np.flatnonzero(q[best[owner]] - q > _TIE * values.scale)
    worse = worse[np.lexsort((graph.action[worse], graph.states[owner[worse]]))]
    better, is_sure = best[owner[worse]], graph.count[worse] >= _LEAST_TRIES
    if is_sure.any():
        variances, freedom = _variances(values)
        # Any two of a state's actions might have come out as its best and a worse one.
        comparisons = np.diff(graph.pair_starts)[owner[worse[is_sure]]].sum() / 2
        errors, bar = _errors(values, variances, best), stdtrit(max(freedom, 1), 1 - _ALPHA / 2 / comparisons)
        is_sure &= q[better] - q[worse] > bar * np.hypot(errors[worse], errors[better])
    states, actions = graph.states[owner[worse]], graph.action
    return Regrets(states, actions[worse], actions[better], q[better] - q[worse], is_sure)


def _errors(values: Values, variances: Floats, best: Ints) -> Floats:
    """The standard error of each pair's Q, including the errors of the states that it leads to.

    A certain step to a state whose value is luck is itself uncertain.
    """
    graph = values.graph.whole
    own, ahead = variances / graph.sample, np.zeros(len(values.ahead))
    for _ in range(_SWEEPS):
        later = arrays.sums(graph.share * ahead[graph.next], graph.outcome_starts)
        errors = np.sqrt(own + (values.discount * later) ** 2)
        ahead[graph.states] = errors[best]
    return np.asarray(errors)


def _variances(values: Values) -> tuple[Floats, float]:
    """The variance of each pair's returns, and the degrees of freedom behind the variances.

    No pair's variance is below the pooled one of its kind. Pairs that can end an episode are one kind and the
    rest another, since in many logs only the former have any luck in them.
    """
    graph = values.graph.whole
    q, freedom = values.q(graph), graph.sample - 1
    scatter = graph.sample * means(graph, (values.returns(graph) - q[graph.outcome_pair]) ** 2)
    variances, ends = scatter / np.maximum(freedom, 1), means(graph, (graph.next == END) * 1.0) > 0
    kinds = [kind for kind in (ends, ~ends) if kind.any()]
    for kind in kinds:
        # Were it all luck, as many tosses of a coin would still agree this often.
        doubt = q[kind].var() * 0.5 ** freedom[kind].sum()
        variances[kind] = np.maximum(
            variances[kind], scatter[kind].sum() / max(freedom[kind].sum(), 1) + doubt
        )
    return np.asarray(variances), min(float(freedom[kind].sum()) for kind in kinds)
