"""Precedents: each stored turn votes for its action, and the turns most like the asker's weigh most."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import tools_of
from graphmem.models.chats.log import Turns
from graphmem.models.chats.paraphrases import Wording
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import cosine, name_words, stem, topic
from graphmem.models.chats.turns import Likeness
from graphmem.models.model import LogView
from graphmem.models.ranker import VOTERS
from graphmem.records.question import Question, admitted, chat_of
from graphmem.records.steps import PolicySettings
from graphmem.values import ages, arrays
from graphmem.values.arrays import Floats, Ints

TEMPERATURE = 0.03
FAILED_WEIGHT = 0.25
# The least cosine of the latest thing seen, and of the topics of two users' messages.
LEAST_SEEN, LEAST_TOPIC = 0.3, 0.2
# A request on the same topic is alike in any word order.
SAME_TOPIC = 0.45
_NAME_BONUS = 1.5
# Turns that are this much less alike than the best would weigh under a ten-thousandth.
_REACH = 0.3
# Sorting more would take longest, and change little.
_MOST_VOTERS = 2000
_SAME = 1 - 1e-9
_TIE_BREAK = 1e-6


class Voters(NamedTuple):
    """Rows with their likeness and weight, the heaviest first, and then the newest."""

    rows: Ints
    likeness: Floats
    weights: Floats


class Habit(NamedTuple):
    """The `cast` of voters with their `votes`, and each action's share of those, by its number."""

    likeness: Likeness
    cast: Voters
    votes: Floats
    shares: dict[int, float]


def habit(
    log: LogView, chats: Turns, question: Question, asked: Situation, meaning_of: Callable[[Wording], Floats]
) -> Habit:
    """The votes of the turns that are like the question's. There are none if no turn is like it.

    Where words do not settle which turns are like it, `meaning_of` gives each row's cosine by the embedder.
    """
    chat, ratings, names = chat_of(question), chats.ratings, log.names.action_names
    steps, valid, likeness = ratings.steps, admitted(question, names), chats.likeness(asked)
    may_vote = ratings.turns & (likeness.total >= 0)
    if valid is not None:
        may_vote &= np.array([name in valid for name in names])[steps.log.action]
    near = np.flatnonzero(
        may_vote & (likeness.total >= (likeness.total * may_vote).max() - _REACH - _TIE_BREAK)
    )
    cast = voters(ratings, near, likeness.total[near])

    is_strict = log.settings.min_similarity > PolicySettings().min_similarity
    are_like = (
        is_like(asked, log.names.text(int(steps.log.state[row])) or "", likeness.seen.of(row))
        for row in cast.rows[:VOTERS]
    )
    if len(near) and (is_strict or not any(are_like)):
        eligible = np.flatnonzero(may_vote)
        request, text = chat.request if chat and chat.turns else None, log.text(question) or ""
        meaning = meaning_of(Wording(text, asked, eligible, likeness.total[eligible], is_strict, request))
        eligible = eligible[meaning[eligible] != 0]
        cast = voters(ratings, eligible, (likeness.total[eligible] + meaning[eligible]) / 2)
    if not len(cast.rows):
        return Habit(likeness, cast, np.zeros(0), {})

    given, taken = votes(ratings, cast, likeness), steps.log.action[cast.rows]
    actions = arrays.distinct(taken).tolist()
    offered = [names[action] for action in np.flatnonzero(np.bincount(steps.log.action[may_vote])).tolist()]
    novelty = 1 - float(likeness.user.of(cast.rows).max())
    totals = np.bincount(taken, given)[actions]
    totals *= name_bonuses(asked, [names[action] for action in actions], offered, novelty)
    shares = dict(zip(actions, (totals / np.abs(totals).sum()).tolist(), strict=True))
    return Habit(likeness, cast, given, shares)


def voters(ratings: Ratings, rows: Ints, likeness: Floats) -> Voters:
    """Those of the rows whose `likeness` is within reach of the best, with their weights."""
    likeness = likeness.round(9)
    is_near = likeness >= likeness.max(initial=0) - _REACH
    if np.count_nonzero(is_near) > _MOST_VOTERS and not ratings.steps.settings.half_life:
        is_near = likeness >= np.partition(likeness, -_MOST_VOTERS)[-_MOST_VOTERS]
    rows, likeness = rows[is_near], likeness[is_near]
    weights = np.exp((likeness - likeness.max(initial=0)) / TEMPERATURE)
    if half_life := ratings.steps.settings.half_life:
        weights *= ages.faded(ages.in_half_lives(ratings.steps.log.time[rows], half_life))
    order = np.argsort(-weights[::-1], kind="stable")
    return Voters(rows[::-1][order], likeness[::-1][order], weights[::-1][order])


def votes(ratings: Ratings, cast: Voters, likeness: Likeness) -> Floats:
    """Each voter's vote for its action: its weight, scaled by its run's rating.

    A failed run shows what is usual, but its vote must not make a mistake the advice.

    So it counts against an action that only failed runs took, and against any once a run has succeeded in the
    very same state.
    """
    episode, taken = ratings.steps.episode, ratings.steps.log.action[cast.rows]
    same = cast.rows[(likeness.user.of(cast.rows) > _SAME) & (likeness.seen.of(cast.rows) > _SAME)]
    worth = FAILED_WEIGHT + (1 - FAILED_WEIGHT) * ratings.shares[episode[cast.rows]]
    failed = ratings.failed[episode[cast.rows]]
    if not failed.all() and ratings.succeeded.any():
        is_refuted = ratings.succeeded[episode[same]].any() | ~np.isin(taken, taken[~failed])
        worth[failed & is_refuted] = -_TIE_BREAK / len(worth)
    return np.asarray(cast.weights * worth)


def name_bonuses(asked: Situation, actions: Sequence[str], every: Sequence[str], novelty: float) -> Floats:
    """For each action, the factor by which its votes grow because the request names it.

    A new request often names the tool that it needs, as "send it to Ann" does `send_email`.
    """
    named, shared_by = topic(asked.user), _sharing(tuple(every))

    def mention(action: str) -> float:
        if named.isdisjoint(_name_words(action)):
            return 0
        weights = {word: shared_by[word] ** -0.5 for word in _name_words(action)}
        is_used = set(tools_of(action)) <= set(asked.used)
        return 0 if is_used else sum(weights[w] for w in weights.keys() & named) / sum(weights.values())

    return np.asarray(np.exp(_NAME_BONUS * novelty * np.array(list(map(mention, actions)))))


def is_like(asked: Situation, state: str, seen: float) -> bool:
    """Whether a turn with that state, and that cosine of the latest thing seen, bears on the question."""
    if asked.results and seen >= LEAST_SEEN:
        return True
    own = topic(asked.user)
    return cosine(own, topic(Situation.of_text(state).user)) >= LEAST_TOPIC if own else seen >= LEAST_SEEN


@lru_cache(maxsize=8)
def _sharing(actions: tuple[str, ...]) -> Counter[str]:
    return Counter(word for action in actions for word in _name_words(action))


@lru_cache(maxsize=4096)
def _name_words(action: str) -> frozenset[str]:
    return frozenset(map(stem, name_words(action)))
