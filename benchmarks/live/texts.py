"""Calls and runs as text, and what a script reads out of such text."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.live.world import Call, World

Messages = list[dict[str, Any]]

_TOLD = re.compile(r"\bCall `(\w+)`( with {.*?})?")


class Run(NamedTuple):
    """A finished task: each call with its result, and whether they solved it."""

    request: str
    steps: Sequence[tuple[Call, str]]
    is_solved: bool


def exchange(world: World, call: Call, result: str, call_id: str) -> Messages:
    """A call and its result, as OpenAI's messages."""
    tool = world.tool(call.tool)
    function = {"name": call.tool, "arguments": json.dumps(tool.arguments(call) if tool else {})}
    calls = [{"id": call_id, "type": "function", "function": function}]
    return [
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def replayed(world: World, run: Run, name: str) -> Messages:
    """A solved run as earlier turns of the chat."""
    steps = (m for at, step in enumerate(run.steps) for m in exchange(world, *step, f"{name}_{at}"))
    ending = {"role": "assistant", "content": "The task is solved."}
    return [{"role": "user", "content": f"Task: {run.request}"}, *steps, ending]


def written(call: Call) -> str:
    return f'`{call.tool}` ("{call.value}")' if call.value else f"`{call.tool}`"


def summary(run: Run) -> str:
    calls = ", then ".join(written(call) for call, _ in run.steps) or "no tool"
    if run.is_solved:
        return f"A similar past task was solved by calling {calls}."
    return f"A similar past task failed with {calls}."


def solved_example(text: str) -> list[Call]:
    """The calls in the last summary of a solved run."""
    summaries = re.findall(r"was solved by calling (.*)", text) or [""]
    return [Call(tool, value or None) for tool, value in re.findall(r'`(\w+)`(?: \("(\w+))?', summaries[-1])]


def advised_call(world: World, text: str) -> list[Call]:
    """The call that a text says to make, or all of a tool's if it gives no argument. It may be none."""
    told = _TOLD.search(text)
    calls = tool.calls if told and (tool := world.tool(told[1])) else []
    return [call for call in calls if told and f'"{call.value}"' in (told[2] or "")] or calls


def named_calls(world: World, text: str) -> list[Call]:
    return [call for call in world.calls if f"`{call.tool}`" in text]
