"""A planner's costly habits: actions that it takes where a better one is known."""

from typing import NamedTuple

import numpy as np

from graphmem.chats.masks import GAP
from graphmem.records.figures import counted
from graphmem.records.identity import action_id
from graphmem.records.report_parts import Habit
from graphmem.replica.stored_log import StoredLog
from graphmem.report.excerpts import (
    action_label,
    clipped,
    common_at,
    excerpts,
    ids_at,
    state_labels,
    to_read,
)
from graphmem.report.keys import key
from graphmem.report.measures.regrets import regrets
from graphmem.report.runs import Runs
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

_LEAST_RUNS = 3
_QUOTE = 100


class Missteps(NamedTuple):
    """The steps that took an action though a better one is known, in ascending order of their `places`.

    The other columns are those of `Regrets`. A `state` may be a learned situation.
    """

    places: Ints
    state: Ints
    action: Ints
    best: Ints
    forgone: Floats
    is_sure: Mask

    def where(self, wanted: Mask) -> "Missteps":
        return Missteps._make(column[wanted] for column in self)


def missteps(runs: Runs, log: StoredLog) -> Missteps:
    def compute() -> Missteps:
        places = np.flatnonzero(~runs.is_turn)
        if not len(places):
            return Missteps(places, places, places, places, np.zeros(0), places > 0)
        chart, rows = log.model.chart(log, None), runs.rows[places]
        found = regrets(chart.values)
        pairs = chart.nodes(runs.steps.log.state[rows]) << 32 | runs.steps.log.action[rows]
        at, is_found = arrays.find(found.state << 32 | found.action, pairs)
        return Missteps._make([places[is_found], *(column[at[is_found]] for column in found)])

    return log.derived("missteps", compute)


def planner_habits(runs: Runs, log: StoredLog, chosen: Mask, most: int) -> tuple[list[Habit], str]:
    """Up to `most` costly habits of the `chosen` runs of a planner, and a summary of what was tested."""
    every = missteps(runs, log)
    taken = every.where(chosen[runs.run[every.places]])
    habits = _costliest(runs, taken.where(taken.is_sure), most)
    words = "No action is often taken where another is known to be better, by more than luck."
    if habits:
        words = "These actions are often taken where a better one is known. The cost is the value forgone."
    for hint in _costliest(runs, taken.where(~np.isin(taken.action, taken.action[taken.is_sure])), 1):
        words += (
            f" One to watch, which may be luck: {hint.description}, in {counted(hint.episodes, 'episode')}."
        )
    return habits, words


def _costliest(runs: Runs, taken: Missteps, most: int) -> list[Habit]:
    episodes = np.bincount(arrays.distinct(taken.action << 32 | runs.run[taken.places]) >> 32)
    costliest = np.argsort(-np.bincount(taken.action, taken.forgone), kind="stable")
    actions = costliest[episodes[costliest] >= _LEAST_RUNS][:most]
    return [_habit(runs, taken.where(taken.action == action)) for action in actions]


def _habit(runs: Runs, taken: Missteps) -> Habit:
    state = int(np.bincount(taken.state, taken.forgone).argmax())
    action, best = (
        runs.table.action_names[column[taken.state == state][0]] for column in (taken.action, taken.best)
    )
    label, others = state_labels(runs, [state])[state], len(arrays.distinct(taken.state)) - 1

    def quoted(text: str) -> str:
        return f"“{clipped(text, _QUOTE)}”"

    where = f"at {quoted(label)}" + f" and {counted(others, 'other state')}" * bool(others)
    if label == GAP:
        where = f"in {counted(others + 1, 'state')}"
    name, better = action_label(runs, action), action_label(runs, best)
    firsts = runs.firsts(taken.places)
    losses = np.bincount(runs.run[taken.places], taken.forgone)[runs.run[firsts]]
    read = to_read(runs, firsts, np.lexsort((-firsts, -losses)))
    return Habit(
        description=f"Choosing {quoted(name)} {where}",
        action=name,
        episodes=len(firsts),
        cost=float(losses.mean()),
        instead=f"{'Where it costs most, ' if others else 'There, '}{quoted(better)} works out better.",
        examples=ids_at(runs, read),
        excerpts=excerpts(runs, read, common_at(runs, firsts)),
        key=key("regret", action_id(runs.policy, action)),
        state=None if label == GAP else label,
    )
