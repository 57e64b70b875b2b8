"""Masks stored text for quoting, so that a quote has only the words that its reader may see."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from graphmem.chats.actions import Deed
from graphmem.chats.chat import ARGUMENTS, Turn, is_list_of_calls
from graphmem.chats.commands import command_of, names_in
from graphmem.chats.credentials import HIDDEN, Credentials
from graphmem.chats.identifiers import without_identifiers
from graphmem.chats.words import WORD, words_in

GAP = "…"
# No quote is longer.
QUOTED = 2000

_GAPS = re.compile(rf"{GAP}(?:[ ,]*{GAP})+")
_SENTENCE = re.compile(r"(?:\b[A-Z]?[a-z']+,? ){4}[A-Z]?[a-z']+\b")
_ARGUMENT = re.compile(r"[A-Za-z_$-][\w-]{0,60}", re.ASCII)
_STATE_LABELS = ("user", "tool", "result")


@dataclass(frozen=True, kw_only=True)
class Mask:
    """Hides the credentials in one run's texts, and the words that the reader may not see.

    `allows` is asked about each word, in lower case; `None` allows them all. `own` is the reader's own chat,
    in lower case. `names_no_user` marks a planner's run that names no user, whose states lose only their ids.
    """

    credentials: Credentials
    allows: Callable[[str], bool] | None = None
    own: str = ""
    names_no_user: bool = False

    def text(self, text: str, names: Collection[str] = ()) -> str:
        """The text with a gap in place of each word that is neither allowed nor among `names`.

        >>> mask = Mask(credentials=Credentials(), allows={"cancel", "for"}.__contains__)
        >>> mask.text("Cancel A7 for Mia Li")
        'Cancel … for …'
        """
        text, allows = self.credentials.text(text[: 2 * QUOTED])[:QUOTED], self.allows
        if allows is None:
            return text

        def shown(match: re.Match[str]) -> str:
            word = match[0].lower()
            return match[0] if word in names or allows(word) else GAP

        return _GAPS.sub(GAP, HIDDEN.join(WORD.sub(shown, piece) for piece in text.split(HIDDEN)))

    def prose(self, text: str, names: Collection[str] = ()) -> str:
        """The text with gaps for hidden words, or a single gap if fewer than half of its words are left."""
        shown = self.text(text, names)
        is_readable = GAP not in shown or 2 * len(words_in(shown)) >= len(words_in(text[:QUOTED]))
        return shown if is_readable else GAP

    def state(self, text: str) -> str:
        if self.allows and self.names_no_user:
            return without_identifiers(self.credentials.text(text[: 2 * QUOTED])[:QUOTED], self.own)
        return self.prose(text, _STATE_LABELS if text.startswith("User:") else ())

    def reply(self, text: str) -> str:
        """An agent's reply if the reader may see every word, as its own user may; otherwise a gap."""
        return GAP if self.allows else self.text(text)

    def command(self, command: str) -> str:
        return self.text(command, _names(command))

    def arguments(self, arguments: Any, action: str) -> Any:
        """Mask the values of a call's arguments, or those of the parallel calls of `action`. Names stay."""
        if is_list_of_calls(arguments) and all(str(call["name"]) in action for call in arguments):
            return [call | {ARGUMENTS: self.arguments(call[ARGUMENTS], "")} for call in arguments]
        return self._data(self.credentials.data(arguments), are_names=True)

    def deed(self, deed: Deed, turn: Turn) -> Deed:
        """Mask the names in one of the turn's deeds.

        A word that was only mistaken for a program is dropped.
        """
        if not deed.is_command:
            return deed._replace(names=tuple(map(Credentials().text, deed.names)))
        names = {name for call in turn.calls for name in _names(command_of(call) or "")}
        shown = (takewhile(lambda word: GAP not in word, self.text(n, names).split()) for n in deed.names)
        return deed._replace(names=tuple(dict.fromkeys(filter(None, map(" ".join, shown)))))

    def _data(self, data: Any, *, are_names: bool = False) -> Any:
        """Mask the keys and values of JSON data. With `are_names`, top-level keys stay as arguments' names.

        Deeper keys are always masked, since they may be data, such as a person's name.
        """
        if isinstance(data, dict):
            return {
                key if are_names and _ARGUMENT.fullmatch(key) else self.prose(key): self._data(value)
                for key, value in data.items()
            }
        if isinstance(data, list):
            return list(map(self._data, data))
        if self.allows is None or data is None or isinstance(data, bool):
            return data
        text = str(data)
        # An agent also writes to people through its tools.
        if _SENTENCE.search(text[:QUOTED]) and text.lower() not in self.own:
            return GAP
        return data if (shown := self.prose(text)) == text else shown


def _names(command: str) -> set[str]:
    return {word for name in names_in(command) for word in words_in(name)}
