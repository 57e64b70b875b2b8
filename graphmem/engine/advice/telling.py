"""A stored turn in words: what it did, and as much of it as may be quoted."""

from dataclasses import dataclass
from typing import Any

from graphmem.chats.chat import Chat, Turn
from graphmem.chats.commands import command_of
from graphmem.chats.credentials import Credentials
from graphmem.chats.deeds import Deed
from graphmem.chats.personal import Masking, data_of, text_of
from graphmem.chats.quoting import code, one_line, quoted
from graphmem.records import Examples

_REPLY, _DATA, _VALUE, _COMMAND, _REQUEST = 140, 240, 60, 180, 120


@dataclass(frozen=True)
class Teller:
    """For the agent of the chat `asking`."""

    asking: Chat
    examples: Examples

    def deed(self, turn: Turn) -> Deed:
        return Deed.of(turn, Credentials().text)

    def example(self, turn: Turn, source: Chat, failed: Turn | None = None) -> str:
        """The end of a sentence. `failed` is the call that gave an error before it."""
        if self.examples == "none":
            return "."
        masking, deed = Masking(self.examples, text_of(self.asking), *data_of(source)), self.deed(turn)
        if not turn.calls:
            reply = " ".join(masking.text(turn.reply).split())
            return f". Example: {quoted(reply, _REPLY)}" if reply else "."
        if deed.is_command:
            return self._command_example(turn, source, failed, masking)
        call = turn.calls[0]
        if not call.arguments:
            return ", with no arguments." if len(turn.calls) == 1 else "."
        whose = f" for {code(call.name)}" if len(deed.names) > 1 else ""
        return f". Example{whose}: {_fitted(_shortened(masking.data(call.arguments)))}"

    def _command_example(self, turn: Turn, source: Chat, failed: Turn | None, masking: Masking) -> str:
        """Another task's command misleads, unless it comes with what it mended or what it was for."""
        command = quoted(masking.text(_command(turn)), _COMMAND)
        if failed and self.deed(failed).is_command and _command(failed) != _command(turn):
            return (
                f". Example: {quoted(masking.text(_command(failed)), _COMMAND)} failed, and {command} worked."
            )
        if (_command(turn),) == self.deed(turn).names:
            return "."
        if source.request in ("", self.asking.request):
            return f". Example: {command}"
        return f". Example, for the request {quoted(masking.text(source.request), _REQUEST)}: {command}"


def _command(turn: Turn) -> str:
    return command_of(turn.calls[0]) or ""


def _shortened(data: Any) -> Any:
    """The shape of a call teaches more than its bulk."""
    if isinstance(data, dict):
        return {name: _shortened(value) for name, value in data.items()}
    if isinstance(data, list):
        return [*map(_shortened, data[:1]), *["…"] * (len(data) > 1)]
    return f"{data[: _VALUE - 1]}…" if isinstance(data, str) and len(data) > _VALUE else data


def _fitted(data: Any) -> str:
    """The longest values go first, so that it stays JSON."""
    longest = sorted(data, key=lambda name: len(str(data[name]))) if isinstance(data, dict) else []
    while len(shown := one_line(data)) > _DATA and 0 < len(longest) < _DATA // 10:
        data = data | {longest.pop(): "…"}
    return shown if len(shown) <= _DATA else quoted(shown, _DATA)
