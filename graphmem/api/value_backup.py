"""A policy's values, to look up by state, and its state graph to walk."""

from collections.abc import Iterable

from graphmem import checks
from graphmem.records.question import Question, as_question
from graphmem.records.steps import Advice, Move, State
from graphmem.replica.stored_log import StoredLog
from graphmem.report.states import ValuedStates
from graphmem.values.backup import Values


class ValueBackup:
    """The values at the moment of the backup; later writes do not change them.

    `residual` bounds how far one more sweep would move a value. If `converged` is false, they are estimates.
    Of a `Question`, only the situation counts here.
    """

    def __init__(self, log: StoredLog, values: Values, *, observed: bool) -> None:
        self._states = ValuedStates(log, values, observed=observed)
        self.converged = values.converged
        self.iterations = values.iterations
        self.residual = values.residual

    def value(self, state: str | Question | None = None, *, state_key: str | None = None) -> float | None:
        """V of exactly this state, or `None` if it was never acted in."""
        return self._states.value(as_question(state, state_key=state_key))

    def q(self, state: str | Question | None, action: str, *, state_key: str | None = None) -> float | None:
        """Q of the action in exactly this state, or `None` if it was never tried there."""
        return self._states.q(as_question(state, state_key=state_key), checks.text("action", action))

    def state(
        self, state: str | Question | None = None, *, state_key: str | None = None, nearest: bool = False
    ) -> State | None:
        """This state if it was acted in or reached. Else `None` or, with `nearest`, the most similar one."""
        question = as_question(state, state_key=state_key)
        return self._states.find(question, or_nearest=checks.flag("nearest", nearest))

    def states(self, *, limit: int = 100, after: int | None = None) -> list[State]:
        """A page of the states acted in. `after` is the id of the last one on the page before."""
        after = None if after is None else checks.instance("after", after, int)
        return self._states.page(after, checks.count("limit", limit))

    def actions(self, states: Iterable[State]) -> list[list[Advice]]:
        """For each state, the actions that were tried there, best first, less any that are banned there."""
        return self._states.actions(_checked(states))

    def moves(self, states: Iterable[State]) -> list[list[Move]]:
        """For each state, how those actions turned out: best action first, then likeliest outcome first."""
        return self._states.moves(_checked(states))

    def predecessors(self, states: Iterable[State]) -> list[list[Move]]:
        """For each state, the moves that led to it, each with its share of the arrivals, commonest first."""
        return self._states.predecessors(_checked(states))


def _checked(states: object) -> list[State]:
    return [checks.instance("states", state, State) for state in checks.items("states", states)]
