"""Precedents behind the `Model` protocol. They need no analysis, so there is next to nothing to store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from graphmem.chats.chat import USER
from graphmem.models.chats import precedents
from graphmem.models.chats.log import ChatLog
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
    """`others` answers for a policy's plain steps.

    The two flags say which questions precedents answer. An analysis hands those on which they did worse to
    the plain model.
    """

    others: Model = PLAIN
    with_messages: bool = True
    text_alone: bool = True

    def rank(self, log: LogView, question: Question) -> Sequence[Choice]:
        chats = log.chats()
        if chats is None:
            return self.others.rank(log, question)
        steps, turns = chats.ratings.steps, chats.ratings.turns
        plain_states = steps.log.state[steps.counted & ~turns]
        if len(plain_states):
            known, is_chat = log.known(question), (question.text or "").startswith(USER)
            is_plain = not is_chat if known is None else known in plain_states
            if is_plain and (found := self.others.rank(log, question)):
                return found
        if question.horizon is not None or not (self.with_messages if chat_of(question) else self.text_alone):
            return PLAIN.rank(log, question)
        found = by_precedents(log, chats, question)
        if not found and len(plain_states):
            return [choice for choice in self.others.rank(log, question) if choice.source in plain_states]
        return found

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        is_of_chat = (question.text or "").startswith(USER)
        return (PLAIN if is_of_chat and log.chats() else self.others).borrowed(log, question)

    def place(self, log: LogView, question: Question) -> int | None:
        return self.others.place(log, question)

    def chart(self, log: LogView, horizon: int | None) -> Chart:
        return self.others.chart(log, horizon)

    def describe(self) -> str:
        method = "precedents: what runs like the one at hand did next, the successful ones above all"
        if self.with_messages and self.text_alone:
            text = f"Advice on chats comes from {method}."
        elif self.with_messages or self.text_alone:
            won, lost = ("`messages`", "a state's text")[:: 1 if self.with_messages else -1]
            text = (
                f"Asked with {won}, advice on chats comes from {method}. Asked with {lost}, it comes from "
                "the values of similar states, which agreed with more held-out turns."
            )
        else:
            text = (
                "Advice on chats comes from the values of similar states, which agreed with more held-out "
                "turns than precedents did."
            )
        return f"{text} For its other steps: {self.others.describe()}" if self.others.verdicts else text

    def dump(self) -> Dump:
        facts, stored = self.others.dump()
        return Dump(facts | {"precedents": [self.with_messages, self.text_alone]}, stored)

    def keeping(self, names: Names, states: Ints) -> Model:
        return replace(self, others=self.others.keeping(names, states))

    @property
    def verdicts(self) -> list[str]:
        own = ["precedents"] * (self.with_messages or self.text_alone)
        return list(dict.fromkeys(own + self.others.verdicts))

    @property
    def nbytes(self) -> int:
        return self.others.nbytes


def by_precedents(log: LogView, chats: ChatLog, question: Question) -> Sequence[Choice]:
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
        # Only the embedder knows a paraphrase. The labels that all states share would make any two alike.
        meaning = np.zeros(steps.states)
        for near in log.like_text(text if is_strict else "\n".join([asked.user, *asked.results])):
            meaning[near.state] = near.similarity
        eligible = eligible[meaning[steps.log.state[eligible]] != 0]
        blended = (likeness.total[eligible] + meaning[steps.log.state[eligible]]) / 2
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
    dress = _Dresser(log, question, cast, votes, steps.log.state[cast.rows], taken)
    order = sorted(range(len(actions)), key=lambda at: (-float(f"{scores[at]:.10g}"), named[at]))
    return Ranking(named, order, lambda at: replace(dress(actions[at]), score=scores[at]))


class _Dresser:
    """An action's figures are the state's own where it tried the action, and else the nearest voters'."""

    def __init__(
        self, log: LogView, question: Question, cast: Voters, votes: Floats, states: Ints, taken: Ints
    ) -> None:
        self._ranker, self._known = ranker_for(log, question), log.known(question)
        self._own = () if self._known is None else self._ranker.own(self._known)
        self._cast, self._votes, self._states, self._taken = cast, votes, states, taken

    def __call__(self, action: int) -> Choice:
        cast, states, name = self._cast, self._states, self._ranker.names[action]
        # They rest on the nearest voters of all, and on its own nearest.
        at = np.flatnonzero(self._taken == action)
        at = at[(at < VOTERS) | (cast.weights[at] >= _LEAST_WEIGHT * cast.weights[at[0]])]
        if choice := choice_of(self._own, name):
            at = at[states[at] == self._known] if self._known in states[at] else at
        else:
            firsts = at[np.sort(np.unique(states[at[:VOTERS]], return_index=True)[1])]
            choice = self._ranker.pooled(name, states[firsts], cast.likeness[firsts], cast.weights[firsts])
        rows = cast.rows[at[np.argsort(-self._votes[at], kind="stable")[:EVIDENCE_ROWS]]]
        return replace(choice, rows=rows.tolist())
