"""The traits of a policy's chats, kept up to date."""

from dataclasses import replace

import numpy as np

from graphmem.chats.chat import Heard
from graphmem.models.chats.task_groups import grouped
from graphmem.models.chats.traits import NO_REQUEST, UNGROUPED, Traits
from graphmem.models.index import Changed, Index, Rows
from graphmem.values import arrays
from graphmem.values.parts import Parts


class TraitIndex(Index):
    """It reads a chat again whenever one of its turns changes. `traits` is replaced, and never altered."""

    def __init__(self) -> None:
        self.traits = Traits.of([], np.empty(0, np.int64))

    @classmethod
    def stored(cls, parts: Parts) -> "TraitIndex":
        """An index that starts from the traits which an analysis stored."""
        index = cls()
        index.traits = Traits.load(parts)
        return index

    @property
    def nbytes(self) -> int:
        return self.traits.nbytes

    def update(self, rows: Rows, changed: Changed) -> None:
        traits, episode, position = self.traits, rows.steps.episode, rows.position
        row, is_here = arrays.find(position, traits.position)
        is_here[is_here] = rows.turns[row[is_here]]
        # A chat that lost a turn reads differently. Stored traits may know turns that the table never had.
        is_touched = ~is_here
        is_touched[is_here] = changed.rows[row[is_here]]
        bereft = episode[row[is_here & np.isin(traits.chat, traits.chat[is_touched])]]
        stale = rows.turns & arrays.among(episode, np.append(changed.episodes, bereft))
        gone = np.append(position[stale], traits.position[~is_here])
        if len(gone):
            traits = traits.replacing(gone, Traits.of(rows.chats(arrays.distinct(episode[stale])), position))
        self.traits = _with_tasks(traits, rows)


def _with_tasks(traits: Traits, rows: Rows) -> Traits:
    """The traits with a task for each chat that has none yet."""
    if UNGROUPED not in traits.task:
        return traits
    asking, task = np.flatnonzero(traits.task != NO_REQUEST), traits.task.copy()
    states = rows.steps.log.state[arrays.find(rows.position, traits.position[asking])[0]].tolist()
    task[asking] = grouped(task[asking], lambda run: Heard.in_state(rows.label(states[run])).user or "")
    return replace(traits, task=task)
