"""Relay connections, for the lists that grow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from strawberry import argument

from graphmem import checks
from graphmem.records.cursors import cursor_of, key_of
from graphmem.server.graphql.schema.descriptions import doc, output

T = TypeVar("T")

First = Annotated[int, argument("The size of the page: at most 1,000, unless the server allows more.")]
After = Annotated[str | None, argument("The cursor of the last item on the page before.")]


@output
class PageInfo:
    """Where a page stands. Pages run forward only."""

    has_next_page: bool = doc("Whether more items follow.")
    has_previous_page: bool = doc("Whether the page was asked for with `after`.")
    start_cursor: str | None = doc("The first item's cursor. Null on an empty page.")
    end_cursor: str | None = doc("The last item's cursor, to pass as `after`. Null on an empty page.")


def connection_of(node: type) -> Any:
    """Declare the Relay connection and edge types for a list of `node`, and give the connection."""

    def described(name: str, description: str, **fields: tuple[object, str]) -> Any:
        members = {field: doc(text) for field, (_, text) in fields.items()}
        annotations = {field: kind for field, (kind, _) in fields.items()}
        return output(type(name, (), {"__doc__": description, "__annotations__": annotations, **members}))

    name = node.__name__
    edge = described(
        f"{name}Edge", "An item on a page.", node=(node, "The item."), cursor=(str, "Its place in the list.")
    )
    return described(
        f"{name}Connection",
        "A page of a list.",
        edges=(list[edge], "The items, with their cursors."),  # type: ignore[valid-type]
        nodes=(list[node], "The items alone."),  # type: ignore[valid-type]
        page_info=(PageInfo, "How to get the next page."),
    )


@dataclass(frozen=True, slots=True)
class Edge:
    node: object
    cursor: str


@dataclass(frozen=True, slots=True)
class Page:
    """What a resolver gives for a connection."""

    edges: list[Edge]
    has_next_page: bool
    has_previous_page: bool

    @property
    def nodes(self) -> list[object]:
        return [edge.node for edge in self.edges]

    @property
    def page_info(self) -> "Page":
        return self

    @property
    def start_cursor(self) -> str | None:
        return self.edges[0].cursor if self.edges else None

    @property
    def end_cursor(self) -> str | None:
        return self.edges[-1].cursor if self.edges else None


def page(
    first: int,
    after: str | None,
    shape: tuple[type, ...],
    load: Callable[[Any, int], list[tuple[object, tuple[object, ...]]]],
) -> Page:
    """The `first` items that follow the cursor `after`.

    `load(key, limit)` gives the items past that key, each with its own key, whose parts have the types in
    `shape`.
    """
    found = load(None if after is None else key_of(after, shape), checks.count("first", first) + 1)
    edges = [Edge(item, cursor_of(key)) for item, key in found]
    return Page(edges[:first], len(found) > first, after is not None)
