"""Lucky loops: loops that seem to pay for ever because of a reward that was seen only once."""

from dataclasses import replace

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import END, Graph
from graphmem.values.layers import LayeredGraph

_LONGEST_LOOP = 32


def on_lucky_loops(graph: LayeredGraph, onward: Ints, is_lucky: Mask) -> Ints:
    """The lucky states whose best actions go round a loop, in ascending order.

    `onward` and `is_lucky` are the columns of a `Summary`. A state that can reach no end is left out, because
    a loop is all that it has.
    """
    states = _on_loops(onward, np.flatnonzero(is_lucky))
    return states[_can_end(graph, len(onward))[states]] if len(states) else states


def _on_loops(onward: Ints, states: Ints) -> Ints:
    """The `states` that following `onward` leads back to, in ascending order."""
    found, reached = [states[:0]], states
    for _ in range(_LONGEST_LOOP):
        reached = onward[reached]
        found.append(states[reached == states])
        goes_on = (reached != states) & (reached != END)
        states, reached = states[goes_on], reached[goes_on]
        if not len(states):
            break
    return np.sort(np.concatenate(found))


def _can_end(graph: LayeredGraph, size: int) -> Mask:
    """Whether an end can be reached from each of `size` state numbers."""
    can_end, frontier = np.zeros(size, bool), np.array([END])
    while len(frontier):
        frontier = graph.sources(frontier)
        frontier = frontier[~can_end[frontier]]
        can_end[frontier] = True
    return can_end


def unpaid(graph: Graph, onward: Ints) -> Graph:
    """A copy of `graph` in which the lucky steps along `onward` pay nothing.

    A lucky step that stays in its state costs what the state's worst action does, so that it loses to a
    costly end too. But if the other actions were seen no more often, it keeps its one reward and then ends.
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
