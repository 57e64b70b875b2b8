"""The command line. A verb imports what it needs when it runs, so that `--help` starts at once."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from graphmem.cli import (
    advice,
    backups,
    chats,
    demo,
    files,
    forget,
    hooks,
    lessons,
    mcp,
    report,
    rules,
    serve,
    upkeep,
)
from graphmem.cli.options import flag, flattened
from graphmem.cli.terminal import note, say, use_utf8_in_pipes
from graphmem.errors import GraphmemError
from graphmem.extras import MissingExtraError, installed, needing

app = typer.Typer(
    name="graphmem",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_VERBS: list[Callable[..., None]] = [
    demo.demo,
    hooks.init,
    hooks.hook,
    files.import_,
    files.export,
    advice.best,
    advice.plan,
    advice.predecessors,
    chats.explain,
    chats.record,
    chats.finish,
    chats.judge,
    report.report,
    lessons.learn,
    lessons.lessons,
    rules.rules,
    advice.stats,
    advice.analyze,
    serve.serve,
    mcp.mcp,
    backups.backup,
    backups.restore,
    forget.forget,
    forget.unforget,
    upkeep.publish,
    upkeep.reembed,
    upkeep.doctor,
]
for _verb in _VERBS:
    app.command(_verb.__name__.rstrip("_"))(flattened(_verb))


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"graphmem {installed()[1]}")
        raise typer.Exit


@app.callback()
def graphmem(
    version: Annotated[
        bool, flag("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Experience memory for AI agents: it learns from past runs which actions work out in the end."""


def main(arguments: list[str] | None = None) -> None:
    """Run a verb, and exit: with 1 after an error, which is one line, and with 2 after a wrong option."""
    use_utf8_in_pipes()
    try:
        with needing("local", "A store on this machine"):
            app(arguments, prog_name="graphmem")
    except (GraphmemError, MissingExtraError) as error:
        note(f"Error: {error}")
        sys.exit(1)
