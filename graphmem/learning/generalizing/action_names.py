"""Guessing at actions that were never tried, from their names."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.engine.runtime.core import Core
from graphmem.identity import action_id
from graphmem.learning.generalizing.generalizer import Prior, Priors, prior_by_name
from graphmem.store.documents import VectorKey

# A policy with more actions than this writes them as free text, and its rarest teach nothing.
_MOST_COMPARED = 5000
_REMEMBERED = 10_000


class ActionNames:
    def __init__(self, core: Core, policy: str, priors: Priors, min_similarity: float) -> None:
        # Not the core itself, which would keep alive the table that this is cached under.
        self._store, self._embedding = core.store, core.embedding
        self._policy, self._least = policy, min_similarity
        self._tried = list(priors.of)[:_MOST_COMPARED]
        self._priors = [priors.of[name] for name in self._tried]
        self._guessed: dict[str, Prior | None] = {}

    def guess(self, names: list[str]) -> Mapping[str, Prior]:
        guessed = self._guessed = self._guessed if len(self._guessed) < _REMEMBERED else {}
        if new := [name for name in names if name not in guessed]:
            for name, vector in zip(new, self._embed(new), strict=True):
                guessed[name] = prior_by_name(vector, self._matrix, self._priors, self._least)
        return {name: prior for name in names if (prior := guessed[name])}

    def unstored(self) -> dict[VectorKey, Vectors]:
        """The tried actions' vectors that the store lacks."""
        stored = set(self._store.vectors(self._policy, "action")[0])
        names = {id: name for name in self._tried if (id := action_id(self._policy, name)) not in stored}
        return dict(zip((("action", id) for id in names), self._embed(list(names.values())), strict=True))

    @cached_property
    def _matrix(self) -> Vectors:
        """A delete drops an action's vector even if other steps took it too, so some may need embedding."""
        found = dict(zip(*self._store.vectors(self._policy, "action"), strict=True))
        ids = [action_id(self._policy, name) for name in self._tried]
        missing = {id: name for id, name in zip(ids, self._tried, strict=True) if id not in found}
        found.update(zip(missing, self._embed(list(missing.values())), strict=True))
        return np.array([found[id] for id in ids], np.float32)

    def _embed(self, names: list[str]) -> list[Vectors]:
        return self._embedding.embed_for_store([name.replace("_", " ") for name in names])
