"""The public surface as lines of text. Run this module to pin what has been added to it."""

import dataclasses
import inspect
import io
import re
import shutil
from ast import literal_eval
from pathlib import Path

import typer

import graphmem
from graphmem.cli import app
from graphmem.records.reports import Comparison, Estimate
from graphmem.server.http.app import create_app

ROOT = Path(__file__).parents[2]
PINNED = ROOT / "tests" / "released" / "surface.txt"
PINNED_SCHEMA = PINNED.with_name("schema.graphql")
SCHEMA = ROOT / "schema" / "schema.graphql"


def surface():
    """A program that relies only on these lines works as long as none of them goes."""
    from graphmem.integrations.langchain import GraphmemMiddleware
    from graphmem.integrations.openai_agents import GraphmemRunner
    from graphmem.integrations.pydantic_ai import GraphmemCapability

    with graphmem.AgentMemory(graphmem.MemoryConfig(path=":memory:")) as mem:
        policy = mem.policy()
        handles = [mem, mem.reward, mem.experience, policy, policy.episode(), policy.value_backup()]
        handles += [graphmem.connect("http://127.0.0.1:1"), graphmem.aconnect("http://127.0.0.1:1")]
        with graphmem.check_file(io.BytesIO(b"state,action,reward\na,b,1\n")) as checked:
            handles += [GraphmemRunner(policy), policy.snapshot(), checked]
            lines = {line for handle in handles for line in _of_handle(handle)}
        lines |= {f"route {method} {r.path}" for r in create_app(mem).routes for method in r.methods}
    exported = [getattr(graphmem, name) for name in graphmem.__all__]
    lines |= {f"python {name}" for name in graphmem.__all__}
    lines |= {line for thing in [*exported, Comparison, Estimate] for line in _of_export(thing)}
    for adapter in (GraphmemMiddleware, GraphmemRunner, GraphmemCapability):
        lines |= set(_of_signature(f"{adapter.__module__}.{adapter.__name__}", adapter))
    return lines | set(_of_verbs())


def _of_export(thing):
    name = thing.__name__
    if inspect.isfunction(thing) or dataclasses.is_dataclass(thing) or thing is graphmem.AgentMemory:
        yield from _of_signature(name, thing)
    if dataclasses.is_dataclass(thing):
        yield from (f"python {name}.{member}" for member in dir(thing) if not member.startswith("_"))
    elif inspect.isclass(thing) and issubclass(thing, Exception):
        yield f"python {name}.code = {thing.code}"
        yield from (f"python {name} is a {base.__name__}" for base in thing.__mro__[1:-3])


def _of_handle(handle):
    for member in dir(handle):
        if not member.startswith("_") or member in ("__enter__", "__aenter__"):
            name = f"{type(handle).__name__}.{member}"
            yield f"python {name}"
            if inspect.ismethod(getattr(handle, member)):
                yield from _of_signature(name, getattr(handle, member))


def _of_signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    for place, parameter in enumerate(parameters):
        where = f" at {place}" if parameter.kind is parameter.POSITIONAL_OR_KEYWORD else ""
        shown = getattr(parameter.default, "__name__", repr(parameter.default))
        default = "" if parameter.default is parameter.empty else f"={shown}"
        yield f"python {name}({parameter.name}{default}){where}"
    required = [p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    yield f"python {name} requires {required}"


def _of_verbs():
    for verb, command in typer.main.get_command(app).commands.items():
        yield f"cli {verb} requires {[parameter.name for parameter in command.params if parameter.required]}"
        for parameter in command.params:
            takes = "" if getattr(parameter, "is_flag", False) else " VALUE"
            yield from (f"cli {verb} {flag}{takes}" for flag in [*parameter.opts, *parameter.secondary_opts])


def pinned():
    return set(PINNED.read_text().splitlines()) if PINNED.exists() else set()


def broken():
    """The pinned lines that no longer hold. An argument that has become optional breaks no program."""
    now = surface()
    required = dict(line.split(" requires ") for line in now if " requires " in line)

    def holds(line):
        name, _, was = line.partition(" requires ")
        if was:
            return name in required and set(literal_eval(required[name])) <= set(literal_eval(was))
        return line in now or line in {re.sub(r"=.*\)", ")", each) for each in now}

    return {line for line in pinned() if not holds(line)}


def schema_breaks(old, new):
    from graphql import build_schema, find_breaking_changes, find_dangerous_changes

    schemas = build_schema(old), build_schema(new)
    new_defaults = [c for c in find_dangerous_changes(*schemas) if c.type.name == "ARG_DEFAULT_VALUE_CHANGE"]
    return [change.description for change in [*find_breaking_changes(*schemas), *new_defaults]]


if __name__ == "__main__":
    if PINNED_SCHEMA.exists() and (breaks := schema_breaks(PINNED_SCHEMA.read_text(), SCHEMA.read_text())):
        raise SystemExit("\n".join(breaks))
    PINNED.parent.mkdir(exist_ok=True)
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | surface())))
    shutil.copy(SCHEMA, PINNED_SCHEMA)
