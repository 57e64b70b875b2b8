"""What every remote object is: a connection, and calls that block or are awaited as that one does."""

import functools
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, overload

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import ARGUMENTS, camel_case, checked, given
from graphmem.client.connection import Awaiting, Blocking, Steps
from graphmem.client.exchange import LackingError, exchange
from graphmem.client.shapes import PLAIN, Shape
from graphmem.errors import InvalidInputError

Mode = TypeVar("Mode", bound=Blocking | Awaiting)
P = ParamSpec("P")
T = TypeVar("T")

# What a server allows unless it is told otherwise.
_PAGE_SIZE = 1000
_LONG_WORK_SECONDS = 3600


class Field(NamedTuple):
    name: str
    arguments: Mapping[str, Any]


class Handle(Generic[Mode]):
    def __init__(self, connection: Mode) -> None:
        self._connection = connection

    def _query(self, name: str, shape: Shape = PLAIN, /, **arguments: Any) -> Steps[Any]:
        return self._within(None, name, shape, **arguments)

    def _within(
        self, outer: Field | None, name: str, shape: Shape = PLAIN, /, **arguments: Any
    ) -> Steps[Any]:
        """A field of another. `None` if that one is null."""
        return self._send("query", [*filter(None, [outer]), Field(name, arguments)], shape)

    def _mutate(self, name: str, shape: Shape = PLAIN, /, **arguments: Any) -> Steps[Any]:
        return self._send("mutation", [Field(name, arguments)], shape)

    def _work(self, name: str, shape: Shape = PLAIN, /, **arguments: Any) -> Steps[Any]:
        """A mutation that may take minutes."""
        return self._send("mutation", [Field(name, arguments)], shape, _LONG_WORK_SECONDS)

    def _pages(
        self, outer: Field, name: str, node: Shape, limit: int, after: str | None
    ) -> Steps[dict[str, Any]]:
        """The first `limit` items of a connection, by their cursors."""
        shape = shapes.of(edges=shapes.of("cursor", node=node), page_info=shapes.only("has_next_page"))
        found: dict[str, Any] = {}
        limit, size, has_more = checks.count("limit", limit), _PAGE_SIZE, True
        while has_more and len(found) < limit:
            first = min(size, limit - len(found))
            try:
                page = yield from self._within(outer, name, shape, first=first, **given(after=after))
            except InvalidInputError as error:
                if not _is_too_much(error, first):
                    raise
                size = first // 2
            else:
                found |= {edge["cursor"]: edge["node"] for edge in page["edges"]} if page else {}
                after, has_more = next(reversed(found), None), page and page["page_info"]
        return found

    def _in_parts(self, items: Iterable[T], ask: Callable[[list[T]], Steps[list[Any]]]) -> Steps[list[Any]]:
        """The answers for any number of items, from as many requests as that takes."""
        left, size, found = list(items), _PAGE_SIZE, list[Any]()
        while part := left[:size]:
            try:
                found += yield from ask(part)
            except InvalidInputError as error:
                if not _is_too_much(error, len(part)):
                    raise
                size = len(part) // 2
            else:
                del left[:size]
        return found

    def _send(self, operation: str, path: list[Field], shape: Shape, patience: float = 0) -> Steps[Any]:
        connection, shared = self._connection, self._connection.shared
        arguments = {name: value for field in path for name, value in field.arguments.items()}
        variables, timeout = checked(arguments), max(connection.timeout, patience)
        while True:
            lacking = shared.lacking
            query = _document(operation, path, shape.selection(lacking), variables)
            try:
                data = yield from exchange(connection, query, variables, timeout)
                break
            except LackingError as error:
                if shape.selection(lacking | error.names) == shape.selection(lacking):
                    raise
                shared.lacking |= error.names
        for field in path:
            data = data and data[field.name]
        return shape.read(data)


class call(Generic[P, T]):
    """Makes a method of steps one that blocks, or one to await."""

    def __init__(self, steps: Callable[Concatenate[Any, P], Steps[T]]) -> None:
        self._steps = steps

    @overload
    def __get__(self, handle: None, owner: type) -> Callable[Concatenate[Any, P], Steps[T]]: ...
    @overload
    def __get__(self, handle: Handle[Blocking], owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, handle: Handle[Awaiting], owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...

    def __get__(self, handle: Any, owner: type) -> Any:
        if handle is None:
            return self._steps
        steps, connection = self._steps.__get__(handle), handle._connection

        def blocking(*first: Any, **named: Any) -> Any:
            return connection.run(steps(*first, **named))

        async def awaited(*first: Any, **named: Any) -> Any:
            return await blocking(*first, **named)

        return functools.wraps(steps)(awaited if isinstance(connection, Awaiting) else blocking)


def _document(operation: str, path: list[Field], selection: str, variables: Mapping[str, Any]) -> str:
    declared = []
    for field in reversed(path):
        passed = []
        for name in field.arguments:
            key = camel_case(name)
            declared.append(f"${key}: {ARGUMENTS[name].type}{'' if variables[key] is None else '!'}")
            passed.append(f"{key}: ${key}")
        selection = f" {{ {field.name}{_in_brackets(passed)}{selection} }}"
    return f"{operation}{_in_brackets(declared)}{selection}"


def _in_brackets(items: list[str]) -> str:
    return f"({', '.join(items)})" if items else ""


def _is_too_much(error: InvalidInputError, items: int) -> bool:
    return items > 1 and error.code in ("LIMIT_EXCEEDED", "RESULT_TOO_LARGE")
