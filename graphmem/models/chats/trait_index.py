"""The traits of a policy's chats, kept up to date."""

from dataclasses import replace

import numpy as np

from graphmem.chats.chat import Heard
from graphmem.models.chats.task_groups import grouped
from graphmem.models.chats.tokens import hashed, words
from graphmem.models.chats.traits import NO_REQUEST, UNGROUPED, Traits
from graphmem.models.index import Changed, Index, Rows
from graphmem.values import arrays
from graphmem.values.parts import Parts

_BYTES_OF_A_WORD = 80


class TraitIndex(Index):
    """It reads a chat again whenever one of its turns changes. `traits` is replaced, and never altered."""

    def __init__(self) -> None:
        self.traits = Traits.of([], np.empty(0, np.int64))
        # By state, the words of the requests that were last grouped. Each new chat is compared with those.
        self._words: dict[int, frozenset[int]] = {}

    @classmethod
    def stored(cls, parts: Parts) -> "TraitIndex":
        """An index that starts from the traits which an analysis stored."""
        index = cls()
        index.traits = Traits.load(parts)
        return index

    @property
    def nbytes(self) -> int:
        return self.traits.nbytes + _BYTES_OF_A_WORD * sum(map(len, self._words.values()))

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
        self.traits = self._with_tasks(traits, rows) if UNGROUPED in traits.task else traits

    def _with_tasks(self, traits: Traits, rows: Rows) -> Traits:
        """The traits with a task for each chat that has none yet."""
        asking, task = np.flatnonzero(traits.task != NO_REQUEST), traits.task.copy()
        states = rows.steps.log.state[arrays.find(rows.position, traits.position[asking])[0]].tolist()
        earlier, self._words = self._words, {}

        def words_of(run: int) -> frozenset[int]:
            if (state := states[run]) not in self._words:
                self._words[state] = earlier.get(state) or _words_of_request(rows.label(state))
            return self._words[state]

        task[asking] = grouped(task[asking], words_of)
        return replace(traits, task=task)


def _words_of_request(state: str) -> frozenset[int]:
    return frozenset(hashed(words(Heard.in_state(state).user or "")))
