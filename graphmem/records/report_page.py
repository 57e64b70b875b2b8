"""Renders a report as one HTML file. It is built as a tree, so stored text can only become text."""

import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import chain
from textwrap import shorten
from xml.etree.ElementTree import Element, tostring

from graphmem.records import figures
from graphmem.records import page_wording as wording
from graphmem.records.figures import counted, figure
from graphmem.records.lessons import Lesson
from graphmem.records.report_parts import Findings, Habit, Lift, RecurringError, Tally

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_GROUPS_SHOWN = 50
_LONGEST_HEADLINE = 120
_NAME = re.compile(r"`([\w./:=() …-]{1,130})`")


def page(report: Findings) -> str:
    title = f"Agent report: {report.policy}"
    head = _element(
        "head",
        _element("meta", charset="utf-8"),
        _element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _element("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        _element("title", title),
        _element("style", files("graphmem.records").joinpath("report_page.css").read_text("utf-8")),
    )
    main = _element("main", _element("h1", title), *_opening(report), *_sections(report))
    html = _element("html", head, _element("body", main), lang="en")
    return f"<!doctype html>\n{tostring(html, 'unicode', method='html')}\n"


def _opening(report: Findings) -> Iterator[Element]:
    yield _element("p", wording.introduction(report))
    facts = ((_element("dt", name), _element("dd", text)) for name, text in wording.coverage(report).items())
    yield _element("dl", *chain.from_iterable(facts))
    yield _element("ul", *_headlines(report), **{"class": "headlines"})
    if report.rated or report.lessons:
        yield _explanation(wording.INTERVAL)


def _headlines(report: Findings) -> Iterator[Element]:
    rated = wording.rated_share(report) if report.rated else ""
    yield _headline("Episodes", f"{report.episodes:,}", wording.EPISODE, rated)
    if report.rated:
        yield _headline("Mean rating", figures.with_interval(report), wording.RATING, wording.success(report))
    elif report.episodes:
        yield _headline("Ratings", "Nothing is rated", wording.UNRATED)
    if report.lift:
        yield _headline("Does graphmem's advice help?", *_verdict(report.lift))
    for habit in report.habits[:1]:
        loss = f"Episodes that did so were rated {figure(habit.cost)} lower on average."
        yield _headline("Costliest habit", counted(habit.episodes, "episode"), f"{habit.description}.", loss)
    for error in report.errors[:1]:
        past = f"{f'{error.recovered:,}' if error.recovered else 'None'} of them got past it."
        what = shorten(error.description, _LONGEST_HEADLINE, placeholder=" …")
        yield _headline("Most widespread error", counted(error.episodes, "episode"), past, what)


def _verdict(lift: Lift) -> tuple[str, str]:
    if lift.verdict == "too_early":
        return "Too early to tell", "Episodes with its advice are being compared with episodes without."
    answer, way = ("Yes", "higher") if lift.verdict == "helps" else ("No, it hurts", "lower")
    size = f"{figure(abs(lift.value))} {way} on average"
    return answer, f"Episodes with its advice were rated {size} than those without. {lift.warning or ''}"


def _headline(label: str, value: str, *sentences: str) -> Element:
    note = _prose("p", " ".join(filter(None, sentences)))
    return _element("li", _element("span", label), " ", _element("strong", value), note)


def _sections(report: Findings) -> Iterator[Element]:
    if not report.episodes and not report.lessons:
        return
    # Only the first section that quotes episodes says what a gap is.
    gap = iter([wording.GAP])
    if report.lift:
        yield from _lift(report.lift)
    if report.rated or report.habits:
        yield from (_element("h2", "Costly habits"), _explanation(wording.HABIT))
        yield _prose("p", wording.habits_found(report))
    if report.habits:
        yield _explanation(figures.ASSOCIATIONS, next(gap, ""))
        yield _element("ol", *map(_habit, report.habits))
    yield _element("h2", "Recurring errors")
    if report.errors:
        yield from (_explanation(wording.ERROR), *map(_explanation, gap))
        yield from [_prose("p", report.repeats.summary)] if report.repeats else ()
        yield _element("ol", *map(_error, report.errors))
    else:
        yield _element("p", wording.NO_ERRORS)
    if report.corrections_summary:
        yield from (_element("h2", "Corrections"), _explanation(wording.CORRECTION))
        yield _prose("p", report.corrections_summary)
        yield _element("ol", *(_prose("li", figures.of_correction(each)) for each in report.corrections))
    if report.lessons:
        yield from (_element("h2", "Lessons"), _explanation(wording.LESSON, next(gap, "")))
        yield from (_prose("p", report.lessons_summary), _element("ol", *map(_lesson, report.lessons)))
    yield from _breakdowns(report)
    if report.rated and not report.lift:
        yield from (_element("h2", "Does the advice help?"), _element("p", wording.NO_LIFT))


def _lift(lift: Lift) -> Iterator[Element]:
    yield from (_element("h2", "Does the advice help?"), _explanation(wording.LIFT))
    yield from (_prose("p", text) for text in (lift.summary, lift.warning) if text)
    yield _table("Group", [("Advised", lift.advised), ("Held out", lift.held_out)])


def _breakdowns(report: Findings) -> Iterator[Element]:
    if report.by is not None and report.groups:
        yield _element("h2", f"{'Ratings' if report.rated else 'Episodes'} by {report.by}")
        if all(group.value is None for group in report.groups):
            yield _element("p", f"No episode was recorded with a “{report.by}”.")
        else:
            yield _table(report.by, [(group.label, group) for group in report.groups[:_GROUPS_SHOWN]])
        if (hidden := len(report.groups) - _GROUPS_SHOWN) > 0:
            yield _element("p", f"{counted(hidden, 'smaller group')} left out.")
    if len(report.periods) > 1 and report.rated:
        yield _element("h2", "Ratings over time")
        rows = [(figures.period_name(period, report.period), period) for period in report.periods]
        yield _table(f"{report.period.capitalize()} (UTC)", rows)


def _habit(habit: Habit) -> Element:
    details = _prose("p", figures.of_habit(habit))
    return _element("li", _prose("h3", habit.description), details, *_excerpts(habit.excerpts))


def _error(error: RecurringError) -> Element:
    details, _, example = figures.of_error(error).partition(" Example: ")
    return _element(
        "li",
        _prose("h3", _failure(error)),
        *([_element("pre", error.message)] if error.message else ()),
        _prose("p", details),
        *([_element("p", "Example: ", _element("samp", example))] if example else ()),
        *_excerpts(error.excerpts),
    )


def _failure(error: RecurringError) -> str:
    """An error's description, less its message."""
    return error.description.removesuffix(f": {error.message}")


def _excerpts(excerpts: Sequence[str]) -> Iterator[Element]:
    if excerpts:
        summary = _element("summary", f"Read excerpts of {counted(len(excerpts), 'episode')}")
        quoted = (_element("pre", each) for each in excerpts)
        yield _element("details", summary, _explanation(wording.EXCERPTS), *quoted)


def _lesson(lesson: Lesson) -> Element:
    return _element(
        "li", _prose("p", figures.text_of_lesson(lesson)), _element("p", figures.of_lesson(lesson))
    )


def _table(title: str, rows: Sequence[tuple[str, Tally]]) -> Element:
    """A table of tallies, in which each row draws its interval on a scale that all rows share."""
    ends = [end for _, tally in rows for end in (tally.low, tally.high) if end is not None] or [0]

    def place(value: float) -> str:
        return f"{3 + 94 * (value - min(ends)) / (max(ends) - min(ends) or 1):.1f}%"

    def row(name: str, tally: Tally) -> Element:
        picture = _element("svg", height="14", **{"aria-hidden": "true"})
        if tally.mean_reward is not None and tally.low is not None and tally.high is not None:
            picture.append(_element("line", x1=place(tally.low), x2=place(tally.high), y1="7", y2="7"))
            picture.append(_element("circle", cx=place(tally.mean_reward), cy="7", r="4"))
        cells = f"{tally.episodes:,}", figures.with_interval(tally), picture
        return _element("tr", _element("th", name, scope="row"), *(_element("td", cell) for cell in cells))

    titles = (_element("th", name, scope="col") for name in (title, "Episodes", "Mean rating", "Chart"))
    caption, head = _element("caption", wording.CHART), _element("tr", *titles)
    return _element("table", caption, head, *(row(*each) for each in rows))


def _explanation(*sentences: str) -> Element:
    return _element("p", " ".join(filter(None, sentences)), **{"class": "explanation"})


def _prose(tag: str, text: str) -> Element:
    parts = _NAME.split(text)
    return _element(tag, *(_element("code", part) if at % 2 else part for at, part in enumerate(parts)))


def _element(tag: str, /, *children: Element | str, **attributes: str) -> Element:
    made = Element(tag, attributes)
    for child in children:
        if isinstance(child, Element):
            made.append(child)
        elif len(made):
            made[-1].tail = child
        else:
            made.text = child
    return made
