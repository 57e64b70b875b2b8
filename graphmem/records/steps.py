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
    """One thing that an agent did, and what came of it.

    `state` may be `None` where `state_key` names the state. Consecutive steps of an `episode` are linked.
    `terminated` says that nothing follows; `truncated`, that the record was cut off.
    `kind` is "chat" for a turn of a chat, as `steps_from_messages` gives it. An episode's first step decides.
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
    """A reward node: one stored observation.

    The store sets `index` (its place in its episode), and `created_at` unless it is given. `final_reward` is
    an episode's late reward. `score` is the cosine similarity, on search results only.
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
        """`state_description`, under `Step`'s name for it."""
        return self.state_description

    @property
    def content(self) -> str:
        """`state_description`."""
        return self.state_description


def as_dict(node: RewardMemory) -> dict[str, Any]:
    """As `get_successor_states` gives a node."""
    return asdict(node) | {"_key": node.id, "state": node.state, "content": node.state}


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicySettings:
    """A policy's stored settings."""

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
    """A list that says whether a limit cut it short: then it is `truncated`."""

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
    """One action's prospects in one state.

    `value` is the discounted return to expect (Q), with luck discounted, and `score` only orders one answer.
    `std_error` is that of the value, with the doubt of the steps ahead. `downside` is the mean of the worst
    tenth of the returns to expect, or `None` if no step was seen to take the action in a like state.

    `exact` advice comes from this very state; other advice is borrowed from similar ones, the nearest of them
    at `similarity`, and has no `std_error`. `count` is the number of observations behind it, `support` the
    same weighted by similarity and age, less those whose outcome nobody saw, and `evidence` the ids of a few.

    `value` assumes the best choices afterwards. `earned` is the mean discounted return that the episodes
    behind the advice really got from there, of those that ended. `episodes` counts them, and a step that has
    none as one. If none ended, `earned` is `None`, and `episodes` counts the open ones. These two,
    `std_error` and `downside` are computed when first read. They describe the memory as it was when you
    asked.

    For a chat, `value` is the rating to expect if the best known actions follow. `count` is the number of
    like runs that took the action, of which so many `worked` and `failed`. Those two are `None` if no rated
    run took it.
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
    """A situation that a policy has acted in or reached, under one backup.

    `text` is its key if it never had a text. `value` is the discounted return to expect from here (V), and 0
    at a dead end. `id` is the same in every process.
    """

    id: int
    text: str
    key: str | None
    value: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Move:
    """One way in which an action turned out.

    `next_state` is `None` where the path ends, or where nobody saw what followed (`unfinished`).
    `probability`, `count` and `mean_reward` describe this outcome; `value` is the action's Q. Among
    `predecessors`, `probability` is the move's share of the arrivals.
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
    """The best action and its likeliest outcome, step after step; or the best route to a goal.

    `value` and `downside` are the first action's. `probability` is that of this very path, lowered for each
    borrowed step, and `support` the smallest count of an outcome on it. It is `exact` when no action was
    borrowed from a similar state.

    On a route, `steps` are the likeliest path that arrives, and `probability` is that of arriving by any.
    `value` and `downside` count the rewards up to the goal. It is `exact` only if the goal is too.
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
    """States that read and behave alike, as an analysis learned them.

    `wordings` are their texts, the more typical ones first, and `text` is the first. `steps` counts those
    taken there. `value` is that of `best_action`; both are `None` where it was only reached.
    """

    text: str
    wordings: list[str]
    value: float | None
    best_action: str | None
    steps: int


class RatedEpisode(NamedTuple):
    """A stored chat's id, and its rating."""

    episode: str
    rating: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Judgement:
    """How an attempt is likely to be rated, on the policy's own scale.

    `value` is the rating to expect, and `usual` the same before any turn. `reasons` say what raises and
    lowers it most, and `similar` are the most like runs. It is `reliable` if the judge told the better runs
    of held-out tasks from the worse ones more often than chance would.
    """

    value: float
    usual: float
    reasons: list[str]
    similar: list[RatedEpisode]
    reliable: bool
