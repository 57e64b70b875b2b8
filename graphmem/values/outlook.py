"""What may come of an action if the advice is followed after it: the doubt of its value, and its downside."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from graphmem.values import arrays, chains
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Values
from graphmem.values.graph import UNFINISHED, Graph
from graphmem.values.luck import luck_of

TAIL = 0.1
_DOUBTED = 0.35
# The paths are followed for so many steps at least, and then until what is left weighs this little.
_LEAST_STEPS, _MOST_STEPS, _NEGLIGIBLE = 32, 1000, 2e-3
# With more paths than this, those that are in one state with like returns so far are merged.
_MOST_PATHS, _LEVELS = 1000, 48


def worst_tenth(returns: Floats, weights: Floats) -> float:
    """The mean of the lowest returns that have a tenth of the weight.

    >>> worst_tenth(np.array([5.0, -15.0]), np.array([19.0, 1.0]))
    -5.0
    """
    order = returns.argsort()
    taken = np.minimum(weights[order].cumsum() / weights.sum(), TAIL)
    taken[1:] -= taken[:-1].copy()
    return float(returns[order[0]] + taken @ (returns[order] - returns[order[0]]) / TAIL)


class Outlook:
    """Of taking `action` in one of `states`, each by its weight. `value` is the return to expect."""

    def __init__(
        self,
        values: Values,
        action: int,
        value: float,
        states: Sequence[int],
        weights: Sequence[float] = (1,),
    ) -> None:
        self.values, self._action, self._value = values, action, value
        self._weights = dict(zip(states, weights, strict=True))

    def std_error(self) -> float:
        """The standard error of the value: each step's own, weighted by how often that step is to come."""
        values, chain = self.values, self._chain
        source, (target, is_known) = chain.outcome_pair, arrays.find(chain.states, chain.next)
        flow = values.discount * chain.flow * is_known
        entering = self._start.flow * self._shares[self._start.outcome_pair] * values.discount
        place, enters = arrays.find(chain.states, self._start.next)
        visits = self._visits(
            target, source, flow, np.bincount(place, entering * enters, len(chain.states)).astype(float)
        )

        # A step that comes again is one source of error, and not two.
        again, is_again = arrays.find(chain.keys, self._start.keys)
        own_visits = self._shares + np.append(visits, 0)[again] * is_again
        visits[again[is_again]] = 0
        visited = np.flatnonzero(visits > 1e-9)
        (own, own_ahead), (later, _) = (
            _noises(values, keys) for keys in (self._start.keys, chain.keys[visited])
        )
        ahead = max(visits[visited] ** 2 @ later, self._shares**2 @ own_ahead)
        # What was taken off for luck is itself a guess, and errs one way along a whole path.
        taken_off = own_visits @ self._start.luck + visits @ chain.luck
        return values.tidy(float(np.sqrt(own_visits**2 @ own + ahead + (_DOUBTED * taken_off) ** 2)))

    def downside(self) -> float:
        """The mean of the worst tenth of the returns, if each step turns out as it did in the log."""
        values, steps = self.values, self._chain + self._start
        place, goes_on = arrays.find(self._chain.states, steps.next)
        returns, flow, starts = values.returns(steps), steps.flow, steps.outcome_starts
        at, so_far = len(self._chain.states) + np.arange(len(self._shares)), np.zeros(len(self._shares))
        chance, reach, ended, chances = self._shares, 1.0, [], []
        for step in range(1, _MOST_STEPS + 1):
            way, runs = arrays.gather(starts, at)
            path = arrays.owners(runs)
            so_far, chance = so_far[path], chance[path] * flow[way]
            is_last = step in (values.horizon, _MOST_STEPS)
            is_last |= step > _LEAST_STEPS and reach * chance.sum() < _NEGLIGIBLE
            stays = goes_on[way] & (not is_last)
            rest = steps.reward if step == values.horizon else returns
            ended.append((so_far + reach * rest[way])[~stays])
            chances.append(chance[~stays])
            if not len(way := way[stays]):
                break
            at, so_far, chance = _merged(place[way], so_far[stays] + reach * steps.reward[way], chance[stays])
            reach *= values.discount
        every, weights = np.concatenate(ended), np.concatenate(chances)
        if values.horizon is not None:  # Near the horizon, other actions than the chain's are best.
            every += max(self._value - float(every @ weights), 0)
        return values.tidy(min(worst_tenth(every, weights), self._value))

    def _visits(self, target: Ints, source: Ints, flow: Floats, entering: Floats) -> Floats:
        if self.values.horizon is None:
            return chains.solve(target, source, flow, entering)
        visits = np.zeros(len(entering))
        for _ in range(min(self.values.horizon - 1, _MOST_STEPS)):
            visits = entering + np.bincount(target, flow * visits[source], len(visits))
        return visits

    @cached_property
    def _start(self) -> Graph:
        graph = self.values.graph.select(np.array(list(self._weights))).in_order()
        return graph.only(np.flatnonzero(graph.action == self._action))

    @cached_property
    def _shares(self) -> Floats:
        weights = np.array([self._weights[state] for state in self._start.states.tolist()], float)
        return np.asarray(weights / weights.sum())

    @cached_property
    def _chain(self) -> Graph:
        """The advised action of each state ahead, and of those where it starts."""
        roots = np.append(self._start.states, self._start.next)
        return chains.chain_from(self.values, roots[roots > UNFINISHED])


def _noises(values: Values, keys: Ints) -> tuple[Floats, Floats]:
    """The `noise` and `noise_ahead` of the pairs with those keys. A small graph's are kept, for all."""
    if (found := values.memo.get(_noises)) is None:
        is_small = len(values.graph.base.next) <= chains.SMALL_GRAPH
        graph = values.graph.whole if is_small else values.graph.select(keys >> 32).in_order()
        found = graph.keys, luck_of(values, graph, values.returns(graph))
        if is_small:
            values.memo[_noises] = found
    places = found[0].searchsorted(keys)
    return found[1].noise[places], found[1].noise_ahead[places]


def _merged(at: Ints, so_far: Floats, chance: Floats) -> tuple[Ints, Floats, Floats]:
    """The paths, with those merged that are in one state and have the same return, or if many, a like one."""
    if len(at) <= _LEVELS:
        return at, so_far, chance
    low, high = so_far.min(), so_far.max()
    levels = _LEVELS if len(at) > _MOST_PATHS else 2**31
    keys = at << 32 | ((so_far - low) * (levels / (high - low or 1))).round().astype(np.int64)
    order = keys.argsort()
    starts, chance = arrays.runs_of(keys[order]), chance[order]
    total = arrays.sums(chance, starts)
    return (
        at[order[starts[:-1]]],
        arrays.ratio(arrays.sums(chance * so_far[order], starts), total, low),
        total,
    )
