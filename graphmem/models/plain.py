"""The plain model: a state's own record, or else its nearest neighbours'. It has nothing to learn."""

from collections.abc import Sequence
from functools import partial

from graphmem.models.choices import Choice
from graphmem.models.model import Chart, Dump, LogView, Model, Names
from graphmem.models.ranker import Ranker
from graphmem.records.question import Question, admitted
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values
from graphmem.values.wary import wary


def ranker_for(log: LogView, question: Question, values: Values | None = None) -> Ranker:
    """A ranker for the question's valid actions, over those plain `values` or else the log's."""
    names, fade = log.names.action_names, log.settings.half_life is not None
    return Ranker(wary(values or log.values(question.horizon)), names, admitted(question, names), fade)


class PlainModel:
    """Advises by a state's own record, or else by its neighbours'.

    Learned models extend it, and so have its answers wherever they have none of their own.
    """

    def rank(self, log: LogView, question: Question) -> Sequence[Choice]:
        ranker, state = ranker_for(log, question), log.known(question)
        found = () if state is None else ranker.known(state, partial(log.neighbours, question))
        return found or self.borrowed(log, question)

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        return ranker_for(log, question).borrowed(partial(log.neighbours, question))

    def place(self, log: LogView, question: Question) -> int | None:
        state = log.find(question)
        return next((near.state for near in log.neighbours(question)), None) if state is None else state

    def chart(self, log: LogView, horizon: int | None) -> Chart:
        return Chart(log.values(horizon), log.recorded(horizon))

    def describe(self) -> str:
        return "Advice comes from a state's own record, or else from those of the most similar states."

    def dump(self) -> Dump:
        return Dump({}, {})

    def keeping(self, names: Names, states: Ints) -> Model:
        return self

    @property
    def verdicts(self) -> list[str]:
        return []

    @property
    def nbytes(self) -> int:
        return 0


PLAIN: Model = PlainModel()
