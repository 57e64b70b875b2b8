"""Many states' neighbours voting at once, as one sparse matrix."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from graphmem.learning.nearby import Nearby
from graphmem.learning.ranking import TEMPERATURE
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.backup import Values

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_NEGLIGIBLE_WEIGHT = 1e-3


class Ballots(NamedTuple):
    """Each of `states` has a run of rows, one for each action that its neighbours tried.

    `matrix` has a voter's weight for each row and each pair of the graph, and `weight` its rows' sums.
    """

    states: Ints
    nearest: Floats
    starts: Ints
    keys: Ints  # `place in states << 32 | action`, ascending.
    matrix: "csr_array[np.float64]"
    weight: Floats

    def totals(self, of_pairs: Floats) -> Floats:
        """Σ w·y, for each row."""
        return np.asarray(self.matrix @ of_pairs)

    def rows_of(self, places: Ints, actions: Ints) -> tuple[Ints, arrays.Mask]:
        """The rows for those places in `states` and those actions, and whether there are any."""
        return arrays.find(self.keys, places << 32 | actions)


def ballots(values: Values, nearby: Nearby, min_similarity: float) -> Ballots:
    """For those of the listed states that have a similar neighbour which was acted in."""
    from scipy.sparse import csr_array

    graph = values.graph.whole
    place = np.full(len(values.ahead), -1, np.int32)
    place[graph.states] = np.arange(len(graph.states))
    votes = (place[nearby.near] >= 0) & (nearby.similarity >= min_similarity)
    heard = np.flatnonzero(votes.any(axis=1))
    similarity = np.where(votes, nearby.similarity, -np.inf)[heard]
    nearest = similarity.max(axis=1)
    weight = np.exp((similarity - nearest[:, None]) / TEMPERATURE)

    counts = weight > _NEGLIGIBLE_WEIGHT
    pairs, starts = arrays.gather(graph.pair_starts, place[nearby.near[heard][counts]].astype(np.int64))
    voter = arrays.owners(starts)
    keys = counts.nonzero()[0][voter] << 32 | graph.action[pairs]
    order = np.argsort(keys, kind="stable")
    row_starts = arrays.runs_of(keys[order])
    entries, keys = weight[counts].astype(float)[voter[order]], keys[order[row_starts[:-1]]]
    parts = entries, pairs[order].astype(np.int32), row_starts.astype(np.int32)
    matrix = csr_array(parts, shape=(len(keys), len(graph.action)))
    return Ballots(
        nearby.states[heard],
        nearest,
        arrays.runs_of(keys >> 32),
        keys,
        matrix,
        arrays.sums(entries, row_starts),
    )
