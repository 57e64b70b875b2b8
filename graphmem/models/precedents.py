"""Precedents for plain steps: a chat's method, on a state's text alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphmem.models.chats import paraphrases
from graphmem.models.chats.model import by_precedents
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.turns import Likeness, TextIndex
from graphmem.models.choices import Choice, with_dominance
from graphmem.models.model import Dump, LogView
from graphmem.models.plain import PLAIN, PlainModel, ranker_for
from graphmem.records.question import Question
from graphmem.values.graph import END


@dataclass(frozen=True)
class _Texts:
    """The `Turns` of a log in which every step counts as a turn."""

    ratings: Ratings
    index: TextIndex

    def likeness(self, asked: Situation) -> Likeness:
        return self.index.likeness(asked, self.ratings.steps.log.state)


class PrecedentModel(PlainModel):
    """Advises by precedents in states with no record of their own or, with `for_all`, in all states."""

    def __init__(self, *, for_all: bool, index: TextIndex | None = None) -> None:
        self._for_all, self.index = for_all, index or TextIndex()

    def rank(self, log: LogView, question: Question) -> Sequence[Choice]:
        if not self._for_all or (state := log.known(question)) is None:
            return super().rank(log, question)
        ranker = ranker_for(log, question)
        records, found = ranker.by_name(ranker.values.options([state])[state]), self.borrowed(log, question)
        return ranker.ordered(with_dominance(found, records, ranker.values.scale))

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        if question.horizon is None:
            texts = log.derived(self.index, lambda: self._texts(log))
            if found := by_precedents(log, texts, question, partial(paraphrases.of_steps, log)):
                return found
        return PLAIN.rank(log, question)

    def describe(self) -> str:
        whose = "Advice" if self._for_all else "Advice for a state with no record of its own"
        return f"{whose} comes from precedents: what was done in like states, in good episodes above all."

    def dump(self) -> Dump:
        return Dump({"model": "precedents", "for_all": self._for_all}, {})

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
