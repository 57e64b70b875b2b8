"""Remote calls that are declared by a signature alone: it gives the request's arguments and its selection."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from graphmem.client import shapes
from graphmem.client.arguments import parameters_of
from graphmem.client.connection import Steps
from graphmem.client.handle import LONG_WORK_SECONDS, Field, Handle, call

P = ParamSpec("P")
T = TypeVar("T")

Prepare = Callable[[dict[str, Any]], dict[str, Any]]


class Declaration(Protocol):
    """A decorator that makes a method with no body a remote call, and keeps its static type."""

    def __call__(self, method: Callable[Concatenate[Any, P], T], /) -> call[P, T]: ...


def query(field: str, prepare: Prepare = dict) -> Declaration:
    """Declare a method as the query `field`, whose answer is read as the method's return type.

    The request has the handle's own arguments, such as its policy, and those of the call that are not left
    out, after `prepare` has changed them.
    """
    return _declaration("query", field, prepare)


def mutation(
    field: str,
    prepare: Prepare = dict,
    *,
    shape: shapes.Shape | None = None,
    then: Callable[[Any, Any], Any] | None = None,
    is_long: bool = False,
) -> Declaration:
    """As `query`, for a mutation. One that `is_long` may take an hour.

    With a `shape`, the answer is read by that, and `then(handle, answer)` may make the result of it.
    """
    return _declaration("mutation", field, prepare, shape, then, LONG_WORK_SECONDS if is_long else 0)


def _declaration(
    operation: str,
    field: str,
    prepare: Prepare,
    shape: shapes.Shape | None = None,
    then: Callable[[Any, Any], Any] | None = None,
    patience: float = 0,
) -> Declaration:
    def declare(method: Callable[Concatenate[Any, P], T], /) -> call[P, T]:
        signature = inspect.signature(method)
        optional = {name for name, each in signature.parameters.items() if each.default is None}

        @functools.wraps(method)
        def steps(handle: Handle[Any], /, *first: P.args, **named: P.kwargs) -> Steps[T]:
            method(handle, *first, **named)  # For Python's own message, if they do not fit.
            bound = signature.bind(handle, *first, **named)
            bound.apply_defaults()
            given = {
                name: value
                for name, value in bound.arguments.items()
                if name not in ("self", "progress") and not (value is None and name in optional)
            }
            path = [Field(field, handle._where | prepare(given), parameters_of(method))]
            read = shape or shapes.of(signature.return_annotation)
            answer = yield from handle._send(operation, path, read, patience)
            result: T = then(handle, answer) if then else answer
            return result

        return call(steps)

    return declare
