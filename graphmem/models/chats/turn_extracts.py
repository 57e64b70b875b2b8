"""Turns as the numbers that `TurnIndex` is made of."""

from collections.abc import Container, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from graphmem.chats.chat import Heard
from graphmem.models import negation
from graphmem.models.chats.calls import Calls, text_hash
from graphmem.models.chats.postings import Tokens
from graphmem.models.chats.situation import Situation
from graphmem.models.chats.tokens import hashed, tokens
from graphmem.models.extracts import Extracted, Extractor, Prelude, Reading, joined

USERS, RESULTS, REPLIES = range(3)
# A turn's texts, and the family of sets that each is in. `line` is the result in the turn's state.
TEXTS = {"user": USERS, "results": RESULTS, "errors": RESULTS, "line": RESULTS, "asked": REPLIES}
NO_KEY = 0

_CALLS = [
    (name, each.dtype.newbyteorder("<"), each.shape[1:]) for name, each in Calls.empty(0)._asdict().items()
]
_TURN = np.dtype([("keys", "<i8", (len(TEXTS),)), ("last", "<u4"), *_CALLS])
_SET = np.dtype([("key", "<i8"), ("family", "u1"), ("tokens", "<u4"), ("denied", "<u4")])


class TurnNumbers(NamedTuple):
    """Some `turns`, each with a key for each of its `TEXTS`, a hash of its `last` action, and its `Calls`.

    `sets` has those texts by their keys, with how many of the `tokens` and of the `denied` words are theirs.
    """

    turns: NDArray[Any]
    sets: NDArray[Any]
    tokens: Tokens
    denied: Tokens

    @classmethod
    def of(cls, preludes: Sequence[Prelude], known: Container[int] = ()) -> "TurnNumbers":
        """It leaves out the sets whose keys are `known`."""
        turns, keys = np.zeros(len(preludes), _TURN), dict[tuple[int, tuple[str, ...]], int]()
        calls, own_keys, lasts = _calls_in(turns), list[list[int]](), list[int]()
        for at, (state, previous, heard, turn, after, project) in enumerate(preludes):
            before = Situation.after(previous, heard, Heard.in_state(state).then(heard).user or "")
            line, asked = Situation.of_text(state).results, (before.asked,) if before.asked else ()
            texts = list(zip(TEXTS.values(), [(before.user,), before.results, before.errors, line, asked]))  # noqa: B905
            keys |= {each: key_of(*each) for each in texts if each not in keys}
            own_keys.append([keys[each] for each in texts])
            lasts.append(text_hash(before.last or ""))
            calls.write(at, before, turn, after, state)
            calls.project[at] = text_hash(project or "")
        if preludes:
            turns["keys"], turns["last"] = own_keys, lasts
        sets, found, denied = list[tuple[int, ...]](), list[int](), list[int]()
        for (family, own), key in keys.items():
            if key != NO_KEY and key not in known:
                words = tokens(*own)
                denials = () if family == REPLIES else hashed(negation.denied("\n".join(own)))
                sets.append((key, family, len(words), len(denials)))
                found += words
                denied += denials
        return cls(turns, np.array(sets, _SET), np.array(found, "<u4"), np.array(denied, "<u4"))

    @classmethod
    def of_extracts(cls, extracts: Sequence[Extracted]) -> "TurnNumbers":
        kinds: list[DTypeLike] = [_TURN, _SET, "<u4", "<u4"]
        return cls(*(joined(extracts, at, kind) for at, kind in enumerate(kinds)))

    @property
    def calls(self) -> Calls:
        return _calls_in(self.turns)


def key_of(family: int, texts: tuple[str, ...]) -> int:
    """A key that is the same in every process. No texts have `NO_KEY`."""
    if not texts:
        return NO_KEY
    digest = blake2b(f"{family} {len(texts)} {chr(0).join(texts)}".encode(errors="replace"), digest_size=8)
    return int.from_bytes(digest.digest(), "little", signed=True)


def _calls_in(turns: NDArray[Any]) -> Calls:
    return Calls._make(turns[name] for name in Calls._fields)


def _parts_of(chat: Reading) -> list[bytes]:
    return [part.tobytes() for part in TurnNumbers.of(chat.preludes())]


TURNS = Extractor("turns", 1, _parts_of)
