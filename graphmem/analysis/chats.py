"""The trial of a policy that holds chats: precedents against the plain model, on tasks that neither saw."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from graphmem.analysis.chooser import plainly
from graphmem.analysis.excerpt import Excerpt, Material
from graphmem.analysis.header import ChatFigures
from graphmem.analysis.holdout import MIN_GROUPS, HeldOut, Learner, Trial
from graphmem.models.chats.features import user_words
from graphmem.models.chats.model import ChatModel
from graphmem.models.chats.tasks import like_tasks
from graphmem.models.choices import Choice
from graphmem.models.index import StoredChat
from graphmem.records.question import Question, with_chat
from graphmem.replica.stored_chats import StoredChats
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask


class ChatOutcome(NamedTuple):
    """Whether precedents are to answer either kind of question."""

    with_messages: bool
    text_alone: bool
    held_out: HeldOut
    figures: ChatFigures


def try_chats(
    material: Material,
    chats: StoredChats,
    groups: Ints,
    others: Learner,
    *,
    is_grouped: bool,
    on_round: Callable[[], None],
) -> ChatOutcome:
    """`others` is for the policy's plain steps. If it `is_grouped`, the caller has named the tasks."""
    ratings, steps = chats.ratings, material.steps
    # A chat with no rating is neither a better nor a worse one.
    scored = steps.counted & ~(
        ratings.turns & np.isnan(ratings.of_episodes)[steps.episode] & bool(len(ratings.rated))
    )
    tasks = None
    if not is_grouped:
        by_task, is_placed = _by_task(material, chats, groups)
        tasks = len(arrays.distinct(by_task[scored & is_placed]))
        if tasks >= MIN_GROUPS:
            groups, scored = by_task, scored & is_placed
    trial = Trial(material, groups, scored, on_round, ratings.scale)
    if not trial.has_episodes:
        return ChatOutcome(True, True, HeldOut(), ChatFigures(tasks, None, None, None))
    ways = _Ways(material, chats, others if steps.settings.generalize else plainly)
    messages, text, plain = map(trial.answers, (ways.with_messages, ways.text_alone, ways.plain))
    figures = [trial.agreement(answers).value for answers in (messages, text, plain)]
    with_messages, text_alone = (figure >= figures[2] for figure in figures[:2])
    served = messages if with_messages and steps.settings.generalize else plain
    return ChatOutcome(with_messages, text_alone, trial.held_out(served), ChatFigures(tasks, *figures))


def _by_task(material: Material, chats: StoredChats, groups: Ints) -> tuple[Ints, Mask]:
    """For each row, the first row of its group, and whether all runs of its task are known to be in that."""
    steps, episodes = material.steps, arrays.distinct(material.steps.episode[chats.ratings.turns])
    said = {stored.episode: user_words(stored.chat) for stored in chats.revision.chats(episodes)}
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

    def __init__(self, material: Material, chats: StoredChats, others: Learner) -> None:
        self._material, self._chats, self._others = material, chats, cache(others)
        self._chat_of = lru_cache(maxsize=1)(self._read)

    def with_messages(self, log: Excerpt, question: Question, row: int) -> Sequence[Choice]:
        stored = (
            self._chat_of(int(self._material.steps.episode[row])) if self._chats.ratings.turns[row] else None
        )
        if stored and row in stored.rows:
            question = with_chat(question, stored.chat.before(stored.rows.index(row)))
        return self.text_alone(log, question, row)

    def text_alone(self, log: Excerpt, question: Question, row: int) -> Sequence[Choice]:
        return ChatModel(self._others(log)).rank(log, question)

    def plain(self, log: Excerpt, question: Question, row: int) -> Sequence[Choice]:
        return ChatModel(self._others(log), with_messages=False, text_alone=False).rank(log, question)

    def _read(self, episode: int) -> StoredChat | None:
        return next(self._chats.revision.chats(np.array([episode])), None)
