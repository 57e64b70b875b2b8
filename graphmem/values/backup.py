"""The value backup, and its result: a graph with the value of each state.

That result never changes. A write gives a new one, so any thread may read it.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from graphmem.values import arrays, solver
from graphmem.values.array_pool import Version
from graphmem.values.arrays import Floats, Ints, sums
from graphmem.values.equations import equations
from graphmem.values.graph import FIRST_STATE, Graph
from graphmem.values.layers import LayeredGraph
from graphmem.values.lookahead import means, nothing_ahead, returns
from graphmem.values.summary import BLANK, Summary

# An update that spreads further than this share of the outcomes is cheaper as a whole backup.
LOCAL_SHARE = 0.25


@dataclass(frozen=True, kw_only=True, eq=False)
class Values:
    """A graph with the value of each state, from which Q and its errors are computed.

    `ahead` holds the values by state number, and Q looks one step ahead to them. Under a horizon, they are
    therefore the values for one step fewer. If an update made them, `changed` has the states that it looked
    at again. `memo` keeps what other modules work out from them.
    """

    graph: LayeredGraph
    discount: float
    ahead: Floats
    fallback: Floats | None = None
    horizon: int | None = None
    observed: bool = False
    pessimism: float = 0.0  # If set, its wary values count this much of a try at the lowest Q as doubt.
    converged: bool = True
    iterations: int = 0
    residual: float = 0.0
    known_summary: Summary | None = None
    version: Version | None = None  # Of `ahead` and the summary, if an update made them.
    changed: Ints | None = None
    memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def summary(self) -> Summary:
        if self.known_summary:
            return self.known_summary
        summary = Summary(*(np.full(len(self.ahead), fill) for fill in BLANK))
        summary.fill(self.graph.whole, self.returns(self.graph.whole))
        return summary

    @cached_property
    def scale(self) -> float:
        """The largest absolute reward in the graph."""
        # A summary takes as long to make as the values do, and reading one value needs none.
        rewards = self.known_summary.largest_reward if self.known_summary else self.graph.whole.reward
        return float(max(rewards.max(initial=0), -rewards.min(initial=0)))

    @cached_property
    def q_range(self) -> tuple[float, float]:
        """The policy's lowest and highest Q."""
        return float(np.fmin.reduce(self.summary.worst)), float(np.fmax.reduce(self.summary.best))

    @cached_property
    def has_chance(self) -> bool:
        """Whether any action's returns have varied."""
        return bool(self.summary.scatter.max())

    def tidy(self, figure: float) -> float:
        """The figure, or 0 if it is only the rounding of sums of these rewards."""
        return figure if abs(figure) > solver.FINEST * self.scale else 0.0

    def tidied(self, figures: Floats) -> Floats:
        """Each of the figures as `tidy` gives it."""
        return solver.tidied(figures, self.scale)

    @property
    def nbytes(self) -> int:
        return self.graph.base.nbytes + (20 if self.version else 10) * self.ahead.nbytes

    def acted_in(self, state: int) -> bool:
        return FIRST_STATE <= state < len(self.ahead) and not math.isnan(self.ahead[state])

    def returns(self, graph: Graph) -> Floats:
        return returns(graph, self.ahead, self.discount, self.fallback)

    def q(self, graph: Graph) -> Floats:
        """The Q of each state-action pair in `graph`, which may be any part of the whole graph."""
        return means(graph, self.returns(graph)) - graph.allowance

    def averages(self) -> Floats:
        """Each state's Q, averaged over the actions as they were taken. It is NaN where nobody acted."""
        graph, averages = self.graph.whole, np.full(len(self.ahead), np.nan)
        totals = sums(graph.weight * self.q(graph), graph.pair_starts)
        averages[graph.states] = totals / sums(graph.weight, graph.pair_starts)
        return averages

    def exploring_bonus(self, graph: Graph) -> Floats:
        """The standard error of each pair's Q, with the whole policy's variance as a prior.

        The prior allows that a state which has never varied may yet do so.
        """
        scatter, freedom = self.summary.scatter[graph.states], self.summary.freedom[graph.states]
        return np.sqrt(((scatter + self._pooled_variance) / (freedom + 1))[graph.pair_owner] / graph.sample)

    @cached_property
    def _pooled_variance(self) -> float:
        return float(self.summary.scatter.sum() / max(self.summary.freedom.sum(), 1))

    def updated(self, states: Ints, replacement: Graph, size: int) -> "Values":
        """New converged values, after `states` are replaced by those of `replacement`.

        `states` must be in ascending order. `size` is the new count of state numbers.
        """
        graph = self.graph.replacing(states, replacement)
        version = Version([self.ahead, *self.summary], [np.nan, *BLANK], size, self.version)
        ahead, summary, changed = version.arrays[0], Summary(*version.arrays[1:]), [states]

        # A state that gains or loses its first action changes whether the steps into it need a fallback.
        was_acted_in = ~np.isnan(ahead[states])
        is_acted_in = arrays.find(replacement.states, states)[1]
        ahead[states] = np.where(is_acted_in, np.nan_to_num(ahead[states]), np.nan)
        summary.clear(states)

        def update(frontier: Ints) -> Ints:
            changed.append(frontier)
            part = graph.select(frontier)
            summary.fill(part, returns(part, ahead, self.discount))
            best, rewards = summary.best[part.states], summary.largest_reward[part.states]
            allowed = solver.allowed_changes(best, rewards, self.discount, self.scale)
            moved: Ints = part.states[np.abs(best - ahead[part.states]) > allowed]
            ahead[moved] = summary.best[moved]
            return moved

        budget = int(LOCAL_SHARE * len(graph.base.next))
        if self.converged and len(states) + solver.ROUND_COST < budget:
            frontier = np.concatenate([states, graph.sources(states[was_acted_in != is_acted_in])])
            settled = solver.propagate(arrays.distinct(frontier), update, graph.sources, budget)
            # Without its largest reward, a policy's values are due a finer tolerance.
            if settled and summary.largest_reward.max() >= self.scale:
                residual = solver.allowed_residual(self.discount, self.scale)
                version.changed(places := arrays.distinct(np.concatenate(changed)))
                new = replace(self, graph=graph, ahead=ahead, known_summary=summary, residual=residual)
                return replace(new, version=version, changed=places)
        return back_up(graph.whole, nothing_ahead(size), self.discount, start=ahead)


def back_up(
    graph: Graph,
    given: Floats,
    discount: float,
    *,
    horizon: int | None = None,
    observed: bool = False,
    start: Floats | None = None,
) -> Values:
    """Compute the values of the states in `graph`.

    `given` has a slot for each state number, which holds a fixed value for a state outside the graph, or NaN.
    `horizon` limits the steps that count. `observed` averages over the actions as they were taken, instead of
    choosing the best. `start` is a guess at the values, which only saves time.
    """
    layered, ahead = LayeredGraph.of(graph), given.copy()
    if not len(graph.states):
        return Values(graph=layered, discount=discount, ahead=ahead, horizon=horizon)
    system = equations(graph, given, discount, observed=observed)
    if horizon is not None:
        x = solver.sweep(system, horizon - 1)
        ahead[graph.states] = x[: system.first_fallback]
        fallback = np.full(len(given), np.nan)
        fallback[graph.states[system.fallback_of]] = x[system.first_fallback : -1]
        last_discount = discount if horizon > 1 else 0
        return Values(
            graph=layered,
            discount=last_discount,
            ahead=ahead,
            fallback=fallback,
            horizon=horizon,
            observed=observed,
            iterations=horizon,
        )

    if start is not None:
        guess = np.nan_to_num(start[graph.states])
        start = np.concatenate([guess, np.minimum(guess[system.fallback_of], 0), [0]])
    scale = max(float(graph.reward.max()), -float(graph.reward.min()), float(np.fmax.reduce(np.abs(given))))
    x, converged, iterations, residual = solver.solve(system, discount, scale, start if scale else None)
    ahead[graph.states] = x[: system.first_fallback]
    return Values(
        graph=layered,
        discount=discount,
        ahead=ahead,
        observed=observed,
        converged=converged,
        iterations=iterations,
        residual=residual,
    )
