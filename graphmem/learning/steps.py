"""A copy of a table's columns, to work on without holding up the policy's readers."""

from dataclasses import dataclass

import numpy as np

from graphmem.engine.runtime.table import Table
from graphmem.records import PolicySettings
from graphmem.values.arrays import Ints, Mask
from graphmem.values.backup import Values, back_up
from graphmem.values.graph import Log, build_graph
from graphmem.values.lookahead import nothing_ahead

_OF_ROWS = ("state", "action", "reward", "next", "time")


@dataclass(frozen=True, kw_only=True, eq=False)
class Steps:
    """`states` is the number of state numbers in use."""

    log: Log
    counted: Mask
    position: Ints
    episode: Ints
    offer: Ints
    states: int
    settings: PolicySettings

    @classmethod
    def of(cls, table: Table, settings: PolicySettings, *, before: int) -> "Steps":
        """The rows before a position. Call it while holding the view."""
        size, log = int(table.rows["position"].searchsorted(before)), table.log()
        inside = (log.link_source < size) & (log.link_target < size)
        return cls(
            log=Log(
                **{name: getattr(log, name)[:size].copy() for name in _OF_ROWS},
                link_source=log.link_source[inside],
                link_target=log.link_target[inside],
            ),
            counted=table.counted(settings.finished_only)[:size],
            **{name: table.rows[name][:size].copy() for name in ("position", "episode", "offer")},
            states=len(table.states),
            settings=settings,
        )

    def values(self, without: Mask | None = None) -> Values:
        rows = np.flatnonzero(self.counted if without is None else self.counted & ~without)
        graph = build_graph(self.log, rows, self.settings.half_life)
        return back_up(graph, nothing_ahead(self.states), self.settings.discount)

    def has_values_of(self, other: "Steps") -> bool:
        return (
            self.settings == other.settings
            and np.array_equal(self.counted, other.counted)
            and all(map(np.array_equal, vars(self.log).values(), vars(other.log).values()))
        )
