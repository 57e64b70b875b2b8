"""The plain model: a state's own record, or else its nearest neighbours'. It has nothing to learn."""

from graphmem.learning.model import Dump, LogView, Model, Names
from graphmem.learning.ranking import Choice, Ranker
from graphmem.question import Question, admitted
from graphmem.values.arrays import Ints


def ranker_for(log: LogView, question: Question) -> Ranker:
    names = log.names.action_names
    return Ranker(log.values(question.horizon), names, admitted(question, names))


class PlainModel:
    def rank(self, log: LogView, question: Question) -> list[Choice]:
        return ranker_for(log, question).rank(log.known(question), lambda: log.neighbours(question))

    def borrowed(self, log: LogView, question: Question) -> list[Choice]:
        return ranker_for(log, question).borrowed(log.neighbours(question))

    def place(self, log: LogView, question: Question) -> int | None:
        state = log.find(question)
        return next((near.state for near in log.neighbours(question)), None) if state is None else state

    def describe(self) -> str:
        return "Advice comes from a state's own record, or else from those of the most similar states."

    def dump(self) -> Dump:
        return Dump({}, {})

    def keeping(self, names: Names, states: Ints) -> Model:
        return self

    @property
    def generalizes(self) -> bool:
        return False

    @property
    def verdicts(self) -> list[str]:
        return []

    @property
    def nbytes(self) -> int:
        return 0


class PlainLearner:
    def learn(self, log: LogView) -> Model:
        return PLAIN


PLAIN: Model = PlainModel()
