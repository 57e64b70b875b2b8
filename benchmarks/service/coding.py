"""A machine with the hooks of a coding agent on it: its folders, its sessions, and one call of the hook."""

import contextlib
import io
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks.service.process import toy_model
from graphmem import AgentMemory, MemoryConfig
from graphmem.hooks import command
from tests.support.coding import NO_PYTEST

RULE, BANNED, CORRECTION = "Keep the changelog current.", "git push", "Never use pip here."
FAILING, WORKING = "pytest -q", "uv run pytest -q"


class HookError(Exception):
    """The hook did something that would disturb its agent."""


class Machine(NamedTuple):
    """All of it is under `folder`. The hooks use a toy embedder of that `dimension`."""

    folder: Path
    dimension: int = 128

    @property
    def home(self):
        return self.folder / "home"

    @property
    def config(self):
        return MemoryConfig(path=self.home / "sessions.db")

    @property
    def mishaps(self):
        log = self.home / "hooks.log"
        return log.read_text(errors="replace").splitlines() if log.exists() else []

    @contextlib.contextmanager
    def opened(self):
        with toy_model(self.dimension), AgentMemory(self.config) as memory:
            yield memory

    def set_up(self):
        """A rule, a ban, and three sessions that teach a correction, a fix and a warning."""
        self.home.mkdir(parents=True, exist_ok=True)
        with self.opened() as memory:
            memory.policy().teach(RULE)
            memory.policy().ban(BANNED)
        for session in ("first", "second", "third"):
            self.play(session, prompt=f"{CORRECTION} Run the tests.")

    def event(self, name, session, **fields):
        return {"hook_event_name": name, "session_id": session, "cwd": str(self.folder / "shop"), **fields}

    def events(self, session, prompt="Run the tests.", more=()):
        """A session in which one command fails, another works, and `more` commands follow."""

        def bash(name, command, **fields):
            return self.event(name, session, tool_name="Bash", tool_input={"command": command}, **fields)

        return [
            self.event("UserPromptSubmit", session, prompt=prompt),
            bash("PreToolUse", FAILING),
            bash("PostToolUseFailure", FAILING, error=f"Exit code 127\n{NO_PYTEST}"),
            *(bash("PostToolUse", each, tool_response={"stdout": "ok"}) for each in (WORKING, *more)),
            self.event("Stop", session, last_assistant_message="Green."),
        ]

    def play(self, session, **options):
        return [self.hook(event) for event in self.events(session, **options)]

    def hook(self, event):
        """Run the hook in this process on an event or on bytes, and give the context that it adds."""
        data = event if isinstance(event, bytes) else json.dumps(event).encode()
        variables = {name: value for name, value in os.environ.items() if not name.startswith("GRAPHMEM_")}
        with (
            toy_model(self.dimension),
            mock.patch.dict(os.environ, variables | {"GRAPHMEM_HOME": str(self.home)}, clear=True),
            mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(data))),
            contextlib.redirect_stdout(io.StringIO()) as out,
        ):
            command.run([])
        match json.loads(out.getvalue() or "null"):
            case None:
                return ""
            case {"hookSpecificOutput": {"hookEventName": _, "additionalContext": str(text), **more}, **rest}:
                if not (more or rest):
                    return text
        raise HookError(f"The hook answered with more than context: {out.getvalue():.200}")


def commands_of(memory, session):
    """The commands of a stored session, in order."""
    calls = (step.context.get("arguments") for step in memory.policy().episode(session).steps())
    return [each["command"] for each in calls if each]
