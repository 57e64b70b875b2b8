"""The model of a policy that holds chats. It advises by precedents, which need no analysis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphmem.chats.chat import USER
from graphmem.models.chats import paraphrases, precedents
from graphmem.models.chats.log import ChatLog, Turns
from graphmem.models.chats.paraphrases import Wording
from graphmem.models.chats.precedents import Voters
from graphmem.models.chats.situation import Situation
from graphmem.models.choices import Choice, Ranking, choice_of
from graphmem.models.model import Chart, Dump, LogView, Model, Names
from graphmem.models.plain import PLAIN, ranker_for
from graphmem.models.ranker import VOTERS
from graphmem.records.question import Question, admitted, chat_of
from graphmem.records.steps import PolicySettings
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.graph import EVIDENCE_ROWS

_LEAST_WEIGHT = 0.1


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
        found = by_precedents(log, chats, question, partial(paraphrases.of_turns, log, chats))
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
        text = (
            "Advice on chats comes from precedents: what runs like the one at hand did next, the successful "
            "ones above all."
        )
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


def by_precedents(
    log: LogView, chats: Turns, question: Question, meaning_of: Callable[[Wording], Floats]
) -> Sequence[Choice]:
    """The actions that turns like the question's took, by their votes. It is empty if none is like it.

    Where words do not settle which turns are like it, `meaning_of` gives each row's cosine by the embedder.
    """
    chat, text, ratings, names = chat_of(question), log.text(question), chats.ratings, log.names.action_names
    if text is None:
        return []
    asked, steps = Situation.of_chat(chat) if chat else Situation.of_text(text), ratings.steps
    valid = admitted(question, names)
    is_valid = np.array([valid is None or name in valid for name in names])
    eligible, likeness = np.flatnonzero(ratings.turns & is_valid[steps.log.action]), chats.likeness(asked)
    cast = precedents.voters(ratings, eligible, likeness.total[eligible])

    is_strict = log.settings.min_similarity > PolicySettings().min_similarity
    is_like = (
        precedents.is_like(asked, log.names.text(int(steps.log.state[row])) or "", likeness.seen[row])
        for row in cast.rows[:VOTERS]
    )
    if len(eligible) and (is_strict or not any(is_like)):
        request = chat.request if chat and chat.turns else None
        meaning = meaning_of(Wording(text, asked, eligible, likeness.total[eligible], is_strict, request))
        eligible = eligible[meaning[eligible] != 0]
        blended = (likeness.total[eligible] + meaning[eligible]) / 2
        cast = precedents.voters(ratings, eligible, blended)
    if not len(cast.rows):
        return []

    votes = precedents.votes(ratings, cast, likeness, eligible)
    taken = steps.log.action[cast.rows]
    actions = arrays.distinct(taken).tolist()
    offered = [names[action] for action in np.flatnonzero(np.bincount(steps.log.action[eligible])).tolist()]
    novelty = 1 - float(likeness.user[cast.rows].max())
    totals = np.bincount(taken, votes)[actions]
    named = [names[action] for action in actions]
    totals *= precedents.name_bonuses(asked, named, offered, novelty)
    scores = (totals / np.abs(totals).sum()).tolist()
    choice_for = _Figures(log, question, cast, votes, steps.log.state[cast.rows], taken)
    order = sorted(range(len(actions)), key=lambda at: (-float(f"{scores[at]:.10g}"), named[at]))
    return Ranking(named, order, lambda at: replace(choice_for(actions[at]), score=scores[at]))


class _Figures:
    """Gives an action's `Choice`, with the state's own figures if it has any, or else the voters'."""

    def __init__(
        self, log: LogView, question: Question, cast: Voters, votes: Floats, states: Ints, taken: Ints
    ) -> None:
        self._ranker, self._known = ranker_for(log, question), log.known(question)
        self._own = () if self._known is None else self._ranker.own(self._known)
        self._cast, self._votes, self._states, self._taken = cast, votes, states, taken

    def __call__(self, action: int) -> Choice:
        cast, states, name = self._cast, self._states, self._ranker.names[action]
        # The figures rest on the nearest voters of all, and on its own nearest.
        at = np.flatnonzero(self._taken == action)
        at = at[(at < VOTERS) | (cast.weights[at] >= _LEAST_WEIGHT * cast.weights[at[0]])]
        if choice := choice_of(self._own, name):
            at = at[states[at] == self._known] if self._known in states[at] else at
        else:
            firsts = at[np.sort(np.unique(states[at[:VOTERS]], return_index=True)[1])]
            choice = self._ranker.pooled(name, states[firsts], cast.likeness[firsts], cast.weights[firsts])
        rows = cast.rows[at[np.argsort(-self._votes[at], kind="stable")[:EVIDENCE_ROWS]]]
        return replace(choice, rows=rows.tolist())
