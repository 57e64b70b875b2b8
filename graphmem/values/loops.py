"""Loops that gain. A plain backup goes round them for ever, however seldom the log did.

Here a loop is cut at one step. That step goes on as it was seen to, but with the chance 1/n it leads to the
values of the graph without the loop, where n is the number of rounds on record. So n more are expected.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphmem.values import arrays, chains
from graphmem.values.arrays import Floats, Ints, Mask, reduce_runs, sums
from graphmem.values.backup import Values
from graphmem.values.graph import END, FIRST_STATE, Graph

# Rounds are counted over this many times the discount's own horizon. A loop with more on record stands.
_FORESIGHT = 10
# Behind one loop there may be another, and each costs a backup. After so many, all others are cut at once.
_ONE_BY_ONE = 3
_ROUNDING = 1e-9


class Limited(NamedTuple):
    """Values whose loops are limited, and a state of each loop that the best actions went round before."""

    values: Values
    roots: Ints


class _Cuts(NamedTuple):
    """Pairs, as ascending keys, and the number of rounds that each is trusted for."""

    keys: Ints
    rounds: Floats

    def then(self, later: "_Cuts") -> "_Cuts":
        keys, firsts = np.unique(np.append(self.keys, later.keys), return_index=True)
        return _Cuts(keys, np.append(self.rounds, later.rounds)[firsts])


_NO_CUTS = _Cuts(np.empty(0, np.int64), np.empty(0))


def limited(values: Values, roots: Ints | None) -> Limited:
    """The values if no loop pays for more rounds than are on record. They are `values` if none would.

    Only the loops that the best actions reach from `roots` are sought, or all for `None`.
    """
    spent, cuts, firsts, size = values, _NO_CUTS, _NO_CUTS.keys, len(values.ahead)
    for attempt in range(_ONE_BY_ONE + 1):
        found, is_inside = _overused(spent, roots)
        if not len(found.keys):
            break
        if attempt < _ONE_BY_ONE:
            part = _without(spent.graph.select(found.keys >> 32).in_order(), found.keys, is_inside)
        else:
            found, part = _all_unpaid(spent.graph.whole, found.keys >> 32)
        firsts = firsts if attempt else part.states
        spent, cuts = spent.updated(part.states, part, size), cuts.then(found)
        roots = spent.changed
    if spent is values:
        return Limited(values, firsts)
    part = values.graph.select(arrays.distinct(cuts.keys >> 32)).in_order()
    return Limited(values.updated(part.states, _leaking(part, cuts, spent), size), firsts)


def _overused(values: Values, roots: Ints | None) -> tuple[_Cuts, Mask]:
    """A cut for each loop that the best actions would go round more often than the log did, for a gain.

    It also gives, by state number, whether a state is on one of those loops.
    """
    summary, nothing = values.summary, (_NO_CUTS, np.empty(0, bool))
    if not (summary.pays.any() and summary.turns_back.any()):
        return nothing
    roots = np.flatnonzero(summary.turns_back) if roots is None else roots
    chain = chains.chain_from(values, roots)
    if not (summary.pays[chain.states].any() and summary.turns_back[chain.states].any()):
        return nothing
    source, (target, is_known) = chain.outcome_pair, arrays.find(chain.states, chain.next)
    links = source[is_known], target[is_known], len(chain.states)
    if not chains.may_have_cycle(*links):
        return nothing
    loop = chains.components(*links)
    stays = is_known & (loop[source] == loop[target])
    members = np.flatnonzero(arrays.among(loop, loop[source[stays & (chain.reward > 0)]]))
    if not len(members):
        return nothing

    kept = np.flatnonzero(stays & arrays.find(members, source)[1])
    rows, columns = members.searchsorted(target[kept]), members.searchsorted(source[kept])
    patience, flow, loop = 1 - (1 - values.discount) / _FORESIGHT, chain.flow[kept], loop[members]
    visits = chains.solve(rows, columns, patience * flow, 1 / np.bincount(loop)[loop])
    earned = visits[columns] * flow * chain.reward[kept]
    gain, turnover = (np.bincount(loop[columns], each)[loop] for each in (earned, np.abs(earned)))
    use, overuse = visits / chain.sample[members], np.zeros(loop.max() + 1)
    np.maximum.at(overuse, loop, use)
    cut = np.flatnonzero((gain > _ROUNDING * turnover) & (overuse[loop] > 1 + _ROUNDING))
    if not len(cut):
        return nothing

    # The cut is where there is a way out, at the step that was seen least, or else seen last.
    states, whole = chain.states[members[cut]], values.graph.select(chain.states[members[cut]]).in_order()
    can_leave = np.bincount(columns, flow, len(members))[cut] < 1 - _ROUNDING
    preference = chain.evidence[members[cut], 0], use[cut].round(6), can_leave, np.diff(whole.pair_starts) > 1
    order = cut[np.lexsort((*preference, loop[cut]))]
    chosen = np.sort(order[arrays.runs_of(loop[order])[1:] - 1])
    is_inside = np.zeros(len(values.ahead), bool)
    is_inside[states] = True
    rounds = np.maximum(visits[chosen] / overuse[loop[chosen]], 1)
    return _Cuts(chain.keys[members[chosen]], rounds), is_inside


def _without(graph: Graph, keys: Ints, is_inside: Mask) -> Graph:
    """The states of `graph` without those pairs. One that has no other waits, unpaid, until it leaves."""
    is_cut, owner = arrays.find(keys, graph.keys)[1], graph.pair_owner[graph.outcome_pair]
    is_alone = np.diff(graph.pair_starts) == 1
    waits = is_alone[owner] & is_inside[graph.next]
    waiting = _repaid(graph, graph.reward * ~waits, np.where(waits, graph.states[owner], graph.next))
    return waiting.only(np.flatnonzero(~is_cut | is_alone[graph.pair_owner]))


def _all_unpaid(graph: Graph, states: Ints) -> tuple[_Cuts, Graph]:
    """Cuts at every paid step on a loop from which `states` can be reached, and their states unpaid."""
    owner, (target, is_known) = graph.pair_owner[graph.outcome_pair], arrays.find(graph.states, graph.next)
    region = chains.components(owner[is_known], target[is_known], len(graph.states))
    pays = is_known & (graph.reward > 0) & (region[owner] == region[target])
    # Their loss may make a loop elsewhere the best, so the regions that lead to them are cut too.
    pays &= _leading_to(graph, states)[owner]
    pairs = arrays.distinct(graph.outcome_pair[pays])
    unpaid = _repaid(graph, graph.reward * ~pays, graph.next)
    return _Cuts(graph.keys[pairs], graph.sample[pairs]), unpaid.take(arrays.distinct(owner[pays]))


def _leading_to(graph: Graph, states: Ints) -> Mask:
    """Which of the graph's states have a way to any of those."""
    is_found = np.zeros(len(graph.states), bool)
    while len(states):
        places = graph.states.searchsorted(states)
        states = states[~is_found[places]]
        is_found[places] = True
        states = arrays.distinct(graph.sources.of(states))
    return is_found


def _repaid(graph: Graph, reward: Floats, next: Ints) -> Graph:
    mean_reward = sums(graph.share * reward, graph.outcome_starts)
    return replace(graph, reward=reward, next=next, mean_reward=mean_reward)


def _leaking(graph: Graph, cuts: _Cuts, spent: Values) -> Graph:
    """The states of `graph`, in which each cut pair may also end at once, with its return under `spent`."""
    place, is_cut = arrays.find(cuts.keys, graph.keys)
    pair, owner = graph.outcome_pair, graph.pair_owner
    leak = np.where(is_cut, 1 / cuts.rounds[place], 0)[pair] * (graph.next >= FIRST_STATE)
    parting = spent.returns(graph)
    # One sight of a gain is no reason to put off an action that is better known.
    is_fluke = (graph.count == 1) & (reduce_runs(np.maximum, graph.count, graph.pair_starts)[owner] > 1)
    parting = np.where(is_fluke[pair], np.minimum(parting, spent.ahead[graph.states[owner[pair]]]), parting)

    share = np.append(graph.share * leak, graph.share * (1 - leak))
    kept = np.flatnonzero(share > _ROUNDING * np.tile(graph.share, 2))
    kept = kept[np.argsort(np.tile(pair, 2)[kept], kind="stable")]
    both = replace(
        graph,
        outcome_starts=arrays.runs_of(np.tile(pair, 2)[kept]),
        share=share[kept],
        seen=np.tile(graph.seen, 2)[kept],
    )
    next = np.append(np.full(len(pair), END), graph.next)
    return _repaid(both, np.append(parting, graph.reward)[kept], next[kept])
