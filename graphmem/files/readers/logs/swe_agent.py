"""Reads SWE-agent's `.traj` files, each named after its task. A command written as text counts as a call."""

from collections.abc import Iterator
from typing import Any

from graphmem.chats.parts import fields_of, list_of
from graphmem.files.readers.logs.format import Record, known, objects_in


def holds(record: Record) -> bool:
    steps, history = objects_in(record.get("trajectory")), objects_in(record.get("history"))
    marks = {"action", "observation"} | (set() if history else {"thought", "response"})
    return any(marks <= step.keys() for step in steps) or any(
        {"role", "agent", "action"} <= each.keys() for each in history
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    steps, messages, command = objects_in(record.get("trajectory")), list[Any](), None
    history = [fields_of("history", item) for item in list_of("history", record.get("history"))]
    for message in history or _history_of(steps):
        if message.get("is_demo"):
            continue
        if message.get("role") == "assistant":
            step, command = steps.pop(0) if steps else {}, _command(message)
            seen = step.get("observation") if step.get("action") == message.get("action") else None
            messages.append(message if command is None else _as_call(message, command))
        elif command is not None and message.get("role") == "user":
            # The history wraps what a command printed in the agent's own template.
            messages.append({"role": "tool", "content": message.get("content") if seen is None else seen})
            command = None
        else:
            messages.append(message)
    yield record | known(id=record.get("instance_id") or file or None) | {"messages": messages}


def _history_of(steps: list[Record]) -> list[Any]:
    return [
        message
        for step in steps
        for message in ({**step, "role": "assistant"}, {"role": "user", "content": step.get("observation")})
    ]


def _command(message: Any) -> str | None:
    action = message.get("action")
    return (
        action.strip()
        if isinstance(action, str) and action.strip() and not message.get("tool_calls")
        else None
    )


def _as_call(message: Any, command: str) -> Record:
    words = (word for line in command.splitlines() if not line.startswith("#") for word in line.split())
    call = {"name": next(words, "bash"), "arguments": {"command": command}}
    return {"role": "assistant", "content": str(message.get("thought") or "").strip(), "tool_calls": [call]}
