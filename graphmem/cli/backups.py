"""The verbs `backup` and `restore`."""

from typing import Annotated

import typer

from graphmem import checks
from graphmem.cli.options import Json
from graphmem.cli.stores import Location
from graphmem.cli.terminal import print_json, progress_bar, say
from graphmem.records.figures import counted
from graphmem.records.reports import BackupReport


def backup(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Where to write. An earlier backup is replaced.")
    ],
    as_json: Json = False,
    *,
    store: Location,
) -> None:
    """Copy an SQLite store, with its vectors, and verify the copy. The store may be in use."""
    from graphmem import backup_store

    with store.open(create=False) as memory, progress_bar() as progress:
        report = backup_store(memory, file, progress=progress)
    if as_json:
        print_json(report)
    else:
        say(f"Wrote and verified {checks.quoted(file)}: {_contents(report)}.")


def restore(
    file: Annotated[str, typer.Argument(metavar="FILE", help="What `graphmem backup` wrote.")],
    as_json: Json = False,
    *,
    store: Location,
) -> None:
    """Verify a backup, and replace the store with it. No program may have the store open."""
    from graphmem import restore_store

    with progress_bar() as progress:
        report = restore_store(store.config(), file, progress=progress)
    if as_json:
        print_json(report)
    else:
        say(f"Restored {_contents(report)}.")
        if report.replaced:
            say(f"The former store is kept as {report.replaced}. Delete it once you miss nothing.")


def _contents(report: BackupReport) -> str:
    policies = counted(len(report.policies), "policy", "policies")
    return f"{counted(report.nodes, 'node')} of {policies}, in {report.bytes / 1e6:,.1f} MB"
