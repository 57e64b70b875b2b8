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
    """A number of episodes, and their mean rating.

    Attributes:
        episodes: The number of episodes. A step with no episode counts as one.
        rated: How many of the episodes have a rating.
        mean_reward: The mean rating. `None` if no episode is rated.
        low: The lower end of the mean's 95% interval. `None` if no episode is rated.
        high: The upper end of the mean's 95% interval. `None` if no episode is rated.
    """

    episodes: int
    rated: int
    mean_reward: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Period(Tally):
    """The episodes that began in one period of time.

    Attributes:
        start: The first moment of the period.
        end: The first moment after the period.
    """

    start: datetime
    end: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Group(Tally):
    """The episodes that have the same value for one `context` item.

    Attributes:
        value: The item's value. `None` for the episodes that lack the item.
        label: The value as a text, masked so that it may be shown to others.
    """

    value: Any
    label: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Arm(Tally):
    """One side of a holdout: the advised episodes, or the held-out episodes.

    Attributes:
        key: Pass this to `find_episodes` as `having` to list the arm's episodes that have steps.
    """

    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Habit:
    """Something that the agent often does, and that goes with lower ratings on similar tasks.

    That does not prove that the habit causes the lower ratings. For a planner, a habit is an action that is
    often taken where a better one is known.

    Attributes:
        description: The habit, in words.
        action: The habit's tool, shell command or planner's action.
        episodes: The number of episodes that had the habit.
        cost: How much lower each such episode was rated. For a planner, it is the value that was lost.
        instead: What successful runs did at that point, in words. `None` if none reached that point.
        examples: The ids of a few episodes to read.
        excerpts: The steps around the habit in the first few examples, masked.
        key: Pass this to `find_episodes` as `having` to list all the episodes with the habit.
        state: For a planner, the state in which the habit costs most. `None` for a chat, or if the state may
            not be quoted.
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
    """Errors of one tool that differ only in names and numbers.

    Attributes:
        description: The error, in words.
        action: The tool or shell command that gave the error.
        message: One of the error messages, masked. It is empty if nothing may be quoted.
        count: How often the error occurred.
        episodes: The number of episodes that had the error.
        recovered: How many of those episodes got past the error: they succeeded, or the call or a replacement
            for it later worked.
        turns: The number of turns that the error cost: those that failed with it, and those up to the turn
            that got past it.
        fix: What the episodes that got past the error did, in words. `None` if none got past it.
        examples: The ids of a few episodes to read.
        excerpts: The steps around the error in the first few examples, masked.
        key: Pass this to `find_episodes` as `having` to list all the episodes with the error.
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
    """A lasting instruction that a user gave the agent in a chat.

    Attributes:
        text: The user's own words.
        episodes: The number of episodes in which the user said it.
        examples: The ids of the latest few of those episodes.
        context: The items that name the user and the project. It is empty in a report.
    """

    text: str
    episodes: int
    examples: list[str]
    context: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Repeats:
    """Whether recurring errors are rarer in the later half of the chats than in the earlier half.

    Attributes:
        episodes: The number of chats in each half.
        earlier: The share of the earlier half that met a recurring error, from 0 to 1.
        later: The share of the later half that met a recurring error, from 0 to 1.
        trend: Whether that share fell or rose by more than chance could explain.
        summary: The comparison, in words.
    """

    episodes: int
    earlier: float
    later: float
    trend: RepeatsTrend
    summary: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Lift(Estimate):
    """The mean rating of the advised episodes, minus that of the held-out episodes.

    Its interval stays valid however often you look.

    Attributes:
        verdict: Whether the advice helps, whether it hurts, or whether it is too early to tell.
        advised: The episodes that were assigned to get advice, whether or not there was any.
        held_out: The episodes that were assigned to get no advice.
        needed: Roughly how many more episodes a verdict will take. `None` if there is a verdict, or if that
            cannot be estimated.
        summary: The result, in words.
        warning: A sentence that says so if one arm is rated less often than the other.
    """

    verdict: LiftVerdict
    advised: Arm
    held_out: Arm
    needed: int | None
    summary: str
    warning: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Findings(Tally):
    """The fields of a `Report`, from which its text and its page are made.

    Attributes:
        policy: The name of the policy.
        summary: The episodes and their mean rating, in words.
        success: The lowest rating that counts as a success, as set or as derived. `None` if it is not set and
            no episode is rated.
        period: The length of each of the `periods`.
        periods: The ratings over time, earliest first. Periods with no episode are left out.
        by: The `context` item that divides the episodes into `groups`.
        groups: The 1,000 largest groups, largest first.
        context_items: The names of some `context` items that you could pass as `by`.
        habits: Up to ten habits, those with the highest total cost first.
        habits_summary: What was tested for habits, or why nothing could be tested, in words.
        errors: Up to ten recurring errors, those in the most episodes first.
        lift: What the advice is worth. `None` if there has been no holdout.
        lessons: Up to twenty of the lessons that were learned from ratings, proven ones first. The report's
            filters do not apply to them.
        lessons_summary: How many lessons have each status, in words.
        repeats: Whether recurring errors have become rarer. `None` for fewer than six chats, or if no error
            recurs.
        corrections: Up to twenty corrections that still stand, the most repeated first. They are shown only
            if the report is one user's own.
        corrections_summary: In how many episodes users gave a correction, in words. It is empty if there were
            none.
    """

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
