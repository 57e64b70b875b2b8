"""Chats as states and steps, in the same words for an importer and for a live agent.

Messages are in OpenAI's format (`tool_calls`, and the role `tool`) or Anthropic's (`tool_use` and
`tool_result` blocks), as dicts or as the SDKs' objects. A step's `context` holds:

- `arguments`, if the turn called a tool: its arguments, parsed if they were JSON. For several calls in one
  turn, a list of `{"name": ..., "arguments": ...}`.
- `reply`, if the turn had any text: that text.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.records import Step, new_id

ARGUMENTS = "arguments"
REPLY = "reply"
RESPOND = "respond"

# Stored states depend on these, so they may not change.
_CUT = 300
_PARALLEL = " + "

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def state_from_messages(messages: Iterable[Any]) -> str:
    """A chat's state: the latest user message and, once a tool has answered, the latest result.

    Each is cut at 300 characters. The system prompt takes no part.

    >>> state_from_messages([{"role": "user", "content": "Cancel it"}, {"role": "tool", "content": "done"}])
    'User: Cancel it\\nTool result: done'
    """
    latest = _Latest()
    for message in _checked(messages):
        latest.read(message)
    return latest.state()


def state_text(text: str | None, messages: Any, field: str = "state") -> str | None:
    """For a call that takes `messages` in place of the text in `field`."""
    if messages is None:
        return text
    if text is not None:
        raise InvalidInputError(f"Give either {field} or messages, not both.", field="messages")
    return state_from_messages(messages)


def steps_from_messages(
    messages: Iterable[Any],
    reward: float,
    *,
    episode: str | None = None,
    state: Callable[[list[Any]], str] = state_from_messages,
) -> list[Step]:
    """One step for each assistant turn, as one episode whose last step earns `reward` and ends it.

    A step's action is its tool's name, or `respond`. Parallel calls make one step, whose action is their
    distinct names in order of code point, joined by ` + `. `state` gets the messages before the turn.

    >>> chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    >>> [(step.state, step.action, step.reward, step.context) for step in steps_from_messages(chat, 1)]
    [('User: Hello', 'respond', 1.0, {'reply': 'Hi'})]
    """
    given, reward = checks.items("messages", messages), checks.reward("reward", reward)
    episode = new_id() if episode is None else checks.name("episode", episode)
    if not callable(state):
        raise checks.invalid("state", "a function from messages to a text", state)
    steps, latest = [], _Latest()
    for place, message in enumerate(_checked(given)):
        if message["role"] == "assistant":
            # The default is followed along, so that a long run is not read again for each turn.
            text = latest.state() if state is state_from_messages else state(given[:place])
            action, context = _turn(message, f"messages[{place}]")
            steps.append(Step(text, action, episode=episode, context=context))
        latest.read(message)
    if steps:
        steps[-1].reward, steps[-1].terminated = reward, True
    return steps


class _Latest:
    """What the user and the tools last said."""

    def __init__(self) -> None:
        self._user = ""
        self._result: str | None = None

    def read(self, message: Mapping[str, Any]) -> None:
        content = message.get("content")
        if message["role"] in ("tool", "function"):
            self._result = _result_text(content)
        elif message["role"] == "user":
            results = list(_blocks(content, "tool_result"))
            if results:
                self._result = _result_text(results[-1].get("content"))
            if (text := _text(content)) or not results:
                self._user = text

    def state(self) -> str:
        state = f"User: {self._user[:_CUT]}"
        return state if self._result is None else f"{state}\nTool result: {self._result[:_CUT]}"


def _plain(value: Any) -> Any:
    """The SDKs' messages and blocks are pydantic models."""
    return value.model_dump() if hasattr(value, "model_dump") else value


def _checked(messages: object) -> Iterator[Mapping[str, Any]]:
    for place, message in enumerate(map(_plain, checks.items("messages", messages))):
        if not isinstance(message, Mapping):
            raise _bad(f"messages[{place}]", "an object with a role", message)
        role, content = message.get("role"), message.get("content")
        if role not in _ROLES:
            raise _bad(f"messages[{place}].role", f"one of {', '.join(_ROLES)}", role)
        if role in ("user", "assistant") and not isinstance(content, str | list | tuple | None):
            raise _bad(f"messages[{place}].content", "a text or a list of blocks", content)
        yield message


def _bad(place: str, expected: str, value: object) -> InvalidInputError:
    return InvalidInputError(str(checks.invalid(place, expected, value)), field="messages")


def _blocks(content: object, *kinds: str) -> Iterator[Mapping[str, Any]]:
    for block in map(_plain, content if isinstance(content, list | tuple) else ()):
        if isinstance(block, str):
            block = {"type": "text", "text": block}
        if isinstance(block, Mapping) and block.get("type") in kinds:
            yield block


def _text(content: object) -> str:
    if isinstance(content, str):
        return content
    texts = (block.get("text") for block in _blocks(content, "text", "input_text", "output_text"))
    return "\n".join(text for text in texts if isinstance(text, str))


def _result_text(content: object) -> str:
    """Logs also keep results as the data that the tool gave, before it was turned into text."""
    if content is None or isinstance(content, str) or any(_blocks(content, "image", "document")):
        return _text(content)
    is_blocks = isinstance(content, list | tuple) and not all(isinstance(item, str) for item in content)
    return (is_blocks and _text(content)) or json.dumps(content, ensure_ascii=False, default=str)


def _turn(message: Mapping[str, Any], place: str) -> tuple[str, dict[str, Any]]:
    calls = [_call(call, place) for call in _calls(message, place)]
    context: dict[str, Any] = {}
    if calls:
        context[ARGUMENTS] = calls[0]["arguments"] if len(calls) == 1 else calls
    if reply := _text(message.get("content")):
        context[REPLY] = reply
    return _PARALLEL.join(sorted({call["name"] for call in calls})) or RESPOND, context


def _calls(message: Mapping[str, Any], place: str) -> list[Any]:
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list | tuple):
        raise _bad(f"{place}.tool_calls", "a list", calls)
    legacy = [message["function_call"]] if message.get("function_call") else []
    return [*calls, *legacy, *_blocks(message.get("content"), "tool_use")]


def _call(call: Any, place: str) -> dict[str, Any]:
    call = _plain(call)
    if isinstance(call, Mapping):
        call = call.get("function") or call.get("custom") or call
    if not isinstance(call, Mapping) or not isinstance(call.get("name"), str) or not call["name"].strip():
        raise _bad(f"A tool call in {place}", "an object with a name", call)
    arguments = call.get("arguments", call.get("input"))
    return {"name": call["name"], "arguments": {} if arguments in (None, "") else _parsed(arguments)}


def _parsed(arguments: object) -> object:
    """Models do write broken JSON, and that is a part of their record."""
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = json.loads(arguments)
        checks.context_json({ARGUMENTS: [{ARGUMENTS: parsed}]})
    except (ValueError, RecursionError):
        return arguments
    return parsed
