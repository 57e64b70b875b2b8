"""Reads ShareGPT's format, also with LLaMA-Factory's tool roles and preferences, or with Hermes' tags."""

import re
from collections.abc import Iterator
from typing import Any

from graphmem import checks
from graphmem.chats.parts import Fields, fields_of, list_of
from graphmem.files.containers import cells
from graphmem.files.readers.logs.format import Record, known, objects_in

_LISTS = ("conversations", "conversation", "messages", "items")
_ROLES = {
    **dict.fromkeys(("gpt", "chatgpt", "bard", "bing"), "assistant"),
    **dict.fromkeys(("observation", "function_response", "function-response"), "tool"),
}
_CALLS = ("function_call", "function-call", "tool_call")


def holds(record: Record) -> bool:
    return _list_in(record) is not None


def runs(record: Record, file: str) -> Iterator[Record]:
    key = str(_list_in(record))
    # Its tools are described in a text, which would be stored with every step.
    run, given = record | {"tools": None}, list_of(key, record[key])
    if isinstance(record.get("chosen"), dict) and isinstance(record.get("rejected"), dict):
        for ending, reward in (("chosen", 1), ("rejected", 0)):
            yield run | {"messages": _messages([*given, record[ending]]), "reward": reward}
    else:
        yield run | known(reward=record.get("kto_tag")) | {"messages": _messages(given)}


def _list_in(record: Record) -> str | None:
    return next(
        (k for k in _LISTS if any({"from", "value"} <= m.keys() for m in objects_in(record.get(k)))), None
    )


def _messages(given: list[Any]) -> list[Any]:
    return [message for each in given for message in _message(fields_of("A message", each))]


def _message(given: Fields) -> list[Any]:
    speaker, value = str(given.get("from")).strip().lower(), given.get("value")
    role = _ROLES.get(speaker, speaker)
    if speaker in _CALLS and "<tool_call>" not in str(value):
        return [{"role": "assistant", "tool_calls": _calls(value)}]
    if not isinstance(value, str):
        return [{**given, "role": role, "content": value}]
    if role == "assistant" or speaker in _CALLS:
        text, tagged = _split(value, "tool_call")
        calls = [call for each in tagged for call in _calls(each)]
        return [
            {
                "role": "assistant",
                "content": text.strip() if calls else value,
                "tool_calls": calls or given.get("tool_calls"),
            }
        ]
    results = _split(value, "tool_response")[1] if role != "system" else []
    return [{"role": "tool", "content": result} for result in results] or [{"role": role, "content": value}]


def _split(text: str, tag: str) -> tuple[str, list[str]]:
    """Split a text into what is outside all `<tag>` elements, and a list of what is inside each."""
    pieces = re.split(f"</?{tag}>", text) if f"</{tag}>" in text else [text]
    return "".join(pieces[::2]), [piece.strip() for piece in pieces[1::2]]


def _calls(value: object) -> list[Any]:
    calls = cells.literal(value) if isinstance(value, str) else value
    if not isinstance(calls, dict | list):
        raise checks.invalid("A function call", "JSON with a name and arguments", value)
    return calls if isinstance(calls, list) else [calls]
