"""A policy's values, to look up by state, and its state graph to walk."""

from collections.abc import Iterable

from graphmem import checks
from graphmem.records.question import Question, as_question, without_limits
from graphmem.records.steps import Advice, Move, State
from graphmem.replica.stored_log import StoredLog
from graphmem.report.states import ValuedStates
from graphmem.values.backup import Values


class ValueBackup:
    """The value of every state and action of a policy. Later writes do not change these values.

    `Policy.value_backup` gives one. Where a call takes a `Question`, it uses only the question's state. It
    raises `InvalidInputError` for a question with `avoid`, `avoid_states` or `where`.

    Attributes:
        converged: Whether the solver converged. If it did not, the values are only estimates.
        iterations: How many iterations the solver took.
        residual: The most that one more iteration would move any value.
    """

    def __init__(self, log: StoredLog, values: Values, *, observed: bool) -> None:
        self._states = ValuedStates(log, values, observed=observed)
        self.converged = values.converged
        self.iterations = values.iterations
        self.residual = values.residual

    def value(self, state: str | Question | None = None, *, state_key: str | None = None) -> float | None:
        """The value (V) of exactly this state, or `None` if the agent never acted in it."""
        return self._states.value(_asked(state, state_key))

    def q(self, state: str | Question | None, action: str, *, state_key: str | None = None) -> float | None:
        """The value (Q) of an action in exactly this state, or `None` if it was never tried there."""
        return self._states.q(_asked(state, state_key), checks.text("action", action))

    def state(
        self, state: str | Question | None = None, *, state_key: str | None = None, nearest: bool = False
    ) -> State | None:
        """The recorded state with this text or key, or `None` if the agent never acted in it or reached it.

        Args:
            state: The state in words, or a `Question`.
            state_key: The key that the state was recorded with.
            nearest: If the state was never recorded, give the most similar state instead.
        """
        question = _asked(state, state_key)
        return self._states.find(question, or_nearest=checks.flag("nearest", nearest))

    def states(self, *, limit: int = 100, after: int | None = None) -> list[State]:
        """A page of the states in which the agent acted.

        Args:
            limit: The size of the page.
            after: The id of the last state on the previous page.
        """
        after = None if after is None else checks.instance("after", after, int)
        return self._states.page(after, checks.count("limit", limit))

    def actions(self, states: Iterable[State]) -> list[list[Advice]]:
        """For each state, the actions that were tried there, best first. Banned actions are left out."""
        return self._states.actions(_checked(states))

    def moves(self, states: Iterable[State]) -> list[list[Move]]:
        """For each state, the moves that lead on from it: best action first, then likeliest outcome first."""
        return self._states.moves(_checked(states))

    def predecessors(self, states: Iterable[State]) -> list[list[Move]]:
        """For each state, the moves that led to it, commonest first, each with its share of the arrivals."""
        return self._states.predecessors(_checked(states))


def _checked(states: object) -> list[State]:
    return [checks.instance("states", state, State) for state in checks.items("states", states)]


def _asked(state: str | Question | None, state_key: str | None) -> Question:
    return without_limits(as_question(state, state_key=state_key))
