"""A policy at one revision. Any thread may read it, with no lock."""

import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphmem.models.ranker import Neighbour
from graphmem.records.question import Question, state_id_of
from graphmem.records.steps import PolicySettings
from graphmem.replica.models import Models
from graphmem.replica.revision import Past, Revision
from graphmem.replica.rules_in_force import Bans
from graphmem.replica.table import Table
from graphmem.store.documents import Head, Hit
from graphmem.timers import timed
from graphmem.values.arrays import Ints, Mask
from graphmem.values.backup import Values, back_up
from graphmem.values.barriers import Barriers
from graphmem.values.graph import END
from graphmem.values.lookahead import nothing_ahead

T = TypeVar("T")

_REMEMBERED = 8
# Each may take as much memory as the policy's values.
_VIEWS = 6


class Selection(NamedTuple):
    """By row: the steps that are `counted` for a question, and any of the asker's project."""

    counted: Mask
    favoured: Mask | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Snapshot:
    """A policy's values, models and rows at one revision.

    Use `table` only for names: it goes on growing, and may know states that are newer than `values`.
    For one question, it may have a `selection` of the steps, which `values` are of, and `barriers`,
    which have the asker's `bans` among them.
    """

    policy: str
    head: Head | None
    settings: PolicySettings
    table: Table
    values: Values
    revision: Revision
    models: Models
    selection: Selection | None = None
    barriers: Barriers | None = None
    bans: Bans | None = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _views: dict[Hashable, Any] = field(default_factory=dict, init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False)

    @property
    def past(self) -> Past:
        return self.revision.past

    def number(self, question: Question) -> int | None:
        """The state's number, if the table has ever seen it."""
        return self.table.states.numbers.get(state_id_of(question, self.policy))

    def known(self, question: Question) -> int | None:
        """The state's number, if it was acted in."""
        state = self.number(question)
        return state if state is not None and self.values.acted_in(state) else None

    def find(self, question: Question) -> int | None:
        """The state's number, if it was acted in or reached."""
        state = self.number(question)
        if state is None or self.values.acted_in(state):
            return state
        states = np.array([state])
        return state if len(self.values.graph.sources(states)) or len(self.rows_ending_in(states)) else None

    def rows_ending_in(self, states: Ints) -> Ints:
        """The rows that count and have ended their episodes in one of those states."""
        with self.past.held() as table:
            rows = table.rows.where("ending", states)
            return self.selected(rows[table.counted(self.settings.finished_only, rows)])

    def selected(self, rows: Ints) -> Ints:
        """Those of the rows that its selection has."""
        return rows[self.selection.counted[rows]] if self.selection else rows

    def neighbours(self, hits: Iterable[Hit], but: int | None) -> list[Neighbour]:
        """The hits that are similar enough and were acted in. Rounding makes the stores' cosines equal."""
        numbers, least = self.table.states.numbers, self.settings.min_similarity
        return [
            Neighbour(state, -negated)
            for negated, id in sorted((-round(similarity, 9), id) for id, similarity in hits)
            if -negated >= least and (state := numbers.get(id, END)) != but and self.values.acted_in(state)
        ]

    def backed_up(
        self, *, horizon: int | None = None, discount: float | None = None, observed: bool = False
    ) -> Values:
        """The values for another horizon or discount. `observed` is as in `back_up`."""
        rate = self.settings.discount if discount is None else discount
        if (horizon, rate, observed) == (None, self.settings.discount, False):
            return self.values

        def compute() -> Values:
            with timed("backup"):
                given = nothing_ahead(len(self.values.ahead))
                return back_up(self.values.graph.whole, given, rate, horizon=horizon, observed=observed)

        return self.derived((horizon, rate, observed), compute)

    def derived(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Compute something costly once for this revision. Only the last few results are kept."""
        return self._kept(self._derived, _REMEMBERED, name, compute)

    def view(self, name: Hashable, compute: Callable[[], "Snapshot | None"]) -> "Snapshot | None":
        """As `derived`, for this revision with a selection or barriers."""
        return self._kept(self._views, _VIEWS, name, compute)

    def _kept(self, results: dict[Hashable, Any], most: int, name: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            result: T = results.pop(name) if name in results else compute()
            results[name] = result
            while len(results) > most:
                del results[next(iter(results))]
            return result
