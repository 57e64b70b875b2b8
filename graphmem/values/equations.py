"""The backup as sparse equations, which are quick to solve many times over."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask, Sources, sums
from graphmem.values.graph import Graph

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_GIVEN, _UNKNOWN = -1, -2
_WIDEST = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Equations:
    """The system x[i] = the highest, over unknown i's rows, of reward + later + Σ weight·x[column].

    The first unknowns are the graph's states. Those after them are the fallbacks for steps whose continuation
    nobody saw, one for each place in `fallback_of`, and are capped at 0. One more, last slot of x always
    holds 0. `later` is the part of a row that is constant but lies a step ahead, which matters under a
    horizon.
    """

    row_starts: Ints
    fallback_of: Ints
    reward: Floats
    later: Floats
    entry_starts: Ints
    column: Ints
    weight: Floats

    @property
    def size(self) -> int:
        return len(self.row_starts) - 1

    @property
    def first_fallback(self) -> int:
        return self.size - len(self.fallback_of)

    @property
    def is_deterministic(self) -> bool:
        return len(self.column) == len(self.reward)

    @cached_property
    def constant(self) -> Floats:
        return self.reward + self.later

    @cached_property
    def row_owner(self) -> Ints:
        return arrays.owners(self.row_starts)

    @cached_property
    def matrix(self) -> "csr_array[np.float64]":
        from scipy.sparse import csr_array  # Slow to import, and a deterministic log never needs it.

        parts = self.weight, self.column.astype(np.int32, copy=False), self.entry_starts.astype(np.int32)
        return csr_array(parts, shape=(len(self.reward), self.size + 1))

    @cached_property
    def least_leak(self) -> float:
        """The least share of a rise in all values that any row loses: one minus its total weight."""
        return 1 - float(np.asarray(self.matrix @ np.ones(self.size + 1)).max())

    @cached_property
    def sources(self) -> Sources:
        targets = self.column.astype(np.int64, copy=False)
        return Sources(self.row_owner[arrays.owners(self.entry_starts)], targets)

    def rows(self, x: Floats) -> Floats:
        """The value of each row, given the values `x` of the unknowns."""
        totals = x.take(self.column) * self.weight if self.is_deterministic else self.matrix @ x
        totals += self.constant
        return totals

    def largest(self, rows: Floats) -> Floats:
        """The largest of each unknown's `rows`, followed by 0 for the last slot."""
        x = np.empty(self.size + 1)
        if width := self._width:
            np.maximum(rows[::width], rows[width - 1 :: width], out=x[:-1])
            for place in range(1, width - 1):
                np.maximum(x[:-1], rows[place::width], out=x[:-1])
        else:
            x.fill(-np.inf)
            np.maximum.at(x, self.row_owner, rows)
        x[-1] = 0
        return x

    def highest(self, rows: Floats) -> Floats:
        """The next x: the largest of each unknown's `rows`, with the fallbacks capped at 0."""
        x = self.largest(rows)
        np.minimum(x[self.first_fallback :], 0, out=x[self.first_fallback :])
        return x

    def best_rows(self, rows: Floats, x: Floats) -> Ints:
        """The row that gave each unknown its value in `x`.

        The last slot, and fallbacks that are held at their cap, get -1, because they stay 0.
        """
        chosen = np.full(len(x), -1)
        if self._width and not len(self.fallback_of):
            places = np.zeros(self.size, np.uint8)
            for place in range(1, self._width):
                np.maximum(places, (rows[place :: self._width] == x[:-1]) * np.uint8(place), out=places)
            np.add(self.row_starts[:-1], places, out=chosen[:-1])
        else:
            winners = np.flatnonzero(rows == x.take(self.row_owner))
            chosen[self.row_owner[winners]] = winners
        return chosen

    def reaching(self, rows: Floats, bars: Floats) -> Mask:
        """Whether each of the `rows` is as high as its unknown's bar."""
        return rows >= (bars[:-1].repeat(self._width) if self._width else bars.take(self.row_owner))

    def owners_of(self, rows: Ints) -> Ints:
        return rows // self._width if self._width else self.row_owner[rows]

    @cached_property
    def _width(self) -> int:
        """The number of rows per unknown if all have the same few, as in most tabular tasks; otherwise 0."""
        width = len(self.reward) // self.size
        return width if width <= _WIDEST and (np.diff(self.row_starts) == width).all() else 0

    def highest_at(self, x: Floats, unknowns: Ints) -> Floats:
        """The values that one sweep from `x` would give to just these `unknowns`."""
        rows, row_starts = arrays.gather(self.row_starts, unknowns)
        entries, starts = (rows, None) if self.is_deterministic else arrays.gather(self.entry_starts, rows)
        terms = self.weight[entries] * x[self.column[entries]]
        totals = self.constant[rows] + (terms if starts is None else sums(terms, starts))
        best = arrays.reduce_runs(np.maximum, totals, row_starts)
        return np.where(unknowns >= self.first_fallback, np.minimum(best, 0), best)


def equations(graph: Graph, given: Floats, discount: float, *, observed: bool = False) -> Equations:
    """Build the equations whose solution is the values of the states in `graph`.

    `given` has the values of the state numbers outside the graph, or NaN. `observed` averages over the
    actions as they were taken, instead of choosing the best.
    """
    states, starts, pair = len(graph.states), graph.outcome_starts, graph.outcome_pair
    # A sparse matrix reads short indexes sooner, and `take` long ones.
    index = np.int64 if len(graph.next) == len(graph.action) else np.int32
    place: Ints = np.where(np.isnan(given), _UNKNOWN, _GIVEN).astype(index)
    place[graph.states] = np.arange(states)
    column: Ints = place.take(graph.next)
    outside = np.flatnonzero(column < 0)
    fixed = outside[column[outside] == _GIVEN]
    constant = np.zeros(len(column))
    constant[fixed] = given[graph.next[fixed]]
    flow, reward, row_starts = graph.share, graph.mean_reward - graph.allowance, graph.pair_starts

    nothing = np.empty(0, np.int64)
    fallback_of, known_pairs, known_outcomes = nothing, nothing, nothing
    known_flow = known_reward = np.empty(0)
    if len(fixed) < len(outside):
        unknown, owner, flow = column == _UNKNOWN, graph.pair_owner[pair], graph.flow

        needs, knows = np.zeros(states, bool), np.zeros(states, bool)
        needs[owner[unknown & (flow > 0)]] = True
        knows[owner[~unknown]] = True
        has_fallback = needs & knows
        fallback_of = np.flatnonzero(has_fallback)
        guessed = np.flatnonzero(unknown)
        falls_back = has_fallback[owner[guessed]]
        column[guessed] = np.where(falls_back, states + fallback_of.searchsorted(owner[guessed]), -1)
        constant[guessed] = np.where(falls_back, 0, np.minimum(0, graph.reward[guessed]))

        # A fallback's rows are its state's pairs, over their known outcomes alone.
        known_outcomes = np.flatnonzero(has_fallback[owner] & ~unknown)
        known_starts = arrays.runs_of(pair[known_outcomes])
        known_pairs = pair[known_outcomes[known_starts[:-1]]]
        known_flow = graph.share[known_outcomes]
        known_flow = known_flow / sums(known_flow, known_starts)[arrays.owners(known_starts)]
        known_reward = sums(known_flow * graph.reward[known_outcomes], known_starts)

    if observed:
        taken = graph.weight / sums(graph.weight, row_starts)[graph.pair_owner]
        flow, reward = flow * taken[pair], sums(reward * taken, row_starts)
        starts, row_starts = starts[row_starts], np.arange(states + 1)
    if len(fallback_of):
        row_starts = np.append(row_starts[:-1], len(reward) + arrays.runs_of(graph.pair_owner[known_pairs]))
        starts = np.append(starts[:-1], len(column) + arrays.runs_of(pair[known_outcomes]))
        column, constant = (
            np.append(column, column[known_outcomes]),
            np.append(constant, constant[known_outcomes]),
        )
        flow, reward = np.append(flow, known_flow), np.append(reward, known_reward)

    weight, outside = discount * flow, np.flatnonzero(column < 0) if len(fallback_of) else outside
    later = sums(weight * constant, starts) if constant[outside].any() else np.zeros(len(reward))
    column[outside], weight[outside] = len(row_starts) - 1, 0
    return Equations(
        row_starts=row_starts,
        fallback_of=fallback_of,
        reward=reward,
        later=later,
        entry_starts=starts,
        column=column,
        weight=weight,
    )
