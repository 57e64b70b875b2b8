"""The state graph: states, their actions and outcomes, moves, plans and backups."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from strawberry import ID, Parent, argument

import graphmem
from graphmem import checks
from graphmem.records import steps
from graphmem.records.question import Question
from graphmem.server.graphql.context import Context
from graphmem.server.graphql.levels import ForEach
from graphmem.server.graphql.schema.arguments import Messages, StateKey, StateText, question_of
from graphmem.server.graphql.schema.connections import After, First, Page, connection_of, page
from graphmem.server.graphql.schema.descriptions import Info, doc, gives, output
from graphmem.server.graphql.schema.mirrors import enum_of, mirror_of
from graphmem.server.graphql.schema.rewards import Reward, rewards_by_id

T = TypeVar("T")

StateIds = Annotated[list[ID], argument("The states' ids.")]
Nearest = Annotated[bool, argument("If the state was never recorded, give the most similar one instead.")]


class Record:
    """One of the API's records, with what the fields under it need. Other attributes are the record's."""

    def __init__(self, record: object, **more: object) -> None:
        self.__dict__.update(more, record=record)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.record, name)


@dataclass(frozen=True, slots=True, eq=False)
class Place:
    """A state, and the backup to walk on in. A plan may start at one that was never `recorded`."""

    backup: graphmem.ValueBackup
    text: str
    key: str | None
    recorded: graphmem.State | None

    @classmethod
    def of(cls, backup: graphmem.ValueBackup, state: graphmem.State) -> "Place":
        return cls(backup, state.text, state.key, state)

    @classmethod
    def found(cls, backup: graphmem.ValueBackup, question: Question, *, nearest: bool) -> "Place | None":
        state = backup.state(question, nearest=nearest)
        return cls.of(backup, state) if state else None

    @classmethod
    def named(cls, backup: graphmem.ValueBackup, text: str | None, key: str | None) -> "Place | None":
        """The place at one end of a move, or `None` where the path ends there."""
        return None if text is None else cls(backup, text, key, backup.state(text, state_key=key))


def _evidence(context: Context) -> ForEach:
    return ForEach(lambda level: rewards_by_id(context, (advice.evidence for advice in level)))


@mirror_of(graphmem.Advice)
class Advice:
    """What to expect from one action in one state."""

    earned: float | None
    episodes: int

    @gives(list[Reward])
    def evidence(self, info: Info) -> ForEach:
        """A few of the steps behind the advice."""
        return _evidence(info.context)


@output
class Outcome:
    """One way in which an action turned out."""

    probability: float = doc("The share of the action's tries that had this outcome, from 0 to 1.")
    count: int = doc("The number of steps that had this outcome.")
    mean_reward: float = doc("The mean immediate reward of those steps.")
    unfinished: bool = doc("Whether the record does not say what followed.")
    state: "State | None" = doc("The state that followed. Null if the episode ended, or if `unfinished`.")


@output
class StateAction:
    """An action that was tried in a state."""

    action: str = doc("The action.")
    value: float = doc("The return to expect (Q). Unlike the value of advice, it is not adjusted for luck.")
    score: float = doc(
        "The value minus margins for luck and uncertainty. It only orders one state's actions."
    )
    mean_reward: float = doc("The mean immediate reward.")
    count: int = doc("How often it was tried here.")
    std_error: float = doc("The standard error of the value, including the uncertainty of later steps.")
    downside: float = doc("The mean of the worst tenth of the returns to expect.")

    @gives(list[Outcome])
    def outcomes(self) -> ForEach:
        """The action's outcomes, likeliest first."""
        return ForEach(_outcomes)

    @gives(list[Reward])
    def evidence(self, info: Info) -> ForEach:
        """A few of the steps that took the action here."""
        return _evidence(info.context)


@output
class State:
    """A state in which the agent has acted, or which it has reached."""

    text: str = doc("The state's text, or its key if it never had a text.")
    key: str | None = doc("The key that the state was recorded with, if any. Pass it as `stateKey`.")

    @gives(ID | None)
    @staticmethod
    def id(place: Parent[Place]) -> str | None:
        """An id that is the same in every process. Null if a plan starts from an unrecorded state."""
        return str(place.recorded.id) if place.recorded else None

    @gives(float)
    @staticmethod
    def value(place: Parent[Place]) -> float:
        """The return to expect from here (V). It is 0 if the agent never acted here."""
        return place.recorded.value if place.recorded else 0.0

    @gives(list[StateAction])
    def actions(self) -> ForEach:
        """The actions that were tried here, best first."""
        return ForEach(_actions)

    @gives(list["Move"])
    def predecessors(self) -> ForEach:
        """The moves that led to exactly this state, the commonest first."""
        return ForEach(_predecessors)


StateConnection = connection_of(State)


def _for_each(
    places: Iterable[Place], load: Callable[[graphmem.ValueBackup, list[graphmem.State]], list[list[T]]]
) -> dict[Place, list[T]]:
    """For each recorded place, what `load` gives for its state. It makes one call for each backup."""
    states: dict[graphmem.ValueBackup, dict[Place, graphmem.State]] = defaultdict(dict)
    for place in places:
        if place.recorded:
            states[place.backup][place] = place.recorded
    found: dict[Place, list[T]] = {}
    for backup, of_places in states.items():
        found.update(zip(of_places, load(backup, list(of_places.values())), strict=True))
    return found


def _actions(level: list[Place]) -> list[list[Record]]:
    found = {
        place: [Record(advice, place=place) for advice in tried]
        for place, tried in _for_each(level, graphmem.ValueBackup.actions).items()
    }
    return [found.get(place, []) for place in level]


def _predecessors(level: list[Place]) -> list[list[Record]]:
    found = _for_each(level, graphmem.ValueBackup.predecessors)
    return [with_ends(place.backup, found.get(place, ())) for place in level]


def _outcomes(level: list[Record]) -> list[list[Record]]:
    found: dict[tuple[Place, str], list[Record]] = defaultdict(list)
    place_of = functools.cache(Place.named)
    for place, moves in _for_each((tried.place for tried in level), graphmem.ValueBackup.moves).items():
        for move in moves:
            reached = place_of(place.backup, move.next_state, move.next_state_key)
            found[place, move.action].append(Record(move, state=reached))
    return [found[tried.place, tried.action] for tried in level]


@mirror_of(graphmem.Move)
class Move:
    """An action in a state, with one of its outcomes."""

    state: State
    next_state: State | None


def with_ends(backup: graphmem.ValueBackup, moves: Iterable[graphmem.Move]) -> list[Record]:
    """The moves, each with the `Place` where it starts and the one where it ends."""
    place_of = functools.cache(Place.named)
    return [
        Record(
            move,
            state=place_of(backup, move.state, move.state_key),
            next_state=place_of(backup, move.next_state, move.next_state_key),
        )
        for move in moves
    ]


enum_of(
    steps.StopReason,
    "StopReason",
    "Why a plan stops.",
    end="The episode ends.",
    dead_end="The plan has reached a state in which the agent never acted.",
    loop="The plan comes back to a state that it has passed.",
    limit="The plan has `maxSteps` steps.",
    goal="The plan has reached its `goal`.",
)


@mirror_of(graphmem.Plan)
class Plan:
    """The best actions from a state, each with its likeliest outcome, or the best route to a goal."""


def _state_with_id(id: str) -> graphmem.State:
    """A stand-in for the state with that id, which is all that a backup needs to find it."""
    try:
        return graphmem.State(id=int(id), text="", key=None, value=0.0)
    except ValueError:
        raise checks.invalid("states", "ids of states", id) from None


@output
class ValueBackup:
    """The value of every state and action of a policy."""

    converged: bool = doc("Whether the solver converged. If it did not, the values are only estimates.")
    iterations: int = doc("How many iterations the solver took.")
    residual: float = doc("The most that one more iteration would move any value.")

    @gives(State | None)
    @staticmethod
    def state(
        backup: Parent[graphmem.ValueBackup],
        state: StateText = None,
        state_key: StateKey = None,
        messages: Messages = None,
        nearest: Nearest = False,
    ) -> Place | None:
        """A state, with this backup's values. Null if it was never acted in or reached."""
        return Place.found(backup, question_of(state, state_key, messages), nearest=nearest)

    @gives(list[list[Advice]])
    @staticmethod
    def actions(backup: Parent[graphmem.ValueBackup], states: StateIds) -> list[list[graphmem.Advice]]:
        """For each state, the actions that were tried there, best first."""
        return backup.actions(map(_state_with_id, states))

    @gives(list[list[Move]])
    @staticmethod
    def moves(backup: Parent[graphmem.ValueBackup], states: StateIds) -> list[list[Record]]:
        """For each state, the moves that lead on from it: best action first, then likeliest outcome first."""
        return [with_ends(backup, moves) for moves in backup.moves(map(_state_with_id, states))]

    @gives(list[list[Move]])
    @staticmethod
    def predecessors(backup: Parent[graphmem.ValueBackup], states: StateIds) -> list[list[Record]]:
        """For each state, the moves that led to it, the commonest first."""
        return [with_ends(backup, moves) for moves in backup.predecessors(map(_state_with_id, states))]

    @gives(StateConnection)
    @staticmethod
    def states(backup: Parent[graphmem.ValueBackup], first: First = 100, after: After = None) -> Page:
        """The states that were acted in, in an arbitrary but fixed order, with this backup's values."""

        def load(key: tuple[int] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            found = backup.states(limit=limit, after=key[0] if key else None)
            return [(Place.of(backup, state), (state.id,)) for state in found]

        return page(first, after, (int,), load)

    @gives(float | None)
    @staticmethod
    def value(
        backup: Parent[graphmem.ValueBackup],
        state: StateText = None,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> float | None:
        """The value (V) of exactly this state. Null if it was never acted in."""
        return backup.value(question_of(state, state_key, messages))

    @gives(float | None)
    @staticmethod
    def q(
        backup: Parent[graphmem.ValueBackup],
        action: Annotated[str, argument("The action.")],
        state: StateText = None,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> float | None:
        """The value (Q) of the action in exactly this state. Null if it was never tried there."""
        return backup.q(question_of(state, state_key, messages), action)
