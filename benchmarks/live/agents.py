"""The agents that play: a script for quick runs, and any model behind an OpenAI-compatible endpoint."""

import hashlib
import json
import os
import random
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import httpx

from benchmarks.live.texts import Messages, advised_call, named_calls, solved_example
from benchmarks.live.world import Call, Task

TEMPERATURE = 0.7
INSTRUCTION = "Solve the task with tool calls, one at a time."


class Agent(Protocol):
    def choose(self, task: Task, messages: Messages, draw: random.Random) -> Call | None:
        """The next call, or `None` for an answer that is no call. `messages` hold what the memory added."""

    def tokens_in(self, text: str) -> int: ...


class Answers:
    """A model's answers on disk, by what it was asked, so that a run which was stopped resumes quickly."""

    def __init__(self, path: Path) -> None:
        self._disk = sqlite3.connect(path, timeout=60, check_same_thread=False)
        self._disk.execute("PRAGMA synchronous = OFF")
        self._disk.execute("CREATE TABLE IF NOT EXISTS answers (question BLOB PRIMARY KEY, answer TEXT)")

    def to(self, question: object, ask: Callable[[], Any]) -> Any:
        key = hashlib.sha256(json.dumps(question).encode()).digest()
        if kept := self._disk.execute("SELECT answer FROM answers WHERE question = ?", [key]).fetchone():
            return json.loads(kept[0])
        answer = ask()
        with self._disk:
            self._disk.execute("INSERT OR IGNORE INTO answers VALUES (?, ?)", [key, json.dumps(answer)])
        return answer


def estimated_tokens(text: str) -> int:
    """Words, digits and marks. That is within a few percent of SmolLM2's count on these texts."""
    return len(re.findall(r"[^\W\d_]+|\S|\n", text))


class Endpoint:
    """A model behind OpenAI's chat completions API. Its key is read from `OPENAI_API_KEY`."""

    def __init__(self, url: str, model: str, answers: Answers) -> None:
        key = os.environ.get("OPENAI_API_KEY")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._client = httpx.Client(base_url=url, headers=headers, timeout=300)
        self._model, self._answers = model, answers

    def choose(self, task: Task, messages: Messages, draw: random.Random) -> Call | None:
        request = {
            "model": self._model,
            "messages": [{"role": "system", "content": f"{task.world.role} {INSTRUCTION}"}, *messages],
            "tools": [tool.schema for tool in task.tools],
            "tool_choice": "required",
            "temperature": TEMPERATURE,
            "seed": draw.randrange(2**31),
        }
        calls = self._answers.to(request, lambda: self._ask(request)).get("tool_calls")
        return _call_of(calls[0]["function"], task) if calls else None

    def _ask(self, request: dict[str, Any]) -> Any:
        response = self._client.post("chat/completions", json=request)
        if response.is_error:
            raise SystemExit(f"The endpoint answered {response.status_code}: {response.text[:300]!r}")
        return response.json()["choices"][0]["message"]

    tokens_in = staticmethod(estimated_tokens)


def _call_of(function: dict[str, Any], task: Task) -> Call:
    tool = task.world.tool(function["name"])
    try:
        return Call(function["name"], str(json.loads(function["arguments"])[tool.argument]))
    except (AttributeError, KeyError, TypeError, ValueError):  # The world refuses it, if it needs one.
        return Call(function["name"])


class Scripted:
    """No model, but a script with a small model's faults. Its figures show only that the code runs.

    It has fixed hunches about each kind of task, mostly does as it is told, and partly heeds a warning.
    """

    FOLLOWS, HEEDS, COPIES = 0.95, 0.3, 0.82

    def choose(self, task: Task, messages: Messages, draw: random.Random) -> Call | None:
        world, offered = task.world, [call for tool in task.tools for call in tool.calls]
        advice = messages[-1]["content"].partition("<graphmem>")[2]
        weights = {call: self._hunch(task, call) for call in offered}
        for warned in set(named_calls(world, advice)) & weights.keys():
            weights[warned] *= self.HEEDS
        told = [call for call in advised_call(world, advice) if call in offered]
        if told and draw.random() < self.FOLLOWS:
            weights = {call: self._hunch(task, call) for call in told}
        request = next(message for message in reversed(messages) if message["role"] == "user")
        left = [call for call in solved_example(request["content"]) if call in offered]
        if left and draw.random() < self.COPIES:
            return left[0]
        return draw.choices(list(weights), list(weights.values()))[0]

    @staticmethod
    def _hunch(task: Task, call: Call) -> float:
        apt = {task.kind.look, *(each.tool for each in task.case.calls(is_changed=False))}
        whim = random.Random(f"{task.kind.name} {call}").lognormvariate(0, 1)
        return whim * (2 if call.tool in apt else 1)

    tokens_in = staticmethod(estimated_tokens)
