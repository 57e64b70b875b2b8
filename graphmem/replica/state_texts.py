"""The texts and keys of a table's states, by number."""

import json
from collections.abc import Iterable

import numpy as np

from graphmem.replica.names import PackedList, packed_texts, unpacked_texts
from graphmem.values.arrays import Ints
from graphmem.values.graph import UNFINISHED
from graphmem.values.parts import Parts

# Where a keyed state was given a text: the node's position, and 0 as its state or 1 as its next state.
Mention = tuple[int, int]


class StateTexts:
    """The states' texts and keys. A keyed state has the text of its earliest mention, or an empty one."""

    def __init__(self) -> None:
        self.texts: list[str] | PackedList[str] = ["", ""]
        self.keys: dict[int, str] = {}
        self.mentions: dict[int, dict[Mention, str]] = {}
        self.nbytes = 0

    def dump(self) -> Parts:
        mentions = [(state, list(own.items())) for state, own in self.mentions.items()]
        keyed = json.dumps([list(self.keys.items()), mentions, self.nbytes]).encode()
        return packed_texts("texts", self.texts) | {"keyed": np.frombuffer(keyed, np.uint8)}

    def load(self, parts: Parts) -> None:
        keys, mentions, self.nbytes = json.loads(parts["keyed"].tobytes())
        self.texts, self.keys = unpacked_texts("texts", parts), dict(keys)
        self.mentions = {state: {(at, side): text for (at, side), text in own} for state, own in mentions}

    def grow(self, states: int) -> None:
        self.texts.extend([""] * (states - len(self.texts)))

    def add(
        self, states: Ints, texts: list[str | None], keys: list[str | None], positions: list[int], side: int
    ) -> None:
        """Note the texts and keys that the nodes at `positions` give to their states or next states."""
        known, mentioned = self.texts, set()
        for state, text, key, position in zip(states.tolist(), texts, keys, positions, strict=True):
            if state <= UNFINISHED:
                continue
            if key is not None:
                self.nbytes += 170 * (state not in self.keys)
                self.keys[state] = key
                if text:
                    self.mentions.setdefault(state, {})[position, side] = text
                    self.nbytes += 200 + len(text)
                    mentioned.add(state)
            elif text and not known[state]:
                known[state] = text
                self.nbytes += len(text)
        self._choose(mentioned)

    def withdraw(self, states: Ints, positions: Ints, side: int) -> None:
        """Drop the mentions by the nodes at those positions, which are changing or going."""
        placed = zip(states.tolist(), positions.tolist(), strict=True) if self.mentions else ()
        self._choose({state for state, at in placed if self.mentions.get(state, {}).pop((at, side), None)})

    def _choose(self, keyed_states: Iterable[int]) -> None:
        for state in keyed_states:
            mentions = self.mentions[state]
            self.texts[state] = mentions[min(mentions)] if mentions else ""
