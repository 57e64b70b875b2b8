"""What `graphmem import` says that it found and did."""

import shlex
from collections.abc import Collection

from graphmem import checks
from graphmem.cli.terminal import note, print_table, say
from graphmem.records.figures import counted
from graphmem.records.reports import ImportReport

_MOST_NAMED = 10


def warn_of(report: ImportReport) -> None:
    """Print an import's skipped rows and notes to standard error."""
    for message in report.bad_rows:
        note(f"Skipped {message}")
    for message in report.notes:
        note(message)


def tell(report: ImportReport, noun: str, *, dry_run: bool, skip_unrated: bool) -> None:
    """Print what an import found and stored. `noun` is what a row stands for: a step or a lesson."""
    if dry_run and report.columns:
        print_table(["column", "read as"], report.columns.items())
        say()
    if report.format != "ratings":
        say(f"Read {report.format}: {', '.join(_found(report, noun))}.")
        for place, line in enumerate(report.example):
            say(f"  {line}" if place else line)
        names = ", ".join(map(checks.quoted, report.policies))
        where = f" to {'policy' if len(report.policies) == 1 else 'policies'} {names}" if names else ""
        added = f"{'Would add' if dry_run else 'Added'} {report.added:,}"
        say(f"{added}{where}; {report.already_present:,} already present.")
    else:
        cure = " If they are in another policy, give --policy." * (not report.ratings)
        say(f"Matched {counted(report.ratings, 'rating')} to stored episodes.{cure}")
    if report.changed or report.format == "ratings":
        say(f"{'Would change' if dry_run else 'Changed'} {counted(report.changed, 'stored episode')}.")
    if report.renamed:
        pairs = [f"{checks.quoted(id)} as {checks.quoted(episode)}" for episode, id in report.renamed.items()]
        say(f"A suffix goes to {counted(len(pairs), 'run')} whose id another run holds: {_some(pairs)}.")
    if report.unmatched:
        ids = [checks.quoted(id) for id in report.unmatched]
        say(f"{counted(len(ids), 'id')} of --rewards matched nothing: {_some(ids)}.")
    skipped = report.unrated * skip_unrated
    if report.bad_rows or skipped:
        say(f"Skipped {counted(len(report.bad_rows), 'bad row')} and {skipped:,} unrated.")
    if report.unrated and not skip_unrated:
        option = "" if report.policies == ["default"] else f" --policy {shlex.quote(report.policies[0])}"
        say(
            f"{counted(report.unrated, 'run')} {'would be ' * dry_run}stored as unrated. To rate them, "
            f"save their ids and ratings as a table, and run `graphmem import --rewards FILE{option}`. "
            "If the log has them under another name, say --map reward=COLUMN."
        )
    for name, why in report.passed_over.items():
        say(f"Passed over {name}: {why}")


def _found(report: ImportReport, noun: str) -> list[str]:
    if noun != "step":
        return [counted(report.steps, noun)]
    found = [
        counted(report.steps, noun),
        counted(report.episodes, "episode"),
        counted(report.states, "state"),
    ]
    if report.turns:
        found = [
            counted(report.episodes, "run"),
            counted(report.turns, "turn"),
            counted(report.tool_calls, "tool call"),
        ]
        found += [counted(report.steps, "step")] * (report.steps != report.turns)
    found += [counted(report.ratings, "rating")] * bool(report.turns or report.ratings)
    return [*found, f"total reward {report.total_reward:,.10g}"]


def _some(items: Collection[str]) -> str:
    return ", ".join(list(items)[:_MOST_NAMED]) + ", ... (--json has all)" * (len(items) > _MOST_NAMED)
