"""Fields' arguments: those that are taken from the API's signatures, and those that only GraphQL has."""

from collections.abc import Callable, Collection
from datetime import timedelta
from typing import Annotated, Any, get_args

from strawberry import ID, UNSET, argument

from graphmem import Question, checks
from graphmem.api.signatures import Argument, Decorator, arguments_of, spread
from graphmem.errors import InvalidInputError
from graphmem.records.chat_steps import state_text
from graphmem.server.graphql.schema.descriptions import JSON
from graphmem.server.graphql.schema.mirrors import graphql_type, in_graphql_terms, python_value

# What a resolver gets of `takes`: the keywords for the API's call.
Arguments = dict[str, Any]

STATE = "The state, in words. Give this, `stateKey` or `messages`."

_QUESTION = arguments_of(Question)
_OF_A_QUESTION = {each.name: in_graphql_terms(each.description) for each in _QUESTION}

PolicyName = Annotated[str, argument("The name of the policy.")]
StateText = Annotated[str | None, argument(STATE)]
StateKey = Annotated[str | None, argument(_OF_A_QUESTION["state_key"])]
Messages = Annotated[JSON | None, argument(_OF_A_QUESTION["messages"])]
Horizon = Annotated[int | None, argument(_OF_A_QUESTION["horizon"])]
Depth = Annotated[int, argument("How many transitions to follow.")]
EpisodeId = Annotated[ID, argument("The id of the episode.")]
NodeId = Annotated[ID, argument("The id of the step.")]
NodeIds = Annotated[list[ID], argument("The ids of the steps.")]
Held = Annotated[ID | None, argument("An id from `snapshot`, to answer as of that moment and not as of now.")]


def takes(
    call: Callable[..., object], without: Collection[str] = (), /, **descriptions: str
) -> Decorator[Any]:
    """A decorator that gives a field the arguments of an API call, in place of its resolver's `arguments`.

    The call's docstring describes each argument that is not in `descriptions`.
    """
    arguments = arguments_of(call, [*without, "progress"])
    durations = {each.name for each in arguments if timedelta in get_args(each.type)}

    def keywords(**given: Any) -> Arguments:
        return {name: _keyword(value, is_duration=name in durations) for name, value in given.items()}

    # The API's `...` says that an argument was left out, where `None` has a meaning of its own.
    shown = [each._replace(default=UNSET) if each.default is ... else each for each in arguments]
    return spread("arguments", shown, _annotator(descriptions), keywords)


def asks(
    call: Callable[..., object],
    build: Callable[..., object] | None = None,
    without: Collection[str] = (),
    /,
    **descriptions: str,
) -> Decorator[Any]:
    """As `takes`, for a call that takes a `Question`. The resolver gets that apart, as `question`.

    `build` makes it from its fields but those `without`, and is `question_of` by default.
    """
    fields = [each for each in _QUESTION if each.name not in without]
    others, annotate = (
        takes(call, [each.name for each in fields], **descriptions),
        _annotator({"state": STATE} | descriptions),
    )
    question: Decorator[Any] = spread("question", fields, annotate, build or question_of)
    return lambda resolver: question(others(resolver))


def question_of(
    state: str | None, state_key: str | None, messages: Any, field: str = "state", **more: Any
) -> Question:
    """The question that those arguments ask. An error calls the text `field`, as its caller does."""
    if state is None and state_key is None and messages is None:
        raise InvalidInputError(f"Give one of {field}, stateKey and messages.", field=field)
    if state is not None:
        # `Question` would find the same faults, but under its own name for the text.
        state_text(checks.text(field, state) if state_key is None else state, messages, field)
    return Question(state, state_key=state_key, messages=messages, **more)


def _annotator(descriptions: dict[str, str]) -> Callable[[Argument], object]:
    return lambda each: Annotated[
        graphql_type(each.name, each.type),
        argument(descriptions.get(each.name) or in_graphql_terms(each.description)),
    ]


def _keyword(value: Any, *, is_duration: bool) -> Any:
    if value is UNSET:
        return ...
    return checks.half_life(value) if is_duration else python_value(value)
