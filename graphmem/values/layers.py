"""A large graph with a small patch on top, so that a write costs what it changed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.graph import Graph

# Past this many outcomes, copying the patch at each write costs more than folding it in now and then.
MAX_PATCH = 10_000


@dataclass(frozen=True, eq=False)
class LayeredGraph:
    """A `base` graph in which some states are overridden by a small `patch`.

    `patched` lists those states in ascending order. One that is not in `patch` has been removed.
    """

    base: Graph
    patch: Graph
    patched: Ints

    @classmethod
    def of(cls, graph: Graph) -> "LayeredGraph":
        nothing = np.empty(0, np.int64)
        return cls(graph, graph.take(nothing), nothing)

    @cached_property
    def whole(self) -> Graph:
        return self.base.replacing(self.patched, self.patch) if len(self.patched) else self.base

    def replacing(self, states: Ints, replacement: Graph) -> "LayeredGraph":
        patched = arrays.distinct(np.concatenate([self.patched, states]))
        layered = LayeredGraph(self.base, self.patch.replacing(states, replacement), patched)
        return layered if len(layered.patch.next) <= MAX_PATCH else LayeredGraph.of(layered.whole)

    def select(self, states: Ints) -> Graph:
        """The subgraph of those `states` that were acted in. Its states come in no particular order."""
        if not len(self.patched):
            return self.base.select(states)
        is_patched = arrays.find(self.patched, states)[1]
        if not is_patched.any():
            return self.base.select(states)
        return self.base.select(states[~is_patched]) + self.patch.select(states[is_patched])

    def sources(self, states: Ints) -> Ints:
        """The states that lead to any of `states`, in ascending order."""
        below = self.base.sources.of(states)
        below = below[~arrays.find(self.patched, below)[1]]
        return arrays.distinct(np.concatenate([below, self.patch.scanned_sources(states)]))
