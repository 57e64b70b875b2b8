"""The tools that an asker could call next, and what past runs and their names say of them."""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np

from graphmem.chats.actions import Deed
from graphmem.chats.chat import CUT, Chat
from graphmem.models.chats.calls import deed_hash, text_hash
from graphmem.models.chats.outcomes.like_turns import LikeTurns
from graphmem.models.chats.outcomes.pool import REMEMBERED, Matrix
from graphmem.models.chats.tokens import name_words
from graphmem.models.model import LogView
from graphmem.values.arrays import Mask

UNKNOWN = -1
_MOST_TOOLS = 200
# A tool that sounds as if it cannot be undone is a guess only where its name fits by this cosine.
_DRASTIC = re.compile(
    r"\b(?:delete|destroy|drop|erase|format|kill|pay|purge|remove|terminate|transfer|wipe)\b"
)
_FITS_WELL = 0.12
_OF_A_RESULT, _SHAKE = 0.75, 0.06
_ID = re.compile(r"\S*\d\S*")


class Tools:
    """Those of the `offered` tools that the asker has not just called.

    By tool: its `names`, its `deed` in the pool or `UNKNOWN`, and whether it `leads_on` to further calls.
    """

    def __init__(self, log: LogView, like: LikeTurns, chat: Chat, offered: Collection[str]) -> None:
        self._log, self._like, self._chat, pool = log, like, chat, like.pool
        self._places = {deed: place for place, deed in enumerate(pool.deeds.tolist())}
        used = {log.names.action_names[action] for action in set(pool.action.tolist())}

        def is_open(tool: str) -> bool:
            # A tool that was used and is no deed is a shell, whose commands are not to be guessed.
            return (
                tool not in used if self.deed_of(tool) == UNKNOWN else not pool.done[-1, self.deed_of(tool)]
            )

        self.names = sorted(filter(is_open, offered))[:_MOST_TOOLS]
        self._words = [" ".join(name_words(tool)) for tool in self.names]
        self.deed = np.array(list(map(self.deed_of, self.names)), np.int64)
        ended = np.where(pool.calls.erred, 0, np.where(pool.is_ending, 1, -1))
        self.leads_on = (np.bincount(pool.deed, ended, len(pool.deeds))[self.deed] < 0) & (
            self.deed != UNKNOWN
        )

    def deed_of(self, tool: str) -> int:
        return self._places.get(deed_hash(Deed((tool,))), UNKNOWN)

    def fit(self, sharpness: float, among: Mask) -> Matrix:
        """How well each name fits the request and the results so far. The best `among` those has 1."""
        cosines = self._shaken - self._shaken.max(where=among, initial=-2)
        return np.asarray(np.exp(sharpness * cosines.clip(max=0)))

    @cached_property
    def may_guess(self) -> Mask:
        is_drastic = np.array([bool(_DRASTIC.search(name)) for name in self._words], bool)
        return np.asarray(~is_drastic | (self._cosines >= _FITS_WELL))

    def best(self, among: Mask, promise: Matrix) -> int | None:
        among = among & self.may_guess
        return int(np.where(among, promise, -np.inf).round(3).argmax()) if among.any() else None

    @cached_property
    def _cosines(self) -> Matrix:
        """Of each name with the request, and with the unusual results so far."""
        pool, context = self._like.pool, np.array(self._like.request)
        unusual = (pool.seen[-1] * self._like.relevant * (1 - pool.share)) @ pool.by_source
        for turn, heard in zip(
            self._chat.turns[-REMEMBERED:], self._chat.heard[1:][-REMEMBERED:], strict=True
        ):
            if (deed := self.deed_of(turn.action)) != UNKNOWN and unusual[deed] > 0.1 and heard.results:
                result = _ID.sub("", heard.results[-1].text[:CUT])
                context += _OF_A_RESULT * min(2 * unusual[deed], 1) * self._log.text_vector(result)
        return np.asarray(self._log.name_vectors(self._words) @ context)

    @cached_property
    def _shaken(self) -> Matrix:
        """An agent may keep ignoring one guess. So each run shakes the order, alike in every process."""
        pool = self._like.pool
        draws = [text_hash(f"{pool.episodes.size} {pool.rows.size} {name}") for name in self._words]
        return np.asarray(self._cosines + _SHAKE * np.array(draws) / 2**32)
