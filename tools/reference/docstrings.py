"""A Python function or class as Markdown, from its signature and its Google-style docstring.

Signatures are read from the running code, since decorators add the keywords of a question.
"""

import dataclasses
import inspect
import re
from collections.abc import Generator, Iterator, Mapping
from inspect import Parameter
from types import EllipsisType, NoneType, UnionType
from typing import Annotated, Any, ForwardRef, Literal, Union, get_args, get_origin

import griffe

from tools.reference.markdown import fenced, item, listed, typed

Links = Mapping[str, str]

_WIDTH = 90
_TITLES = {"parameters": "Arguments", "other parameters": "Keywords"}


def of_function(name: str, function: Any, links: Links) -> Iterator[str]:
    """A function or a method, or the class that is called by that name."""
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    result = "" if signature.return_annotation is signature.empty else type_name(signature.return_annotation)
    is_class = inspect.isclass(function)
    yield fenced("python", _signature(name, parameters, "" if is_class else result))
    yield from described(inspect.getdoc(function), links)
    if is_class and function.__init__.__module__.startswith("graphmem") and _own_doc(function.__init__):
        yield from described(inspect.getdoc(function.__init__), links)
    kinds = " ".join([*(type_name(each.annotation) for each in parameters), "" if is_class else result])
    if known := [kind for kind in dict.fromkeys(re.findall(r"\w+", kinds)) if kind in links]:
        yield "See " + ", ".join(typed(kind, links) for kind in known) + "."


def of_record(record: type, links: Links) -> Iterator[str]:
    """A dataclass or a named tuple, with each field's type and default."""
    fields = {name: each for name, each in inspect.signature(record).parameters.items() if name[0] != "_"}
    docs = [_own_doc(each) for each in reversed(record.__mro__) if each.__module__.startswith("graphmem")]
    texts = {
        name.strip(): each.description
        for section in (section for doc in docs for section in _sections(doc))
        if section.kind.value in ("attributes", "parameters")
        for each in section.value
        for name in each.name.split(",")
    }
    lines = [item(name, _facts(each, links), texts.pop(name, None)) for name, each in fields.items()]
    lines += [item(name, [], text) for name, text in texts.items()]
    lines += [
        item(
            name,
            [typed(type_name(member.fget.__annotations__["return"]), links), "read-only"],
            member.__doc__,
        )
        for name, member in inspect.getmembers(record, lambda member: isinstance(member, property))
        if name[0] != "_" and name not in texts
    ]
    yield from described(docs[-1], links, only=("text", "admonition"))
    yield from listed("Fields", lines)
    yield from described(docs[-1], links, only=("raises", "examples"))


def described(docstring: str | None, links: Links, only: tuple[str, ...] = ()) -> Iterator[str]:
    for section in _sections(docstring):
        kind = section.kind.value
        title = _TITLES.get(kind, kind.capitalize())
        if only and kind not in only:
            continue
        if kind == "text":
            yield _with_doctests(section.value)
        elif kind == "examples":
            yield "**Example**"
            yield from (_with_doctests(text) for _, text in section.value)
        elif kind == "admonition":
            yield f"**{section.title}**"
            yield _with_doctests(section.value.contents)
        elif kind in ("returns", "yields"):
            # Griffe takes the words before a colon for a type.
            text = ": ".join(filter(None, (section.value[0].annotation, section.value[0].description)))
            yield f"**{title}:** {' '.join(text.split())}"
        elif kind == "raises":
            errors = ((typed(str(each.annotation), links), each.description) for each in section.value)
            yield from listed(title, (f"- {name}: {' '.join(text.split())}" for name, text in errors))
        else:
            yield from listed(title, (item(each.name, [], each.description) for each in section.value))


def type_name(kind: Any) -> str:
    """A type as it is written, with no modules. `repr` differs between versions of Python."""
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, dataclasses.InitVar):
        return type_name(kind.type)
    if isinstance(kind, str | ForwardRef):
        return getattr(kind, "__forward_arg__", kind)
    if isinstance(kind, list):
        return f"[{', '.join(map(type_name, kind))}]"
    if origin in (Union, UnionType):
        return " | ".join(type_name(part) for part in parts if part is not EllipsisType)
    if origin is Annotated:
        return type_name(parts[0])
    if origin is Generator:  # A remote call is written as a generator of requests, but gives its result.
        return type_name(parts[-1])
    if origin is Literal:
        return " | ".join(map(_literal, parts))
    if origin and origin.__module__.startswith(("numpy", "graphmem.client")):
        return "ndarray" if origin.__module__.startswith("numpy") else origin.__name__
    if origin:
        return f"{origin.__name__}[{', '.join(map(type_name, parts))}]"
    return {None: "None", NoneType: "None", ...: "..."}.get(kind) or kind.__name__


def _sections(docstring: str | None) -> list[Any]:
    return griffe.parse_google(
        griffe.Docstring(docstring or ""),
        warnings=False,
        returns_multiple_items=False,
        returns_named_value=False,
    )


def _own_doc(thing: Any) -> str:
    """Its docstring, unless that is inherited, or is the signature that a dataclass makes up."""
    doc = thing.__doc__ or ""
    return "" if doc.startswith(f"{thing.__name__}(") else doc


def _with_doctests(text: str) -> str:
    return re.sub(r"^>>> .*(?:\n.+)*", lambda found: fenced("pycon", found[0]), text, flags=re.MULTILINE)


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    return "..." if value is ... else getattr(value, "__name__", repr(value))


def _facts(field: Parameter, links: Links) -> Iterator[str]:
    yield typed(type_name(field.annotation), links)
    if isinstance(field.default, str | int | float | tuple | None):
        yield f"default `{_literal(field.default)}`"
    elif field.default is not field.empty:
        yield "optional"


def _signature(name: str, parameters: list[Parameter], result: str) -> str:
    parts: list[str] = []
    for each in parameters:
        if each.kind is each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        kind = "" if each.annotation is each.empty else f": {type_name(each.annotation)}"
        default = "" if each.default is each.empty else f" = {_literal(each.default)}"
        parts.append(f"{stars}{each.name}{kind}{default}")
    end = f") -> {result}" if result else ")"
    line = f"{name}({', '.join(parts)}{end}"
    return line if len(line) <= _WIDTH else f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + end
