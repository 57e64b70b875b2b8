"""The tools' arguments. Their names and types are the API's, and their descriptions are for a model."""

from collections.abc import Callable, Collection
from typing import Annotated, Any

from pydantic import Field

from graphmem import Question, Step
from graphmem.api.signatures import Argument, Decorator, arguments_of, spread
from graphmem.records.chat_steps import state_text

_CHAT = "The chat so far, with its tool calls and results, in OpenAI's, Anthropic's or a similar format"
_OF_A_STATE = {
    "state": "The state that you are in, in plain words. Or give messages.",
    "state_key": "A stable name for a state whose text varies.",
    "messages": f"{_CHAT}, in place of state.",
    "valid_actions": "The actions that are possible here.",
    "horizon": "Look only this many steps ahead. 1: immediate reward.",
    "context": "Who is asking, and in which project, as in advise.",
    "avoid": "Actions that may not be taken, now or later.",
    "avoid_states": "States that may not be entered, now or later, each in plain words.",
    "where": "Count only the steps that were recorded with these context items.",
}
OF_A_CHAT = {
    "messages": f"{_CHAT}.",
    "episode": "The same id for the whole chat, and for no other, such as a UUID.",
    "context": "Details to keep with each turn, such as its user and project.",
}
_RETRY_ID = "Any unique text. A retry with the same one counts once."
_OF_A_STEP = _OF_A_STATE | {
    "action": "A short name, the same each time, such as a tool's.",
    "reward": "What this one step gained or cost.",
    "episode": "The same id for each step of a task, and used for no other, such as a UUID.",
    "next_state": "The state that it led to.",
    "next_state_key": _OF_A_STATE["state_key"],
    "terminated": "Whether the task ended with this step.",
    "outcome": "What came of it, in a few words.",
    "context": "Details to keep. explain shows the items `arguments` and `reply`.",
    "id": _RETRY_ID,
}
_MESSAGES = list[dict[str, Any]]

PolicyName = Annotated[
    str | None, Field(description="The policy: a named part of the store. Leave it out for the default.")
]
Reward = Annotated[float, Field(description="Higher is better, such as 1 for success and 0 for failure.")]
Owner = Annotated[
    dict[str, Any] | None,
    Field(
        description='Whom you work for, such as {"user": "ann"}. A user\'s lessons are hidden from others.'
    ),
]
RetryId = Annotated[str | None, Field(description=_RETRY_ID)]


def _annotator(descriptions: dict[str, str]) -> Callable[[Argument], object]:
    def annotate(argument: Argument) -> object:
        kind = argument.type
        if argument.name == "messages":  # Python also takes the SDKs' own objects.
            kind = _MESSAGES | None if argument.default is None else _MESSAGES
        return Annotated[kind, Field(description=descriptions.get(argument.name, argument.description))]

    return annotate


def takes(call: Callable[..., object], /, **descriptions: str) -> Decorator[Any]:
    """A decorator that gives a tool the arguments of a policy's call, in place of its `arguments`.

    The signatures are the client's, which needs no numpy. Its docstrings describe what `descriptions` lacks.
    """
    return spread("arguments", arguments_of(call), _annotator(descriptions))


def asks(without: Collection[str] = ()) -> Decorator[Any]:
    """A decorator that gives a tool the fields of a `Question`, in place of its `question`."""
    return spread("question", arguments_of(Question, without), _annotator(_OF_A_STATE), Question)


def takes_step() -> Decorator[Any]:
    """A decorator that gives a tool the usual fields of a `Step`, in place of its `step`."""
    action, *others = arguments_of(Step, ["state", "truncated", "created_at", "kind"])
    state = [each for each in arguments_of(Question) if each.name in ("state", "messages")]
    return spread("step", [action, *state, *others], _annotator(_OF_A_STEP), _step)


def _step(state: str | None, messages: Any, **fields: Any) -> Step:
    return Step(state_text(state, messages), kind="steps" if messages is None else "chat", **fields)
