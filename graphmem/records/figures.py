"""Puts a report's figures into words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from graphmem.records.lessons import Lesson
from graphmem.records.report_parts import (
    Correction,
    Findings,
    Habit,
    Period,
    PeriodUnit,
    RecurringError,
    Tally,
)

ASSOCIATIONS = (
    "Habits are associations, not causes: one may only mark a weaker agent, or a run that was going wrong "
    "already."
)
NO_HOLDOUT = (
    "Whether the advice helps is not being measured. `configure(holdout=0.1)` leaves a tenth of the episodes "
    "unadvised, to compare with."
)
LIFT_OF_A_LESSON = (
    "A lesson's lift is how much higher the chats that were shown it were rated than those that were not."
)
_PERIODS = {"hour": "%Y-%m-%d %H:00", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}


def figure(number: float, sign: str = "") -> str:
    """A number as a report shows it, with two or three significant digits, or whole from 100 on.

    >>> figure(0.4312), figure(0.001234), figure(-12.34, "+"), figure(25000.4), figure(1.0)
    ('0.43', '0.0012', '-12.3', '25,000', '1')
    """
    if 100 <= abs(number) < 1e9:
        return f"{number:{sign},.0f}"
    return f"{number + 0.0:{sign}.{2 if abs(number) < 1 else 3}g}"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def with_interval(tally: Tally) -> str:
    if tally.mean_reward is None or tally.low is None or tally.high is None:
        return "not rated"
    return f"{figure(tally.mean_reward)} ({figure(tally.low)} to {figure(tally.high)})"


def period_name(period: Period, unit: PeriodUnit) -> str:
    return period.start.strftime(_PERIODS[unit])


def of_success(report: Findings) -> list[str]:
    """The sentence that says what counts as a success, if that is known."""
    if report.success is None:
        return []
    return [f"A run rated {report.success:g} or more counts as a success. `configure(success=)` sets that."]


def of_habits(report: Findings) -> str:
    return f"{report.habits_summary} {ASSOCIATIONS}" if report.habits else report.habits_summary


def of_habit(habit: Habit) -> str:
    cost = f"{counted(habit.episodes, 'episode')}, at a cost of {figure(habit.cost)} each."
    return f"{cost} {habit.instead or ''}".strip()


def of_error(error: RecurringError) -> str:
    # A fix starts with "Of those", so those that got past the error must come just before it.
    return (
        f"It cost {counted(error.turns, 'turn')}. It came {counted(error.count, 'time')} in "
        f"{counted(error.episodes, 'episode')}, of which "
        f"{f'{error.recovered:,}' if error.recovered else 'none'} got past it. {error.fix or ''}"
    ).strip()


def of_correction(correction: Correction) -> str:
    return f"“{correction.text}” Said in {counted(correction.episodes, 'episode')}."


def of_lift(report: Findings) -> list[str]:
    if (lift := report.lift) is None and not report.rated:
        return []
    return [NO_HOLDOUT] if lift is None else [lift.summary, *filter(None, [lift.warning])]


def of_lesson(lesson: Lesson) -> str:
    """A lesson's status and lift, in words."""
    status, lift = {"trial": "On trial", "proven": "Proven", "retired": "Retired"}[lesson.status], lesson.lift
    if lift is None and lesson.status == "proven":
        return "Proven by its counts."
    if lift is None:
        return f"{status}, with no lift measured yet."
    value, low, high = (figure(each, "+") for each in (lift.value, lift.low, lift.high))
    return f"{status}, with a lift of {value} ({low} to {high})."


def text_of_lesson(lesson: Lesson) -> str:
    """A lesson's text, with its intent unless it was learned, and so says itself when it applies."""
    return lesson.experience if lesson.sources else f"For a task like “{lesson.intent}”: {lesson.experience}"


def place_of_lesson(lesson: Lesson) -> tuple[int, float]:
    """The key that sorts the proven lessons first, by their lift, then the retired, and then the others."""
    size = abs(lesson.lift.value) if lesson.lift and lesson.status != "trial" else 0
    return ("proven", "retired", "trial").index(lesson.status), -size


def of_lessons(lessons: Sequence[Lesson]) -> str:
    """How many lessons there are of each status."""
    sizes = Counter(lesson.status for lesson in lessons)
    each = f"{sizes['proven']:,} proven, {sizes['trial']:,} on trial and {sizes['retired']:,} retired"
    return f"{counted(len(lessons), 'lesson')}: {each}."


def paragraphs(report: Findings) -> Iterator[str]:
    yield report.summary
    yield from of_success(report)
    yield from of_lift(report)
    yield of_habits(report)
    yield from (f"Habit: {habit.description}. {of_habit(habit)}" for habit in report.habits)
    yield from (f"Error: {error.description.rstrip('.')}. {of_error(error)}" for error in report.errors)
    yield from filter(None, [report.repeats and report.repeats.summary, report.corrections_summary])
    yield from (f"Correction: {of_correction(each)}" for each in report.corrections)
    yield from filter(None, [report.lessons_summary])
    yield from (f"Lesson: {text_of_lesson(lesson)} {of_lesson(lesson)}" for lesson in report.lessons)
