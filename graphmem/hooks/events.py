"""Reads the events that Claude Code and Codex send to a hook. The two use the same names for most things."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from graphmem.chats import parts
from graphmem.chats.harnesses import codex_output, typed_in_claude_code, typed_in_codex
from graphmem.chats.parts import Call, Result
from graphmem.chats.results import both_ends, did_not_run
from graphmem.chats.searches import settled
from graphmem.errors import InvalidInputError
from graphmem.models.fixes.failures import SEARCHED

PROMPT, BEFORE, AFTER, FAILED = "UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure"
START, SUBAGENT, STOP, END = "SessionStart", "SubagentStart", "Stop", "SessionEnd"

LARGEST = 64 * 2**20
# Codex's line about a call has its output several times over, and those of parallel calls may follow it.
_TAIL, _COPIES = 2**18, 8


class Event(NamedTuple):
    """One event of a `session`. `agent` names the sub-agent in which it happened, and is otherwise empty."""

    name: str
    session: str
    agent: str
    folder: str
    transcript: str
    fields: dict[str, Any]

    @classmethod
    def read(cls, data: bytes) -> "Event":
        if len(data) > LARGEST:
            raise InvalidInputError(f"The event has more than {LARGEST // 2**20} MiB.")
        try:
            fields = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InvalidInputError(f"Standard input is not the JSON of an event: {error}.") from None
        if not (isinstance(fields, dict) and fields.get("hook_event_name") and fields.get("session_id")):
            raise InvalidInputError("An event must be a JSON object with a hook_event_name and a session_id.")
        names = ("hook_event_name", "session_id", "agent_id", "cwd", "transcript_path")
        name, session, agent, folder, transcript = (str(fields.get(each) or "") for each in names)
        return cls(name, session, agent, folder or str(Path.cwd()), transcript, fields)

    @property
    def typed(self) -> str:
        """What the person typed. Both programs also send notices, and sub-agents' tasks, as prompts."""
        prompt = "" if self.agent else str(self.fields.get("prompt") or "")
        return typed_in_codex(typed_in_claude_code(prompt))

    @property
    def call(self) -> Call:
        return parts.call(
            self.fields.get("tool_name"), self.fields.get("tool_input"), self.fields.get("tool_use_id")
        )

    @property
    def result(self) -> Result | None:
        """The call's result, or `None` if it was rejected or interrupted, or is still running."""
        response = self.fields.get("tool_response")
        own = response if isinstance(response, dict) else {}
        if self.fields.get("is_interrupt") or own.get("interrupted") or own.get("backgroundTaskId"):
            return None
        if self.name == FAILED:
            found = parts.result(both_ends(str(self.fields.get("error") or ""), SEARCHED), True)
        elif "stdout" in own:  # Claude Code has another event for a command that failed.
            text = "\n".join(str(own[name]) for name in ("stdout", "stderr") if own.get(name))
            found = parts.result(both_ends(text, SEARCHED), None if "exit_code" in own else False, beside=own)
        elif "turn_id" not in self.fields and own and own.keys().isdisjoint(("output", "content")):
            found = Result("", False)
        else:
            output = codex_output(response)
            code = self._logged_exit_code(len(output.text)) if output.exit_code is None else output.exit_code
            found = parts.result(both_ends(output.text, SEARCHED), output.failed, beside={"exit_code": code})
        return None if did_not_run(found) else settled(self.call, found)

    def _logged_exit_code(self, length: int) -> int | None:
        """Codex leaves the exit code out of the event, and has written it to the transcript by then."""
        id = str(self.fields.get("tool_use_id") or "")
        if not (id and size_of(Path(self.transcript))):
            return None
        with Path(self.transcript).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL - _COPIES * length, 0))
            lines = [line for line in file.read().splitlines() if json.dumps(id).encode() in line]
        for line in reversed(lines):
            try:
                payload = json.loads(line)["payload"]
                code = payload.get("item", payload).get("exit_code")
            except (ValueError, KeyError, TypeError, AttributeError):  # The first line may be cut.
                continue
            if isinstance(code, int):
                return code
        return None


def size_of(file: Path) -> int:
    """0 for a path that leads to no file, or cannot be followed. One session's path must stop no other."""
    try:
        return file.stat().st_size if file.is_file() else 0
    except OSError:
        return 0
