"""The graph on which routes are sought and causes traced. It also has the states where episodes ended."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from graphmem.models.model import Chart
from graphmem.replica.stored_log import StoredLog
from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.condensed_graph import condensed
from graphmem.values.graph import END, FIRST_STATE, Graph, build_graph

if TYPE_CHECKING:
    from graphmem.values.routes import Roads


class RoadMap:
    """A chart's graph, less its barred pairs.

    Nothing follows an episode's end, so the state where it ended is a node apart: its number plus `size`.
    """

    def __init__(self, log: StoredLog, chart: Chart) -> None:
        self.chart, self.size = chart, len(chart.recorded.ahead)
        graph, endings = chart.recorded.graph.whole, log.snapshot.revision.endings
        if endings.any():
            steps, leaders = log.steps(), chart.nodes(np.arange(self.size))
            ending = replace(
                steps.log, next=np.where(endings >= FIRST_STATE, endings + self.size, steps.log.next)
            )
            nodes, rows = np.append(leaders, leaders + self.size), np.flatnonzero(steps.counted)
            graph = build_graph(ending, rows, log.settings.half_life, nodes)
            graph = graph if chart.leaders is None else condensed(graph)
        if barriers := log.barriers:
            barriers = barriers if chart.leaders is None else barriers.pooled(chart.leaders)
            barriers = barriers._replace(states=np.append(barriers.states, barriers.states + self.size))
            graph = graph.only(np.flatnonzero(~barriers.bar(graph)))
        self.graph: Graph = graph

    def nodes(self, states: Ints) -> Ints:
        """The nodes at which one is in any of those states, in ascending order."""
        nodes = arrays.distinct(self.chart.nodes(states))
        return np.append(nodes, nodes + self.size)

    @cached_property
    def ends(self) -> Ints:
        """The nodes at which an episode is over."""
        return arrays.distinct(np.append(END, self.graph.next[self.graph.next >= self.size]))

    @cached_property
    def roads(self) -> "Roads":
        from graphmem.values.routes import Roads  # SciPy would slow a first answer.

        return Roads(self.graph, 2 * self.size if len(self.ends) > 1 else self.size)


def road_map(log: StoredLog, chart: Chart) -> RoadMap:
    return log.derived((RoadMap, chart.recorded), lambda: RoadMap(log, chart))
