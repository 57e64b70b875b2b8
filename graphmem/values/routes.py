"""Routes to a goal: the likeliest to arrive; of those, the best paid; and of those, the shortest."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from graphmem.values import arrays, chains
from graphmem.values.arrays import Floats, Ints, Mask, reduce_runs, sums
from graphmem.values.graph import END, FIRST_STATE, UNFINISHED, Graph
from graphmem.values.summary import best_pairs

# Each step costs this share of the usual reward too, so that no route dawdles where steps are free.
_TOLL = 1e-7
_SAME_CHANCE = 1e-9
_MOST_ROUNDS = 200
_REMEMBERED = 4


class Route(NamedTuple):
    """The `pairs` of the likeliest path that arrives, and the states that each leads to on it.

    `chance` is that of arriving by any path, and `chain` has the pair to take in each state on any of them.
    """

    pairs: Ints
    reached: Ints
    chance: float
    chain: Ints


class _Solution(NamedTuple):
    """By state number: the pair to take or else -1, the chance of arriving, and the reward to expect."""

    chosen: Ints
    chance: Floats
    worth: Floats
    pay: Floats  # By pair: the reward that it counts with.


class Roads:
    """A graph whose states ascend, made ready for routes. Its states' numbers are under `size`."""

    def __init__(self, graph: Graph, size: int) -> None:
        self.graph, self.size = graph, size
        usual = np.abs(graph.mean_reward[graph.mean_reward != 0])
        self._usual = float(np.median(usual[:: 1 + len(usual) // 1000])) if len(usual) else 1.0
        self._pay = graph.mean_reward - _TOLL * self._usual
        self._cost = np.maximum(-graph.mean_reward, 0) + _TOLL * self._usual
        self._owner = graph.states[graph.pair_owner]
        self._ways = np.flatnonzero(graph.next != UNFINISHED)
        self._solved: dict[bytes, _Solution] = {}
        self._searched: dict[bytes, Ints] = {}

    def route(self, start: int, goals: Ints, first: Mask | None = None) -> Route | None:
        """The best route from `start` to any of `goals`, or `None` if there is none. It may have no steps.

        `first` says which actions, by number, the first step may take.
        """
        if start in goals:
            return Route(goals[:0], goals[:0], 1.0, goals[:0])
        place, is_acted_in = arrays.find(self.graph.states, np.array([start]))
        if not is_acted_in[0]:
            return None
        if first is None and not self._may_gain(goals):
            path = self._shortest(start, goals)
            if path is None:
                return None
            # No way that trusts to luck can cost less than the shortest would with luck on its side.
            if self._is_sure[pairs := self._pairs_along(path[:-1], path[1:])].all():
                return Route(pairs, path[1:], 1.0, np.sort(pairs))
        own = np.arange(*self.graph.pair_starts[place[0] : place[0] + 2])
        return self._by_chance(own if first is None else own[first[self.graph.action[own]]], goals)

    def _may_gain(self, goals: Ints) -> bool:
        """Whether a step that pays could be part of a route to those goals."""
        return bool(
            len(self._paid_into)
            and (self._is_acted_in[self._paid_into].any() or np.isin(goals, self._paid_into).any())
        )

    @cached_property
    def _paid_into(self) -> Ints:
        graph = self.graph
        return arrays.distinct(graph.next[graph.mean_reward[graph.outcome_pair] > 0])

    @cached_property
    def _is_acted_in(self) -> Mask:
        return np.bincount(self.graph.states, minlength=self.size) > 0

    @cached_property
    def _is_sure(self) -> Mask:
        """Whether each pair has always led to one state."""
        graph = self.graph
        known = np.where(graph.next == UNFINISHED, self.size, graph.next)
        highest = reduce_runs(np.maximum, graph.next * (graph.next != UNFINISHED), graph.outcome_starts)
        return np.asarray(reduce_runs(np.minimum, known, graph.outcome_starts) == highest)

    @cached_property
    def _links(self) -> tuple[Ints, Ints, "csr_array[np.float64]"]:
        """For each two states, the cheapest pair from one to the other: keys, pairs and a backward matrix."""
        pairs = self.graph.outcome_pair[self._ways]
        keys = self.graph.next[self._ways] << 32 | self._owner[pairs]
        order = np.lexsort((-self.graph.count[pairs], ~self._is_sure[pairs], self._cost[pairs], keys))
        order = order[arrays.runs_of(keys[order])[:-1]]
        keys, pairs = keys[order], pairs[order]
        starts = arrays.starts_of(np.bincount(keys >> 32, minlength=self.size))
        parts = self._cost[pairs], (keys & 0xFFFFFFFF).astype(np.int32), starts.astype(np.int32)
        return keys, pairs, csr_array(parts, shape=(self.size, self.size))

    def _pairs_along(self, sources: Ints, targets: Ints) -> Ints:
        keys, pairs, _ = self._links
        return np.asarray(pairs[keys.searchsorted(targets << 32 | sources)])

    def _shortest(self, start: int, goals: Ints) -> Ints | None:
        """The states on the cheapest path to a goal, if every step could choose its outcome."""
        onward = self._toward(goals)
        return _followed(onward, start) if onward[start] >= 0 else None

    def _toward(self, goals: Ints) -> Ints:
        """For each state, the next one on its cheapest path to a goal. It is negative where there is none."""
        if (found := self._searched.get(key := goals.tobytes())) is None:
            found = np.asarray(
                dijkstra(self._links[2], indices=goals, min_only=True, return_predecessors=True)[1]
            )
            self._searched = dict([*self._searched.items(), (key, found)][-_REMEMBERED:])
        return found

    def _by_chance(self, firsts: Ints, goals: Ints) -> Route | None:
        graph, (chosen, chance, worth, pay) = self.graph, self._solution(goals)
        chances, worths = self._ahead(chance)[firsts], (pay + self._ahead(worth))[firsts]
        if not len(firsts) or chances.max() <= 0:
            return None
        is_safest = chances >= chances.max() * (1 - _SAME_CHANCE)
        first = firsts[np.where(is_safest, worths, -np.inf).argmax()]
        first = own if (own := chosen[self._owner[first]]) in firsts else first

        pairs = chosen[chosen >= 0]
        ways = arrays.gather(graph.outcome_starts, pairs)[0]
        ways = ways[graph.flow[ways] > 0]
        # An older SciPy searches only graphs with 32-bit indices.
        ends = graph.next[ways].astype(np.int32), self._owner[graph.outcome_pair[ways]].astype(np.int32)
        odds = csr_array((graph.flow[ways], ends), shape=(self.size, self.size))
        odds.data = _TOLL - np.log(np.minimum(odds.data, 1))
        surprise, onward, _ = dijkstra(odds, indices=goals, min_only=True, return_predecessors=True)
        own_ways = slice(*graph.outcome_starts[first : first + 2])
        nexts, at = np.unique(graph.next[own_ways], return_inverse=True)
        likeliest = nexts[(np.log(np.bincount(at, graph.flow[own_ways]) + 1e-300) - surprise[nexts]).argmax()]
        path = _followed(np.asarray(onward), int(likeliest))
        is_on_a_path = np.isfinite(dijkstra(odds.T, indices=nexts, min_only=True, unweighted=True))
        chain = pairs[is_on_a_path[self._owner[pairs]]]
        return Route(np.append(first, chosen[path[:-1]]), path, min(float(chances.max()), 1), chain)

    def _solution(self, goals: Ints) -> _Solution:
        if (found := self._solved.get(key := goals.tobytes())) is None:
            found = self._solve(goals)
            self._solved = dict([*self._solved.items(), (key, found)][-_REMEMBERED:])
        return found

    def _solve(self, goals: Ints) -> _Solution:
        """Policy iteration from the shortest paths: first for the chance of arriving, then for the reward."""
        graph, onward = self.graph, self._toward(goals)
        states, chosen = np.flatnonzero(onward >= 0), np.full(self.size, -1)
        chosen[states] = self._pairs_along(states, onward[states].astype(np.int64))
        at_goal, can_arrive = (
            np.bincount(goals, minlength=self.size).clip(max=1) * 1.0,
            onward[self._owner] >= 0,
        )

        chosen, chance = self._improved(chosen, np.zeros(len(self._pay)), at_goal, can_arrive, _SAME_CHANCE)
        is_safest = can_arrive & (self._ahead(chance) >= chance[self._owner] * (1 - 10 * _SAME_CHANCE))
        least, pay = _TOLL / 2 * self._usual, self._pay
        try:
            best, worth = self._improved(chosen, pay, 0 * at_goal, is_safest, least)
        except _Endless:
            # A loop gains, so no reward counts that could be had again.
            source = self._owner[graph.outcome_pair]
            region = chains.components(
                source[chosen[source] >= 0], graph.next[chosen[source] >= 0], self.size
            )
            recurs = reduce_runs(np.logical_or, region[source] == region[graph.next], graph.outcome_starts)
            pay = np.where(recurs, -self._cost, pay)
            best, worth = self._improved(chosen, pay, 0 * at_goal, is_safest, least)
        return _Solution(best, chance, worth, pay)

    def _improved(
        self, chosen: Ints, pay: Floats, given: Floats, is_allowed: Mask, least: float
    ) -> tuple[Ints, Floats]:
        """The best allowed pairs and their totals, by changes that each gain more than `least`."""
        graph, states = self.graph, np.flatnonzero(chosen >= 0)
        chosen, totals, place = chosen.copy(), given.copy(), np.full(self.size, -1)
        place[states], could_loop = np.arange(len(states)), bool((pay > 0).any())
        for rounds in range(1, _MOST_ROUNDS + 1) if len(states) else ():
            ways, starts = arrays.gather(graph.outcome_starts, chosen[states])
            row, column, flow = arrays.owners(starts), place[graph.next[ways]], graph.flow[ways]
            stays = column >= 0
            if could_loop and _has_trap(row, column, flow):
                raise _Endless
            constant = pay[chosen[states]] + sums(flow * given[graph.next[ways]], starts)
            totals[states] = chains.solve(row[stays], column[stays], flow[stays], constant)
            q = np.where(is_allowed, pay + self._ahead(totals), -np.inf)
            best = best_pairs(graph, q)
            here = totals[graph.states]
            better = best[q[best] > here + least + 1e-11 * np.abs(here)]
            if not len(better) or rounds == _MOST_ROUNDS:
                break
            chosen[self._owner[better]] = better
        return chosen, totals

    def _ahead(self, of_states: Floats) -> Floats:
        """For each pair, the mean of those figures over the states that it leads to."""
        return sums(self.graph.flow * of_states[self.graph.next], self.graph.outcome_starts)


class _Endless(Exception):
    """The chosen pairs go round a loop for ever."""


def _has_trap(row: Ints, column: Ints, flow: Floats) -> bool:
    """Whether some rows lead only to each other. A `column` of -1 is a way out."""
    stays = column >= 0
    region = chains.components(row[stays], column[stays], int(row.max()) + 1)
    leaves = (flow > 0) & (~stays | (region[row] != region[column]))
    return len(arrays.distinct(region[row[leaves]])) <= int(region.max())


def _followed(onward: Ints, state: int) -> Ints:
    path = [state]
    while (state := onward.item(state)) >= 0:
        path.append(state)
    return np.array(path, np.int64)


def on_its_own(graph: Graph, route: Route) -> tuple[Graph, Ints]:
    """The route's pairs as a graph that ends where the route does, and the state of each of its steps there.

    The states are numbered anew. The first step has one to itself, since a return there may go on otherwise.
    """
    chain, first = graph.only(route.chain), graph.only(route.pairs[:1])
    both, size = chain + first, len(chain.states)
    place, goes_on = arrays.find(chain.states, both.next)
    next = np.where(goes_on, FIRST_STATE + place, END)
    mean_reward = sums(both.flow * both.reward, both.outcome_starts)
    own = replace(
        both, states=FIRST_STATE + np.arange(size + 1), next=next, share=both.flow, mean_reward=mean_reward
    )
    return own, FIRST_STATE + np.append(size, chain.states.searchsorted(route.reached[:-1]))
