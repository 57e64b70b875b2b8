"""The verb `rules`, by which an owner teaches, bans and renames, and lists or drops the rules."""

import json
from typing import Annotated

import typer

from graphmem import checks
from graphmem.cli.options import Json, PolicyName, context_items
from graphmem.cli.stores import StoreOrServer, require_policy
from graphmem.cli.terminal import note, print_json, print_table, progress_bar, say
from graphmem.errors import InvalidInputError, NotFoundError
from graphmem.records.figures import counted
from graphmem.records.lessons import Rule


def rules(
    teach: Annotated[
        str | None, typer.Option("--teach", metavar="TEXT", help="Add a text that advice shows first.")
    ] = None,
    ban: Annotated[
        str | None,
        typer.Option("--ban", metavar="ACTION", help="Add an action that is never advised or planned."),
    ] = None,
    when: Annotated[
        str | None,
        typer.Option("--when", metavar="TEXT", help="Apply the rule only to similar requests or states."),
    ] = None,
    context: Annotated[
        str | None,
        typer.Option("--context", metavar="JSON", help="Apply the rule only to callers with these items."),
    ] = None,
    drop: Annotated[str | None, typer.Option("--drop", metavar="ID", help="Remove that rule.")] = None,
    rename: Annotated[
        tuple[str, str] | None,
        typer.Option(
            "--rename", metavar="OLD NEW", help="Move an action's steps, bans and lessons to its new name."
        ),
    ] = None,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """List a policy's rules, add or drop one, or rename an action. A rule applies from the next call."""
    if sum(each is not None for each in (teach, ban, drop, rename)) > 1:
        raise InvalidInputError("Give only one of --teach, --ban, --drop and --rename.")
    is_adding, items = teach is not None or ban is not None, context_items(context)
    if not is_adding and (when, context) != (None, None):
        raise InvalidInputError("--when and --context go with --teach or --ban.")
    with store.reach(create=is_adding) as memory:
        is_new = policy not in memory.policies()
        if not is_adding:
            require_policy(memory, policy)
        owned = memory.policy(policy)
        result: Rule | list[Rule] | int | bool
        if is_adding:
            result = owned.ban(ban, when, items) if ban is not None else owned.teach(str(teach), when, items)
            said = f"Added the rule {result.id}."
            if is_new:
                note(f"The policy {checks.quoted(policy)} is new. If another was meant, give --policy.")
            elif ban is not None and ban not in owned.statistics().actions:
                note(f"No stored step has the action {checks.quoted(ban)}. A ban needs its exact name.")
        elif drop is not None:
            if not (result := owned.drop_rule(drop.strip())):
                raise NotFoundError(
                    f"There is no rule {checks.quoted(drop)}. `graphmem rules` lists their ids."
                )
            said = f"Dropped the rule {drop.strip()}."
        elif rename is not None:
            with progress_bar() as progress:
                result = owned.rename_action(*rename, progress=progress)
            said = f"Renamed {checks.quoted(rename[0])} in {counted(result, 'step')}."
        else:
            result, said = owned.rules(), ""
    if as_json:
        print_json(result)
    elif isinstance(result, list):
        _print(result)
    else:
        say(said)


def _print(found: list[Rule]) -> None:
    if not found:
        note("There are no rules. --teach and --ban add them.")
        return
    print_table(
        ["id", "kind", "text or action", "when", "context"],
        [
            (
                r.id,
                r.kind,
                r.text or r.action,
                r.when or "always",
                json.dumps(r.context, ensure_ascii=False) * bool(r.context),
            )
            for r in found
        ],
    )
