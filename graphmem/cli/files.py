"""The verbs `import` and `export`."""

import os
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import typer

from graphmem import checks
from graphmem.cli.import_summary import tell, warn_of
from graphmem.cli.options import Json, flag
from graphmem.cli.stores import Store
from graphmem.cli.terminal import note, print_json, print_paragraphs, progress_bar, say
from graphmem.errors import InvalidInputError, NotFoundError
from graphmem.records.figures import counted

_READING = "Reading"


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How to read a file. Each option but `--map` goes to `check_file` under its own name."""

    maps: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="FIELD=COLUMN",
            help="A field's column, such as state=Where. FIELD= means that it has none. May be repeated.",
            rich_help_panel=_READING,
        ),
    ] = None
    encoding: Annotated[
        str | None,
        typer.Option(
            "--encoding",
            metavar="NAME",
            help="The file's text encoding. Default: detected.",
            rich_help_panel=_READING,
        ),
    ] = None
    decimal_comma: Annotated[
        bool | None,
        flag("--decimal-comma/--decimal-point", help="What 1,250 means.", rich_help_panel=_READING),
    ] = None
    day_first: Annotated[
        bool | None,
        flag("--day-first/--month-first", help="What 01/02/2025 means.", rich_help_panel=_READING),
    ] = None
    reward: Annotated[
        float | None,
        typer.Option(
            "--reward",
            metavar="N",
            help="The reward for runs or rows that have none.",
            rich_help_panel=_READING,
        ),
    ] = None
    skip_unrated: Annotated[
        bool, flag("--skip-unrated", help="Leave out runs or rows with no reward.", rich_help_panel=_READING)
    ] = False
    skip_bad_rows: Annotated[
        bool,
        flag("--skip-bad-rows", help="Report bad rows, and store the good ones.", rich_help_panel=_READING),
    ] = False

    def keywords(self) -> dict[str, Any]:
        """The options as `check_file` takes them."""
        keywords = dict(vars(self))
        return {"columns": _columns(keywords.pop("maps") or [])} | keywords


def import_(
    file: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Files or folders, or - for standard input.")
    ] = None,
    rewards: Annotated[
        str | None,
        typer.Option(
            "--rewards",
            metavar="FILE",
            help="A table of ids and ratings. With no PATH, it rates stored episodes.",
        ),
    ] = None,
    policy: Annotated[
        str | None,
        typer.Option(
            "--policy",
            metavar="NAME",
            envvar="GRAPHMEM_POLICY",
            help="The policy to write to, or the one policy of an export to restore. "
            "Default: default, or experience for lessons.",
        ),
    ] = None,
    kind: Annotated[
        Literal["steps", "experience"],
        typer.Option("--as", help="What a row is. experience is a lesson, with an intent."),
    ] = "steps",
    dry_run: Annotated[
        bool, flag("--dry-run", help="Show how the file is understood, and store nothing.")
    ] = False,
    no_analyze: Annotated[bool, flag("--no-analyze", help="Leave the analysis for later.")] = False,
    as_json: Json = False,
    *,
    reading: ReadingOptions,
    store: Store,
) -> None:
    """Store logs: agents' sessions, benchmark results, OpenTelemetry traces, tables, or an export.

    The format is detected from the content. A file with a bad row stores nothing. Importing a file again
    changes only what is new.
    """
    from graphmem.api.files import check_file
    from graphmem.api.memory import AgentMemory

    config = store.config(create=bool(file) and not dry_run)
    if os.environ.get("GRAPHMEM_URL") and not (config.path or config.arango):
        note("GRAPHMEM_URL takes no files, so this goes to ./graphmem.db. Name the server's store with --db.")
    with ExitStack() as stack:
        with progress_bar() as progress:
            checking = check_file(
                [sys.stdin.buffer if path == "-" else path for path in file or ()],
                rewards=sys.stdin.buffer if rewards == "-" else rewards,
                policy=policy,
                kind=kind,
                **reading.keywords(),
                progress=progress,
            )
            # The store is opened second, so that a bad file does not even leave an empty one behind.
            checked = stack.enter_context(checking)
            try:
                memory = stack.enter_context(AgentMemory(config, progress=progress))
            except NotFoundError:
                if not (dry_run and file):
                    raise
                memory = None
            if memory and not dry_run:
                report = checked.store(memory, progress=progress)
            else:
                report = checked.preview(memory, progress=progress)
        warn_of(report)
        if as_json:
            print_json(report)
        else:
            tell(
                report,
                "lesson" if kind == "experience" else "step",
                dry_run=dry_run,
                skip_unrated=reading.skip_unrated,
            )
        if memory and not dry_run and not no_analyze:
            with progress_bar() as progress:
                analyses = checked.analyze(memory, progress=progress)
            for name, analysis in {} if as_json else analyses.items():
                say()
                print_paragraphs([f"Analysis of {checks.quoted(name)}: {analysis.findings[0]}"])
            if analyses and not as_json:
                say("`graphmem analyze` gives the rest, and `graphmem report` shows where the agent loses.")


def _columns(maps: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for given in maps:
        field, equals, column = (part.strip() for part in given.partition("="))
        if not equals:
            raise checks.invalid("--map", "FIELD=COLUMN, such as state=Where", given)
        if columns.setdefault(field, column) != column:
            raise InvalidInputError(f"--map names two columns for {checks.quoted(field)}.")
    return columns


def export(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="A name that ends in .jsonl, .csv or .graphml (.gz may follow), or - for standard output.",
        ),
    ],
    # No variable: one that was set for other verbs must not narrow a backup.
    policy: Annotated[
        str | None,
        typer.Option(
            "--policy", metavar="NAME", help="Export only this policy. Default: all, or one for GraphML."
        ),
    ] = None,
    format: Annotated[
        Literal["jsonl", "csv", "graphml"] | None,
        typer.Option("--format", help="The format. Default: the one that the file's ending names."),
    ] = None,
    salvage: Annotated[
        bool, flag("--salvage", help="Export what can be read of a damaged store, and say what is lost.")
    ] = False,
    as_json: Json = False,
    *,
    store: Store,
) -> None:
    """Export the store as JSON Lines, which import restores, as a CSV table, or as a GraphML graph."""
    from graphmem import AgentMemory, export_file, salvage_store

    is_piped = file == "-"
    # JSON Lines escapes what a terminal would obey. The other two hold texts as they are.
    if is_piped and (as_json or (format not in (None, "jsonl") and sys.stdout.isatty())):
        raise InvalidInputError("With -, leave out --json, and send CSV or GraphML to a pipe or a file.")
    if salvage and format not in (None, "jsonl"):
        raise InvalidInputError("--salvage writes JSON Lines. Leave out --format.")
    config = store.config(create=False)
    out = sys.stdout.buffer if is_piped else file
    with progress_bar() as progress:
        if salvage:
            report = salvage_store(config, out, policy=policy, progress=progress)
        else:
            with AgentMemory(config, progress=progress) as memory:
                report = export_file(memory, out, policy=policy, format=format, progress=progress)
    if as_json:
        print_json(report)
    else:
        (note if is_piped else say)(
            f"Wrote {counted(report.nodes, 'node')} and {counted(report.edges, 'edge')} "
            f"of {counted(len(report.policies), 'policy', 'policies')}."
        )
    for loss in report.lost:
        note(loss)
    if salvage and not report.lost:
        note("Nothing was found to be lost.")
    if not report.consistent:
        note(
            "The store was written to meanwhile. The export holds the nodes that it had at the start, but "
            "some may be as they were a little later. For an exact copy, stop the writers."
        )
