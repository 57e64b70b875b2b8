"""How much of each action's mean return is luck, judged beside the other actions of its state.

A backup takes the best of noisy means at every step, so it favours the actions that were tried least. Here
each mean is drawn toward its state's, by empirical Bayes. Only the state and what lies ahead of it are read.
"""

from typing import NamedTuple

import numpy as np

from graphmem.values.arrays import Floats, Ints, Mask, ratio, reduce_runs, sums
from graphmem.values.backup import Values
from graphmem.values.graph import END, FIRST_STATE, Graph
from graphmem.values.lookahead import means
from graphmem.values.summary import MOST_TRIES, Summary, scatters

# A few actions say little of how much they truly differ. So it is as if this many more were known, whose
# means have that share of the variance of one try.
_PRIOR_ACTIONS, _PRIOR_SPREAD = 10, 0.25
# An action's own variance is blended with its state's, which counts as this many tries. But the state's is
# never lent to an action whose own, over three tries or more, is this many times smaller.
_LENT_TRIES, _UNLIKE = 10, 100
# An action with one result is sure after this many tries for each action beside it that has varied.
_SURE_AFTER = 10
# An action that is less well known than the best known one gives up this many standard errors more.
_CAUTION = 1.25
# The most sure steps through which an action is followed to the first step by chance.
LONGEST_RUN = 32


class Luck(NamedTuple):
    """For each pair: the good luck in its mean return, as `excess`, and its `margin` for doubt beyond that.

    `noise` is the variance of its mean from its own outcomes, and `noise_ahead` from those that it leads to.
    """

    excess: Floats
    margin: Floats
    noise: Floats
    noise_ahead: Floats


def luck_of(values: Values, graph: Graph, returns: Floats) -> Luck:
    """The luck of the pairs in `graph`, which has whole states. `returns` are those of its outcomes."""
    nothing = np.zeros(len(graph.action))
    if not values.has_chance:
        return Luck(nothing, nothing, nothing, nothing)

    def total(of_pairs: Floats) -> Floats:
        return sums(of_pairs, graph.pair_starts)[graph.pair_owner]

    def variances(scatter: Floats, tries: Floats, has_part: Mask) -> tuple[Floats, Floats]:
        """The variance of one try for each pair that `has_part`, and that which its state's pairs pool."""
        is_unsure = has_part & ((scatter > 0) | (tries < _SURE_AFTER * total(np.sign(scatter))))
        freedom = (tries - 1) * is_unsure
        pooled = total(scatter) / np.maximum(total(freedom), 1)
        blended = (scatter + _LENT_TRIES * pooled) / (freedom + _LENT_TRIES)
        most = np.where((scatter > 0) & (freedom >= 2), _UNLIKE * scatter / np.maximum(freedom, 1), np.inf)
        return np.minimum(blended, most) * is_unsure, pooled

    q = means(graph, returns)
    scatter = scatters(graph, returns, q)
    own, pooled = variances(scatter, graph.sample, np.ones(len(q), bool))
    noise, noise_ahead = own / graph.sample, nothing
    if not graph.varied.all() and values.discount:
        variance, tries = _first_chances(values, graph)
        if variance.any():
            ahead, pooled_ahead = variances(variance * (tries - 1), tries, ~graph.varied)
            noise_ahead, pooled = ahead / tries * (tries < MOST_TRIES), pooled + pooled_ahead
    if not pooled.any() and not values.pessimism:
        return Luck(nothing, nothing, nothing, nothing)

    doubt, actions = noise + noise_ahead, np.diff(graph.pair_starts)[graph.pair_owner]
    surplus = q - total(q) / actions
    seen = np.maximum(total(surplus**2) - total(doubt) * (actions - 1) / actions, 0)
    spread = (seen + _PRIOR_ACTIONS * _PRIOR_SPREAD * pooled) / (actions - 1 + _PRIOR_ACTIONS)
    distrust = ratio(doubt, spread + doubt, 0)
    if values.pessimism:
        margin = values.pessimism * (q - values.q_range[0]) / (graph.sample + values.pessimism)
    else:
        margin = _CAUTION * distrust * np.sqrt(doubt)
    # Margins would add up along a path, so the best known action has none.
    margin -= reduce_runs(np.minimum, margin, graph.pair_starts)[graph.pair_owner]
    # Bad luck only offsets the margin, so that no value exceeds the plain one.
    excess = distrust * surplus
    return Luck(np.maximum(excess, 0), np.maximum(margin + np.minimum(excess, 0), 0), noise, noise_ahead)


def _first_chances(values: Values, graph: Graph) -> tuple[Floats, Floats]:
    """For each pair with one outcome, the variance and tries of the step at which its sure steps end.

    That is the first one by chance, or else the episode's last, which may be the pair itself.
    """
    summary, state = values.summary, graph.next[graph.outcome_starts[1:] - 1]
    variance, tries, reach = np.zeros(len(state)), graph.sample.copy(), 1.0
    pairs = np.flatnonzero(~graph.varied & (state >= FIRST_STATE))
    state = state[pairs]
    for _ in range(LONGEST_RUN):
        goes_on = summary.tries[state] > 0
        pairs, state, reach = pairs[goes_on], state[goes_on], reach * values.discount**2
        if not len(pairs):
            break
        variance[pairs], tries[pairs] = reach * summary.variance[state], summary.tries[state]
        state = summary.onward[state]
    return variance, tries


def stirred(before: Summary, after: Summary, states: Ints) -> Ints:
    """Those of the states whose best action has changed in a way that bears on the luck of earlier steps."""
    old = np.where(states < len(before.best), states, END)
    is_same = np.ones(len(states), bool)
    for name in ("onward", "variance", "tries"):
        is_same &= getattr(before, name)[old] == getattr(after, name)[states]
    return states[~is_same]
