"""The verbs `forget`, which erases episodes, and `unforget`, which lets them be stored again."""

import sys
from dataclasses import fields
from typing import Annotated

import typer

from graphmem import checks
from graphmem.cli.options import Json, PolicyName, context_items, flag, moment
from graphmem.cli.stores import StoreOrServer, require_policy
from graphmem.cli.terminal import note, print_json, say
from graphmem.errors import InvalidInputError
from graphmem.records.figures import counted
from graphmem.records.reports import Forgotten


def forget(
    before: Annotated[
        str | None,
        typer.Option(
            "--before", metavar="TIME", help="Episodes with no step since then, such as 2026-01-31 or 90d."
        ),
    ] = None,
    episodes: Annotated[
        list[str] | None, typer.Option("--episode", metavar="ID", help="This episode. May be repeated.")
    ] = None,
    context: Annotated[
        str | None,
        typer.Option("--context", metavar="JSON", help="Episodes with a step that has these items."),
    ] = None,
    yes: Annotated[bool, flag("--yes", "-y", help="Erase without asking.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", help="Count the episodes, and erase nothing.")] = False,
    policy: PolicyName = "default",
    all_policies: Annotated[
        bool, flag("--all-policies", help="Erase in every policy, including lessons.")
    ] = False,
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Erase the episodes that meet all of the conditions. It counts them first, and asks you to confirm."""
    if (before, episodes or None, context) == (None, None, None):
        raise InvalidInputError("Say which episodes: give --before, --episode or --context.")
    wanted = {
        "before": moment("--before", before),
        "episodes": episodes or None,
        "context": context_items(context),
    }
    tell = note if as_json else say
    with store.reach(create=False) as memory:
        if not all_policies:
            require_policy(memory, policy)
        names = memory.policies() if all_policies else [policy]
        found = {name: memory.policy(name).forget(**wanted, dry_run=True) for name in names}
        for name, matching in found.items():
            tell(f"Matching in {checks.quoted(name)}: {_amount(matching)}.")
        has_matches = any(matching.nodes or matching.lessons or matching.rules for matching in found.values())
        if not dry_run and (yes or has_matches):
            if not yes:
                _ask()
            found = {name: memory.policy(name).forget(**wanted) for name in names}
            tell(f"Erased {_amount(_total(found))}.")
    if as_json:
        print_json(_total(found))


def unforget(
    episodes: Annotated[list[str], typer.Argument(metavar="ID...", help="The ids that the episodes had.")],
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Let forgotten episodes be recorded or imported again. This restores nothing."""
    ids = checks.names("ID", episodes)
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        was_forgotten = {id: memory.policy(policy).unforget(id) for id in ids}
    if as_json:
        print_json(was_forgotten)
    else:
        for id, was in was_forgotten.items():
            say(f"{checks.quoted(id)} {'may be stored again' if was else 'was not forgotten'}.")


def _ask() -> None:
    print("Erase them for good? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InvalidInputError("Nothing was erased. Answer y, or give --yes.")


def _total(found: dict[str, Forgotten]) -> Forgotten:
    return Forgotten(
        **{each.name: sum(getattr(f, each.name) for f in found.values()) for each in fields(Forgotten)}
    )


def _amount(found: Forgotten) -> str:
    more = [counted(size, noun) for size, noun in ((found.lessons, "lesson"), (found.rules, "rule")) if size]
    with_them = f", which reaches {' and '.join(more)}" * bool(more)
    return f"{counted(found.episodes, 'episode')} and {counted(found.nodes, 'node')} in all{with_them}"
