"""The plain records that go in and come out. The calls that take them check them."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, InitVar, asdict, dataclass, field, fields
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypeVar

from graphmem.chats.identifiers import Examples as Examples

T = TypeVar("T")

PolicyKind = Literal["steps", "experience"]
EpisodeKind = Literal["steps", "chat"]


def new_id() -> str:
    """A unique id. It starts with the time, so that a store's index grows at its end."""
    return (time.time_ns().to_bytes(8) + os.urandom(8)).hex()


@dataclass(slots=True)
class Step:
    """One step to record: a state, the action that was taken there, and what came of it.

    Attributes:
        state: The state, in words. It may be `None` if you give a `state_key`.
        action: What the agent did.
        reward: What the action earned at once. Higher is better.
        next_state: The state that followed.
        terminated: Whether the run ended with this step.
        truncated: Whether the record was cut off after this step, although the run had not ended.
        episode: The id of the step's episode. Consecutive steps of one episode are linked, across calls too.
        id: An id that makes a retry safe: a step with the same id and content is stored once. By default the
            step gets a new id.
        state_key: A stable name for the state, so that texts with timestamps or ids in them can be one state.
        next_state_key: The key of the state that followed.
        valid_actions: The actions that were on offer.
        outcome: What happened, in words.
        context: Your own data about the step, as JSON values by name.
        created_at: When the step was taken. A time with no zone is in UTC. By default it is now.
        kind: Whether the episode is a planner's or a chat. The episode's first step decides.
    """

    state: str | None
    action: str
    reward: float = 0.0
    _: KW_ONLY
    next_state: str | None = None
    terminated: bool = False
    truncated: bool = False
    episode: str | None = None
    id: str | None = None
    state_key: str | None = None
    next_state_key: str | None = None
    valid_actions: Sequence[str] | None = None
    outcome: str = ""
    context: dict[str, Any] | None = None
    created_at: datetime | None = None
    kind: EpisodeKind = "steps"


@dataclass(slots=True)
class RewardMemory:
    """A stored step, which is a node of the graph.

    Attributes:
        state_description: The state, in words. It is empty if only a key was given.
        action: What the agent did.
        reward: What the action earned at once.
        outcome: What happened, in words.
        policy: The name of the step's policy.
        context: Your own data about the step.
        id: The step's id, which is unique across the store.
        created_at: When the step was taken.
        score: The cosine similarity to the query. Only search results have it.
        next_state: The state that followed, if it was given.
        terminated: Whether the run ended with this step.
        truncated: Whether the record was cut off after this step.
        episode: The id of the step's episode, if it has one.
        index: The step's place in its episode, from 0. The store sets it.
        state_key: The key of the state, if one was given.
        next_state_key: The key of the state that followed, if one was given.
        valid_actions: The actions that were on offer, if they were given.
        final_reward: The episode's final reward, or a chat's rating. Only the last step has it, and values
            add it to `reward`.
    """

    state_description: str = ""
    action: str = ""
    reward: float = 0.0
    outcome: str = ""
    policy: str = "default"
    context: dict[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    id: str = field(default_factory=new_id)
    created_at: datetime | None = None
    score: float | None = None
    next_state: str | None = None
    terminated: bool = False
    truncated: bool = False
    episode: str | None = None
    index: int | None = None
    state_key: str | None = None
    next_state_key: str | None = None
    valid_actions: Sequence[str] | None = None
    final_reward: float | None = None

    @property
    def state(self) -> str:
        """Another name for `state_description`."""
        return self.state_description

    @property
    def content(self) -> str:
        """Another name for `state_description`."""
        return self.state_description


def as_dict(node: RewardMemory) -> dict[str, Any]:
    """As `get_successor_states` gives a node."""
    return asdict(node) | {"_key": node.id, "state": node.state, "content": node.state}


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicySettings:
    """A policy's stored settings.

    Attributes:
        discount: What a reward is worth when it comes one step later, from 0 to below 1.
        min_similarity: The lowest cosine at which two texts count as similar. The default suits the default
            embedder.
        half_life: The age at which a step counts half as much. `None` means that steps do not decay.
        generalize: Whether a learned model may shape the advice.
        finished_only: Whether an episode counts only once it is finished.
        examples: How much of other users' chats a quote may show. "masked" shows only the names of tools and
            words that five users have used, "full" shows all but credentials, and "none" quotes nothing.
        holdout: The share of episodes that get no advice from `advise`, so that the report can measure the
            lift.
        user_key: The name of the `context` item that says whose chat it is. That user may see quotes of the
            chat unmasked.
        project_key: The name of the `context` item that says where a chat happened. Runs of the caller's own
            project count most.
        success: The lowest rating that counts as a success. `None` means that it is derived from the ratings.
        lessons: The policy of lessons that `advise` shows and `learn` writes to. `None` means that no lessons
            are shown.
    """

    discount: float = 0.95
    min_similarity: float = 0.35
    half_life: timedelta | None = None
    generalize: bool = True
    finished_only: bool = False
    examples: Examples = "masked"
    holdout: float = 0.0
    user_key: str = "user"
    project_key: str = "project"
    success: float | None = None
    lessons: str | None = None


class Listing(list[T]):
    """A list that says whether a limit cut it short.

    Attributes:
        truncated: Whether items were left out because of the limit.
    """

    truncated = False

    @classmethod
    def of(cls, items: Sequence[T], limit: int | None) -> "Listing[T]":
        """The first `limit` of the items, or all for `None`."""
        listing = cls(items[:limit])
        listing.truncated = len(listing) < len(items)
        return listing


class TrackRecord(NamedTuple):
    earned: float | None = None
    episodes: int = 0


# As an InitVar it is an argument, but printing, comparing and `asdict` pass it over, and so stay quick.
if TYPE_CHECKING:
    _OnDemand = Annotated[T, InitVar]
else:
    _OnDemand = InitVar


class _Tracked:
    __slots__ = ("_track_record",)


class _OfTrackRecord:
    """An attribute of `Advice`. On the class it is the default, which is how a dataclass asks for that."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, advice: _Tracked | None, owner: type) -> Any:
        return getattr(getattr(advice, "_track_record", TrackRecord)(), self._name)


_EARNED: Any = _OfTrackRecord("earned")
_EPISODES: Any = _OfTrackRecord("episodes")


@dataclass(frozen=True, slots=True, kw_only=True)
class Advice(_Tracked):
    """What to expect from one action in one state.

    `earned`, `episodes`, `std_error` and `downside` are computed the first time you read them. They describe
    the memory as it was when you asked.

    Attributes:
        action: The action.
        value: The return to expect (Q) if the best actions follow, adjusted for luck. For a chat, it is the
            rating to expect.
        score: The number that orders the actions of one answer, highest first. For a planner, it is the value
            minus a margin for uncertainty.
        mean_reward: The action's mean immediate reward.
        count: The number of steps behind the advice. For a chat, it is the number of similar runs that took
            the action.
        support: The amount of evidence: `count`, with older and less similar steps counting for less. Steps
            whose outcome is unknown do not count.
        std_error: The standard error of `value`, including the uncertainty of later steps. `None` unless the
            advice is `exact`.
        exact: Whether the advice comes from this very state, and is not borrowed from similar states.
        similarity: The similarity of the nearest state behind the advice. It is 1 if the advice is `exact`.
        evidence: The ids of a few of the steps behind the advice.
        worked: The number of similar runs in which the action worked. `None` for a planner, or if no rated
            run took the action.
        failed: The number of similar runs in which the action failed or gave an error. `None` whenever
            `worked` is.
        downside: The mean of the worst tenth of the returns to expect. `None` if no similar state tried the
            action.
        earned: The mean return that recorded episodes really got after this action. `None` if none of them
            has ended.
        episodes: The number of episodes behind `earned`, or of unfinished episodes if none has ended. A step
            with no episode counts as one.
    """

    action: str
    value: float
    score: float
    mean_reward: float
    count: int
    support: float
    std_error: float | None
    exact: bool
    similarity: float
    evidence: list[str]
    worked: int | None = None
    failed: int | None = None
    downside: float | None = None
    earned: _OnDemand[float | None] = _EARNED
    episodes: _OnDemand[int] = _EPISODES

    def __post_init__(self, *track_record: Any) -> None:
        with_track_record(self, partial(TrackRecord, *track_record))

    def __reduce__(self) -> tuple[Callable[[], "Advice"], tuple[()]]:
        """A copy gets the two figures themselves, and not the means to work them out."""
        names = [each.name for each in fields(self)] + ["earned", "episodes"]
        return partial(type(self), **{name: getattr(self, name) for name in names}), ()


class _Deferrable:
    """A field's slot, which may hold a function that gives its value."""

    def __init__(self, slot: Any) -> None:
        self._slot = slot

    def __get__(self, advice: Advice | None, owner: type) -> Any:
        held = self._slot.__get__(advice, owner)
        return held() if callable(held) else held

    def __set__(self, advice: Advice, value: object) -> None:
        self._slot.__set__(advice, value)


for _name in ("std_error", "downside"):
    setattr(Advice, _name, _Deferrable(vars(Advice)[_name]))


def with_deferred(advice: Advice, **figures: Callable[[], float]) -> Advice:
    for name, compute in figures.items():
        object.__setattr__(advice, name, compute)
    return advice


def with_track_record(advice: Advice, look_up: Callable[[], TrackRecord]) -> Advice:
    object.__setattr__(advice, "_track_record", look_up)
    return advice


@dataclass(frozen=True, slots=True, kw_only=True)
class State:
    """A state in which the agent has acted, or which it has reached, with its value in one value backup.

    Attributes:
        id: The state's id, which is the same in every process.
        text: The state's text, or its key if it never had a text.
        key: The key that the state was recorded with, if any.
        value: The return to expect from here (V). It is 0 if the agent never acted here.
    """

    id: int
    text: str
    key: str | None
    value: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """An action in a state, with one of its outcomes.

    Attributes:
        state: The state in which the move starts.
        state_key: The key of that state, if it has one.
        action: The action.
        next_state: The state that followed. `None` if the episode ended, or if the move is `unfinished`.
        next_state_key: The key of the state that followed, if it has one.
        probability: The share of the action's tries that had this outcome. In `predecessors`, it is the
            move's share of all arrivals at its next state.
        count: The number of steps that had this outcome.
        mean_reward: The mean immediate reward of those steps.
        value: The action's value (Q), over all of its outcomes.
        depth: How many moves away from the start this move is, from 1.
        unfinished: Whether the record does not say what followed.
    """

    state: str
    state_key: str | None
    action: str
    next_state: str | None
    next_state_key: str | None
    probability: float
    count: int
    mean_reward: float
    value: float
    depth: int
    unfinished: bool = False


StopReason = Literal["end", "dead_end", "loop", "limit", "goal"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    """The best actions from a state, each with its likeliest outcome, or the best route to a goal.

    Attributes:
        steps: The moves, in order. On a route, they are the likeliest path that arrives.
        value: The value of the first action. On a route, it counts the rewards up to the goal.
        probability: The chance that a run follows this very path. On a route, it is the chance of arriving by
            any path. Each borrowed step lowers it.
        support: How often the plan's rarest move was seen.
        exact: Whether no action was borrowed from a similar state, and any goal was recorded exactly as you
            gave it.
        stop_reason: Why the plan stops where it does.
        downside: The mean of the worst tenth of the returns to expect. `None` if no similar state tried the
            first action.
    """

    steps: list[Move]
    value: float
    probability: float
    support: int
    exact: bool
    stop_reason: StopReason
    downside: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Situation:
    """A group of states that mean the same in different words, as an analysis learned it.

    Attributes:
        text: The most typical of the states' texts.
        wordings: The states' texts, the more typical ones first.
        value: The value of `best_action`. `None` if the agent never acted here.
        best_action: The best of the actions that were tried here. `None` if the agent never acted here.
        steps: The number of steps that were taken here.
    """

    text: str
    wordings: list[str]
    value: float | None
    best_action: str | None
    steps: int


class RatedEpisode(NamedTuple):
    """A stored chat and its rating.

    Attributes:
        episode: The id of the chat's episode.
        rating: The chat's rating.
    """

    episode: str
    rating: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgement:
    """The judge's prediction of a chat's rating, on the policy's own scale.

    Attributes:
        value: The rating to expect.
        usual: The rating to expect for this request before the agent has done anything.
        reasons: What raises and lowers the prediction most, in words.
        similar: The most similar stored chats, most similar first.
        reliable: Whether the judge told better runs from worse ones on held-out tasks more often than chance
            would.
    """

    value: float
    usual: float
    reasons: list[str]
    similar: list[RatedEpisode]
    reliable: bool
