"""The trial of a policy that holds chats: precedents against the plain model, on tasks that neither saw."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from graphmem.engine.analysis.excerpt import Excerpt, Material
from graphmem.engine.analysis.header import ChatFigures
from graphmem.engine.analysis.holdout import MIN_GROUPS, HeldOut, Trial
from graphmem.engine.runtime.chat_slot import in_batches, read_chats
from graphmem.engine.runtime.stored_chats import StoredChats
from graphmem.learning.chats.features import user_words
from graphmem.learning.chats.model import ChatModel
from graphmem.learning.chats.stored import StoredChat
from graphmem.learning.chats.tasks import like_tasks
from graphmem.learning.model import Model
from graphmem.learning.ranking import Choice
from graphmem.question import Question, with_chat
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask


class ChatOutcome(NamedTuple):
    model: Model
    held_out: HeldOut
    figures: ChatFigures


def try_chats(
    trial: Trial, chats: StoredChats, others: Model, *, is_grouped: bool, progress: Callable[[float], None]
) -> ChatOutcome:
    """`others` is for the policy's plain steps. If it `is_grouped`, the caller has named the tasks."""
    ratings, steps = chats.ratings, trial.material.steps
    # A chat with no rating is neither a better nor a worse one.
    scored = steps.counted & ~(
        ratings.turns & np.isnan(ratings.of_episodes)[steps.episode] & bool(len(ratings.rated))
    )
    trial, tasks = replace(trial, scored=scored), None
    if not is_grouped:
        groups, is_placed = _by_task(trial.material, chats, trial.groups)
        tasks = len(arrays.distinct(groups[scored & is_placed]))
        if tasks >= MIN_GROUPS:
            trial = replace(trial, groups=groups, scored=scored & is_placed)
    ways = _Ways(trial.material, chats)
    messages, text, plain = trial.run_each([ways.with_messages, ways.text_alone, ways.plain], progress)
    model = ChatModel(others, with_messages=_holds(messages, plain), text_alone=_holds(text, plain))
    served = messages if model.with_messages and steps.settings.generalize else plain
    agreed = (each.agreement.graphmem.value if each.agreement else None for each in (messages, text, plain))
    return ChatOutcome(model, served, ChatFigures(tasks, *agreed))


def _holds(precedents: HeldOut, plain: HeldOut) -> bool:
    own, other = precedents.agreement, plain.agreement
    return own is None or other is None or own.graphmem.value >= other.graphmem.value


def _by_task(material: Material, chats: StoredChats, groups: Ints) -> tuple[Ints, Mask]:
    """For each row, the first row of its group, and whether all runs of its task are known to be in that."""
    steps, episodes = material.steps, arrays.distinct(material.steps.episode[chats.ratings.turns])
    said = {
        stored.episode: user_words(stored.chat)
        for some in in_batches(episodes)
        for stored in read_chats(material.core.store, chats.revision, some)
    }
    task = np.full(int(steps.episode.max()) + 1, -1)
    if said:
        task[list(said)] = like_tasks(list(said.values()))
    rows = np.flatnonzero(task[steps.episode] >= 0)
    _, first, codes = np.unique(task[steps.episode[rows]], return_index=True, return_inverse=True)
    groups = groups.copy()
    groups[rows] = rows[first][codes]
    return groups, (task[steps.episode] >= 0) | ~chats.ratings.turns


class _Ways:
    """Each ranks the actions for a row's question."""

    def __init__(self, material: Material, chats: StoredChats) -> None:
        self._material, self._chats = material, chats
        self._chat_of = lru_cache(maxsize=1)(self._read)

    def with_messages(self, log: Excerpt, question: Question, row: int) -> list[Choice]:
        stored = (
            self._chat_of(int(self._material.steps.episode[row])) if self._chats.ratings.turns[row] else None
        )
        if stored and row in stored.rows:
            question = with_chat(question, stored.chat.before(stored.rows.index(row)))
        return self.text_alone(log, question, row)

    def text_alone(self, log: Excerpt, question: Question, row: int) -> list[Choice]:
        return ChatModel(log.model).rank(log, question)

    def plain(self, log: Excerpt, question: Question, row: int) -> list[Choice]:
        return ChatModel(log.model, with_messages=False, text_alone=False).rank(log, question)

    def _read(self, episode: int) -> StoredChat | None:
        return next(read_chats(self._material.core.store, self._chats.revision, np.array([episode])), None)
