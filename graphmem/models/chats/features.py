"""A whole run as the judge sees it: six bags of tokens."""

import json
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.chats.chat import CUT, Chat, Heard
from graphmem.chats.parts import Call
from graphmem.chats.results import gist
from graphmem.models.chats.situation import status
from graphmem.models.chats.tokens import hashed, words
from graphmem.values import arrays

SEPARATOR = "\x1f"
ERROR = "<error>"
WHOLE = 255

_RESULT_CUT, _ARGUMENT_CUT, _REPLY_CUT = 150, 300, 1000
# Past this, a bag keeps its lowest hashes: a sample that is the same in every run.
_LARGEST_BAG = 250
_LONGEST_REACH = 16


class Bag(IntEnum):
    """The kinds of token that a run is described by."""

    MOVES = 0  # A tool's name, or: last action, status, action.
    ARGUMENTS = 1  # Tool, argument, value.
    ARGUMENT_WORDS = 2  # Tool, word.
    REPLIES = 3
    RESULTS = 4
    REQUEST = 5


class Run(NamedTuple):
    """A run's `tokens`, each with its bag and the turn in which it first came, counted from 1.

    `reach` is the number of turns of a run that is plainly not over, and else `WHOLE`. `said` has all the
    user's words, ids too, which tell its task.
    """

    tokens: NDArray[np.uint32]
    bags: NDArray[np.uint8]
    turns: NDArray[np.uint8]
    reach: int
    said: NDArray[np.uint32]

    def request(self) -> "Run":
        """The run with only the tokens of its request."""
        kept = self.bags == Bag.REQUEST
        return Run(self.tokens[kept], self.bags[kept], self.turns[kept], WHOLE, self.said)


def named_tokens(chat: Chat) -> list[dict[str, int]]:
    """For each bag, its tokens in words, and when they first came."""
    bags: list[dict[str, int]] = [{} for _ in Bag]
    for turn, bag, names in reversed(list(_tokens(chat))):
        bags[bag].update(dict.fromkeys(names, min(turn, WHOLE)))
    return bags


def run_of(chat: Chat) -> Run:
    # A token's bag, hash and turn make one number, so that one sort finds where each token first came.
    codes, labels, sizes = list[int](), list[int](), list[int]()
    for turn, bag, names in _tokens(chat):
        codes += hashed(names, bag)
        labels.append(bag << 40 | min(turn, WHOLE))
        sizes.append(len(names))
    keys = np.array(codes, np.int64) << 8 | np.array(labels, np.int64).repeat(sizes)
    keys.sort()
    keys = keys[arrays.runs_of(keys >> 8)[:-1]]
    bags = keys >> 40
    keys = keys[np.arange(len(keys)) - bags.searchsorted(bags) < _LARGEST_BAG]
    is_open = 0 < len(chat.turns) <= _LONGEST_REACH and bool(chat.turns[-1].calls)
    columns = (keys >> 8).astype(np.uint32), (keys >> 40).astype(np.uint8), keys.astype(np.uint8)
    return Run(*columns, len(chat.turns) if is_open else WHOLE, user_words(chat))


def user_words(chat: Chat) -> NDArray[np.uint32]:
    """The hashes of the words in all of the user's messages, up to a bag's size."""
    said = re.findall(r"\w+", " ".join((heard.user or "")[:CUT] for heard in chat.heard).lower())
    return np.array(sorted(set(hashed(said)))[:_LARGEST_BAG], np.uint32)


def arguments_of(call: Call) -> dict[str, str]:
    """A call's arguments as short texts, by name."""
    given = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    texts = {
        n: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False, sort_keys=True)
        for n, v in given.items()
    }
    return {name: text[:_ARGUMENT_CUT] for name, text in texts.items()}


def _tokens(chat: Chat) -> Iterator[tuple[int, Bag, list[str]]]:
    yield 0, Bag.REQUEST, words(chat.request)
    last, before = "", "user"
    for number, (turn, heard) in enumerate(zip(chat.turns, chat.heard[1:], strict=True), 1):
        yield number, Bag.MOVES, [SEPARATOR.join([last, before, turn.action]), *(c.name for c in turn.calls)]
        for call in turn.calls:
            for name, value in arguments_of(call).items():
                yield number, Bag.ARGUMENTS, [SEPARATOR.join([call.name, name, value])]
                yield number, Bag.ARGUMENT_WORDS, [f"{call.name}{SEPARATOR}{word}" for word in words(value)]
        yield number, Bag.REPLIES, words(turn.reply[:_REPLY_CUT])
        results = tuple(map(gist, heard.results))
        for result in results:
            yield number, Bag.RESULTS, words(result.text[:_RESULT_CUT]) + [ERROR] * bool(result.failed)
        last, before = turn.action, status(Heard(None, results))
