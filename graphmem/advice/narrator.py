"""A stored turn in words: what it did, and as much of it as may be quoted."""

from dataclasses import dataclass
from typing import Any

from graphmem.chats.actions import Deed
from graphmem.chats.chat import Chat, Turn
from graphmem.chats.commands import command_of
from graphmem.chats.credentials import Credentials, fields_in
from graphmem.chats.masks import GAP, Mask
from graphmem.chats.quotes import code, listed, one_line, quoted
from graphmem.chats.words import words_in

_DATA, _VALUE, _COMMAND, _REQUEST = 240, 60, 180, 120
_MOST_ARGUMENTS = 12


def deed_of(turn: Turn) -> Deed:
    """What a turn did, for comparing it with others. Only `Teller.deed` gives a deed that may be shown."""
    return Deed.of(turn, Credentials().text)


@dataclass(frozen=True)
class Teller:
    """Describes the turns of the `source` chat through a `mask`, to a reader who made that `request`."""

    source: Chat
    mask: Mask
    has_examples: bool
    request: str = ""

    def deed(self, place: int) -> Deed:
        """What the turn at that place did, as it may be shown."""
        turn = self.source.turns[place]
        return self.mask.deed(deed_of(turn), turn)

    def setting(self, place: int, name: str) -> str:
        """The words that follow a tool's name, to give one argument of the call at that place."""
        call = self.source.turns[place].calls[0]
        shown = self.mask.arguments({name: call.arguments[name]}, call.name)
        if self.has_examples and GAP not in (text := one_line(shown)):
            return f" with {text}"
        return f" with one value of {_names(shown) or 'an argument'}"

    def example(self, place: int, failed: Turn | None = None) -> str:
        """A sentence with the arguments of the call at that place. It is empty if none may be shown.

        `failed` is the call that gave an error before it.
        """
        turn, deed = self.source.turns[place], self.deed(place)
        if not self.has_examples:
            return ""
        if deed.is_command:
            return self._command_example(turn, deed, failed)
        call = turn.calls[0]
        if len(deed.names) > 1 or not call.arguments:
            return ""
        shown = self.mask.arguments(_shortened(call.arguments, None), call.name)
        if all(value == GAP for _, value in fields_in(shown)):
            return f"It gave {names}." if (names := _names(shown)) else ""
        return f"Example: {_fitted(_shortened(shown, _VALUE))}"

    def _command_example(self, turn: Turn, deed: Deed, failed: Turn | None) -> str:
        """A quote of the command, with what it mended or what it was for.

        Without either, another task's command would mislead.
        """
        command = self.mask.command(_command(turn))
        if (
            failed
            and deed_of(failed).is_command
            and (before := self.mask.command(_command(failed))) != command
        ):
            return f"Example: {quoted(before, _COMMAND)} failed, and {quoted(command, _COMMAND)} worked."
        if set(words_in(command)) <= set(words_in(" ".join(deed.names))):
            return ""
        if self.source.request in ("", self.request):
            return f"Example: {quoted(command, _COMMAND)}"
        request = self.mask.prose(self.source.request)
        purpose = "another request" if request == GAP else f"the request {quoted(request, _REQUEST)}"
        return f"Example, for {purpose}: {quoted(command, _COMMAND)}"


def _command(turn: Turn) -> str:
    return command_of(turn.calls[0]) or ""


def _names(arguments: object) -> str:
    names = [code(name) for name in arguments if GAP not in name] if isinstance(arguments, dict) else []
    return listed(names[:_MOST_ARGUMENTS])


def _shortened(data: Any, length: int | None) -> Any:
    """The data with lists cut to their first item, and texts to `length`.

    The shape of a call teaches more than its bulk. Cut a text only once its words are masked.
    """
    if isinstance(data, dict):
        return {name: _shortened(value, length) for name, value in data.items()}
    if isinstance(data, list):
        return [*(_shortened(first, length) for first in data[:1]), *[GAP] * (len(data) > 1)]
    return f"{data[: length - 1]}{GAP}" if length and isinstance(data, str) and len(data) > length else data


def _fitted(data: Any) -> str:
    """The data as one short line. The longest values are dropped first, so that it stays JSON."""
    longest = sorted(data, key=lambda name: len(str(data[name]))) if isinstance(data, dict) else []
    while len(shown := one_line(data)) > _DATA and 0 < len(longest) < _DATA // 10:
        data = data | {longest.pop(): GAP}
    return shown if len(shown) <= _DATA else quoted(shown, _DATA)
