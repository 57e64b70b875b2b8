"""A remote policy's values, as `graphmem.api.value_backup` describes them."""

from collections.abc import Iterable
from typing import Any

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import of_situation
from graphmem.client.connection import Steps
from graphmem.client.handle import Field, Handle, Mode, call
from graphmem.records.cursors import cursor_of
from graphmem.records.question import Question, as_question
from graphmem.records.steps import Advice, Move, State


class RemoteValueBackup(Handle[Mode]):
    """Values that a server holds, with the calls of `graphmem.ValueBackup`."""

    def __init__(
        self, connection: Mode, backup: Field, *, converged: bool, iterations: int, residual: float
    ) -> None:
        super().__init__(connection)
        self._backup = backup
        self.converged, self.iterations, self.residual = converged, iterations, residual

    @call
    def value(
        self, state: str | Question | None = None, *, state_key: str | None = None
    ) -> Steps[float | None]:
        return self._within(self._backup, "value", **_situation(state, state_key))

    @call
    def q(
        self, state: str | Question | None, action: str, *, state_key: str | None = None
    ) -> Steps[float | None]:
        return self._within(self._backup, "q", **_situation(state, state_key), action=action)

    @call
    def state(
        self, state: str | Question | None = None, *, state_key: str | None = None, nearest: bool = False
    ) -> Steps[State | None]:
        return self._within(
            self._backup, "state", shapes.of(State), **_situation(state, state_key), nearest=nearest
        )

    @call
    def states(self, *, limit: int = 100, after: int | None = None) -> Steps[list[State]]:
        cursor = None if after is None else cursor_of((checks.instance("after", after, int),))
        found = yield from self._pages(self._backup, "states", shapes.of(State), limit, cursor)
        return list(found.values())

    @call
    def actions(self, states: Iterable[State]) -> Steps[list[list[Advice]]]:
        return self._of_each(states, "actions", shapes.of(Advice))

    @call
    def moves(self, states: Iterable[State]) -> Steps[list[list[Move]]]:
        return self._of_each(states, "moves", shapes.of(Move))

    @call
    def predecessors(self, states: Iterable[State]) -> Steps[list[list[Move]]]:
        return self._of_each(states, "predecessors", shapes.of(Move))

    def _of_each(self, states: Iterable[State], name: str, shape: shapes.Shape) -> Steps[list[Any]]:
        return self._in_parts(
            checks.items("states", states), lambda part: self._within(self._backup, name, shape, states=part)
        )


def _situation(state: str | Question | None, state_key: str | None) -> dict[str, Any]:
    return of_situation(as_question(state, state_key=state_key))
