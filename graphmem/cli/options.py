"""The options that verbs share, and the reading of their values. Nothing here imports numpy."""

import functools
import inspect
import json
import re
from collections.abc import Callable, Collection
from dataclasses import is_dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from graphmem import Question, checks
from graphmem.api.signatures import Argument, Decorator, arguments_of, spread

_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}

# typer's help would put <bool> after a flag, as if it took a value.
flag = functools.partial(typer.Option, metavar="")

PolicyName = Annotated[
    str, typer.Option("--policy", metavar="NAME", envvar="GRAPHMEM_POLICY", help="The name of the policy.")
]
Json = Annotated[bool, flag("--json", help="Print JSON, with Python's field names.")]
ChatFile = Annotated[
    str | None, typer.Option("--chat", metavar="FILE", help="The chat's file, or - for standard input.")
]

# A field of `Question` that is not here becomes an option of its own name, with the words of its docstring.
_QUESTION = {
    "state": typer.Argument(metavar="TEXT", help="The state, in any words."),
    "valid_actions": typer.Option(
        "--valid-action", metavar="ACTION", help="Consider only this action. May be repeated."
    ),
    "horizon": typer.Option("--horizon", metavar="N", help="Look N steps ahead. Default: to the end."),
    "state_key": typer.Option("--state-key", metavar="KEY", help="The state's key, if it has one."),
    "context": typer.Option("--context", metavar="JSON", help='Who is asking, such as {"user": "ann"}.'),
    "avoid": typer.Option("--avoid", metavar="ACTION", help="Never take this action. May be repeated."),
    "avoid_states": typer.Option(
        "--avoid-state", metavar="TEXT", help="Never enter this state. May be repeated."
    ),
    "where": typer.Option(
        "--where",
        metavar="NAME=VALUE",
        help="Count only the steps with this context item. It may also be a JSON object, and be repeated.",
    ),
}
# These are typed as text, and parsed.
_AS_TYPED = {"context": str | None, "where": list[str] | None}


def asks(without: Collection[str] = (), of_chat: Callable[..., Question] | None = None) -> Decorator[None]:
    """A decorator that gives a verb the fields of a `Question` as options, in place of its `question`.

    With `of_chat`, the verb also has `--chat`, and that function makes the question.
    """

    def annotate(each: Argument) -> object:
        if each.name == "chat":
            return ChatFile
        kind = _AS_TYPED.get(each.name, each.type)
        return Annotated[kind, _QUESTION.get(each.name) or typer.Option(help=each.description)]

    def build(context: str | None, where: list[str] | None, **more: Any) -> Question:
        return (of_chat or Question)(context=context_items(context), where=_wanted_items(where), **more)

    fields = arguments_of(Question, [*without, "messages"])
    chat = [Argument("chat", str | None, None, None)] if of_chat else []
    return spread("question", [*fields, *chat], annotate, build)


def flattened(verb: Callable[..., None]) -> Callable[..., None]:
    """The verb as typer needs it: a parameter whose type is a dataclass of options is shown as its fields."""
    for name, parameter in inspect.signature(verb).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            flatten: Decorator[None] = spread(name, arguments_of(group), build=group)
            verb = flatten(verb)
    return verb


def context_items(context: str | None) -> Any:
    """Parse the JSON of a `--context` option, if it was given."""
    try:
        return None if context is None else json.loads(context)
    except (ValueError, RecursionError):
        raise checks.invalid("--context", 'a JSON object, such as {"repo": "shop"}', context) from None


def _wanted_items(options: list[str] | None) -> dict[str, Any] | None:
    """Parse the `--where` options. A value is JSON if it reads as that, and else a text.

    >>> _wanted_items(["region=north", "urgent=true", '{"depot": 7}'])
    {'region': 'north', 'urgent': True, 'depot': 7}
    """
    items: dict[str, Any] = {}
    for option in options or ():
        name, has_value, value = option.partition("=")
        is_object = option.lstrip().startswith("{")
        try:
            parsed = json.loads(option if is_object else value, parse_constant=str)
        except (ValueError, RecursionError):
            parsed = None if is_object else value.strip()
        if not (parsed is not None if is_object else has_value and name.strip()):
            raise checks.invalid(
                "--where", 'NAME=VALUE, or a JSON object such as {"region": "north"}', option
            )
        items |= parsed if is_object else {name.strip(): parsed}
    return items or None


def moment(option: str, text: str | None) -> datetime | None:
    """Parse an option's date, time or age, such as `7d`, if it was given."""
    if text is None:
        return None
    try:
        if ago := re.fullmatch(r"([0-9]+) ?([hdw])(?: ago)?", text.strip().lower()):
            return datetime.now(UTC) - int(ago[1]) * _UNITS[ago[2]]
        return datetime.fromisoformat(text.strip().replace("/", "-"))
    except (ValueError, OverflowError):
        expected = (
            "a date such as 2026-01-31, a time such as 2026-01-31T09:00, or an age such as 12h, 7d or 4w"
        )
        raise checks.invalid(option, expected, text) from None
