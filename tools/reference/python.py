"""The four pages of the Python API: its calls, its records and errors, the client, and the adapters."""

import dataclasses
import inspect
import pkgutil
from collections.abc import Collection, Iterator
from importlib import import_module
from typing import Any, get_args

import graphmem
from graphmem import integrations
from graphmem.api.lessons import Experience
from graphmem.api.rewards import Rewards
from graphmem.client.episode import RemoteEpisode
from graphmem.client.lessons import RemoteExperience
from graphmem.client.policy import RemotePolicy
from graphmem.client.questions import RemotePolicySnapshot
from graphmem.client.rewards import RemoteRewards
from graphmem.client.value_backup import RemoteValueBackup
from tools.reference.docstrings import described, of_function, of_record, type_name
from tools.reference.markdown import anchor, item, listed

# What a memory hands out, in the order in which a reader meets it, each with its twin in the client.
_HANDLES: dict[type, type] = {
    graphmem.AgentMemory: graphmem.RemoteMemory,
    graphmem.Policy: RemotePolicy,
    graphmem.Episode: RemoteEpisode,
    graphmem.PolicySnapshot: RemotePolicySnapshot,
    graphmem.ValueBackup: RemoteValueBackup,
    Rewards: RemoteRewards,
    Experience: RemoteExperience,
}
_CONSTRUCTED = (graphmem.AgentMemory, graphmem.EndpointWriter)

_EXPORTS = [getattr(graphmem, name) for name in graphmem.__all__]
_LOCAL = [each for each in _EXPORTS if not each.__module__.startswith("graphmem.client")]
_FUNCTIONS = [each for each in _LOCAL if inspect.isfunction(each)]
_ERRORS = [each for each in _LOCAL if inspect.isclass(each) and issubclass(each, Exception)]


def _is_record(thing: Any) -> bool:
    is_ours = inspect.isclass(thing) and thing.__module__.startswith("graphmem") and thing not in _CONSTRUCTED
    return is_ours and (dataclasses.is_dataclass(thing) or issubclass(thing, tuple))


def _members(cls: type) -> dict[str, Any]:
    """The public methods and properties that graphmem defines on the class, by name."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("graphmem")]
    theirs = {name for base in cls.__mro__ if base not in ours for name in vars(base)}
    names = {name for base in ours for name in vars(base) if name[0] != "_"} - theirs
    members = {name: getattr(cls, name) for name in sorted(names)}
    return {
        name: each for name, each in members.items() if inspect.isroutine(each) or isinstance(each, property)
    }


def _records_in(kind: Any, found: set[type]) -> set[type]:
    """Add the records that a type holds, since a call may give one that is not exported."""
    if _is_record(kind) and kind not in found:
        found.add(kind)
        for field in inspect.signature(kind).parameters.values():
            _records_in(field.annotation, found)
    for part in get_args(kind):
        _records_in(part, found)
    return found


_OTHERS = [each for each in _LOCAL if each not in (*_HANDLES, *_FUNCTIONS, *_ERRORS) and not _is_record(each)]
_CALLS = [*_FUNCTIONS, *(each for cls in _HANDLES for each in _members(cls).values() if callable(each))]
_KINDS = [*_LOCAL, *(inspect.signature(call).return_annotation for call in _CALLS)]
_RECORDS = sorted({each for kind in _KINDS for each in _records_in(kind, set())}, key=type_name)
_LINKS = {
    each.__name__: f"{page}#{anchor(each.__name__)}"
    for page, things in {
        "python.md": [*_HANDLES, *_OTHERS],
        "records.md": [*_RECORDS, *_ERRORS],
        "client.md": [*_HANDLES.values(), graphmem.AsyncRemoteMemory],
    }.items()
    for each in things
}


def calls() -> Iterator[str]:
    yield "# Python calls"
    yield (
        "These are the classes and functions of `graphmem`. [Records and errors](records.md) lists what they "
        "take and give, and [the guide to the Python API](../python.md) has the rules that they share."
    )
    for cls in (*_HANDLES, *_OTHERS):
        yield f"## `{cls.__name__}`"
        if cls in _CONSTRUCTED:
            yield from of_function(cls.__name__, cls, _LINKS)
        else:
            yield from described(inspect.getdoc(cls), _LINKS)
        if cls is graphmem.PolicySnapshot:
            yield _the_same(cls, graphmem.Policy)
        yield from _of_members(cls, _members(graphmem.Policy) if cls is graphmem.PolicySnapshot else ())
    yield "## Functions"
    for function in _FUNCTIONS:
        yield f"### `{function.__name__}`"
        yield from of_function(function.__name__, function, _LINKS)


def records() -> Iterator[str]:
    yield "# Python records and errors"
    yield "These are the settings, the values and the errors of [the Python calls](python.md)."
    for record in _RECORDS:
        yield f"## `{record.__name__}`"
        yield from of_record(record, _LINKS)
        yield from _of_members(
            record, [name for name, each in _members(record).items() if not callable(each)]
        )
    yield "## Errors"
    for error in _ERRORS:
        yield f"### `{error.__name__}`"
        yield from described(inspect.getdoc(error), _LINKS)
        bases = " and ".join(f"`{base.__name__}`" for base in error.__bases__)
        yield f"Its `code` is `{error.code}`. It is a subclass of {bases}."


def client() -> Iterator[str]:
    yield "# Client calls"
    yield "[The guide to the client](../client.md) explains its retries, errors and limits."
    for function in (graphmem.connect, graphmem.aconnect):
        yield f"## `{function.__name__}`"
        yield from of_function(function.__name__, function, _LINKS)
    for local, remote in _HANDLES.items():
        yield f"## `{remote.__name__}`"
        yield from described(inspect.getdoc(remote), _LINKS)
        yield _the_same(remote, graphmem.Policy if local is graphmem.PolicySnapshot else local)
        if missing := [name for name in _members(local) if name not in _members(remote)]:
            yield "It lacks " + ", ".join(f"`{name}`" for name in missing) + "."
        yield from _of_members(remote, _members(local))
    yield "## `AsyncRemoteMemory`"
    yield from described(inspect.getdoc(graphmem.AsyncRemoteMemory), _LINKS)


def adapters() -> Iterator[str]:
    yield "# Adapters"
    yield "An adapter [connects an agent](../../how-to/connect.md) in a framework to a memory."
    for name in sorted(
        each.name for each in pkgutil.iter_modules(integrations.__path__) if each.name[0] != "_"
    ):
        module = import_module(f"{integrations.__name__}.{name}")
        for adapter in (getattr(module, each) for each in module.__all__):
            yield f"## `{adapter.__name__}`"
            yield f"Import it from `{module.__name__}`."
            yield from of_function(adapter.__name__, adapter, _LINKS)
            yield from _of_members(adapter, ())


def _of_members(cls: type, without: Collection[str]) -> Iterator[str]:
    members = {name: each for name, each in _members(cls).items() if name not in without}
    properties = {name: each.fget for name, each in members.items() if isinstance(each, property)}
    lines = (
        item(name, [f"`{type_name(getter.__annotations__['return'])}`"], getter.__doc__)
        for name, getter in properties.items()
    )
    yield from listed("Properties", lines)
    for name, member in members.items():
        if name not in properties:
            yield f"### `{cls.__name__}.{name}`"
            awaited = "async " if inspect.iscoroutinefunction(member) else ""
            yield from of_function(awaited + name, member, _LINKS)


def _the_same(cls: type, model: type) -> str:
    shared = [name for name in _members(cls) if callable(_members(model).get(name))]
    links = ", ".join(f"[`{name}`](python.md#{anchor(model.__name__ + name)})" for name in shared)
    return f"It has these calls of `{model.__name__}`: {links}."
