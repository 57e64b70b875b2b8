"""Putting one question to a snapshot: finding the state, and its neighbours when the rules ask for them."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.identity import StateRef, normalized
from graphmem.learning.generalizing.generalizer import Generalizer
from graphmem.learning.generalizing.model import Generalization, generalization
from graphmem.learning.ranking import NEIGHBOURS_ASKED, Choice, Neighbour, Ranker
from graphmem.records import Advice


class Advisor:
    def __init__(self, core: Core, snapshot: Snapshot, horizon: int | None = None) -> None:
        self._core = core
        self._horizon = horizon
        self.snapshot = snapshot
        self.values = snapshot.backed_up(horizon=horizon)

    def ranker(self, valid: Collection[str] | None = None) -> Ranker:
        return Ranker(self.values, self.snapshot.table.actions.items, None if valid is None else set(valid))

    def rank(self, ref: StateRef, valid: Collection[str] | None = None) -> list[Choice]:
        """Best first."""
        if valid is not None and not valid:
            return []
        return self._rules(valid).rank(self.snapshot.known(ref), lambda: self._voting(ref))

    def borrowed(self, ref: StateRef, valid: Collection[str]) -> list[Choice]:
        """The advice of similar states alone, best first."""
        return self._rules(valid).borrowed(self._voting(ref))

    def neighbours(self, ref: StateRef) -> list[Neighbour]:
        """The similar states that were acted in, nearest first."""
        snapshot, table = self.snapshot, self.snapshot.table
        state = snapshot.known(ref)
        text = self._text(ref)
        if text is None or not table.ids:
            return []
        limit = NEIGHBOURS_ASKED
        while True:
            if state is not None and table.text(state):
                hits = self._core.store.nearest_to_state(snapshot.policy, table.state_id(state), limit=limit)
            else:
                hits = self._core.nearest_states(snapshot.policy, text, limit)
            found = snapshot.neighbours(hits, but=state)
            # States of open episodes have vectors too, and must not crowd out those that count.
            is_crowded = snapshot.settings.finished_only and len(found) < NEIGHBOURS_ASKED
            if not is_crowded or len(hits) < limit or hits[-1].similarity < snapshot.settings.min_similarity:
                return found[:NEIGHBOURS_ASKED]
            limit *= 5

    def find_or_nearest(self, ref: StateRef) -> int | None:
        """The state's number if it was acted in or reached, or else the nearest similar state's."""
        state = self.snapshot.find(ref)
        return next((neighbour.state for neighbour in self.neighbours(ref)), None) if state is None else state

    def advice(self, choice: Choice) -> Advice:
        return Advice(
            action=choice.action,
            value=choice.value,
            score=choice.score,
            mean_reward=choice.mean_reward,
            count=choice.count,
            support=choice.support,
            std_error=choice.std_error,
            exact=choice.exact,
            similarity=choice.similarity,
            evidence=[self.snapshot.table.ids[row] for row in choice.rows],
        )

    @cached_property
    def _generalization(self) -> Generalization | None:
        return generalization(self._core, self.snapshot, self._horizon)

    def _rules(self, valid: Collection[str] | None) -> Ranker | Generalizer:
        plain = self.ranker(valid)
        return self._generalization.generalizer(plain) if self._generalization else plain

    def _text(self, ref: StateRef) -> str | None:
        stored = self.snapshot.number(ref)
        return (None if stored is None else self.snapshot.table.text(stored)) or ref.text

    def _voting(self, ref: StateRef) -> list[Neighbour]:
        """`neighbours`, or the closest through rule 7's lens where the analysis has one."""
        scope, text = self._generalization and self._generalization.scope, self._text(ref)
        if not scope or text is None:
            return self.neighbours(ref)
        is_own = scope.ids == ref.id_in(self.snapshot.policy)
        if is_own.any():
            vector = scope.plain[is_own.argmax()]
        else:
            (vector,) = self._core.embedding.embed_for_store([normalized(text)])
        among = np.isin(scope.states, np.flatnonzero(~np.isnan(self.snapshot.values.ahead))) & ~is_own
        return scope.neighbours(vector, among, self.snapshot.settings.min_similarity)
