"""The records that a policy's report is made of."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from graphmem.records.lessons import Lesson
from graphmem.records.reports import Estimate

PeriodUnit = Literal["hour", "day", "week", "month", "year"]
RepeatsTrend = Literal["falling", "rising", "unclear"]
LiftVerdict = Literal["helps", "hurts", "too_early"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tally:
    """A count of `episodes`, and the mean rating of those that are `rated`.

    `low` and `high` are the mean's 95% interval. All three are `None` if no episode is rated.
    """

    episodes: int
    rated: int
    mean_reward: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Period(Tally):
    """The tally of the episodes that began from `start`, and before `end`."""

    start: datetime
    end: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Group(Tally):
    """The tally of the episodes in which one `context` item has this `value`, or is missing (`None`).

    `label` is the value as masked text, which may be shown to others.
    """

    value: Any
    label: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Arm(Tally):
    """The tally of the episodes on one side of a holdout. `key` finds those episodes."""

    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Habit:
    """Something that the agent does which goes with worse ratings among runs of like tasks.

    `action` is its tool, or a shell's command. `episodes` counts the episodes that had the habit, and `cost`
    is how much lower each was rated. `instead` says what successful runs did there. For a planner, a habit is
    an action that is taken where a better one is known, and the cost is the value forgone. `state` is then
    where it costs most, unless that may not be quoted.

    `examples` are ids of episodes to read, `excerpts` show the first few, and `key` finds them all.
    """

    description: str
    action: str
    episodes: int
    cost: float
    instead: str | None
    examples: list[str]
    excerpts: list[str]
    key: str
    state: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class RecurringError:
    """Errors of one tool that differ only in names and numbers. `message` is one of them.

    They occurred `count` times in so many `episodes`. `recovered` counts the episodes that got past the
    error: they succeeded, or the call or one in its place later worked. `fix` says what those did. `turns`
    counts the turns that it cost: those that failed with it, and those up to the one that got past it.

    `examples` are ids of episodes to read, `excerpts` show the first few, and `key` finds them all.
    """

    description: str
    action: str
    message: str
    count: int
    episodes: int
    recovered: int
    turns: int = 0
    fix: str | None
    examples: list[str]
    excerpts: list[str]
    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Correction:
    """What a user has told the agent to do or not to do from then on, in their own `text`.

    They said it in so many `episodes`, of which `examples` are the ids of the latest few. `context` has
    the items that name the user and the project.
    """

    text: str
    episodes: int
    examples: list[str]
    context: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Repeats:
    """The shares of the `earlier` and the `later` half of the chats that met a recurring error.

    Each half has so many `episodes`. The `trend` is "unclear" if chance could explain the difference.
    """

    episodes: int
    earlier: float
    later: float
    trend: RepeatsTrend
    summary: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Lift(Estimate):
    """The advised episodes' mean rating minus the held-out ones'. Its interval holds however often you look.

    While the `verdict` is "too_early", `needed` is roughly how many more episodes it takes, if that can be
    told. `warning` says if one arm is rated less often than the other.
    """

    verdict: LiftVerdict
    advised: Arm
    held_out: Arm
    needed: int | None
    summary: str
    warning: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings(Tally):
    """The fields of a `Report`, which describes them. Its text and its page are made from these."""

    policy: str
    summary: str
    success: float | None = None
    period: PeriodUnit
    periods: list[Period]
    by: str | None
    groups: list[Group]
    context_items: list[str]
    habits: list[Habit]
    habits_summary: str
    errors: list[RecurringError]
    lift: Lift | None
    lessons: list[Lesson] = field(default_factory=list)
    lessons_summary: str = ""
    repeats: Repeats | None = None
    corrections: list[Correction] = field(default_factory=list)
    corrections_summary: str = ""
