"""A world of tasks whose rules are in no prompt. An agent learns them only from its ratings."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

MOST_CALLS = 5
_SLOT = re.compile(r"<(\w+)>")


class Call(NamedTuple):
    """A tool, with the value of its one argument if it has one."""

    tool: str
    value: str | None = None

    @classmethod
    def of(cls, text: str) -> "Call":
        return cls(*text.split(":"))


@dataclass(frozen=True)
class Tool:
    """A `look` changes nothing, a `step` prepares, and an `ending` closes the task.

    `result` is what it gives, with `<finding>` for what a look shows. A tool that `needs` a step is refused
    until that was taken.
    """

    name: str
    role: Literal["look", "step", "ending"]
    purpose: str
    result: str
    usual_finding: str = ""
    argument: str | None = None
    values: tuple[str, ...] = ()
    needs: str | None = None

    @property
    def calls(self) -> list[Call]:
        return [Call(self.name, value) for value in self.values or [None]]

    def arguments(self, call: Call) -> dict[str, str | None]:
        return {self.argument: call.value} if self.argument else {}

    @property
    def schema(self) -> dict[str, Any]:
        """The tool as OpenAI's API takes it."""
        properties = {self.argument: {"type": "string", "enum": list(self.values)}} if self.argument else {}
        parameters = {"type": "object", "properties": properties, "required": list(properties)}
        function = {"name": self.name, "description": self.purpose, "parameters": parameters}
        return {"type": "function", "function": function}


class Case(NamedTuple):
    """What the kind's look shows, in any of some wordings, and the calls that solve the task then."""

    findings: tuple[str, ...]
    solution: str
    solution_after_the_change: str | None = None

    def calls(self, *, is_changed: bool) -> list[Call]:
        return list(map(Call.of, ((is_changed and self.solution_after_the_change) or self.solution).split()))


class Kind(NamedTuple):
    """A kind of request. Where it has several cases, only its `look` tells which one is at hand."""

    name: str
    wordings: tuple[str, ...]
    look: str | None
    cases: tuple[Case, ...]

    @property
    def changes(self) -> bool:
        return any(case.solution_after_the_change for case in self.cases)


@dataclass(frozen=True)
class World:
    """`fillers` has the words for each `<slot>` of a text, but for `<n>`, which is any number."""

    name: str
    role: str
    tools: tuple[Tool, ...]
    kinds: tuple[Kind, ...]
    fillers: Mapping[str, Sequence[str]]

    @property
    def calls(self) -> list[Call]:
        return [call for tool in self.tools for call in tool.calls]

    def tool(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def tasks(self, seed: int, count: int) -> list["Task"]:
        """The same tasks for every arm. A rule that changes does so for the second half."""
        draw = random.Random(f"{self.name} {seed}")
        return [self._task(draw, is_changed=2 * number >= count) for number in range(count)]

    def _task(self, draw: random.Random, *, is_changed: bool) -> "Task":
        kind = draw.choice(self.kinds)
        request = self.filled(f"<opening>{draw.choice(kind.wordings)}<closing>", draw)
        return Task(self, kind, draw.choice(kind.cases), request, is_changed, draw.random())

    def filled(self, text: str, draw: random.Random) -> str:
        def filler(slot: re.Match[str]) -> str:
            if slot[1] == "n":
                return str(draw.randint(10, 99))
            return self.filled(draw.choice(self.fillers[slot[1]]), draw)

        return _SLOT.sub(filler, text)


@dataclass
class Task:
    """One request, and the calls made for it so far. A lucky guess solves it as well as a look does."""

    world: World
    kind: Kind
    case: Case
    request: str
    is_changed: bool
    noise: float
    calls: list[Call] = field(default_factory=list)
    _done: list[Call] = field(default_factory=list)
    _has_ended: bool = False

    @property
    def solution(self) -> list[Call]:
        return self.case.calls(is_changed=self.is_changed)

    @property
    def tools(self) -> list[Tool]:
        """Those on offer: none that went through or just failed, or a small model goes round in circles."""
        spent = {call.tool for call in (*self._done, *self.calls[-1:])}
        return [tool for tool in self.world.tools if tool.name not in spent]

    @property
    def is_over(self) -> bool:
        return self._has_ended or len(self.calls) >= MOST_CALLS

    @property
    def is_solved(self) -> bool:
        """Whether it was ended rightly after the steps that it needs, in any order."""
        *steps, ending = self.solution
        return self._has_ended and self._done[-1] == ending and set(steps) <= set(self._done)

    def run(self, call: Call) -> str:
        """Make a call, and give its result."""
        self.calls.append(call)
        tool, draw = self.world.tool(call.tool), random.Random(f"{self.noise} {call.tool}")
        if tool is None or call not in tool.calls:
            return "Error: no such tool or argument"
        if tool.needs and Call(tool.needs) not in self._done:
            return self.world.filled("<refusal>", draw)
        self._done.append(call)
        self._has_ended = tool.role == "ending"
        finding = draw.choice(self.case.findings) if tool.name == self.kind.look else tool.usual_finding
        return self.world.filled(tool.result.replace("<finding>", finding), draw)
