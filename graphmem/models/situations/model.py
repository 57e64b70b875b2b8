"""Situations behind the `Model` protocol. The grouping is stored, and the values follow the log."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from graphmem.models.choices import Choice, lifted, with_dominance
from graphmem.models.model import Chart, Dump, LogView, Model, Names
from graphmem.models.plain import PlainModel, ranker_for
from graphmem.models.ranker import VOTERS, Neighbour, Ranker
from graphmem.models.revision_cache import Carry
from graphmem.models.situations.atlas import NOWHERE, Atlas, Placed, Survey
from graphmem.models.situations.pool import Pooling, carried_on, pooled
from graphmem.models.situations.values import chart_of
from graphmem.models.votes import exact
from graphmem.records.question import Question
from graphmem.timers import timed
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.chains import best_of
from graphmem.values.graph import END
from graphmem.values.options import Option

# For every state; for those with no record of their own; or for those, with the usual actions first.
Use = Literal["all", "new", "usual"]

_NEIGHBOURS_OF_THIN = 2000
# With so many tries, an action is no slip, and its value says what it is worth.
_NO_SLIP = 5


class SituationModel(PlainModel):
    """Advises by the values of the graph of situations. `use` says for which states."""

    def __init__(self, atlas: Atlas, use: Use) -> None:
        self._atlas, self._use = atlas, use
        self._carry = Carry[Pooling]()

    @classmethod
    def load(cls, dump: Dump) -> Model:
        return cls(
            Atlas(Survey(**{name: dump.arrays[name] for name in Survey._fields if name in dump.arrays})),
            dump.facts["use"],
        )

    def dump(self) -> Dump:
        return Dump({"model": "situations", "use": self._use}, self._atlas.survey._asdict())

    def keeping(self, names: Names, states: Ints) -> Model:
        survey = self._atlas.survey
        kept = np.isin(survey.ids, names.ids_of(states))
        return SituationModel(
            Atlas(survey._replace(ids=survey.ids[kept], labels=survey.labels[kept])), self._use
        )

    def describe(self) -> str:
        found = f"The analysis grouped the texts into {len(self._atlas.survey.bars):,} situations. "
        whose = "Advice" if self._use == "all" else "Advice for a state with no record of its own"
        usual = ", with each one's usual actions first" * (self._use == "usual")
        return f"{found}{whose} comes from the values of their graph{usual}."

    @property
    def verdicts(self) -> list[str]:
        return ["situations"] + ["usual_first"] * (self._use == "usual")

    @property
    def nbytes(self) -> int:
        return self._atlas.nbytes

    def chart(self, log: LogView, horizon: int | None) -> Chart:
        return self._charted(log, horizon)[0]

    def rank(self, log: LogView, question: Question) -> Sequence[Choice]:
        return self.borrowed(log, question) if self._use == "all" else super().rank(log, question)

    def place(self, log: LogView, question: Question) -> int | None:
        if (state := log.find(question)) is not None:
            return state
        found = _Asking(log, question, self._atlas, *self._charted(log, question.horizon)).placed()
        return found.state if found else super().place(log, question)

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        asking = _Asking(log, question, self._atlas, *self._charted(log, question.horizon))
        choices = asking.choices()
        if self._use == "usual" and choices:
            choices = _usual_first(choices, asking.chart.values.scale)
        return asking.ranker.ordered(choices) or super().borrowed(log, question)

    def _charted(self, log: LogView, horizon: int | None) -> tuple[Chart, Placed, Ints]:
        """The chart of situations, the placed states, and the state that stands for each situation."""

        def compute() -> tuple[Chart, Placed, Ints]:
            pooling = log.derived(self._atlas, lambda: self._pooled(log))
            with timed("backup"):
                chart = chart_of(pooling, log.settings.discount, horizon, log.barriers)
            return chart, pooling.placed, pooling.nodes

        return log.derived((self._atlas, horizon), compute)

    def _pooled(self, log: LogView) -> Pooling:
        earlier = self._carry.changes(log)
        pooling = (earlier and carried_on(*earlier, log, self._atlas)) or pooled(log, self._atlas)
        self._carry.keep(log, pooling)
        return pooling


class _Asking:
    """One question put to the situations. `nodes` has the state that stands for each situation."""

    def __init__(
        self, log: LogView, question: Question, atlas: Atlas, chart: Chart, placed: Placed, nodes: Ints
    ) -> None:
        self._log, self._question, self._atlas = log, question, atlas
        self.chart, self._placed, self._nodes = chart, placed, nodes

    @cached_property
    def ranker(self) -> Ranker:
        return ranker_for(self._log, self._question, self.chart.values)

    def choices(self) -> list[Choice]:
        """The choices in the question's situation, in no particular order."""
        state = self._log.known(self._question)
        node, similarity = self.chart.node(state), 1.0
        if node is None or not self._options(node):
            if (found := self.placed()) is None:
                return []
            node, similarity = self.chart.nodes(np.array([found.state])).item(), found.similarity
        if not (options := self._options(node)):
            return []
        choices = self._of(node, options, similarity)
        choices += self._untried(node, options) or self._cure(node, options, similarity)
        return choices if state is None else self._with_own_record(choices, state)

    def placed(self) -> Neighbour | None:
        """The nearest state of the situation that the question's text is most likely in, if any."""
        log, question, chart = self._log, self._question, self.chart
        near = log.neighbours(question, VOTERS)
        opposed = chart.nodes(np.array(near.opposites, np.int64))
        among = np.setdiff1d(self._nodes, opposed) if len(opposed) else None
        if not near or (node := self._likeliest(among)) is None:
            return None
        if len(near) == VOTERS and all(chart.node(each.state) != node for each in near):
            near = log.neighbours(question) or near
        return next((each for each in near if chart.node(each.state) == node), near[0]._replace(state=node))

    def _options(self, node: int) -> dict[str, Option]:
        return self.ranker.records_of(node)

    def _likeliest(self, among: Ints | None) -> int | None:
        """The situation that the question is most likely in, of all or `among` some, if any.

        One that mostly took actions which are not valid here is unlikely.
        """
        graph, valid = self.chart.recorded.graph.whole, self._question.valid_actions
        places, found = arrays.find(graph.states, self._nodes)
        shares: Floats = (found if among is None else found & np.isin(self._nodes, among)).astype(float)
        if valid is not None and len(graph.states):
            is_valid = np.array([name in valid for name in self._log.names.action_names])[graph.action]
            counts = (arrays.sums(n, graph.pair_starts) for n in (graph.count * is_valid, graph.count))
            shares *= np.divide(*counts)[places]
        with np.errstate(divide="ignore"):
            scores = self._atlas.likelihoods(self._log.vector(self._question), self._placed) + np.log(shares)
        return int(self._nodes[scores.argmax()]) if scores.max() > -np.inf else None

    def _of(self, node: int, options: dict[str, Option], similarity: float) -> list[Choice]:
        members = self.chart.members_of(node)
        choices = (
            replace(
                exact(self.ranker.values, node, name, option),
                exact=False,
                std_error=None,
                voters=members,
                similarity=similarity,
            )
            for name, option in options.items()
        )
        return with_dominance(choices, options, self.chart.values.scale)

    def _untried(self, node: int, options: dict[str, Option]) -> list[Choice]:
        """Actions borrowed from a like situation, for a stray or for a situation where nothing ever paid."""
        surveyed = self._nodes[: len(self._atlas.survey.bars)]
        is_stray, highest = node not in surveyed, self.chart.values.q_range[1]
        if not (is_stray or max(option.best for option in options.values()) <= 0 < highest):
            return []
        near = self._log.neighbours(self._question, _NEIGHBOURS_OF_THIN)[::-1]
        nodes = self.chart.nodes(np.array([each.state for each in near], np.int64))
        similarity = dict(zip(nodes.tolist(), (each.similarity for each in near), strict=True))
        among = np.intersect1d(nodes[nodes != node], surveyed)
        if not is_stray:
            among = among[self.chart.values.summary.best[among] > 0]
        if not len(among) or (other := self._likeliest(among)) is None:
            return []
        found = self._of(other, self._options(other), similarity[other])
        return [choice for choice in found if choice.action not in options and (is_stray or choice.score > 0)]

    def _cure(self, node: int, options: dict[str, Option], similarity: float) -> list[Choice]:
        """An untried action whose name fits the situation, if the best one tried only makes matters worse."""
        lenders, values = self._atlas.survey.lenders, self.ranker.values
        label = self._placed.label_of(node)
        if not 0 <= label < len(lenders) or lenders[label] == NOWHERE or self._question.horizon:
            return []
        lender = int(self._nodes[lenders[label]])
        own, lent = (best_of(values, values.graph.select(np.array([each]))) for each in (node, lender))
        if not len(lent.action) or (name := self.ranker.names[lent.action[0]]) in options:
            return []
        here, option = values.ahead[node], self._options(lender).get(name)
        after_own, after_lent = (each.flow @ np.nan_to_num(values.ahead[each.next]) for each in (own, lent))
        if option is None or (own.next == END).any() or not after_own < here < after_lent:
            return []
        # It is taken to lead where it does for the lender, at what a step usually costs here.
        reward = float(np.median([each.mean_reward for each in options.values()]))
        q = reward + values.discount * float(after_lent)
        guess = option._replace(q=q, score=q, mean_reward=reward, worst=-np.inf, best=np.inf)
        return self._of(lender, {name: guess}, similarity) if q > here else []

    def _with_own_record(self, choices: list[Choice], state: int) -> list[Choice]:
        """The choices, corrected by what the state itself has shown beyond doubt.

        A situation may lump unlike states together.
        """
        values, own = self.chart.values, self._log.recorded().graph.select(np.array([state]))
        pooled = replace(own, states=self.chart.nodes(own.states), next=self.chart.nodes(own.next))
        records = self.ranker.records(pooled)
        return [
            replace(choice, exact=True, rows=record.rows, std_error=0.0)
            if (record := records.get(choice.action))
            else choice
            for choice in with_dominance(choices, records, values.scale)
        ]


def _usual_first(choices: list[Choice], scale: float) -> list[Choice]:
    """The choices, with the rare actions' scores lowered below the usual ones'.

    An action is usual if it has half the count of the commonest, or too many tries to be a slip.
    """
    enough = min(max(choice.count for choice in choices) / 2, _NO_SLIP)
    usual, rare = ([c for c in choices if (c.count >= enough) == wanted] for wanted in (True, False))
    if not rare:
        return usual
    last, first = min(usual, key=lambda c: c.score), max(rare, key=lambda c: c.score)
    drop = lifted(last, first, scale).score - last.score
    return usual + [replace(choice, score=choice.score - 2 * drop) for choice in rare]
