"""Puts a report together from its parts."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime

import numpy as np

from graphmem import checks
from graphmem.records.figures import counted, with_interval
from graphmem.records.policy_report import Report
from graphmem.records.report_parts import Group, Habit, Period, PeriodUnit, Tally
from graphmem.records.selection import Selection
from graphmem.replica.core import Core
from graphmem.replica.stored_log import StoredLog
from graphmem.report.corrections import corrections_of
from graphmem.report.errors import error_kinds, recurring_errors
from graphmem.report.excerpts import item_label, numbered
from graphmem.report.habits import chat_habits
from graphmem.report.lessons import shown_lessons
from graphmem.report.lift import lift_of
from graphmem.report.measures.means import tally
from graphmem.report.mends import Mends, sessions_of
from graphmem.report.regrets import planner_habits
from graphmem.report.repeats import repeats_of
from graphmem.report.runs import Runs
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

_MOST_HABITS = _MOST_ERRORS = 10
_MOST_GROUPS = 1000
_MOST_PERIODS = 62
_UNITS: dict[PeriodUnit, str] = {"hour": "h", "day": "D", "week": "W", "month": "M", "year": "Y"}
# NumPy's weeks start on Thursdays.
_TO_MONDAY = np.timedelta64(3, "D")
_LAST_MOMENT = np.datetime64(datetime.max)
_CONTEXTS_SAMPLED = 300


def report(core: Core, runs: Runs, log: StoredLog, selection: Selection, by: str | None) -> Report:
    chosen = runs.selected(selection)
    whole, (unit, periods) = tally(runs.rating[chosen], runs.scale), _periods(runs, chosen)
    groups, items = [] if by is None else groups_of(runs, chosen, by), _context_items(runs, chosen)
    habits, habits_summary = habits_of(runs, log, chosen)
    summary, (lessons, lessons_summary) = _summary(runs, whole, selection), shown_lessons(core, runs)
    if by is not None and whole.episodes and all(group.value is None for group in groups):
        others = f" They have: {', '.join(map(checks.quoted, items))}." * bool(items)
        summary += f" None has the `context` item {checks.quoted(by)}.{others}"
    snapshot, kind, sessions = log.snapshot, error_kinds(runs), sessions_of(log.snapshot)
    corrections, corrections_summary = corrections_of(core, snapshot, runs, chosen, sessions)
    return Report(
        **asdict(whole),
        policy=runs.policy,
        summary=summary,
        success=runs.usual_scale.success,
        period=unit,
        periods=periods,
        by=by,
        groups=groups,
        context_items=items,
        habits=habits,
        habits_summary=habits_summary,
        errors=recurring_errors(runs, kind, chosen, _MOST_ERRORS, Mends(core, snapshot, runs, sessions)),
        repeats=repeats_of(runs, kind, chosen),
        corrections=corrections,
        corrections_summary=corrections_summary,
        lift=lift_of(runs, chosen, selection),
        lessons=lessons,
        lessons_summary=lessons_summary,
    )


def habits_of(runs: Runs, log: StoredLog, chosen: Mask) -> tuple[list[Habit], str]:
    """The habits of the `chosen` runs, by descending total cost, and a summary of what was tested."""
    tested = [chat_habits(runs, chosen, _MOST_HABITS)] if runs.is_chat[chosen].any() else []
    if (chosen[runs.run] & ~runs.is_turn).any():
        tested.append(planner_habits(runs, log, chosen, _MOST_HABITS))
    habits = sorted((h for found, _ in tested for h in found), key=lambda habit: -habit.cost * habit.episodes)
    summary = " ".join(words for found, words in tested if found or not habits)
    return habits[:_MOST_HABITS], summary or "There are no episodes to find habits in."


def _summary(runs: Runs, whole: Tally, selection: Selection) -> str:
    since, until, context = selection
    scope = [
        f"{word} {moment:%Y-%m-%d %H:%M} UTC"
        for word, moment in (("from", since), ("before", until))
        if moment
    ]
    scope += [f"with {name} = {item_label(runs, name, value)}" for name, value in (context or {}).items()]
    start = " ".join([counted(whole.episodes, "episode"), ", ".join(scope)]).strip()
    if not whole.rated:
        return f"{start}{', none of them rated' * bool(whole.episodes)}."
    rated = "all" if whole.rated == whole.episodes else f"{whole.rated:,}"
    return f"{start}, {rated} rated. The mean rating is {with_interval(whole)}."


def _tallies(
    ratings: Floats, codes: Ints, scale: tuple[float, float], most: int
) -> Iterator[tuple[int, Tally]]:
    """Yield a code and the tally of its ratings, for the `most` commonest `codes` in ascending order."""
    order = np.argsort(codes, kind="stable")
    starts = arrays.runs_of(codes[order])
    for at in np.sort(np.argsort(-np.diff(starts), kind="stable")[:most]).tolist():
        own = order[starts[at] : starts[at + 1]]
        yield int(codes[own[0]]), tally(ratings[own], scale)


def _periods(runs: Runs, chosen: Mask) -> tuple[PeriodUnit, list[Period]]:
    """Tally the `chosen` runs by period, in the shortest unit that makes few enough periods.

    Hours are used only for a log of a single day.
    """
    times = runs.time[chosen].astype("datetime64[us]")
    for unit, letter in _UNITS.items():
        shift = _TO_MONDAY * (unit == "week")
        codes = (times + shift).astype(f"datetime64[{letter}]").astype(np.int64)
        if not len(codes) or np.ptp(codes) < (24 if unit == "hour" else _MOST_PERIODS):
            break

    def start(code: int) -> datetime:
        moment = min(np.array(code, f"datetime64[{letter}]").astype("datetime64[us]") - shift, _LAST_MOMENT)
        return datetime.replace(moment.item(), tzinfo=UTC)

    tallies = _tallies(runs.rating[chosen], codes, runs.scale, len(codes))
    return unit, [Period(**asdict(each), start=start(code), end=start(code + 1)) for code, each in tallies]


def groups_of(runs: Runs, chosen: Mask, by: str) -> list[Group]:
    codes, values = runs.by_item(by, chosen)
    tallies = sorted(
        _tallies(runs.rating[chosen], codes[chosen], runs.scale, _MOST_GROUPS),
        key=lambda item: -item[1].episodes,
    )
    labels = numbered((by, item_label(runs, by, values[code])) for code, _ in tallies)
    return [
        Group(**asdict(each), value=values[code], label=label)
        for (code, each), label in zip(tallies, labels, strict=True)
    ]


def _context_items(runs: Runs, chosen: Mask) -> list[str]:
    """The names of `context` items in a sample of the `chosen` runs. Those with a few values come first."""
    every = np.flatnonzero(chosen)
    values: dict[str, set[str]] = {}
    for context in runs.contexts(every[:: -(-len(every) // _CONTEXTS_SAMPLED) or 1].tolist()):
        for name, value in context.items():
            values.setdefault(name, set()).add(repr(value))
    return sorted(values, key=lambda name: (len(values[name]) == 1, len(values[name]), name))[:20]
