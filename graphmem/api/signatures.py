"""For a surface whose framework reads signatures: it declares a question's arguments once, in a table."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from inspect import Parameter
from typing import Any, TypeVar

from graphmem.records.question import Question

T = TypeVar("T")


def takes_question(
    arguments: Mapping[str, object],
    build: Callable[..., Question] = Question,
    *,
    without: Collection[str] = (),
) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Show a function's parameter `question` as optional keywords: the names and annotations in `arguments`.

    >>> ask = takes_question({"state": str, "horizon": int})(lambda question: question.horizon)
    >>> list(inspect.signature(ask).parameters), ask(state="here", horizon=2)
    (['state', 'horizon'], 2)
    """
    spread = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in arguments.items()
        if name not in without
    ]

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        @functools.wraps(function)
        def asked(*first: Any, **given: Any) -> T:
            question = build(**{each.name: given.pop(each.name, None) for each in spread})
            return function(*first, question=question, **given)

        signature = inspect.signature(function)
        own, place = list(signature.parameters.values()), list(signature.parameters).index("question")
        later = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in own[place + 1 :]]
        vars(asked)["__signature__"] = signature.replace(parameters=[*own[:place], *spread, *later])
        kept = {
            name: annotation for name, annotation in function.__annotations__.items() if name != "question"
        }
        asked.__annotations__ = kept | {each.name: each.annotation for each in spread}
        return asked

    return decorate
