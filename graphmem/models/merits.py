"""Merits: how each action did across the whole log, for states that resemble none in any useful way."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.choices import Choice, ordered
from graphmem.models.model import Dump, LogView
from graphmem.models.plain import PlainModel
from graphmem.models.revision_cache import Carry
from graphmem.records.question import Question
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Values
from graphmem.values.graph import Graph
from graphmem.values.lookahead import means
from graphmem.values.wary import wary

_ALIKE_ACTIONS, _TEMPERATURE = 20, 0.1
# A policy with more actions than this writes them as free text, and its rarest teach nothing.
_MOST_COMPARED = 5000
_REMEMBERED = 10_000


class _Table(NamedTuple):
    """For each tried action, the most widely tried first, its row in `means`: mean merit, Q and reward."""

    rows: dict[str, int]
    means: Floats


class MeritModel(PlainModel):
    """Advises by the actions' merits. It ignores the state, so a question must give the valid actions."""

    def __init__(self) -> None:
        self._vectors: dict[str, Vectors] = {}
        self._compared: tuple[list[str], Vectors] = [], np.empty((0, 0), np.float32)
        self._carry = Carry[tuple[Values, Floats]]()

    def borrowed(self, log: LogView, question: Question) -> Sequence[Choice]:
        if question.valid_actions is None:
            return super().borrowed(log, question)
        horizon = question.horizon
        table = log.derived(("merits", horizon), lambda: self._table(log, horizon))
        found = {name: table.means[table.rows[name]] for name in question.valid_actions if name in table.rows}
        found |= self._by_name(log, table, [name for name in question.valid_actions if name not in found])
        choices = (
            Choice(action=name, score=merit, value=q, mean_reward=reward)
            for name, means in found.items()
            for merit, q, reward in [means.tolist()]
        )
        return ordered(choices, log.values().scale)

    def embed_tried(self, log: LogView) -> None:
        """Embed the tried actions now, so that an analysis stores their vectors and no question waits."""
        self._matrix(log, self._table(log, None).rows)

    def describe(self) -> str:
        return (
            "Asked with `valid_actions`, advice for a state with no record of its own comes from each "
            "action's merit across the whole log, or from those of the actions with the most similar names."
        )

    def dump(self) -> Dump:
        return Dump({"model": "merits"}, {})

    @property
    def verdicts(self) -> list[str]:
        return ["merits"]

    @property
    def nbytes(self) -> int:
        return self._compared[1].nbytes + sum(200 + vector.nbytes for vector in self._vectors.copy().values())

    def _table(self, log: LogView, horizon: int | None) -> _Table:
        values, names = wary(log.values(horizon)), log.names.action_names
        is_plain, actions = horizon is None, len(names)
        earlier = self._carry.changes(log) if is_plain else None
        totals = _carried_on(*earlier, values, actions) if earlier else None
        totals = _totals(values, values.graph.whole, actions) if totals is None else totals
        if is_plain:
            self._carry.keep(log, (values, totals))
        tries = totals[:, 0].tolist()
        order = sorted(np.flatnonzero(tries).tolist(), key=lambda action: (-tries[action], names[action]))
        return _Table(
            {names[action]: row for row, action in enumerate(order)}, totals[order, 1:] / totals[order, :1]
        )

    def _by_name(self, log: LogView, table: _Table, untried: list[str]) -> dict[str, Floats]:
        """For each untried action, the weighted means of the tried ones with like names."""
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
        """The names of the most widely tried actions, and their vectors."""
        tried, (last, matrix) = sorted(list(rows)[:_MOST_COMPARED]), self._compared
        if tried != last:
            held = dict(zip(last, matrix, strict=True))
            new = [name for name in tried if name not in held]
            held.update(zip(new, log.embed_actions(new) if last else log.action_vectors(new), strict=True))
            self._compared = _, matrix = tried, np.array([held[name] for name in tried])
        return tried, matrix


def _totals(values: Values, graph: Graph, actions: int) -> Floats:
    """For each action, the number of states that tried it, and the sums of its merits, Qs and rewards there.

    A merit is r + Q − V/2: it pays now, leads somewhere good, and is not only taken where all is well.
    """
    q = means(graph, values.returns(graph))
    merits = graph.mean_reward + q - values.summary.best[graph.states[graph.pair_owner]] / 2
    columns = np.ones(len(q)), merits, q, graph.mean_reward
    return np.column_stack([np.bincount(graph.action, each, actions) for each in columns]).astype(float)


def _carried_on(earlier: tuple[Values, Floats], touched: Ints, values: Values, actions: int) -> Floats | None:
    """The earlier `_totals`, corrected for the states that changed.

    It gives `None` where that would save nothing, or leave the rounding of a large erased reward behind.
    """
    before, totals = earlier
    old, new = before.ahead, values.ahead[: len(before.ahead)]
    moved = np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
    if len(moved) + len(touched) > len(old) // 10 or values.scale < before.scale:
        return None
    states = arrays.distinct(
        np.concatenate([touched, moved, values.graph.sources(np.append(moved, touched))])
    )
    gone, come = (_totals(each, each.graph.select(states), actions) for each in (before, values))
    return np.pad(totals, ((0, actions - len(totals)), (0, 0))) - gone + come
