"""GraphQL types that take their fields from the API's records, and their values from its `Literal`s.

So a record's new field is served at once, with its description from the record's docstring.
"""

import enum
import functools
import operator
import re
from collections.abc import Callable, Collection
from dataclasses import MISSING
from datetime import timedelta
from inspect import Parameter
from types import GenericAlias, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import strawberry
from strawberry import ID
from strawberry.types import get_object_definition
from strawberry.utils.str_converters import to_camel_case

from graphmem.api.signatures import Argument, arguments_of
from graphmem.server.graphql.schema.descriptions import JSON, doc, input_type, output

T = TypeVar("T")

# A text under one of these names is an id, wherever it stands.
_IDS = ("id", "ids", "episode", "episodes", "request_id", "from_id", "to_id", "sources")
_TYPES: dict[object, Any] = {Any: JSON, list[Any]: JSON, dict[str, Any]: JSON, timedelta: float}


def graphql_type(name: str, python_type: Any) -> Any:
    """The type that strawberry needs for a field or an argument of that name and `plain_type`.

    A record or a `Literal` must have been declared before, with `mirror_of` or `enum_of`.
    """
    origin, parts = get_origin(python_type), get_args(python_type)
    if python_type in _TYPES:
        return _TYPES[python_type]
    if origin in (Union, UnionType):
        return functools.reduce(operator.or_, (graphql_type(name, each) for each in parts))
    if origin is list:
        return GenericAlias(list, graphql_type(name, parts[0]))
    if origin is Literal:
        raise TypeError(f"{name} is a {python_type}, which has no GraphQL type. Declare one with enum_of.")
    return ID if python_type is str and name in _IDS else python_type


def enum_of(literal: Any, name: str, description: str, /, **descriptions: str) -> Any:
    """An enum with the values of a `Literal`, in capitals. `descriptions` has a text for each value."""
    members = {
        value.upper(): strawberry.enum_value(value, description=descriptions.get(value))
        for value in get_args(literal)
    }
    _TYPES[literal] = strawberry.enum(enum.Enum(name, members), description=description)  # type: ignore[call-overload]
    return _TYPES[literal]


def mirror_of(record: type, without: Collection[str] = ()) -> Callable[[type[T]], type[T]]:
    """A decorator for an object type that has all of a record's fields but those in `without`.

    In the class, `name = "text"` gives a field another description, and `name: Type` another type. A whole
    field or a resolver replaces the record's field of that name, or adds one.
    """

    def decorate(cls: type[T]) -> type[T]:
        _add_fields(cls, arguments_of(record, without), with_defaults=False)
        _TYPES[record] = cls
        return output(cls)

    return decorate


def input_of(record: type) -> Callable[[type[T]], type[T]]:
    """As `mirror_of`, for an input type. Its fields also get the record's defaults."""

    def decorate(cls: type[T]) -> type[T]:
        _add_fields(cls, arguments_of(record), with_defaults=True)
        return input_type(cls)

    return decorate


def descriptions_of(mirror: type) -> dict[str, str]:
    """The descriptions of an object type's fields, by their names in Python."""
    fields = get_object_definition(mirror, strict=True).fields
    return {field.python_name: field.description for field in fields if field.description}


def python_value(value: Any) -> Any:
    """An argument as the API takes it: an enum's member becomes its word."""
    return value.value if isinstance(value, enum.Enum) else value


def in_graphql_terms(description: str | None) -> str | None:
    """A description from a docstring, with GraphQL's spelling of names and of `None`.

    >>> in_graphql_terms("`None` unless `best_action` is `None`.")
    'Null unless `bestAction` is null.'
    """
    if description is None:
        return None
    text = re.sub(r"(^|\. )`None`", r"\1Null", description).replace("`None`", "null")
    return re.sub(r"(?<=`)[a-z]+(?:_[a-z]+)+(?=`)", lambda name: to_camel_case(name[0]), text)


def _add_fields(cls: type, fields: list[Argument], *, with_defaults: bool) -> None:
    types = dict(vars(cls).get("__annotations__", {}))
    for field in fields:
        member = vars(cls).get(field.name)
        is_inherited = field.name in getattr(cls, "__dataclass_fields__", ()) and field.name not in types
        if isinstance(member, str) or (member is None and not is_inherited):
            default = field.default if with_defaults and field.default is not Parameter.empty else MISSING
            setattr(cls, field.name, doc(member or in_graphql_terms(field.description), default=default))
            if field.name not in types:
                types[field.name] = graphql_type(field.name, field.type)
    # The schema lists the fields in the record's order, and then those that the class adds.
    order = [*(field.name for field in fields), *types]
    cls.__annotations__ = {name: types[name] for name in order if name in types}
