"""Loops that seem to pay for ever, on the strength of one sight."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import END, Graph

if TYPE_CHECKING:
    from graphmem.values.backup import Values

_LONGEST_LOOP = 32
# Behind one lucky loop there may be another, and each round costs a backup.
_MOST_ROUNDS = 8


def without_lucky_loops(values: "Values") -> "Values":
    """The values if such loops did not pay. Where no way leads to an end, a loop is all there is."""
    for _ in range(_MOST_ROUNDS):
        states = _on_loops(values.summary.onward, np.flatnonzero(values.summary.is_lucky))
        if not len(states) or not len(states := states[_can_end(values)[states]]):
            break
        part = values.graph.whole.select(states)
        values = values.updated(states, _unpaid(part, values.summary.onward), len(values.ahead))
    return values


def _on_loops(onward: Ints, states: Ints) -> Ints:
    """Those of `states` to which `onward` comes back, ascending."""
    found, reached = [states[:0]], states
    for _ in range(_LONGEST_LOOP):
        reached = onward[reached]
        found.append(states[reached == states])
        goes_on = (reached != states) & (reached != END)
        states, reached = states[goes_on], reached[goes_on]
        if not len(states):
            break
    return np.sort(np.concatenate(found))


def _can_end(values: "Values") -> Mask:
    can_end, frontier = np.zeros(len(values.ahead), bool), np.array([END])
    while len(frontier):
        frontier = values.graph.sources(frontier)
        frontier = frontier[~can_end[frontier]]
        can_end[frontier] = True
    return can_end


def _unpaid(graph: Graph, onward: Ints) -> Graph:
    """A step that stays in place costs what the state's worst does, so that it loses to a costly end too.

    But where the other actions were seen no more often, it keeps its one reward, and nothing after it.
    """
    owner = graph.pair_owner[graph.outcome_pair]
    state, starts = graph.states[owner], graph.pair_starts
    is_lucky = (graph.count[graph.outcome_pair] == 1) & (graph.reward > 0) & (graph.next == onward[state])
    stays = is_lucky & (graph.next == state)
    pays_once = stays & (arrays.reduce_runs(np.maximum, graph.count, starts) == 1)[owner]
    worst = np.minimum(arrays.reduce_runs(np.minimum, graph.mean_reward, starts), 0)
    reward = np.where(is_lucky & ~pays_once, worst[owner] * stays, graph.reward)
    mean_reward = arrays.sums(graph.share * reward, graph.outcome_starts)
    return replace(graph, next=np.where(pays_once, END, graph.next), reward=reward, mean_reward=mean_reward)
