"""The page of the command line. It reads the commands themselves, as `--help` depends on the terminal."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

import typer

from graphmem.cli import app
from tools.reference.docstrings import type_name
from tools.reference.markdown import anchor, fenced, item, listed

_SHARED = "Shared options"


def page() -> Iterator[str]:
    root: Any = typer.main.get_command(app)
    # The options of a panel, such as those that choose the store, are described once.
    uses = Counter(
        _line(command, each)
        for command in root.commands.values()
        for each in command.params
        if each.rich_help_panel
    )
    shared = [line for line, count in uses.items() if count > 2]
    yield "# Commands and options"
    yield (
        "`graphmem COMMAND --help` prints the same texts. [The guide to the command line](../cli.md) "
        "explains how it finds the store, and its output and exit codes."
    )
    rows = (
        f"| [`{name}`](#{anchor(f'graphmem {name}')}) | {_paragraphs(command.help)[0]} |"
        for name, command in root.commands.items()
    )
    yield "\n".join(["| Command | What it does |", "|---|---|", *rows])
    yield from listed("Options of `graphmem` itself", (_line(root, each) for each in root.params))
    yield f"## {_SHARED}"
    yield "\n".join(shared)
    for name, command in root.commands.items():
        yield f"## `graphmem {name}`"
        yield from _command(name, command, shared)


def _command(name: str, command: Any, shared: list[str]) -> Iterator[str]:
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = {each.opts[0]: _line(command, each) for each in command.params if each not in arguments}
    usage = [("{}" if each.required else "[{}]").format(_value(command, each)) for each in arguments]
    yield fenced("text", " ".join(["graphmem", name, *usage, "[OPTIONS]"]))
    yield from _paragraphs(command.help)
    yield from listed("Arguments", (_line(command, each) for each in arguments))
    yield from listed("Options", (line for line in options.values() if line not in shared))
    if flags := ", ".join(f"`{flag}`" for flag, line in options.items() if line in shared):
        yield f"[{_SHARED}](#{anchor(_SHARED)}): {flags}."
    yield from _paragraphs(command.epilog)


def _paragraphs(text: str | None) -> list[str]:
    return [" ".join(each.split()) for each in inspect.cleandoc(text or "").split("\n\n")]


def _declared(command: Any, parameter: Any) -> tuple[Any, ...]:
    """Its type and its `typer.Option` or `typer.Argument`, which are the same in every version of Typer."""
    return get_args(inspect.signature(command.callback).parameters[parameter.name].annotation)


def _value(command: Any, parameter: Any) -> str:
    kind, _ = _declared(command, parameter)
    return parameter.metavar or "|".join(re.findall(r'"(.*?)"', type_name(kind))) or parameter.name.upper()


def _line(command: Any, parameter: Any) -> str:
    default = parameter.default
    if parameter.param_type_name == "argument":
        name = _value(command, parameter)
    elif parameter.is_flag:
        name = " / ".join([*parameter.opts, *parameter.secondary_opts])
        default = parameter.opts[0] if default is True else None
    else:
        name = f"{', '.join(parameter.opts)} {_value(command, parameter)}"
    facts = [
        "required" if parameter.required else None,
        parameter.envvar and f"or `{parameter.envvar}`",
        f"default `{default}`" if isinstance(default, str | int | float) else None,
    ]
    return item(name, facts, _declared(command, parameter)[1].help)
