"""What each turn did and what it had just heard, as numbers that compare quickly."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from graphmem.chats.actions import Deed
from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.chats.results import did_not_run, is_error
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import words
from graphmem.values.arrays import Ints, Mask

MOST_WORDS, MOST_SETTINGS = 32, 3
_LONGEST_SETTING = 30
_READ = 120
# What `written` has for any command.
COMMAND = 1


class Calls(NamedTuple):
    """Some turns, by hashes in which 0 stands for none.

    `deed` is of a turn's tools, or of the programs that it ran. `settings` has pairs of the name and value of
    a short argument that the turn's state does not show. `written` is of the agent's own words
    beyond those: a command, a long argument or a reply. A call `erred` if it gave an error, and was
    `stopped` if it did not run. `heard` has the words that came just before the turn, and `after_error` says
    whether those were an error's. `message` is of the user's latest message, and `project` of the chat's.
    """

    deed: NDArray[np.uint32]
    settings: NDArray[np.uint16]
    written: NDArray[np.uint32]
    erred: Mask
    stopped: Mask
    heard: NDArray[np.uint16]
    after_error: Mask
    message: NDArray[np.uint32]
    project: NDArray[np.uint32]

    @classmethod
    def empty(cls, size: int) -> "Calls":
        return cls(
            deed=np.zeros(size, np.uint32),
            settings=np.zeros((size, MOST_SETTINGS, 2), np.uint16),
            written=np.zeros(size, np.uint32),
            erred=np.zeros(size, bool),
            stopped=np.zeros(size, bool),
            heard=np.zeros((size, MOST_WORDS), np.uint16),
            after_error=np.zeros(size, bool),
            message=np.zeros(size, np.uint32),
            project=np.zeros(size, np.uint32),
        )

    @classmethod
    def ending(cls, chat: Chat, turns: int) -> "Calls":
        """A chat's last few turns, and then the one that is to come."""
        places = range(max(len(chat.turns) - turns, 0), len(chat.turns) + 1)
        calls = cls.empty(len(places))
        for at, place in enumerate(places):
            turn = chat.turns[place] if place < len(chat.turns) else None
            heard = chat.heard[place]
            state = Heard(chat.request).then(heard).state()
            calls.write(at, Situation.after(None, heard, heard.user or ""), turn, None, state)
        return calls

    @property
    def nbytes(self) -> int:
        return sum(np.asarray(column).nbytes for column in self)

    def write(self, at: int, before: Situation, turn: Turn | None, after: Heard | None, state: str) -> None:
        """Note a turn, with the situation `before` it and what was heard `after` it."""
        text, self.message[at] = (
            " ".join(before.errors or before.results or [before.user]),
            text_hash(before.user),
        )
        distinct = dict.fromkeys(words(text))
        distinct.pop("#", None)
        heard = [crc32(word.encode()) % 0xFFFF + 1 for word in islice(distinct, MOST_WORDS)]
        self.heard[at], self.after_error[at] = heard + [0] * (MOST_WORDS - len(heard)), bool(before.errors)
        self.erred[at] = after is not None and any(map(is_error, after.results))
        self.stopped[at] = after is not None and any(map(did_not_run, after.results))
        self.deed[at], self.settings[at] = 0, 0
        if turn is not None:
            deed = Deed.of(turn)
            self.deed[at] = deed_hash(deed)
            self.written[at] = (
                COMMAND if deed.is_command else text_hash(" ".join(words(_own_words(turn, state))))
            )
            for place, pair in zip(range(MOST_SETTINGS), _settings(turn, deed, state), strict=False):
                self.settings[at, place] = pair

    def take(self, rows: Ints | slice) -> "Calls":
        return Calls._make(each[rows] if isinstance(rows, slice) else each.take(rows, 0) for each in self)

    def then(self, later: "Calls") -> "Calls":
        return Calls._make(
            np.concatenate([getattr(self, name), getattr(later, name)]) for name in self._fields
        )


def have_written(written: NDArray[np.uint32], starts: Ints) -> Mask:
    """For each run of turns, whether its agent wrote anything but a formula that many of the runs share."""
    texts, place, counts = np.unique(written, return_inverse=True, return_counts=True)
    is_formula = (texts == 0) | ((texts != COMMAND) & (counts >= max((len(starts) - 1) / 20, 2)))
    return np.logical_or.reduceat(~is_formula[place], starts[:-1])


def deed_hash(deed: Deed) -> int:
    return text_hash(f"{deed.is_command} {deed.names}")


def text_hash(text: str) -> int:
    """A hash that is the same in every process. It is 0 for the empty text."""
    return crc32(text.encode())


def short_hash(text: str) -> int:
    return text_hash(text) % 0xFFFF + 1


def _own_words(turn: Turn, state: str) -> str:
    given = (call.arguments for call in turn.calls if call.arguments)
    texts = (str(value) for each in given for value in (each.values() if isinstance(each, dict) else [each]))
    own = [text[:_READ] for text in texts if len(text) > _LONGEST_SETTING and text not in state]
    return " ".join([*own, turn.reply[:_READ] if len(turn.reply) > _LONGEST_SETTING else ""])


def _settings(turn: Turn, deed: Deed, state: str) -> Iterator[tuple[int, int]]:
    """A value that the agent copied from the user or from a result was no choice of its own."""
    arguments = turn.calls[0].arguments if len(turn.calls) == 1 and not deed.is_command else None
    for name, value in sorted(arguments.items()) if isinstance(arguments, dict) else ():
        is_short = isinstance(value, str | int) and 0 < len(str(value)) <= _LONGEST_SETTING
        if is_short and (isinstance(value, bool) or str(value).lower() not in state.lower()):
            yield short_hash(name), short_hash(str(value))
