"""The state graph: states, their actions and outcomes, moves, plans and backups."""

import enum
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import strawberry
from strawberry import Parent, argument

from graphmem import records
from graphmem.engine.advice import walks
from graphmem.engine.advice.advisor import Advisor
from graphmem.engine.advice.track_record import TrackRecord, track_records
from graphmem.engine.reports import browsing
from graphmem.engine.reports.browsing import StateView
from graphmem.learning.ranking import Choice
from graphmem.server.graphql.context import Context
from graphmem.server.graphql.levels import ForEach
from graphmem.server.graphql.schema.arguments import Messages, StateKey, StateText, state_ref
from graphmem.server.graphql.schema.describing import Info, doc, gives, output
from graphmem.server.graphql.schema.paging import After, First, Page, connection_of, page
from graphmem.server.graphql.schema.rewards import Reward, rewards_by_id
from graphmem.values.graph import UNFINISHED

T = TypeVar("T")


class Record:
    """One of `memory`'s records, with what the fields under it need. Other attributes are the record's."""

    def __init__(self, record: object, **more: object) -> None:
        self.__dict__.update(more, record=record)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.record, name)


@dataclass(frozen=True, eq=False)
class Ranking:
    advisor: Advisor
    choices: list[Choice]

    def advice(self) -> list[Record]:
        return [
            Record(choice, advisor=self.advisor, ranking=self, place=place)
            for place, choice in enumerate(self.choices)
        ]

    def track_records(self, context: Context) -> list[TrackRecord]:
        return context.once(self, lambda: track_records(context.core, self.advisor, self.choices))


def _evidence(context: Context) -> ForEach:
    def ids(choice: Record) -> list[str]:
        return [choice.advisor.snapshot.table.ids[row] for row in choice.rows]

    return ForEach(lambda level: rewards_by_id(context, map(ids, level)))


@output
class Advice:
    """One action's prospects in one state."""

    action: str = doc("The action.")
    value: float = doc("The discounted return to expect, with the best choices afterwards (Q).")
    score: float = doc("The value less a margin for luck. It only orders one answer, highest first.")
    mean_reward: float = doc("The mean immediate reward.")
    count: int = doc("The number of observations behind it.")
    support: float = doc("The same, weighted by similarity and age.")
    std_error: float | None = doc("The standard error of the value. Null unless `exact`.")
    exact: bool = doc("Whether it comes from this very state, and is not borrowed from similar ones.")
    similarity: float = doc("The cosine to the nearest state behind it: 1 if `exact`.")

    @gives(float | None)
    @staticmethod
    def earned(advice: Parent[Record], info: Info) -> float | None:
        """What the logged agent really earned with it: its observed Q. Null if no similar state tried it."""
        records: list[TrackRecord] = advice.ranking.track_records(info.context)
        return records[int(advice.place)].earned

    @gives(int)
    @staticmethod
    def episodes(advice: Parent[Record], info: Info) -> int:
        """The number of distinct episodes behind it. A step with no episode counts as one."""
        records: list[TrackRecord] = advice.ranking.track_records(info.context)
        return records[int(advice.place)].episodes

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
    value: float = doc("The discounted return to expect (Q).")
    score: float = doc("The value less a margin for luck. It only orders one state's actions.")
    mean_reward: float = doc("The mean immediate reward.")
    count: int = doc("How often it was tried here.")
    std_error: float = doc("The standard error of the value.")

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

    @gives(float)
    @staticmethod
    def value(state: Parent[StateView]) -> float:
        """The discounted return to expect from here (V). 0 at a dead end, which has no actions."""
        return state.value

    @gives(list[StateAction])
    def actions(self) -> ForEach:
        """The actions that were tried here, best first."""
        return ForEach(_actions)


StateConnection = connection_of(State)


def _by_advisor(
    states: Iterable[StateView], load: Callable[[Advisor, list[int]], dict[int, T]]
) -> dict[tuple[Advisor, int], T]:
    numbers: dict[Advisor, set[int]] = defaultdict(set)
    for advisor, number in {(state.advisor, state.number) for state in states}:
        if advisor.values.acted_in(number):
            numbers[advisor].add(number)
    return {
        (advisor, number): found
        for advisor, wanted in numbers.items()
        for number, found in load(advisor, sorted(wanted)).items()
    }


def _actions(level: list[StateView]) -> list[list[Record]]:
    def load(advisor: Advisor, numbers: list[int]) -> dict[int, list[Record]]:
        views = {number: browsing.state_numbered(advisor, number) for number in numbers}
        return {
            number: [Record(choice, advisor=advisor, state=views[number]) for choice in choices]
            for number, choices in advisor.ranker().own_of(numbers).items()
        }

    found = _by_advisor(level, load)
    return [found.get((state.advisor, state.number), []) for state in level]


def _outcomes(level: list[Record]) -> list[list[Record]]:
    def outcome(advisor: Advisor, branch: walks.Branch) -> Record:
        reached = browsing.state_numbered(advisor, branch.next) if branch.next > UNFINISHED else None
        return Record(branch.move, state=reached)

    branches = _by_advisor((tried.state for tried in level), walks.branches)
    found = {
        tried: [outcome(tried.advisor, way) for way in branches[tried.advisor, tried.source][tried.action]]
        for tried in set(level)
    }
    return [found[tried] for tried in level]


@output
class Move:
    """An action in a state, with one of its outcomes."""

    state: State = doc("Where it starts.")
    state_key: str | None = doc("That state's key, if it has one.")
    action: str = doc("The action.")
    next_state: State | None = doc("Where it led. Null: the episode ends, or it is `unfinished`.")
    next_state_key: str | None = doc("That state's key, if it has one.")
    probability: float = doc("The share of the action's observations that went this way, from 0 to 1.")
    count: int = doc("The number of those observations.")
    mean_reward: float = doc("Their mean immediate reward.")
    value: float = doc("The action's discounted return, over all of its outcomes (Q).")
    depth: int = doc("How many moves from the start it is, from 1.")
    unfinished: bool = doc("Whether nobody saw what followed.")


def moves(advisor: Advisor, found: Iterable[records.Move]) -> list[Record]:
    return [Record(move, **browsing.ends_of(advisor, move)._asdict()) for move in found]


@strawberry.enum(description="Why a plan stops.")
class StopReason(enum.Enum):
    END = strawberry.enum_value("end", description="The episode ends.")
    DEAD_END = strawberry.enum_value("dead_end", description="Nobody has acted from there on.")
    LOOP = strawberry.enum_value("loop", description="It comes back to a state that it has passed.")
    LIMIT = strawberry.enum_value("limit", description="It has `maxSteps` steps.")


@output
class Plan:
    """The best action and its likeliest outcome, step after step."""

    steps: list[Move] = doc("Its moves, in order.")
    value: float = doc("The first action's value.")
    probability: float = doc("The chance of this very path, from 0 to 1.")
    support: int = doc("The smallest count on the way.")
    exact: bool = doc("Whether no action was borrowed from a similar state.")
    stop_reason: StopReason = doc("Why it stops.")


@output
class ValueBackup:
    """A policy's values, backed up through its state graph."""

    converged: bool = doc("False if the values are only estimates.")
    iterations: int = doc("How many iterations the solver took.")
    residual: float = doc("How far one more sweep would move a value, at most.")

    @gives(StateConnection)
    @staticmethod
    def states(backup: Parent[Record], first: First = 100, after: After = None) -> Page:
        """The states that were acted in, in an arbitrary but fixed order, with this backup's values."""

        def load(key: tuple[int] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            found = browsing.page_of_states(backup.advisor, key[0] if key else None, limit)
            return [(state, (state.id,)) for state in found]

        return page(first, after, (int,), load)

    @gives(float | None)
    @staticmethod
    def value(
        backup: Parent[Record], state: StateText = None, state_key: StateKey = None, messages: Messages = None
    ) -> Any:
        """V of exactly this state. Null if it was never acted in."""
        text, key = state_ref(state, state_key, messages)
        return backup.record.value(text, state_key=key)

    @gives(float | None)
    @staticmethod
    def q(
        backup: Parent[Record],
        action: Annotated[str, argument("The action.")],
        state: StateText = None,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> Any:
        """Q of the action in exactly this state. Null if it was never tried there."""
        text, key = state_ref(state, state_key, messages)
        return backup.record.q(text, action, state_key=key)
