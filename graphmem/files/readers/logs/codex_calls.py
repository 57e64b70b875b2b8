"""Gives each call in a Codex rollout its outcome, which may be in its output, an event, or a later poll."""

import re
import shlex
from collections import defaultdict

from graphmem.chats.harnesses import CodexOutput, codex_output
from graphmem.chats.results import as_stopped
from graphmem.files.containers.json_values import parsed
from graphmem.files.readers.logs.format import Record, at, known

_NAMED_CALLS = ("function_call", "custom_tool_call")
_CALLS = (*_NAMED_CALLS, "local_shell_call", "tool_search_call", "web_search_call", "image_generation_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output")
_COMMANDS = ("exec_command_end", "CommandExecution")
_ENDS = (*_COMMANDS, "patch_apply_end", "FileChange", "mcp_tool_call_end", "McpToolCall")
# The tools that ask after what is still running, and the argument that names it.
_POLLS = {"write_stdin": "session_id", "wait": "cell_id"}
_RUNNING, _CTRL_C = "Still running.", "\x03"
# In code mode the model writes a script, which calls the tools.
_SCRIPT = "exec"
_TOOL_IN_SCRIPT = re.compile(r"\btools\.(\w+)")


class Calls:
    """A thread's calls. `take` and `note` them as they come, and ask for each `settled` at the end."""

    def __init__(self) -> None:
        self._calls: dict[str, Record] = {}
        self._ends: dict[str, Record] = {}
        # What still runs, by the tool that polls it and its id: the output of its call, and all it printed.
        self._running: dict[tuple[str, str], tuple[Record, list[str]]] = {}
        self._script: str | None = None
        self._in_scripts = defaultdict[str, list[Record]](list)

    def take(self, item: Record) -> list[Record]:
        """The item if it is a call or an output, as a list that is empty otherwise."""
        kind, id = item.get("type"), str(item.get("call_id"))
        if kind in _CALLS and (kind not in _NAMED_CALLS or item.get("name")):
            self._calls[id] = item
            if kind == "custom_tool_call" and item.get("name") == _SCRIPT:
                self._script = id
            return [item]
        if kind not in _OUTPUTS:
            return [item] if kind == "tool_search_output" else []
        self._script = None if self._script == id else self._script
        found = codex_output(item.get("output"))
        output = {"type": kind, "call_id": item.get("call_id")} | _fields(found)
        if not self._polled(self._calls.get(id, {}), output, found) and found.process:
            poll = "wait" if at(self._calls.get(id), "name") == _SCRIPT else "write_stdin"
            self._running[poll, found.process] = output, [found.text]
            output["output"] = f"{_RUNNING}\n{found.text}".rstrip()
        return [output]

    def note(self, event: Record) -> None:
        """Keep an event if it tells how a call ended. What a script ran has ids of its own."""
        if event.get("type") not in _ENDS or event.get("source") == "user_shell":
            return
        if (id := str(event.get("call_id", event.get("id")))) in self._calls:
            self._ends[id] = {"failed": _has_failed(event), "status": event.get("status")}
        elif self._script:
            self._in_scripts[self._script].append(event)

    def settled(self, item: Record) -> list[Record]:
        """An item with what the events tell. A script that only ran commands becomes those commands."""
        id, is_output = str(item.get("call_id")), item.get("type") in _OUTPUTS
        if commands := self._commands_of(id):
            ids = [id, *(f"{id}-{number}" for number in range(1, len(commands)))]
            made = _output_of if is_output else _call_of
            return [
                made(event) | {"call_id": own, "timestamp": item.get("timestamp")}
                for own, event in zip(ids, commands, strict=True)
            ]
        if not is_output:
            return [item]
        end, inner = self._ends.get(id, {}), list(map(_has_failed, self._in_scripts.get(id, ())))
        if end.get("status") == "declined":
            return [item | {"output": as_stopped(item["output"]), "error": False, "exit_code": None}]
        failed = item["error"] if item["error"] is not None else any(inner) if inner else end.get("failed")
        return [item | {"error": failed}]

    def _polled(self, call: Record, output: Record, found: CodexOutput) -> bool:
        """Whether the call is a poll. What it hears goes to the call that started the command.

        That is the call which worked or failed, unless something was typed into the command meanwhile.
        """
        if (tool := str(call.get("name"))) not in _POLLS:
            return False
        arguments = parsed(str(call.get("arguments")))
        key, typed = (tool, str(at(arguments, _POLLS[tool]))), at(arguments, "chars")
        if typed == _CTRL_C:
            output |= {"error": False, "exit_code": None}
        if typed:
            self._running.pop(key, None)
        elif key in self._running and (found.process or found.exit_code is not None or tool == "wait"):
            first, printed = self._running[key]
            printed.append(found.text)
            output |= {"error": False, "exit_code": None}
            if not found.process:
                first |= _fields(found._replace(text="".join(printed)))
                del self._running[key]
        return True

    def _commands_of(self, id: str) -> list[Record]:
        if not (events := self._in_scripts.get(id)):
            return []
        tools = set(_TOOL_IN_SCRIPT.findall(str(self._calls[id].get("input"))))
        is_plain = tools == {"exec_command"} and all(event["type"] in _COMMANDS for event in events)
        return events if is_plain else []


def _fields(found: CodexOutput) -> Record:
    return {"output": found.text, "error": found.failed, "exit_code": found.exit_code}


def _has_failed(event: Record) -> bool:
    if event.get("status") == "declined":
        return False
    flags = (
        *(event.get("exit_code"), event.get("status") == "failed", event.get("success") is False),
        *(at(event, "result", "Err"), at(event, "result", "Ok", "isError"), at(event, "result", "isError")),
    )
    return any(flags)


def _call_of(event: Record) -> Record:
    command = event.get("command")
    words = list(map(str, command)) if isinstance(command, list) else [str(command)]
    is_script = len(words) == 1 or words[-2:-1] in (["-lc"], ["-c"], ["-Command"])
    arguments = {"cmd": words[-1] if is_script else shlex.join(words)}
    return {"type": "function_call", "name": "exec_command", "arguments": arguments}


def _output_of(event: Record) -> Record:
    failed = _has_failed(event)
    text = (
        "exec command rejected by user"
        if event.get("status") == "declined"
        else event.get("aggregated_output")
    )
    return known(
        type="function_call_output",
        output=text or "",
        error=failed,
        exit_code=event.get("exit_code") if failed else None,
    )
