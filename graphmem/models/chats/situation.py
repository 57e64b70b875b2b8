"""What an agent has before it at one turn."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from graphmem.chats.chat import CUT, USER, Chat, Heard, tools_of
from graphmem.chats.results import gist, is_empty, is_error


class Situation(NamedTuple):
    """`results` are the gists of those since the last turn, and `errors` those of them that went wrong.

    `last` is the last action and how it went, `used` the tools so far, and `asked` the end of the last reply,
    which a user's "yes" answers. Of a state's text alone, `last` is `None`.
    """

    user: str
    results: tuple[str, ...]
    errors: tuple[str, ...] = ()
    last: str | None = None
    used: tuple[str, ...] = ()
    asked: str = ""

    @classmethod
    def of_text(cls, text: str) -> "Situation":
        """Of a text that is no chat's, the first line stands for the message, and the rest for a result."""
        heard = Heard.in_state(text)
        if not text.startswith(USER):
            first = text[:CUT].partition("\n")[0]
            rest = text[len(first) :].strip()
            return cls(first, (f"{rest[:CUT]} {rest[CUT:][-CUT:]}",) if rest else ())
        return cls((heard.user or "")[:CUT], tuple(result.text[:CUT] for result in heard.results))

    @classmethod
    def of_chat(cls, chat: Chat) -> "Situation":
        return _situation(chat, *deque(_progress(chat), 1)[0])


def situations(chat: Chat) -> list[Situation]:
    """Before each turn."""
    return [_situation(chat, *place) for place, _ in zip(_progress(chat), chat.turns, strict=False)]


def status(heard: Heard) -> str:
    if any(map(is_error, heard.results)):
        return "error"
    return "user" if not heard.results else "empty" if all(map(is_empty, heard.results)) else "ok"


def _progress(chat: Chat) -> Iterator[tuple[int, str, tuple[str, ...]]]:
    used: tuple[str, ...] = ()
    for place, latest in enumerate(chat.latest()):
        if place and not set(tools := tools_of(chat.turns[place - 1].action)) <= set(used):
            used = tuple(sorted({*used, *tools}))
        yield place, latest.user or "", used


def _situation(chat: Chat, place: int, user: str, used: tuple[str, ...]) -> Situation:
    heard, turn = chat.heard[place], chat.turns[place - 1] if place else None
    results = [gist(result) for result in heard.results]
    return Situation(
        user=user[:CUT],
        results=tuple(result.text for result in results),
        errors=tuple(result.text for result in results if result.failed),
        last=f"{turn.action if turn else ''}|{status(Heard(None, tuple(results)))}",
        used=used,
        asked=turn.reply[-CUT:] if turn and not results else "",
    )
