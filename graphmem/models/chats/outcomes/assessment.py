"""One order of a chat's next actions. Habit is the prior, and outcomes overrule it where they are real."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from graphmem.chats.actions import Deed
from graphmem.chats.chat import tools_of
from graphmem.models.chats import paraphrases, precedents
from graphmem.models.chats.calls import deed_hash
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.outcomes.chances import Trust
from graphmem.models.chats.outcomes.like_turns import LikeTurns, counted, like_turns, of_project
from graphmem.models.chats.outcomes.moves import moves_of
from graphmem.models.chats.outcomes.options import Option, fails_for_real, options_of
from graphmem.models.chats.outcomes.pool import Matrix
from graphmem.models.chats.outcomes.ways_out import WayOut, way_out
from graphmem.models.chats.paraphrases import NO_MEANING, Meaning, Wording
from graphmem.models.chats.precedents import Habit
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import name_words
from graphmem.models.model import LogView
from graphmem.models.negation import forbidden
from graphmem.records.question import Question, admitted, chat_of

# Where agents write, a like run that succeeded weighs this share of all its votes.
_PER_SUCCESS = 0.001
# Where calls decide, habit counts by this power, and an action that no like run took has this much of it.
_HABIT, _UNTRIED = 0.1, 0.02
_OVERRULED = 1e-3


class Candidate(NamedTuple):
    """An action, with its share of the score, and its best option if like runs took it."""

    action: str
    score: float
    option: Option | None


class DeadEnd(NamedTuple):
    """Nearly all like `runs` have `failed`. `rows` has one turn for each last call that they made."""

    runs: int
    failed: int
    rows: list[int]


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """Each action's score in `scores`, and every option, the most promising first.

    A `way_out` is the first candidate.
    """

    habit: Habit
    scores: Mapping[str, float]
    best_options: Mapping[str, Option]
    options: Sequence[Option] = ()
    way_out: WayOut | None = None
    dead_end: DeadEnd | None = None
    trust: Trust | None = None

    @cached_property
    def candidates(self) -> list[Candidate]:
        """The actions, best first."""
        return self._in_order(self.scores)

    @cached_property
    def first(self) -> Candidate | None:
        """The first of the `candidates`, at less cost."""
        best = max(self.scores.values(), default=0)
        tied = [action for action, score in self.scores.items() if score >= best - abs(best) / 1000]
        return next(iter(self._in_order(tied)), None)

    def _in_order(self, actions: Iterable[str]) -> list[Candidate]:
        total = sum(map(abs, self.scores.values())) or 1
        found = (Candidate(each, self.scores[each] / total, self.best_options.get(each)) for each in actions)
        return sorted(found, key=lambda each: (-float(f"{each.score:.5g}"), each.action))


def assess(
    log: LogView, chats: ChatLog, question: Question, asked: Situation, *, needs_like_turns: bool = False
) -> Assessment:
    """A caller that `needs_like_turns` has no use for habit alone, and so is spared some searches."""
    names, chat = log.names.action_names, chat_of(question)

    def meaning_of(wording: Wording) -> Meaning:
        # After a user's later message, only shared words make like turns.
        if needs_like_turns and chat and chat.request != asked.user and not wording.is_strict:
            return NO_MEANING
        return paraphrases.of_turns(log, chats, wording)

    valid, barred = admitted(question, names), forbidden(asked.user)
    habit = precedents.habit(log, chats, question, asked, meaning_of, valid)

    def is_allowed(action: str) -> bool:
        """A user who says "do not cancel" rules out `cancel_order`, whatever like runs did."""
        verbs = (word for tool in tools_of(action) for word in name_words(tool)[:1]) if barred else ()
        return (valid is None or action in valid) and barred.isdisjoint(verbs)

    votes = {names[action]: share for action, share in habit.shares.items()}
    votes = {action: share for action, share in votes.items() if is_allowed(action)} if barred else votes
    if (like := like_turns(log, chats, chat, asked, habit)) is None:
        return Assessment(habit=habit, scores=votes, best_options={})

    moves = moves_of(like.pool, like.of_run[like.pool.run], like.trust)
    weights, is_projects_alone = of_project(like, log.project(question))
    options = [o for o in options_of(like, moves, weights, chats.ratings) if is_allowed(names[o.action])]
    # A shell is one tool, so a program to avoid is known by its deed.
    avoided = {deed_hash(Deed((name,), is_command=True)) for name in question.avoid or ()}
    options = [each for each in options if each.deed not in avoided]
    options.sort(key=lambda each: -_score(each, 0, like.trust))
    best = {names[each.action]: each for each in reversed(options)}
    if is_projects_alone:
        votes = {action: share * _OVERRULED**2 for action, share in votes.items()}
    scores = {action: share * (_UNTRIED if like.trust.calls_decide else 1) for action, share in votes.items()}
    scores |= {
        action: _score(each, max(votes.get(action, 0), 0), like.trust) for action, each in best.items()
    }

    def tools() -> list[str]:
        known = {tool for action in set(like.pool.action.tolist()) for tool in tools_of(names[action])}
        offered = known if question.valid_actions is None else question.valid_actions
        return [tool for tool in offered if tools_of(tool) == [tool] and is_allowed(tool)]

    found = way_out(log, like, moves, options, chat, tools) if chat else None
    if found:
        scores[found.tool] = 2 * max([*scores.values(), 1e-6])
    return Assessment(
        habit=habit,
        scores=scores,
        best_options=best,
        options=options,
        way_out=found,
        dead_end=_dead_end(like, weights) if like.trust.only_calls else None,
        trust=like.trust,
    )


def _score(option: Option, votes: float, trust: Trust) -> float:
    """What successful runs did, unless outcomes overrule it. Where calls decide, outcomes are nearly all."""
    standing, successes = _OVERRULED ** (option.is_outdone + option.is_failing), option.runs * option.worth
    if trust.calls_decide:
        return float(standing * (successes + votes + 1e-6) ** _HABIT * option.cautious**2)
    return standing * (votes + (1 if trust.only_calls else _PER_SUCCESS) * successes + 1e-9)


def _dead_end(like: LikeTurns, weights: Matrix) -> DeadEnd | None:
    """It is for runs that are only calls. Where agents write, a run's last call is seldom what failed."""
    pool = like.pool
    runs = np.flatnonzero(counted(np.maximum.reduceat(weights, pool.starts[:-1])))
    failed = runs[pool.rating[runs] < 0.5]
    if not (len(failed) > 1 and fails_for_real(len(failed), len(runs), like.trust)):
        return None
    ends = pool.last_call[failed]
    ends = ends[pool.is_ending[ends]]
    _, firsts, counts = np.unique(pool.deed[ends], return_index=True, return_counts=True)
    return DeadEnd(
        len(runs), len(failed), pool.rows[ends[firsts[np.argsort(-counts, kind="stable")]]].tolist()
    )
