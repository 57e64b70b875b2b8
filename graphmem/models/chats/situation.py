"""What an agent has before it at one turn."""

from collections.abc import Iterable
from typing import NamedTuple

from graphmem.chats.chat import CUT, USER, Chat, Heard, Turn, tools_of
from graphmem.chats.results import gist, is_empty, is_error


class Situation(NamedTuple):
    """What an agent has before it at one turn, starting with the `user`'s latest message.

    `results` are the gists of those since the last turn, and `errors` those of them that went wrong.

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
        """The situation that a state's text tells.

        If the text is no chat's, its first line stands for the message, and the rest for a result.
        """
        heard = Heard.in_state(text)
        if not text.startswith(USER):
            first = text[:CUT].partition("\n")[0]
            rest = text[len(first) :].strip()
            return cls(first, (f"{rest[:CUT]} {rest[CUT:][-CUT:]}",) if rest else ())
        return cls((heard.user or "")[:CUT], tuple(result.text[:CUT] for result in heard.results))

    @classmethod
    def of_chat(cls, chat: Chat) -> "Situation":
        """The situation after a chat's last message."""
        user = next((heard.user for heard in reversed(chat.heard) if heard.user is not None), "")
        situation = cls.after(chat.turns[-1] if chat.turns else None, chat.heard[len(chat.turns)], user)
        return situation.having_used(turn.action for turn in chat.turns)

    @classmethod
    def after(cls, turn: Turn | None, heard: Heard, user: str) -> "Situation":
        """The situation once `heard` has followed `turn`, with no tools used. `user` is the last message."""
        results = [gist(result) for result in heard.results]
        return cls(
            user=user[:CUT],
            results=tuple(result.text for result in results),
            errors=tuple(result.text for result in results if result.failed),
            last=f"{turn.action if turn else ''}|{status(Heard(None, tuple(results)))}",
            asked=turn.reply[-CUT:] if turn and not results else "",
        )

    def having_used(self, actions: Iterable[str]) -> "Situation":
        """A copy in which the tools of those actions have been used too."""
        return self._replace(used=with_tools(self.used, actions))


def with_tools(tools: tuple[str, ...], actions: Iterable[str]) -> tuple[str, ...]:
    """Those tools and the ones that the actions call, in order of their names."""
    return tuple(sorted({*tools, *(tool for action in actions for tool in tools_of(action))}))


def status(heard: Heard) -> str:
    """How a turn went, by what followed it: "error", "empty", "ok", or "user" if there was no result."""
    if any(map(is_error, heard.results)):
        return "error"
    return "user" if not heard.results else "empty" if all(map(is_empty, heard.results)) else "ok"
