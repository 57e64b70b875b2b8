"""The learned model behind the `Model` protocol.

What states may borrow, and the actions' priors, rest on those of the analysed steps that still count. So a
new step costs only a local update, and changing or deleting an analysed one has them worked out again.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from graphmem.learning.generalizing.action_names import ActionNames
from graphmem.learning.generalizing.description import described
from graphmem.learning.generalizing.fitting import fit, is_large_enough
from graphmem.learning.generalizing.generalizer import Generalizer, Priors, priors
from graphmem.learning.generalizing.lens import ANY_CLOSENESS, Lens, Scope
from graphmem.learning.generalizing.lists import Lists
from graphmem.learning.generalizing.stitching import Borrowed, borrowable, on_tried_actions, stitch
from graphmem.learning.generalizing.verdicts import Verdicts
from graphmem.learning.model import Dump, LogView, Model, Names
from graphmem.learning.nearby import Geometry, Nearby
from graphmem.learning.plain import PlainModel, ranker_for
from graphmem.learning.ranking import Choice, Neighbour
from graphmem.learning.steps import Steps
from graphmem.question import Question
from graphmem.timing import timed
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values
from graphmem.values.graph import END, FIRST_STATE


class _Generalization(NamedTuple):
    """The method at one revision."""

    stitched: Values
    verdicts: Verdicts
    priors: Priors
    names: ActionNames
    scope: Scope | None

    def generalizer(self, log: LogView, question: Question) -> Generalizer:
        guess = partial(self.names.guess, log)
        return Generalizer(ranker_for(log, question), self.stitched, self.verdicts, self.priors, guess)

    def neighbours(self, log: LogView, question: Question) -> list[Neighbour]:
        """The closest through the lens, where there is one."""
        scope = self.scope
        if not scope or log.text(question) is None:
            return log.neighbours(question)
        is_own = scope.states == (log.known(question) or END)
        vector = scope.plain[is_own.argmax()] if is_own.any() else log.vector(question)
        among = np.isin(scope.states, np.flatnonzero(~np.isnan(log.values().ahead))) & ~is_own
        return scope.neighbours(vector, among, log.settings.min_similarity)


@dataclass
class _Basis:
    """What follows from the analysed steps, and the newest revision that was stitched on it."""

    steps: Steps
    borrowed: Borrowed | None
    generalization: _Generalization | None
    revision: int = 0
    last: tuple[Values, Values] | None = None

    @property
    def nbytes(self) -> int:
        found = self.generalization
        if found is None:
            return self.steps.nbytes
        scope = found.scope.plain.nbytes + found.scope.seen.nbytes if found.scope else 0
        stitched = found.stitched.nbytes + (self.last[1].nbytes if self.last else 0)
        return self.steps.nbytes + found.names.nbytes + scope + stitched


class GeneralizingModel(PlainModel):
    """Learned from the steps before position `written`. With no `verdicts`, they were too few: it is plain.

    With a `lens`, the `lists` are by closeness through it.
    """

    def __init__(self, verdicts: Verdicts | None, lists: Lists, lens: Lens | None, written: int) -> None:
        self._verdicts, self.lists, self.lens, self._written = verdicts, lists, lens, written
        self._basis: _Basis | None = None
        self._lock = threading.Lock()

    @classmethod
    def load(cls, dump: Dump) -> Model:
        facts, arrays = dump
        lens = Lens(*(arrays[part] for part in Lens._fields)) if "projection" in arrays else None
        return cls(
            facts["verdicts"] and Verdicts(*facts["verdicts"]), Lists.load(arrays), lens, facts["written"]
        )

    def dump(self) -> Dump:
        lens = self.lens._asdict() if self.lens else {}
        return Dump({"verdicts": self._verdicts, "written": self._written}, self.lists.dump() | lens)

    def keeping(self, names: Names, states: Ints) -> Model:
        return GeneralizingModel(self._verdicts, self.lists.keeping(names, states), self.lens, self._written)

    def describe(self) -> str:
        return described(self._verdicts)

    @property
    def generalizes(self) -> bool:
        return self._verdicts is not None

    @property
    def verdicts(self) -> list[str]:
        return (
            [name for name, holds in self._verdicts._asdict().items() if holds is True]
            if self._verdicts
            else []
        )

    @property
    def nbytes(self) -> int:
        lists, basis = self.lists, self._basis
        return lists.ids.nbytes + 2 * lists.nearby.near.nbytes + (basis.nbytes if basis else 0)

    def rank(self, log: LogView, question: Question) -> list[Choice]:
        if (found := self._under(log, question.horizon)) is None:
            return super().rank(log, question)
        return found.generalizer(log, question).rank(
            log.known(question), lambda: found.neighbours(log, question)
        )

    def borrowed(self, log: LogView, question: Question) -> list[Choice]:
        if (found := self._under(log, question.horizon)) is None:
            return super().borrowed(log, question)
        return found.generalizer(log, question).borrowed(found.neighbours(log, question))

    def _under(self, log: LogView, horizon: int | None) -> _Generalization | None:
        """Under a horizon, nothing is stitched."""
        found = log.derived(self, lambda: self._at(log))
        if found is None or horizon is None:
            return found

        def under_horizon() -> _Generalization:
            limited = priors(log.values(horizon), log.names.action_names)
            return found._replace(stitched=log.values(horizon), priors=limited, names=ActionNames(limited))

        return log.derived((self, horizon), under_horizon)

    def _at(self, log: LogView) -> _Generalization | None:
        if not self._verdicts:
            return None
        steps = log.steps(before=self._written)
        with self._lock, timed("backup"):
            if self._basis is None or not self._basis.steps.has_values_of(steps):
                self._basis = self._basis_of(log, steps, self._verdicts)
            basis, plain = self._basis, log.values()
            if basis.generalization is None:
                return None
            if scope := basis.generalization.scope:
                basis.generalization = basis.generalization._replace(scope=_widened(log, scope))
            if basis.borrowed is None:
                return basis.generalization._replace(stitched=plain)
            is_newest = log.revision >= basis.revision
            stitched = stitch(plain, basis.borrowed, basis.last if is_newest else None)
            if is_newest:
                basis.revision, basis.last = log.revision, (plain, stitched)
            return basis.generalization._replace(stitched=on_tried_actions(stitched, plain))

    def _basis_of(self, log: LogView, steps: Steps, verdicts: Verdicts) -> _Basis:
        values, lens, borrowed = steps.values(), self.lens, None
        if not is_large_enough(values):
            return _Basis(steps, None, None)
        if len(self.lists.nearby.states) and (verdicts.trusted or not verdicts.habitual):
            nearby = self.lists.nearby.renumbered(self.lists.numbers(log.names, steps.states))
            least = ANY_CLOSENESS if lens else log.settings.min_similarity
            borrowed = borrowable(values, nearby, least, pooled=verdicts.pooled)
            values = on_tried_actions(stitch(values, borrowed), values)
        found, nobody = priors(values, log.names.action_names), np.empty(0, np.int64)
        scope = lens and Scope.of(lens, nobody, nobody, np.empty((0, len(lens.mean)), np.float32))
        return _Basis(steps, borrowed, _Generalization(values, verdicts, found, ActionNames(found), scope))


def _widened(log: LogView, scope: Scope) -> Scope:
    """With every state that was acted in."""
    acted_in = FIRST_STATE + np.flatnonzero(~np.isnan(log.values().ahead[FIRST_STATE:]))
    found = log.state_vectors(acted_in[~np.isin(acted_in, scope.states)])
    if not found:
        return scope
    states = np.array(list(found))
    return scope.joined(
        Scope.of(scope.lens, states, log.names.ids_of(states), np.array(list(found.values())))
    )


@dataclass(frozen=True)
class GeneralizingLearner:
    """For a log that ends before position `written`, or any part of it. `lists` is as in `fit`."""

    geometry: Geometry
    lists: Callable[[], Nearby]
    written: int

    def learn(self, log: LogView) -> Model:
        values, states, nobody = log.values(), self.geometry.states, self.geometry.states[:0]
        if not is_large_enough(values):
            lists = Lists.of(log.names, states, nobody, Nearby.empty(nobody))
            return GeneralizingModel(None, lists, None, self.written)
        stitched, verdicts, nearby, lens = fit(values, self.geometry, self.lists)
        if not (verdicts.habitual or verdicts.pooled):
            # So that they are stored, and no question waits for them.
            log.action_vectors(ActionNames(priors(stitched, log.names.action_names)).tried)
        lists = Lists.of(log.names, states, self.geometry.acted_in(values), nearby)
        return GeneralizingModel(verdicts, lists, lens, self.written)
