"""The value backup, and its result: a graph with the value of each state.

That result never changes. A write gives a new one, so any thread may read it.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphmem.values import arrays, loops, solver
from graphmem.values.array_pool import Version
from graphmem.values.arrays import Floats, Ints, Mask, reduce_runs, sums
from graphmem.values.equations import equations
from graphmem.values.graph import END, FIRST_STATE, Graph
from graphmem.values.layers import LayeredGraph
from graphmem.values.lookahead import means, nothing_ahead, returns

# An update that spreads further than this share of the outcomes is cheaper as a whole backup.
LOCAL_SHARE = 0.25
# Behind one lucky loop there may be another, and each round of removing them costs a backup.
_MOST_LOOP_ROUNDS = 8


class Option(NamedTuple):
    """The figures of one action that was tried in a state.

    `std_error` is σ/√n. `score` is Q minus that error, and minus what lucky loops add to Q. `worst` and
    `best` are its lowest and highest returns. `newest` is when it was last seen, in half-lives, and `rows`
    are its latest rows in the log.
    """

    action: int
    q: float
    mean_reward: float
    nodes: int
    support: float
    std_error: float
    score: float
    worst: float
    best: float
    newest: float
    rows: list[int]


class Options(NamedTuple):
    """The fields of `Option` for many actions, as columns. Each action's `rows` are padded with -1."""

    action: Ints
    q: Floats
    mean_reward: Floats
    nodes: Ints
    support: Floats
    std_error: Floats
    score: Floats
    worst: Floats
    best: Floats
    newest: Floats
    rows: Ints

    def take(self, places: Ints | slice) -> "Options":
        return Options._make([column[places] for column in self])

    def at(self, place: int) -> Option:
        rows = [row for row in self.rows[place].tolist() if row >= 0]
        return Option._make([*(column.item(place) for column in self[:-1]), rows])


class Summary(NamedTuple):
    """What ranking needs to know of each state, as columns that are indexed by state number.

    `best` and `worst` are the state's highest and lowest Q, or NaN where nobody acted.
    """

    best: Floats
    worst: Floats
    scatter: Floats  # The sum of the squared residuals of its returns.
    freedom: Floats  # The degrees of freedom of that sum: Σ (n − 1).
    largest_reward: Floats
    onward: Ints  # Where the best action leads, if always to one state; else END.
    is_lucky: Mask  # Whether that action paid, and was tried only once.

    def clear(self, states: Ints) -> None:
        for column, fill in zip(self, _BLANK, strict=True):
            column[states] = fill

    def fill(self, graph: Graph, of_outcomes: Floats) -> None:
        """Write the summary of each state of `graph`, given the return of each of its outcomes."""
        q, states, starts = means(graph, of_outcomes), graph.states, graph.pair_starts
        self.best[states] = reduce_runs(np.maximum, q, starts)
        self.worst[states] = reduce_runs(np.minimum, q, starts)
        self.freedom[states] = sums(graph.sample - 1, starts)
        self.largest_reward[states] = reduce_runs(
            np.maximum, np.abs(graph.reward), graph.outcome_starts[starts]
        )
        self.scatter[states] = (
            sums(graph.sample * means(graph, (of_outcomes - q[graph.outcome_pair]) ** 2), starts)
            if len(of_outcomes) > len(q)
            else 0
        )
        best = np.flatnonzero(q == self.best[states][graph.pair_owner])
        first, last = graph.next[graph.outcome_starts[best]], graph.next[graph.outcome_starts[best + 1] - 1]
        owners = states[graph.pair_owner[best]]
        self.onward[owners] = np.where(first == last, first, END)
        self.is_lucky[owners] = (graph.count[best] == 1) & (graph.mean_reward[best] > 0)


_BLANK = (np.nan, np.nan, 0.0, 0.0, 0.0, END, False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Values:
    """A graph with the value of each state, from which Q and its errors are computed.

    `ahead` holds the values by state number, and Q looks one step ahead to them. Under a horizon, they are
    therefore the values for one step fewer. `optimal` says that they assume the best actions, with no
    horizon.
    """

    graph: LayeredGraph
    discount: float
    ahead: Floats
    fallback: Floats | None = None
    optimal: bool = False
    converged: bool = True
    iterations: int = 0
    residual: float = 0.0
    known_summary: Summary | None = None
    version: Version | None = None  # Of `ahead` and the summary, if an update made them.

    @cached_property
    def summary(self) -> Summary:
        if self.known_summary:
            return self.known_summary
        summary = Summary(*(np.full(len(self.ahead), fill) for fill in _BLANK))
        summary.fill(self.graph.whole, self.returns(self.graph.whole))
        return summary

    @cached_property
    def scale(self) -> float:
        """The largest absolute reward in the graph."""
        return float(self.summary.largest_reward.max())

    @cached_property
    def q_range(self) -> tuple[float, float]:
        """The policy's lowest and highest Q."""
        return float(np.fmin.reduce(self.summary.worst)), float(np.fmax.reduce(self.summary.best))

    @property
    def wary(self) -> "Values":
        """The values as they would be if lucky loops did not pay, or `self` if there is no such loop."""
        return self._wary or self

    @cached_property
    def _wary(self) -> "Values | None":
        """The values without lucky loops, or `None` if there are no such loops.

        Caching `self` here would make a reference cycle, which would keep each revision's arrays alive.
        """
        wary = self
        for _ in range(_MOST_LOOP_ROUNDS if self.optimal else 0):
            onward = wary.summary.onward
            if not len(states := loops.on_lucky_loops(wary.graph, onward, wary.summary.is_lucky)):
                break
            wary = wary.updated(states, loops.unpaid(wary.graph.whole.select(states), onward), len(onward))
        return None if wary is self else wary

    @property
    def nbytes(self) -> int:
        return self.graph.base.nbytes + (16 if self.version else 8) * self.ahead.nbytes

    def acted_in(self, state: int) -> bool:
        return FIRST_STATE <= state < len(self.ahead) and not math.isnan(self.ahead[state])

    def returns(self, graph: Graph) -> Floats:
        return returns(graph, self.ahead, self.discount, self.fallback)

    def q(self, graph: Graph) -> Floats:
        """The Q of each state-action pair in `graph`, which may be any part of the whole graph."""
        return means(graph, self.returns(graph))

    def averages(self) -> Floats:
        """Each state's Q, averaged over the actions as they were taken. It is NaN where nobody acted."""
        graph, averages = self.graph.whole, np.full(len(self.ahead), np.nan)
        totals = sums(graph.weight * self.q(graph), graph.pair_starts)
        averages[graph.states] = totals / sums(graph.weight, graph.pair_starts)
        return averages

    def std_errors(self, graph: Graph) -> Floats:
        """The standard error of Q, σ/√n, for each state-action pair in `graph`."""
        scatter, freedom = self.summary.scatter[graph.states], self.summary.freedom[graph.states]
        return np.sqrt((scatter / np.maximum(freedom, 1))[graph.pair_owner] / graph.sample)

    def exploring_bonus(self, graph: Graph) -> Floats:
        """The standard error of each pair's Q, with the whole policy's variance as a prior.

        The prior allows that a state which has never varied may yet do so.
        """
        scatter, freedom = self.summary.scatter[graph.states], self.summary.freedom[graph.states]
        return np.sqrt(((scatter + self._pooled_variance) / (freedom + 1))[graph.pair_owner] / graph.sample)

    @cached_property
    def _pooled_variance(self) -> float:
        return float(self.summary.scatter.sum() / max(self.summary.freedom.sum(), 1))

    def options(self, states: list[int]) -> dict[int, list[Option]]:
        """The actions that were tried in each of `states`. A state where nobody acted is left out."""
        graph = self.graph.select(np.array(states, np.int64))
        options = self.options_in(graph)
        starts = graph.pair_starts.tolist()
        return {state: options[starts[i] : starts[i + 1]] for i, state in enumerate(graph.states.tolist())}

    def options_in(self, graph: Graph) -> list[Option]:
        figures = self.figures(graph)
        return list(map(figures.at, range(len(graph.action))))

    def figures(self, graph: Graph) -> Options:
        """The `Options` of all state-action pairs in `graph`, which may be any part of the whole graph."""
        returns, wary = self.returns(graph), self.wary
        q = trusted_q = means(graph, returns)
        if wary is not self:
            unpaid = wary.graph.select(graph.states)
            # The two may list their states in different orders.
            order = np.argsort(unpaid.states)
            returns = wary.returns(unpaid.take(order[unpaid.states[order].searchsorted(graph.states)]))
            trusted_q = means(graph, returns)
        errors = wary.std_errors(graph)
        worst, best = (
            reduce_runs(bound, returns, graph.outcome_starts) for bound in (np.minimum, np.maximum)
        )
        own = graph.action, q, graph.mean_reward, graph.count, graph.support
        return Options(*own, errors, trusted_q - errors, worst, best, graph.newest, graph.evidence)

    def updated(self, states: Ints, replacement: Graph, size: int) -> "Values":
        """New converged values, after `states` are replaced by those of `replacement`.

        `states` must be in ascending order. `size` is the new count of state numbers.
        """
        graph = self.graph.replacing(states, replacement)
        version = Version([self.ahead, *self.summary], [np.nan, *_BLANK], size, self.version)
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
                version.changed(np.concatenate(changed))
                return replace(
                    self, graph=graph, ahead=ahead, known_summary=summary, residual=residual, version=version
                )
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
        return Values(graph=layered, discount=discount, ahead=ahead, optimal=not observed and horizon is None)
    system = equations(graph, given, discount, observed=observed)
    if horizon is not None:
        x = solver.sweep(system, horizon - 1)
        ahead[graph.states] = x[: system.first_fallback]
        fallback = np.full(len(given), np.nan)
        fallback[graph.states[system.fallback_of]] = x[system.first_fallback : -1]
        last_discount = discount if horizon > 1 else 0
        return Values(
            graph=layered, discount=last_discount, ahead=ahead, fallback=fallback, iterations=horizon
        )

    if start is not None:
        guess = np.nan_to_num(start[graph.states])
        start = np.concatenate([guess, np.minimum(guess[system.fallback_of], 0), [0]])
    scale = max(float(np.abs(graph.reward).max()), float(np.fmax.reduce(np.abs(given))))
    x, converged, iterations, residual = solver.solve(system, discount, scale, start if scale else None)
    ahead[graph.states] = x[: system.first_fallback]
    return Values(
        graph=layered,
        discount=discount,
        ahead=ahead,
        optimal=not observed,
        converged=converged,
        iterations=iterations,
        residual=residual,
    )
