"""The log as an analysis read it, whole or less some rows, with its vectors at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.engine.runtime.stored_chats import StoredChats
from graphmem.engine.runtime.stored_log import StoredLog
from graphmem.identity import normalized
from graphmem.learning.model import Learner
from graphmem.learning.nearby import Geometry, Nearby, nearest
from graphmem.learning.plain import PLAIN
from graphmem.learning.ranking import NEIGHBOURS_ASKED, Neighbour
from graphmem.learning.steps import Steps
from graphmem.question import Question
from graphmem.values.arrays import Ints, Mask
from graphmem.values.graph import END


@dataclass(frozen=True, eq=False)
class Material:
    """What an analysis works on. `embedded_actions` grows by the vectors that the store lacked."""

    core: Core
    snapshot: Snapshot
    steps: Steps
    geometry: Geometry
    embedded_actions: dict[str, Vectors] = field(default_factory=dict)

    def without(self, rows: Mask) -> "Material":
        steps = replace(self.steps, counted=self.steps.counted & ~rows)
        return replace(self, steps=steps, snapshot=replace(self.snapshot, values=steps.values()))


class Excerpt(StoredLog):
    """Only its sources differ from a served log's. It can be asked about the states in `asked`."""

    def __init__(self, material: Material, asked: Ints | None = None) -> None:
        super().__init__(material.core, material.snapshot)
        self._model = PLAIN  # Never the stored one, which has seen the rows that are left out.
        self._material, geometry = material, material.geometry
        states = geometry.states[:0] if asked is None else geometry.states[np.isin(geometry.states, asked)]
        lists = Nearby.empty(states, NEIGHBOURS_ASKED)
        self._lists = nearest(geometry.vectors, lists, geometry.acted_in(self.values()))
        self._place = {state: place for place, state in enumerate(states.tolist())}
        self._last: tuple[int, list[Neighbour]] = END, []

    def learn(self, learner: Learner) -> None:
        """From here on, that learner's model of this very excerpt answers."""
        self._model = learner.learn(self)

    def nearest_to(self, state: int) -> list[Neighbour]:
        """However unlike they are."""
        if (place := self._place.get(state)) is None:
            return []
        if self._last[0] != state:  # The trial asks for a baseline, and then the model does.
            near, similarity = self._lists.near[place], self._lists.similarity[place]
            order = np.argsort(-similarity, kind="stable")[: np.count_nonzero(near)]
            self._last = state, list(map(Neighbour, near[order].tolist(), similarity[order].tolist()))
        return self._last[1]

    def neighbours(self, question: Question) -> list[Neighbour]:
        near = self.nearest_to(self.snapshot.number(question) or END)
        return [neighbour for neighbour in near if neighbour.similarity >= self.settings.min_similarity]

    def like_text(self, text: str) -> list[Neighbour]:
        geometry = self._material.geometry
        states = geometry.acted_in(self.values())
        if not text.strip() or not len(states):
            return []
        cosines = (geometry.vectors @ self._core.embedding.embed_for_store([normalized(text)])[0])[states]
        order = np.argsort(-cosines, kind="stable")[:NEIGHBOURS_ASKED]
        near = map(Neighbour, states[order].tolist(), cosines[order].tolist())
        return [neighbour for neighbour in near if neighbour.similarity >= self.settings.min_similarity]

    def chats(self) -> StoredChats | None:
        counted = self._material.steps.counted
        return self.derived("chats", lambda: self._chats(counted)) if self.names.may_hold_chats else None

    def steps(self, *, before: int) -> Steps:
        """Its models are learned from all of them."""
        return self._material.steps

    def vector(self, question: Question) -> Vectors:
        return np.asarray(self._material.geometry.vectors[self.snapshot.number(question) or END])

    def state_vectors(self, states: Ints) -> dict[int, Vectors]:
        geometry = self._material.geometry
        return {state: geometry.vectors[state] for state in states[np.isin(states, geometry.states)].tolist()}

    def embed_actions(self, names: Sequence[str]) -> list[Vectors]:
        embedded = self._material.embedded_actions
        new = [name for name in names if name not in embedded]
        embedded.update(zip(new, super().embed_actions(new), strict=True))
        return [embedded[name] for name in names]
