"""Precedents: each stored turn votes for its action, and the turns most like the asker's weigh most."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from graphmem.chats.chat import tools_of
from graphmem.models.chats.likeness import Likeness
from graphmem.models.chats.log import Turns
from graphmem.models.chats.paraphrases import Meaning, Wording
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import cosine, name_words, stem, topic
from graphmem.models.model import LogView
from graphmem.models.ranker import VOTERS
from graphmem.records.question import Question, chat_of
from graphmem.records.steps import PolicySettings
from graphmem.values import ages, arrays
from graphmem.values.arrays import Floats, Ints, Mask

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
_MOST_VOTERS, _SAMPLED = 2000, 13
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
    log: LogView,
    chats: Turns,
    question: Question,
    asked: Situation,
    meaning_of: Callable[[Wording], Meaning],
    valid: Container[str] | None,
) -> Habit:
    """The votes of the turns that are like the question's. There are none if no turn is like it.

    Where words do not settle which turns are like it, `meaning_of` finds them by the embedder. Only the
    `valid` actions get votes, unless that is `None`.
    """
    chat, ratings, names = chat_of(question), chats.ratings, log.names.action_names
    steps, likeness = ratings.steps, chats.likeness(asked)
    searched, totals = likeness.searched, likeness.totals
    is_valid = np.ones(len(names), bool) if valid is None else np.array([name in valid for name in names])
    may_vote, taken = searched.of(ratings.turns) & (totals >= 0), searched.of(steps.log.action)
    if not is_valid.all():
        may_vote &= is_valid.take(taken)
    near = _within_reach(totals, may_vote, is_capped=not steps.settings.half_life)
    cast = voters(ratings, searched.rows(near), totals[near])

    is_strict = log.settings.min_similarity > PolicySettings().min_similarity
    are_like = (
        is_like(asked, log.names.text(int(steps.log.state[row])) or "", seen)
        for row, seen in zip(
            cast.rows[:VOTERS].tolist(), likeness.seen(cast.rows[:VOTERS]).tolist(), strict=True
        )
    )
    if (len(near) or searched.start) and (is_strict or not any(are_like)):
        request, text = chat.request if chat and chat.turns else None, log.text(question) or ""
        eligible = np.flatnonzero(may_vote) if is_strict else near[:0]
        rows, cosines = meaning_of(
            Wording(text, asked, searched.rows(eligible), totals[eligible], is_strict, request)
        )
        by_words = likeness.total(rows)
        kept = ratings.turns[rows] & (by_words >= 0) & is_valid[steps.log.action[rows]]
        cast = voters(ratings, rows[kept], (by_words[kept] + cosines[kept]) / 2)
    if not len(cast.rows):
        return Habit(likeness, cast, np.zeros(0), {})

    given, voted = votes(ratings, cast, likeness), steps.log.action[cast.rows]
    actions = np.flatnonzero(np.bincount(voted)).tolist()
    sums = np.bincount(voted, given)[actions].astype(float)
    if named := _named_by(asked, names, actions):
        # The embedder may have found turns that were too old to be searched.
        every = np.flatnonzero(np.bincount(np.append(taken[may_vote], voted))).tolist()
        offered = [names[action] for action in every]
        novelty = 1 - float(likeness.user(cast.rows).max())
        sums[named] *= name_bonuses(asked, [names[actions[at]] for at in named], offered, novelty)
    return Habit(likeness, cast, given, dict(zip(actions, (sums / np.abs(sums).sum()).tolist(), strict=True)))


def _within_reach(totals: Floats, may_vote: Mask, *, is_capped: bool) -> Ints:
    """Some places that may vote, among which are all that `voters` would keep."""
    if is_capped and len(totals) > _SAMPLED * _MOST_VOTERS:
        # A sample tells about where the voters end, so that the others need not be looked at.
        sample, count = totals[::_SAMPLED] * may_vote[::_SAMPLED], 3 * _MOST_VOTERS // (2 * _SAMPLED)
        least = np.partition(sample, -count)[-count]
        places = np.flatnonzero(may_vote & (totals >= least - _TIE_BREAK))
        if np.count_nonzero(totals[places] >= least) >= _MOST_VOTERS:
            return places
    return np.flatnonzero(may_vote & (totals >= (totals * may_vote).max() - _REACH - _TIE_BREAK))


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
    episode, taken = ratings.steps.episode[cast.rows], ratings.steps.log.action[cast.rows]
    worth, failed = FAILED_WEIGHT + (1 - FAILED_WEIGHT) * ratings.shares[episode], ratings.failed[episode]
    if not failed.all() and ratings.succeeded.any():
        same = cast.rows[ratings.succeeded[episode] & (likeness.user(cast.rows) > _SAME)]
        is_refuted = (likeness.seen(same) > _SAME).any() | ~arrays.among(taken, taken[~failed])
        worth[failed & is_refuted] = -_TIE_BREAK / len(worth)
    return np.asarray(cast.weights * worth)


def _named_by(asked: Situation, names: Sequence[str], actions: Sequence[int]) -> list[int]:
    """The places of those actions whose names share a word with the user's message."""
    words = topic(asked.user)
    return [at for at, action in enumerate(actions) if not words.isdisjoint(_name_words(names[action]))]


def name_bonuses(asked: Situation, actions: Sequence[str], every: Sequence[str], novelty: float) -> Floats:
    """For each action, the factor by which its votes grow because the request names it.

    A new request often names the tool that it needs, as "send it to Ann" does `send_email`.
    """
    named, shared_by = topic(asked.user), _sharing(tuple(every))

    def mention(action: str) -> float:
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
