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
Nearest = Annotated[bool, argument("For an unknown text, give the nearest similar state.")]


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
    """One action's prospects in one state."""

    action = "The action."
    value = "The discounted return to expect, by the best choices, less luck. For a chat, the rating."
    score = "It only orders one answer, highest first. For a planner, the value less a margin for doubt."
    mean_reward = "The mean immediate reward."
    count = "The number of observations behind it."
    support = "The same, weighted by similarity and age, less those whose outcome nobody saw."
    std_error = "The standard error of the value, with the doubt of the steps ahead. Null unless `exact`."
    downside = "The mean of the worst tenth of the returns to expect. Null if no like state tried it."
    exact = "Whether it comes from this very state, and is not borrowed from similar ones."
    similarity = "The cosine to the nearest state behind it: 1 if `exact`."
    worked = "For a chat, the like runs in which it worked. Null if no rated run took it, or for a planner."
    failed = "The like runs in which it failed, or gave an error. Null where `worked` is."
    earned: float | None = doc(
        "The mean discounted return that the episodes behind it really got. Null if none of them ended."
    )
    episodes: int = doc(
        "The episodes behind `earned`, or else the open ones. A step with no episode counts as one."
    )

    @gives(list[Reward])
    def evidence(self, info: Info) -> ForEach:
        """A few of the observations behind it."""
        return _evidence(info.context)


@output
class Outcome:
    """One way in which an action turned out."""

    probability: float = doc("The share of the action's observations that went this way, from 0 to 1.")
    count: int = doc("The number of those observations.")
    mean_reward: float = doc("Their mean immediate reward.")
    unfinished: bool = doc("Whether nobody saw what followed.")
    state: "State | None" = doc("Where it led. Null: the episode ends, or it is `unfinished`.")


@output
class StateAction:
    """An action that was tried in a state."""

    action: str = doc("The action.")
    value: float = doc("The discounted return to expect (Q), with no discount for luck.")
    score: float = doc("The value less luck and a margin for doubt. It only orders one state's actions.")
    mean_reward: float = doc("The mean immediate reward.")
    count: int = doc("How often it was tried here.")
    std_error: float = doc("The standard error of the value, with the doubt of the steps ahead.")
    downside: float = doc("The mean of the worst tenth of the returns to expect.")

    @gives(list[Outcome])
    def outcomes(self) -> ForEach:
        """How it turned out, likeliest first."""
        return ForEach(_outcomes)

    @gives(list[Reward])
    def evidence(self, info: Info) -> ForEach:
        """A few of its observations."""
        return _evidence(info.context)


@output
class State:
    """A situation that a policy has acted in or reached."""

    text: str = doc("Its text, or its key if it never had one.")
    key: str | None = doc("Its key, if it was recorded with one. Pass that as `stateKey` to ask about it.")

    @gives(ID | None)
    @staticmethod
    def id(place: Parent[Place]) -> str | None:
        """The same in every process. Null where a plan starts from a state that was never recorded."""
        return str(place.recorded.id) if place.recorded else None

    @gives(float)
    @staticmethod
    def value(place: Parent[Place]) -> float:
        """The discounted return to expect from here (V). 0 at a dead end, which has no actions."""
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

    state: State = doc("Where it starts.")
    state_key = "That state's key, if it has one."
    action = "The action."
    next_state: State | None = doc("Where it led. Null: the episode ends, or it is `unfinished`.")
    next_state_key = "That state's key, if it has one."
    probability = "The share of the action's tries that went this way; in `predecessors`, of the arrivals."
    count = "The number of those observations."
    mean_reward = "Their mean immediate reward."
    value = "The action's discounted return, over all of its outcomes (Q)."
    depth = "How many moves from the start it is, from 1."
    unfinished = "Whether nobody saw what followed."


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
    dead_end="Nobody has acted from there on.",
    loop="It comes back to a state that it has passed.",
    limit="It has `maxSteps` steps.",
    goal="It has reached its `goal`.",
)


@mirror_of(graphmem.Plan)
class Plan:
    """The best action and its likeliest outcome, step after step; or the best route to a goal."""

    steps = "Its moves, in order."
    value = "The first action's value. On a route, it counts the rewards up to the goal."
    downside = "The mean of the worst tenth of those returns. Null if no like state tried the first action."
    probability = (
        "The chance of this very path or, on a route, of arriving by any. A borrowed step lowers it."
    )
    support = "The smallest count of an outcome on the way."
    exact = "Whether no action was borrowed from a similar state, and any goal was recorded as it was given."
    stop_reason = "Why it stops."


def _state_with_id(id: str) -> graphmem.State:
    """A stand-in for the state with that id, which is all that a backup needs to find it."""
    try:
        return graphmem.State(id=int(id), text="", key=None, value=0.0)
    except ValueError:
        raise checks.invalid("states", "ids of states", id) from None


@output
class ValueBackup:
    """A policy's values, backed up through its state graph."""

    converged: bool = doc("False if the values are only estimates.")
    iterations: int = doc("How many iterations the solver took.")
    residual: float = doc("How far one more sweep would move a value, at most.")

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
        """For each state, how those actions turned out: best action first, then likeliest outcome first."""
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
        """V of exactly this state. Null if it was never acted in."""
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
        """Q of the action in exactly this state. Null if it was never tried there."""
        return backup.q(question_of(state, state_key, messages), action)
