"""The rules by which `act` leaves a loop, and by which it explores."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import END, FIRST_STATE, Graph
from graphmem.values.lookahead import nothing_ahead
from graphmem.values.solver import TOLERANCE

TRIES_UNDER_CHANCE = 3
# An episode gives up on an action that has never helped after this many tries.
PATIENCE = 3
# Where advice ignores the state, an action is futile if it helps less than this share as often as others do.
FUTILE, _ENOUGH_TRIES = 0.5, 20


class Record(NamedTuple):
    """What is on record, right now, for one action in one state."""

    tries: int
    in_episode: int
    mean_reward: float
    varied: bool


def guard_loop(
    preferred: Sequence[str], records: Mapping[str, Record], q: Mapping[str, float], discount: float
) -> str:
    """The first of the `preferred` actions among those that this episode has repeated least.

    An action that is worth less than staying in the loop is passed over. `q` has the Q of each tried action.
    """

    def repeats(action: str) -> int:
        record = records.get(action)
        return record.in_episode if record and not record.varied else 0

    first = preferred[0]
    if not repeats(first):
        return first
    staying = min(0, records[first].mean_reward / (1 - discount))
    # An action that only waits is worth just what staying is, and rounding must not bar it.
    floor = staying * (1 + 1e-6)
    return min((action for action in preferred if action == first or q.get(action, 0) >= floor), key=repeats)


def has_helped(values: Values, states: Ints, action: int) -> bool:
    """Whether `action` ever paid in `states`, or led to a state or an end worth more than they are."""
    graph = values.graph.select(states)
    return bool(_helps(values, graph)[graph.action[graph.outcome_pair] == action].any())


def helpfulness(values: Values) -> Floats:
    """By action: how often it has helped, over how often any step did. It is NaN with few tries."""
    graph = values.graph.whole
    helped = np.bincount(graph.action[graph.outcome_pair], _helps(values, graph) * graph.seen)
    tries = np.bincount(graph.action, graph.count)
    usual = max(helped.sum(), 1) / max(tries.sum(), 1)
    return np.where(tries >= _ENOUGH_TRIES, helped / np.maximum(tries, 1) / usual, np.nan)


def _helps(values: Values, graph: Graph) -> Mask:
    here = values.ahead[graph.states][graph.pair_owner[graph.outcome_pair]]
    reached = np.where(graph.next == END, graph.reward, values.ahead[graph.next])
    return np.asarray((graph.reward > 0) | (reached > here + 2 * TOLERANCE * np.abs(here)))


def short_of_tries(tries: Mapping[str, int], visits: int, chance: bool) -> list[str]:
    """The actions with the fewest `tries` if they are due another try, and otherwise none."""
    least = min(tries.values())
    is_due = least < math.log(visits) / 2 or (chance and least < TRIES_UNDER_CHANCE)
    return [action for action, count in tries.items() if is_due and count == least]


def optimistic_values(values: Values, offered: Ints) -> Values:
    """Values for exploring, in which a state that has something left to try is worth more than any other.

    `offered` has `state << 32 | action` for each action that was recorded as valid.
    """
    graph = values.graph.whole
    enough = graph.count >= (TRIES_UNDER_CHANCE if graph.varied.any() else 1)
    pairs = graph.keys
    is_open = np.isnan(values.ahead)
    is_open[pairs[~enough] >> 32] = True
    is_open[offered[~arrays.find(pairs, offered)[1]] >> 32] = True
    is_open[:FIRST_STATE] = False

    given = nothing_ahead(len(is_open))
    given[is_open] = max(values.q_range[1], 0) + (values.scale or 1)
    explored = graph.take(np.flatnonzero(~is_open[graph.states]))
    return back_up(explored, given, values.discount)
