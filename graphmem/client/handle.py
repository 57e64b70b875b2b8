"""The base of every remote object: a connection, and calls that block or are awaited as it does."""

import functools
from collections.abc import Callable, Coroutine, Iterable, Mapping
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar, overload

from graphmem import checks
from graphmem.client import shapes
from graphmem.client.arguments import Parameter, camel_case, checked, given, parameters_of
from graphmem.client.connection import Awaiting, Blocking, Steps
from graphmem.client.exchange import exchange
from graphmem.client.shapes import PLAIN, Shape
from graphmem.errors import InvalidInputError
from graphmem.records.question import Question

Mode = TypeVar("Mode", bound=Blocking | Awaiting)
P = ParamSpec("P")
T = TypeVar("T")

# What a server allows unless it is told otherwise.
_PAGE_SIZE = 1000
LONG_WORK_SECONDS = 3600


class Field(NamedTuple):
    """A field in a request. `parameters` types and checks its arguments, if the common ones will not do."""

    name: str
    arguments: Mapping[str, Any]
    parameters: Mapping[str, Parameter] | None = None


class Handle(Generic[Mode]):
    """A remote object. `where` has the arguments that name it, which each of its declared calls sends."""

    def __init__(self, connection: Mode, **where: Any) -> None:
        self._connection, self._where = connection, where

    def _query(self, name: str, shape: Shape = PLAIN, /, **arguments: Any) -> Steps[Any]:
        return self._within(None, name, shape, **arguments)

    def _within(
        self, outer: Field | None, name: str, shape: Shape = PLAIN, /, **arguments: Any
    ) -> Steps[Any]:
        """Ask for the field `name` of the field `outer`. Gives `None` if `outer` is null."""
        return self._send("query", [*filter(None, [outer]), Field(name, arguments)], shape)

    def _mutate(self, name: str, shape: Shape = PLAIN, /, **arguments: Any) -> Steps[Any]:
        return self._send("mutation", [Field(name, arguments)], shape)

    def _pages(
        self, outer: Field, name: str, node: Shape, limit: int, after: str | None
    ) -> Steps[dict[str, Any]]:
        """Page through a Relay connection, and give its first `limit` items under their cursors."""
        shape = shapes.dict_of(
            edges=shapes.dict_of("cursor", node=node), page_info=shapes.only("has_next_page")
        )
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
        """Call `ask` on parts of `items` that are as large as the server allows, and join the answers."""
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
        """Ask for the last of the nested fields in `path`. `patience` may lengthen the timeout."""
        query, variables = _request(operation, path, shape.selection)
        data = yield from exchange(
            self._connection, query, variables, max(self._connection.timeout, patience)
        )
        for field in path:
            data = data and data[field.name]
        return shape.read(data)


class call(Generic[P, T]):
    """A decorator for a method that yields `Steps`. A call then blocks, or for `aconnect` is awaited."""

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

        # A method's own `__signature__` would bring back `self`.
        return functools.wraps(steps, updated=())(awaited if isinstance(connection, Awaiting) else blocking)


def _request(operation: str, path: list[Field], selection: str) -> tuple[str, dict[str, Any]]:
    """A request's GraphQL document, and its checked variables."""
    declared, variables = [], dict[str, Any]()
    for field in reversed(path):
        parameters, passed = field.parameters or parameters_of(Question), []
        variables |= checked(field.arguments, parameters)
        for name in field.arguments:
            key = camel_case(name)
            declared.append(f"${key}: {parameters[name].type}{'' if variables[key] is None else '!'}")
            passed.append(f"{key}: ${key}")
        selection = f" {{ {field.name}{_in_brackets(passed)}{selection} }}"
    return f"{operation}{_in_brackets(declared)}{selection}", variables


def _in_brackets(items: list[str]) -> str:
    return f"({', '.join(items)})" if items else ""


def _is_too_much(error: InvalidInputError, items: int) -> bool:
    return items > 1 and error.code in ("LIMIT_EXCEEDED", "RESULT_TOO_LARGE")
