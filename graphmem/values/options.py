"""The figures of the actions that were tried in some states, by which they are ranked."""

from typing import NamedTuple

import numpy as np

from graphmem.values.arrays import Floats, Ints, reduce_runs
from graphmem.values.backup import Values
from graphmem.values.graph import Graph
from graphmem.values.lookahead import means


class Option(NamedTuple):
    """The figures of one action that was tried in a state.

    `q` is its mean return less its good luck. `score` also has a margin for doubt taken off.
    `worst` and `best` are its lowest and highest returns. `newest` is when it was last seen, in
    half-lives, and `rows` are its latest rows in the log.
    """

    action: int
    q: float
    mean_reward: float
    nodes: int
    support: float
    score: float
    worst: float
    best: float
    newest: float
    rows: list[int]


class Options(NamedTuple):
    """The fields of `Option` for many actions, as columns. Each action's `rows` are padded with -1."""

    action: Ints
    q: Floats
    mean_reward: Floats
    nodes: Ints
    support: Floats
    score: Floats
    worst: Floats
    best: Floats
    newest: Floats
    rows: Ints

    def take(self, places: Ints | slice) -> "Options":
        return Options._make([column[places] for column in self])

    def at(self, place: int) -> Option:
        rows = [row for row in self.rows[place].tolist() if row >= 0]
        return Option._make([*(column.item(place) for column in self[:-1]), rows])


def options_in(values: Values, graph: Graph) -> Options:
    """The `Options` of all state-action pairs in `graph`, which may be any part of the values' graph."""
    returns = values.returns(graph)
    mean = means(graph, returns)
    q, score = mean - graph.luck, mean - graph.allowance
    worst, best = (reduce_runs(bound, returns, graph.outcome_starts) for bound in (np.minimum, np.maximum))
    own = values.tidied(q), values.tidied(graph.mean_reward), graph.count, graph.support
    return Options(graph.action, *own, score, worst, best, graph.newest, graph.evidence)
