"""A copy of a table's columns, to work on without holding up the policy's readers."""

from dataclasses import dataclass

import numpy as np

from graphmem.records import PolicySettings
from graphmem.values.arrays import Ints, Mask
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import Log, build_graph
from graphmem.values.lookahead import nothing_ahead


@dataclass(frozen=True, kw_only=True, eq=False)
class Steps:
    """`states` is the number of state numbers in use."""

    log: Log
    counted: Mask
    position: Ints
    episode: Ints
    offer: Ints
    ended: Mask
    states: int
    settings: PolicySettings

    @property
    def nbytes(self) -> int:
        return 66 * len(self.counted) + 2 * self.log.link_source.nbytes

    def values(self, *, observed: bool = False) -> Values:
        graph = build_graph(self.log, np.flatnonzero(self.counted), self.settings.half_life)
        return back_up(graph, nothing_ahead(self.states), self.settings.discount, observed=observed)

    def has_values_of(self, other: "Steps") -> bool:
        return (
            self.settings == other.settings
            and np.array_equal(self.counted, other.counted)
            and all(map(np.array_equal, vars(self.log).values(), vars(other.log).values()))
        )
