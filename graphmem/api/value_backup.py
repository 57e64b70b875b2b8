"""A policy's values, to look up by state."""

from functools import cached_property

import numpy as np

from graphmem import checks
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.identity import StateRef
from graphmem.values.arrays import Floats
from graphmem.values.backup import Values
from graphmem.values.graph import Graph


class ValueBackup:
    """The values at the moment of the backup; later writes do not change them.

    `residual` bounds how far one more sweep would move a value. If `converged` is false, they are estimates.
    """

    def __init__(self, snapshot: Snapshot, values: Values, *, observed: bool) -> None:
        self._snapshot, self._values, self._observed = snapshot, values, observed
        self.converged = values.converged
        self.iterations = values.iterations
        self.residual = values.residual

    def value(self, state: str | None = None, *, state_key: str | None = None) -> float | None:
        """V of exactly this state, or `None` if it was never acted in."""
        graph = self._select(state, state_key)
        if not len(graph.states):
            return None
        q = self._values.q(graph)
        return float(np.average(q, weights=graph.weight) if self._observed else q.max())

    def q(self, state: str | None, action: str, *, state_key: str | None = None) -> float | None:
        """Q of the action in exactly this state, or `None` if it was never tried there."""
        graph = self._select(state, state_key)
        wanted = self._snapshot.table.actions.numbers.get(checks.text("action", action))
        return dict(zip(graph.action.tolist(), self._values.q(graph).tolist(), strict=True)).get(wanted)

    def _select(self, state: str | None, state_key: str | None) -> Graph:
        number = self._snapshot.known(StateRef.checked(state, state_key))
        return self._values.graph.select(np.array([] if number is None else [number], np.int64))

    @cached_property
    def _state_values(self) -> Floats:
        """`value`, for all state numbers at once."""
        return self._values.averages() if self._observed else self._values.summary.best
