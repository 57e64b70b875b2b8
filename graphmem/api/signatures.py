"""The API's signatures, read for GraphQL, MCP and the command line, whose frameworks read signatures too.

A surface takes the names, types and defaults of a call's arguments from here, and so does not restate them.
"""

import functools
import inspect
import operator
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date, datetime
from inspect import Parameter
from types import EllipsisType, GenericAlias, UnionType
from typing import Any, NamedTuple, TypeVar, Union, get_args, get_origin

T = TypeVar("T")
Decorator = Callable[[Callable[..., T]], Callable[..., T]]

_SECTION = re.compile(r"^(?:Args|Attributes):((?:\n    .*)+)", re.MULTILINE)
_ENTRY = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)


class Argument(NamedTuple):
    """One argument of a call, or one field of a record. `default` is `Parameter.empty` if it is required."""

    name: str
    type: Any
    default: Any
    description: str | None


def arguments_of(call: Callable[..., object], without: Collection[str] = ()) -> list[Argument]:
    """The arguments of a function, a method or a record's class, but not `self` or any in `without`.

    Each has its `plain_type`, and the description under `Args:` or `Attributes:` in the docstring.

    >>> def greet(names: Iterable[str], loud: bool = False):
    ...     '''Say hello.
    ...
    ...     Args:
    ...         loud: Whether to shout.
    ...     '''
    >>> arguments_of(greet)[1]
    Argument(name='loud', type=<class 'bool'>, default=False, description='Whether to shout.')
    """
    described = _descriptions(call)
    return [
        Argument(name, plain_type(parameter.annotation), parameter.default, described.get(name))
        for name, parameter in inspect.signature(call, eval_str=True).parameters.items()
        if name != "self" and name not in without
    ]


def _descriptions(call: Callable[..., object]) -> dict[str, str]:
    """The entries under `Args:` and `Attributes:` in a docstring, and in those of a class's bases."""
    return {
        name: " ".join(text.split())
        for each in reversed(getattr(call, "__mro__", (call,)))
        for section in _SECTION.findall(inspect.getdoc(each) or "")
        for name, text in _ENTRY.findall(section)
    }


def plain_type(annotation: Any) -> Any:
    """The type in which such a value arrives from outside Python: a list for any collection, and no `...`.

    >>> plain_type(Iterable[str] | None), plain_type(date | datetime | EllipsisType)
    (list[str] | None, <class 'datetime.datetime'>)
    """
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return functools.reduce(
            operator.or_, (plain_type(each) for each in parts if each is not EllipsisType)
        )
    if origin in (Iterable, Collection, Sequence):
        return GenericAlias(list, plain_type(parts[0]))
    return datetime if annotation is date else annotation


def spread(
    name: str,
    arguments: Iterable[Argument],
    annotate: Callable[[Argument], object] = lambda argument: argument.type,
    build: Callable[..., object] = dict,
) -> Decorator[T]:
    """A decorator that shows a function's parameter `name` as several keywords, one for each of `arguments`.

    `annotate` gives each keyword's annotation. The function gets `build(**keywords)` as `name`.

    >>> add = spread("pair", arguments_of(lambda a, b=2: None))(lambda pair: pair["a"] + pair["b"])
    >>> list(inspect.signature(add).parameters), add(a=1)
    (['a', 'b'], 3)
    """
    keywords = [
        Parameter(each.name, Parameter.KEYWORD_ONLY, default=each.default, annotation=annotate(each))
        for each in arguments
    ]

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        @functools.wraps(function)
        def gathered(*first: Any, **given: Any) -> T:
            values = {each.name: given.pop(each.name, each.default) for each in keywords}
            return function(*first, **{name: build(**values)}, **given)

        signature = inspect.signature(function)
        own, place = list(signature.parameters.values()), list(signature.parameters).index(name)
        later = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own[place + 1 :]]
        vars(gathered)["__signature__"] = signature.replace(parameters=[*own[:place], *keywords, *later])
        kept = {each: annotation for each, annotation in function.__annotations__.items() if each != name}
        gathered.__annotations__ = kept | {each.name: each.annotation for each in keywords}
        return gathered

    return decorate
