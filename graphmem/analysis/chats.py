"""The trial of a policy that holds chats: how well precedents advise on tasks that they have not seen."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from graphmem.analysis.excerpt import Excerpt, Material
from graphmem.analysis.header import ChatFigures
from graphmem.analysis.holdout import MIN_GROUPS, HeldOut, Learner, Trial, Way
from graphmem.models.chats.model import ChatModel
from graphmem.models.chats.runs import RUNS, run_in
from graphmem.models.chats.tasks import like_tasks
from graphmem.models.chats.turn_extracts import TURNS
from graphmem.models.choices import Choice
from graphmem.models.index import StoredChat
from graphmem.records.question import Question, with_chat
from graphmem.replica.stored_chats import StoredChats
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask


class ChatOutcome(NamedTuple):
    """What the trial of a policy's chats measured."""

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
    """Ask precedents about held-out turns, and the model that `others` learns about held-out plain steps.

    If the log `is_grouped`, its `groups` are the tasks. Otherwise chats with like requests form a task.
    """
    ratings, steps = chats.ratings, material.steps
    chats.revision.store_extracts([TURNS, RUNS])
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
        return ChatOutcome(HeldOut(), ChatFigures(tasks))
    return ChatOutcome(trial.held_out(trial.answers(_with_messages(chats, others))), ChatFigures(tasks))


def _by_task(material: Material, chats: StoredChats, groups: Ints) -> tuple[Ints, Mask]:
    """For each row, the first row of its group, and whether all runs of its task are known to be in that."""
    steps, episodes = material.steps, arrays.distinct(material.steps.episode[chats.ratings.turns])
    said = dict(sorted((each.episode, run_in(each).said) for each in chats.revision.extracts(RUNS, episodes)))
    task = np.full(int(steps.episode.max()) + 1, -1)
    if said:
        task[list(said)] = like_tasks(list(said.values()))
    rows = np.flatnonzero(task[steps.episode] >= 0)
    _, first, codes = np.unique(task[steps.episode[rows]], return_index=True, return_inverse=True)
    groups = groups.copy()
    groups[rows] = rows[first][codes]
    return groups, (task[steps.episode] >= 0) | ~chats.ratings.turns


def _with_messages(chats: StoredChats, others: Learner) -> Way:
    """The way that asks about a turn with the messages before it, as an agent would."""
    learned = cache(others)

    @lru_cache(maxsize=1)
    def chat_of(episode: int) -> StoredChat | None:
        return next(chats.revision.chats(np.array([episode])), None)

    def way(log: Excerpt, question: Question, row: int) -> Sequence[Choice]:
        stored = chat_of(int(chats.ratings.steps.episode[row])) if chats.ratings.turns[row] else None
        if stored and row in stored.rows:
            question = with_chat(question, stored.chat.before(stored.rows.index(row)))
        return ChatModel(learned(log)).rank(log, question)

    return way
