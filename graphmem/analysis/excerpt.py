"""The log as an analysis read it, whole or less some rows, with its vectors at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.nearby import Geometry, Nearby
from graphmem.models.negation import Stance
from graphmem.models.plain import PLAIN
from graphmem.models.ranker import NEIGHBOURS_ASKED, Neighbour, Neighbours, unreversed
from graphmem.models.steps import Steps
from graphmem.records.identity import normalized
from graphmem.records.question import Question
from graphmem.replica.core import Core
from graphmem.replica.snapshot import Snapshot
from graphmem.replica.stored_chats import StoredChats
from graphmem.replica.stored_log import Search, StoredLog
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import END


@dataclass(frozen=True, eq=False)
class Material:
    """A policy's log and its plain states' vectors, as an analysis works on them.

    `embedded_actions` grows by the vectors that the store lacked. `embedded_texts` and `searches` save the
    trial of chats from embedding a text, or searching for it, a second time.
    """

    core: Core
    snapshot: Snapshot
    steps: Steps
    geometry: Geometry
    embedded_actions: dict[str, Vectors] = field(default_factory=dict)
    embedded_texts: dict[str, Vectors] = field(default_factory=dict)
    searches: dict[str, Search] = field(default_factory=dict)

    def without(self, rows: Mask) -> "Material":
        """A copy in which those rows do not count, with its values backed up again."""
        steps = replace(self.steps, counted=self.steps.counted & ~rows)
        return replace(self, steps=steps, snapshot=replace(self.snapshot, values=steps.values()))


class Excerpt(StoredLog):
    """The `LogView` of an analysis's material. Only the plain states in `asked` have `neighbours`."""

    def __init__(self, material: Material, asked: Ints | None = None) -> None:
        super().__init__(material.core, material.snapshot)
        self._model = PLAIN  # Never the stored one, which has seen the rows that are left out.
        self._material, self.geometry = material, material.geometry
        vectors, states = material.geometry
        self._acted_in = states[~np.isnan(self.values().ahead[states])]
        self.nearby = Nearby(
            vectors, states[:0] if asked is None else np.intersect1d(states, asked), self._acted_in
        )

    def neighbours(self, question: Question, limit: int = NEIGHBOURS_ASKED) -> Neighbours:
        """The nearest plain states. There are at most `NEIGHBOURS_ASKED`, whatever the `limit`."""
        state = self.snapshot.number(question) or END
        near = self.nearby.of(state, self.settings.min_similarity, limit)
        return unreversed(near, Stance(self.names.label(state)), self.names.label, limit)

    def like_text(self, text: str) -> list[Neighbour]:
        geometry, states = self.geometry, self._acted_in
        if not text.strip() or not len(states):
            return []
        cosines = (geometry.vectors @ self._core.embedding.embed_for_store([normalized(text)])[0])[states]
        order = np.argsort(-cosines, kind="stable")[:NEIGHBOURS_ASKED]
        near = map(Neighbour, states[order].tolist(), cosines[order].tolist())
        return [neighbour for neighbour in near if neighbour.similarity >= self.settings.min_similarity]

    def _embed(self, texts: Sequence[str]) -> list[Vectors]:
        embedded = self._material.embedded_texts
        new = [text for text in texts if text not in embedded]
        embedded.update(zip(new, super()._embed(new), strict=True))
        return [embedded[text] for text in texts]

    def _search_for(self, text: str) -> Search:
        return self._material.searches.setdefault(text, cache(super()._search_for(text)))

    def chats(self) -> StoredChats | None:
        counted = self._material.steps.counted
        return self.derived("chats", lambda: self._chats(counted)) if self.names.may_hold_chats else None

    @property
    def revision(self) -> None:
        return None

    def steps(self) -> Steps:
        return self._material.steps

    def vector(self, question: Question) -> Vectors:
        return np.asarray(self.geometry.vectors[self.snapshot.number(question) or END])

    def state_vectors(self, states: Ints) -> dict[int, Vectors]:
        geometry = self.geometry
        return {state: geometry.vectors[state] for state in states[np.isin(states, geometry.states)].tolist()}

    def embed_actions(self, names: Sequence[str]) -> list[Vectors]:
        embedded = self._material.embedded_actions
        new = [name for name in names if name not in embedded]
        embedded.update(zip(new, super().embed_actions(new), strict=True))
        return [embedded[name] for name in names]
