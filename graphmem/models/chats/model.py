"""The model of a policy that holds chats. It advises by like turns and their outcomes, with no analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphmem.chats.chat import USER
from graphmem.models.chats.log import ChatLog
from graphmem.models.chats.outcomes.assessment import Candidate, assess
from graphmem.models.chats.precedents import Habit
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.choices import Choice, Ranking
from graphmem.models.model import Chart, Dump, LogView, Model, Names
from graphmem.models.plain import PLAIN
from graphmem.records.question import Question, chat_of
from graphmem.values.arrays import Ints
from graphmem.values.graph import EVIDENCE_ROWS
from graphmem.values.outlook import worst_tenth

# A voter counts as evidence from this share of the heaviest one's weight.
LEAST_WEIGHT = 0.1


@dataclass(frozen=True)
class ChatModel:
    """Advises on chats by precedents, and on the policy's plain steps by the model `others`.

    Only a question with a `horizon`, `borrowed` and `place` search all turns' vectors, and so may embed them.
    """

    others: Model = PLAIN

    def rank(self, log: LogView, question: Question) -> Sequence[Choice]:
        chats = log.chats()
        if chats is None:
            return self.others.rank(log.of_plain_steps(), question)
        plain_states = _plain_states(chats)
        is_plain = _is_plain(log, question, plain_states)
        if is_plain and (found := self.others.rank(log.of_plain_steps(), question)):
            return found
        if question.horizon is not None:
            return PLAIN.rank(log, question)
        found = by_outcomes(log, chats, question)
        if not found and len(plain_states) and not is_plain:
            choices = self.others.rank(log.of_plain_steps(), question)
            return [choice for choice in choices if choice.source in plain_states]
        return found

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        chats = log.chats()
        if chats is None or _is_plain(log, question, _plain_states(chats)):
            found = self.others.borrowed(log.of_plain_steps(), question)
            if found or chats is None:
                return found
        return PLAIN.borrowed(log, question)

    def place(self, log: LogView, question: Question) -> int | None:
        chats = log.chats()
        if chats is None or _is_plain(log, question, _plain_states(chats)):
            state = self.others.place(log.of_plain_steps(), question)
            if state is not None or chats is None:
                return state
        return PLAIN.place(log, question)

    def chart(self, log: LogView, horizon: int | None) -> Chart:
        return self.others.chart(log, horizon)

    def describe(self) -> str:
        text = "Advice on chats comes from what similar runs did next, and how they ended."
        return f"{text} For its other steps: {self.others.describe()}" if self.others.verdicts else text

    def dump(self) -> Dump:
        facts, stored = self.others.dump()
        return Dump(facts | {"precedents": True}, stored)

    def keeping(self, names: Names, states: Ints) -> Model:
        return replace(self, others=self.others.keeping(names, states))

    @property
    def verdicts(self) -> list[str]:
        return list(dict.fromkeys(["precedents", *self.others.verdicts]))

    @property
    def nbytes(self) -> int:
        return self.others.nbytes


def _plain_states(chats: ChatLog) -> Ints:
    """The state of each step that counts and is no chat's turn."""
    steps = chats.ratings.steps
    return np.asarray(steps.log.state[steps.counted & ~chats.ratings.turns])


def _is_plain(log: LogView, question: Question, plain_states: Ints) -> bool:
    """Whether the question is about a plain step's state, or about a new one that is no chat's."""
    if not len(plain_states):
        return False
    known = log.known(question)
    return not (question.text or "").startswith(USER) if known is None else known in plain_states


def by_outcomes(log: LogView, chats: ChatLog, question: Question) -> Sequence[Choice]:
    """The actions of turns like the question's, in the order of `assess`. It is empty if none is like it."""
    chat, text = chat_of(question), log.text(question)
    if text is None:
        return []
    found = assess(log, chats, question, Situation.of_chat(chat) if chat else Situation.of_text(text))
    names, known = [each.action for each in found.candidates], log.known(question)

    def choice(at: int) -> Choice:
        return _choice(chats.ratings, found.candidates[at], found.habit, log.names.action_names, known)

    return Ranking(names, range(len(names)), choice)


def _choice(
    ratings: Ratings, each: Candidate, habit: Habit, names: Sequence[str], known: int | None
) -> Choice:
    """A candidate's figures are those of its like runs or, if it has none, of its nearest voters."""
    steps, option = ratings.steps, each.option
    if option:
        rows, weights = option.rows, option.weights.astype(float)
    else:
        at = np.flatnonzero(
            np.array([name == each.action for name in names])[steps.log.action[habit.cast.rows]]
        )
        at = at[habit.cast.weights[at] >= LEAST_WEIGHT * habit.cast.weights[at].max(initial=0)]
        rows, weights = habit.cast.rows[at], habit.cast.weights[at]
    stars, states = ratings.of_episodes[steps.episode[rows]], steps.log.state[rows]
    is_rated = ~np.isnan(stars)
    earned = float(np.average(stars[is_rated], weights=weights[is_rated])) if is_rated.any() else 0.0
    is_exact = known is not None and known in states
    has_error = is_exact and is_rated.sum() > 1
    value = option.value if option else earned
    return Choice(
        action=each.action,
        value=value,
        downside=min(worst_tenth(stars[is_rated], weights[is_rated]), value) if is_rated.any() else None,
        score=each.score,
        mean_reward=float(np.average(steps.log.reward[rows], weights=weights)) if len(rows) else 0.0,
        count=len(rows),
        support=option.runs if option else float(weights.sum()),
        std_error=float(stars[is_rated].std(ddof=1) / is_rated.sum() ** 0.5) if has_error else None,
        exact=is_exact,
        similarity=1.0 if is_exact else float(habit.likeness.total(rows).max(initial=0)),
        rows=rows[:EVIDENCE_ROWS].tolist(),
        voters=list(dict.fromkeys([known] * is_exact + states.tolist())),
        turns=rows,
        worked=option.tally.worked if option else None,
        failed=option.tally.failed if option else None,
    )
