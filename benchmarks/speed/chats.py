"""Chats of ten turns over hundreds of tools, in which each turn hears one text of a corpus."""

import json
import random
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from graphmem import Step, steps_from_messages
from graphmem.config import DEFAULT_MODEL
from graphmem.embedders.models import load_model
from graphmem.embedders.protocol import Vectors

TURNS = 10
TOOLS = [f"tool_{number}" for number in range(300)]
_REPLIES_AT = (3, 6, 9)


class Chat(NamedTuple):
    """A made-up chat, in which turn i is message 2i + 1."""

    id: str
    messages: list[dict[str, Any]]
    rating: float

    def steps(self, *, rated: bool = True) -> list[Step]:
        steps = steps_from_messages(self.messages, self.rating, episode=self.id)
        if not rated:
            steps[-1] = replace(steps[-1], reward=0.0, terminated=False)
        return steps


def chats(texts: Sequence[str], name: str) -> list[Chat]:
    """Chats that hear those texts. A text's longest words pick the right tool, and two slips fail a chat."""
    draw, found = random.Random(name), []
    for start in range(0, len(texts) - TURNS + 1, TURNS):
        messages: list[dict[str, Any]] = []
        slips = 0
        for turn, text in enumerate(texts[start : start + TURNS]):
            is_result = bool(messages) and "tool_calls" in messages[-1]
            messages.append({"role": "tool" if is_result else "user", "content": text})
            words = sorted(re.findall(r"\w+", text), key=len)[-2:]
            if turn in _REPLIES_AT:
                messages.append({"role": "assistant", "content": f"I looked into the {words[0]}."})
                continue
            usual = TOOLS[zlib.crc32(" ".join(words).encode()) % len(TOOLS)]
            tool = usual if draw.random() < 0.8 else draw.choice(TOOLS)
            slips += tool != usual
            call = {"name": tool, "arguments": json.dumps({"about": words[0], "id": draw.randrange(10**6)})}
            messages.append({"role": "assistant", "tool_calls": [{"function": call}]})
        found.append(Chat(f"{name} {start // TURNS}", messages, float(slips < 2)))
    return found


class SummedEmbedder:
    """A quick embedder for loading: a turn's vector is the sum of the real ones of the texts it heard."""

    def __init__(self, texts: list[str], vectors: Vectors) -> None:
        self._of = dict(zip(texts, vectors, strict=True))

    def embed_batch(self, texts: list[str]) -> Vectors:
        return np.array([self._embed(text) for text in texts])

    def _embed(self, text: str) -> Vectors:
        heard = (re.sub("^(User|Tool result): ", "", line) for line in text.split("\n"))
        parts = [self._of[each] for each in heard if each in self._of]
        return np.sum(parts, axis=0) if parts else load_model(DEFAULT_MODEL).embed_batch([text])[0]
