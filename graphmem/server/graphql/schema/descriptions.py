"""Shorthand for a schema in which everything has a description."""

import inspect
from collections.abc import Callable
from datetime import datetime
from typing import Any, NewType, TypeVar, dataclass_transform

import strawberry

from graphmem.server.graphql.context import Context

T = TypeVar("T")

Info = strawberry.Info[Context, None]
JSON = NewType("JSON", object)

SCALARS: dict[object, Any] = {
    JSON: strawberry.scalar(name="JSON", description="Any JSON value."),
    datetime: strawberry.scalar(
        name="DateTime",
        description="A time in ISO 8601, such as 2026-01-31T09:30:00Z. One without a zone is in UTC.",
        serialize=datetime.isoformat,
        parse_value=datetime.fromisoformat,
    ),
}


def _docstring(described: object) -> str:
    return " ".join((inspect.getdoc(described) or "").split())


def output(cls: type[T]) -> type[T]:
    """An object type that its docstring describes. Its fields are read from the record that stands for it."""
    return strawberry.type(cls, description=_docstring(cls))


@dataclass_transform(kw_only_default=True)
def input_type(cls: type[T]) -> type[T]:
    """An input type that its docstring describes."""
    return strawberry.input(cls, description=_docstring(cls))


def doc(description: str | None, **options: Any) -> Any:
    """A field with that description."""
    return strawberry.field(description=description, **options)


def gives(graphql_type: object) -> Callable[[Callable[..., object]], Any]:
    """A field of that type, which its resolver's docstring describes."""

    def field(resolver: Callable[..., object]) -> Any:
        return strawberry.field(resolver, description=_docstring(resolver), graphql_type=graphql_type)

    return field
