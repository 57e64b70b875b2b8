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
from graphmem.server.graphql.schema.mirrors import graphql_type, python_value

# What a resolver gets of `takes`: the keywords for the API's call.
Arguments = dict[str, Any]

CHAT = "The chat so far, as a list of messages in the dialect of any common SDK."
# An argument's description, unless its field gives another.
_DESCRIPTIONS = {
    "alpha": "How far a utility moves toward the reward, from 0 to 1.",
    "avoid": "Actions that may not be taken, now or later.",
    "avoid_states": "States that may not be entered, now or later, each in any wording or by its key.",
    "before": "Only episodes that have had no step since then.",
    "depth": "How many transitions to follow.",
    "dry_run": "Only count.",
    "episode": "The episode's id, within its policy.",
    "goal": "A state to reach, in any wording or by its key.",
    "having": "The `key` of a habit, an error, an arm or a part of the map.",
    "horizon": "How many steps to look ahead, from 1. Null: to convergence.",
    "intent": "The task, in words.",
    "messages": "A chat so far, as a list of messages, in place of the text.",
    "policy": "The decision domain.",
    "request_id": "Makes a retry safe: an id that was used before changes nothing.",
    "seed": "Makes the random choices repeatable.",
    "since": "Only episodes that began then, or later.",
    "state": "The situation, in words. Give this, `stateKey` or `messages`.",
    "state_key": "The key that the state was recorded with.",
    "until": "Only episodes that began before then.",
    "valid_actions": "The actions to choose from. Null: any.",
    "where": "An object of `context` items. Only the steps that have them all count.",
}
_ASKER = "Who asks, as in `advise`. That user's steps are quoted whole, and that project's weigh most."

PolicyName = Annotated[str, argument(_DESCRIPTIONS["policy"])]
StateText = Annotated[str | None, argument(_DESCRIPTIONS["state"])]
StateKey = Annotated[str | None, argument(_DESCRIPTIONS["state_key"])]
Messages = Annotated[JSON | None, argument(_DESCRIPTIONS["messages"])]
Horizon = Annotated[int | None, argument(_DESCRIPTIONS["horizon"])]
Depth = Annotated[int, argument(_DESCRIPTIONS["depth"])]
EpisodeId = Annotated[ID, argument(_DESCRIPTIONS["episode"])]
NodeId = Annotated[ID, argument("The reward node's id.")]
NodeIds = Annotated[list[ID], argument("The reward nodes' ids.")]
Held = Annotated[ID | None, argument("What `snapshot` gave, to answer as of then. Null: as of now.")]

_QUESTION = arguments_of(Question)


def takes(
    call: Callable[..., object], without: Collection[str] = (), /, **descriptions: str
) -> Decorator[Any]:
    """A decorator that gives a field the arguments of an API call, in place of its resolver's `arguments`.

    An argument that neither `descriptions` nor the common table has is described by the call's docstring.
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
        _annotator({"context": _ASKER} | descriptions),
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
    described = _DESCRIPTIONS | descriptions
    return lambda each: Annotated[
        graphql_type(each.name, each.type), argument(described.get(each.name, each.description))
    ]


def _keyword(value: Any, *, is_duration: bool) -> Any:
    if value is UNSET:
        return ...
    return checks.half_life(value) if is_duration else python_value(value)
