"""Merits: how each action did across the whole log, for states that resemble none in any useful way."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.learning.choices import Choice, ordered
from graphmem.learning.model import Dump, LogView
from graphmem.learning.plain import PlainModel
from graphmem.question import Question
from graphmem.values.arrays import Floats

_ALIKE_ACTIONS, _TEMPERATURE = 20, 0.1
# A policy with more actions than this writes them as free text, and its rarest teach nothing.
_MOST_COMPARED = 5000
_REMEMBERED = 10_000


class _Table(NamedTuple):
    """Each tried action's row, the most widely tried first, and there its mean merit, Q and reward."""

    rows: dict[str, int]
    means: Floats


class MeritModel(PlainModel):
    """It ignores the state, so it answers only a question that gives the valid actions."""

    def __init__(self) -> None:
        self._vectors: dict[str, Vectors] = {}
        self._compared: tuple[list[str], Vectors] = [], np.empty((0, 0), np.float32)

    def borrowed(self, log: LogView, question: Question) -> list[Choice]:
        if question.valid_actions is None:
            return super().borrowed(log, question)
        horizon = question.horizon
        table = log.derived(("merits", horizon), lambda: _table(log, horizon))
        found = {name: table.means[table.rows[name]] for name in question.valid_actions if name in table.rows}
        found |= self._by_name(log, table, [name for name in question.valid_actions if name not in found])
        choices = (
            Choice(action=name, score=merit, value=q, mean_reward=reward)
            for name, means in found.items()
            for merit, q, reward in [means.tolist()]
        )
        return ordered(choices, log.values().scale)

    def embed_tried(self, log: LogView) -> None:
        """So that an analysis stores their vectors, and no question waits for them."""
        self._matrix(log, _table(log, None).rows)

    def describe(self) -> str:
        return (
            "Asked with `valid_actions`, advice for a state with no record of its own comes from each "
            "action's merit across the whole log, or from those of the actions with the most like names."
        )

    def dump(self) -> Dump:
        return Dump({"model": "merits"}, {})

    @property
    def verdicts(self) -> list[str]:
        return ["merits"]

    @property
    def nbytes(self) -> int:
        return self._compared[1].nbytes + sum(200 + vector.nbytes for vector in self._vectors.copy().values())

    def _by_name(self, log: LogView, table: _Table, untried: list[str]) -> dict[str, Floats]:
        if not untried or not table.rows:
            return {}
        vectors = self._vectors = self._vectors if len(self._vectors) < _REMEMBERED else {}
        new = [name for name in untried if name not in vectors]
        vectors.update(zip(new, log.embed_actions(new), strict=True))
        tried, matrix = self._matrix(log, table.rows)
        found = {}
        for name, cosines in zip(
            untried, np.array([vectors[name] for name in untried]) @ matrix.T, strict=True
        ):
            alike = np.argsort(-cosines, kind="stable")[:_ALIKE_ACTIONS]
            if len(alike := alike[cosines[alike] >= log.settings.min_similarity]):
                means = table.means[[table.rows[tried[place]] for place in alike]]
                found[name] = np.average(means, axis=0, weights=np.exp(cosines[alike] / _TEMPERATURE))
        return found

    def _matrix(self, log: LogView, rows: Iterable[str]) -> tuple[list[str], Vectors]:
        tried, (last, matrix) = sorted(list(rows)[:_MOST_COMPARED]), self._compared
        if tried != last:
            held = dict(zip(last, matrix, strict=True))
            new = [name for name in tried if name not in held]
            held.update(zip(new, log.embed_actions(new) if last else log.action_vectors(new), strict=True))
            self._compared = _, matrix = tried, np.array([held[name] for name in tried])
        return tried, matrix


def _table(log: LogView, horizon: int | None) -> _Table:
    """A merit is r + Q − V/2: it pays now, leads somewhere good, and is not only taken where all is well."""
    values, names = log.values(horizon).wary, log.names.action_names
    graph = values.graph.whole
    q, tries = values.q(graph), np.bincount(graph.action)
    merits = graph.mean_reward + q - values.summary.best[graph.states[graph.pair_owner]] / 2
    order = sorted(np.flatnonzero(tries).tolist(), key=lambda action: (-tries[action], names[action]))
    totals = np.column_stack([np.bincount(graph.action, each) for each in (merits, q, graph.mean_reward)])
    return _Table(
        {names[action]: row for row, action in enumerate(order)}, totals[order] / tries[order, None]
    )
