"""Precedents for plain steps: a chat's method, on a state's text alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphmem.models.chats import paraphrases, precedents
from graphmem.models.chats.likeness import Likeness
from graphmem.models.chats.precedents import Voters
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.text_index import TextIndex
from graphmem.models.choices import Choice, Ranking, choice_of
from graphmem.models.model import Dump, LogView
from graphmem.models.plain import PlainModel, ranker_for
from graphmem.models.ranker import VOTERS
from graphmem.records.question import Question, admitted, chat_of
from graphmem.values.arrays import Floats, Ints
from graphmem.values.graph import END, EVIDENCE_ROWS

_LEAST_WEIGHT = 0.1


@dataclass(frozen=True)
class _Texts:
    """The `Turns` of a log in which every step counts as a turn."""

    ratings: Ratings
    index: TextIndex

    def likeness(self, asked: Situation) -> Likeness:
        return self.index.likeness(asked, self.ratings.steps.log.state)


class PrecedentModel(PlainModel):
    """Advises by precedents in states with no record of their own."""

    def __init__(self, index: TextIndex | None = None) -> None:
        self.index = index or TextIndex()

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        if question.horizon is None:
            texts = log.derived(self.index, lambda: self._texts(log))
            if found := _by_votes(log, texts, question):
                return found
        return super().borrowed(log, question)

    def describe(self) -> str:
        return (
            "Advice for a state with no record of its own comes from what was done in similar states, "
            "above all in good episodes."
        )

    def dump(self) -> Dump:
        return Dump({"model": "precedents"}, {})

    @property
    def verdicts(self) -> list[str]:
        return ["precedents"]

    @property
    def nbytes(self) -> int:
        return self.index.nbytes

    def _texts(self, log: LogView) -> _Texts:
        steps = log.steps()
        has_text = self.index.including(steps.log.state, log.names.text)
        runs = replace(steps, episode=steps.runs, ended=steps.ended | (steps.log.next == END))
        return _Texts(Ratings(runs, steps.counted & has_text), self.index)


def _by_votes(log: LogView, texts: _Texts, question: Question) -> Sequence[Choice]:
    """The actions of states like the question's, by their votes. It is empty if none is like it."""
    chat, text, steps = chat_of(question), log.text(question), texts.ratings.steps
    if text is None:
        return []
    asked = Situation.of_chat(chat) if chat else Situation.of_text(text)
    meaning_of, valid = partial(paraphrases.of_steps, log), admitted(question, log.names.action_names)
    _, cast, votes, shares = precedents.habit(log, texts, question, asked, meaning_of, valid)
    actions, scores = list(shares), list(shares.values())
    named = [log.names.action_names[action] for action in actions]
    choice_for = _Figures(log, question, cast, votes, steps.log.state[cast.rows], steps.log.action[cast.rows])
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
