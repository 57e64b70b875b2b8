"""What a turn did, by the names that tell it from another: its tools, or a shell's commands."""

from collections.abc import Callable
from typing import NamedTuple

from graphmem.chats.chat import PARALLEL, RESPOND, Turn, tools_of
from graphmem.chats.commands import command_of, program_of
from graphmem.chats.quotes import code, listed

STATUSES = ("user", "ok", "empty", "error")
_AFTER = {"ok": "after {}", "empty": "after {} gave nothing", "error": "after {} failed", "user": "after {}"}


class Deed(NamedTuple):
    """What one turn did. `names` are its tools or, if `is_command` is set, the programs that it ran."""

    names: tuple[str, ...]
    is_command: bool = False

    @classmethod
    def of(cls, turn: Turn, hide: Callable[[str], str] = str) -> "Deed":
        commands = list(map(command_of, turn.calls))
        if not commands or None in commands:
            return cls.of_action(turn.action)
        programs = {program_of(hide(command[:500])) for command in commands if command}
        return cls(tuple(sorted(filter(None, programs))), is_command=True)

    @classmethod
    def of_action(cls, action: str) -> "Deed":
        return cls(tuple(tools_of(action)))

    def __str__(self) -> str:
        if self.is_command:
            return f"ran {self.listed}"
        if not self.names:
            return "replied to the user, with no tool call"
        return f"called {self.listed}{' together' * (len(self.names) > 1)}"

    @property
    def action(self) -> str:
        return PARALLEL.join(self.names) or RESPOND

    @property
    def listed(self) -> str:
        return listed(list(map(code, self.names))) or "a command" * self.is_command

    @property
    def doing(self) -> str:
        return f"{'running' if self.is_command else 'calling'} {self.listed}" if self.listed else "replying"


def move_in_words(last: Deed | None, status: str, deed: Deed) -> str:
    """Describe doing `deed` after the deed `last`, whose outcome was `status`, one of `STATUSES`.

    >>> move_in_words(Deed(("make",), True), "error", Deed(("make",), True))
    'running `make` again after it failed'
    """
    if last is None:
        return f"{deed.doing} first" if deed.listed else "replying at once, with no tool"
    if last == deed and deed.listed:
        return f"{deed.doing} again" + ("" if status in ("ok", "user") else f" {_AFTER[status].format('it')}")
    return f"{deed.doing} " + _AFTER[status].format(last.listed or "the user's answer")
