"""Collects a session's events into plain messages, with each turn's results in the order of its calls."""

from dataclasses import dataclass, field
from typing import Any

from graphmem.chats.exit_codes import exit_code_among
from graphmem.chats.pairing import MISSING
from graphmem.chats.results import as_stopped
from graphmem.files.readers.logs.format import Record, known


@dataclass
class _Turn:
    response: object
    texts: list[str] = field(default_factory=list)
    calls: list[Record] = field(default_factory=list)
    results: dict[int, Record] = field(default_factory=dict)

    def messages(self) -> list[Record]:
        if not (self.texts or self.calls):
            return []
        # Results are paired with calls by their order, so a gap needs one that says so.
        answered = range(max(self.results, default=-1) + 1)
        results = (self.results.get(place, {"content": MISSING.text}) for place in answered)
        return [
            {"role": "assistant", "content": "\n".join(self.texts), "tool_calls": self.calls},
            *({"role": "tool", "content": ""} | result for result in results),
        ]


class Transcript:
    """One run. A result may come at any time after its call, and one that has no call is left out."""

    def __init__(self) -> None:
        self._entries: list[str | _Turn] = []
        self._places: dict[str, tuple[_Turn, int]] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def user(self, text: str) -> None:
        """Add what the user typed. No other text may come this way, since it can become standing advice."""
        if text.strip():
            self._entries.append(text.strip())

    def turn(self, text: str = "", response: object = None) -> None:
        """Start a turn of the model, or go on with the last one if it has the same `response` id."""
        last = self._entries[-1] if self._entries else None
        if response is None or not isinstance(last, _Turn) or last.response != response:
            self._entries.append(_Turn(response))
        self.say(text)

    def say(self, text: str) -> None:
        """Add to the reply of the current turn."""
        if text.strip():
            self._current().texts.append(text.strip())

    def call(self, id: object, name: object, arguments: object) -> None:
        """Add a call to the current turn. Its result goes by `id`, which is stored only if it is a text."""
        turn = self._current()
        self._places[str(id)] = turn, len(turn.calls)
        turn.calls.append({"id": id, "name": name, "arguments": arguments})

    def call_of(self, id: object) -> Record | None:
        turn, place = self._places.get(str(id), (None, 0))
        return turn.calls[place] if turn else None

    def result(self, id: object, content: Any, failed: bool | None = None, exit_code: object = None) -> None:
        """Set a call's result. An exit code decides whether it failed, and else `failed` if the log tells."""
        if str(id) in self._places:
            turn, place = self._places[str(id)]
            # A data frame with gaps saves its whole numbers as `2.0`.
            code = exit_code_among({"exit_code": str(exit_code).removesuffix(".0")})
            given = known(content=content, is_error=failed if code is None else code != 0, exit_code=code)
            turn.results[place] = turn.results.get(place, {}) | given

    def stopped(self, id: object, text: str) -> None:
        """Set the result of a call that was rejected, denied or interrupted."""
        if str(id) in self._places:
            turn, place = self._places[str(id)]
            turn.results[place] = {"content": as_stopped(text), "is_error": False}

    def messages(self) -> list[Record]:
        return [
            message
            for entry in self._entries
            for message in (
                [{"role": "user", "content": entry}] if isinstance(entry, str) else entry.messages()
            )
        ]

    def _current(self) -> _Turn:
        if not (self._entries and isinstance(turn := self._entries[-1], _Turn)):
            self._entries.append(turn := _Turn(None))
        return turn
