"""A lens learned from a log: it keeps what in a text bears on actions, earnings and what comes next.

Ticket numbers, names and small talk bear on none of them, and so stop deciding which states are near.
"""

from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors, unit
from graphmem.learning.nearby import Nearby, centres_of, joined_columns, nearest
from graphmem.learning.ranking import NEIGHBOURS_ASKED, Neighbour
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.backup import Values
from graphmem.values.graph import END

# Lists through a lens have already left out what is below `min_similarity`.
ANY_CLOSENESS = 0.0

_DIRECTIONS = 48
_RIDGE = 1.5
_EMPHASIS = 0.35
_MOST_CROWDS = 256
_PULL_TEMPERATURE = 0.1


class Lens(NamedTuple):
    """A projection, and then a pull toward the crowds of logged states that lie nearest."""

    mean: Floats
    projection: Floats
    centres: Floats
    crowds: Floats

    def through(self, vectors: Vectors) -> Floats:
        """Unit vectors. Their `closeness` takes the place of a cosine."""
        projected = _unit((vectors - self.mean) @ self.projection)
        return _unit((np.exp(projected @ self.centres.T / _PULL_TEMPERATURE) * self.crowds) @ self.centres)


def learn_lens(values: Values, among: Ints, vectors: Vectors) -> Lens:
    """Reduced-rank ridge regression, on some states. `vectors` are by state number, or else 0."""
    from scipy.sparse import csr_array

    graph = values.graph.select(among)
    states = graph.states[graph.pair_owner]
    mean = vectors[states].mean(axis=0, dtype=float)
    centred = vectors[states] - mean
    spreads, axes = np.linalg.eigh(centred.T @ centred)
    whitening = axes / np.sqrt(np.abs(spreads) + _RIDGE * spreads.mean() + 1e-12)
    white = centred @ whitening

    # Each column of a target has length 1, so that none outweighs the others by its scale.
    action = np.unique(graph.action, return_inverse=True)[1]
    tries = np.bincount(action)
    columns, noise = [1 / np.sqrt(tries[action])], 1e-4 * (values.scale or 1)
    for earned in (graph.mean_reward, values.q(graph) - graph.mean_reward):
        surplus = earned - (np.bincount(action, earned) / tries)[action]
        columns.append(surplus / (np.sqrt(np.bincount(action, surplus**2)) + noise)[action])
    targets = [csr_array((column, (action, np.arange(len(action))))) @ white for column in columns]
    onward = np.flatnonzero(vectors[graph.next].any(axis=1))
    before = white[graph.outcome_pair[onward]] * graph.share[onward, None]
    sequence = before.T @ (vectors[graph.next[onward]] - mean) @ whitening / np.sqrt(2)

    explained = np.vstack([*targets, sequence, sequence.T])
    strengths, directions = np.linalg.eigh(explained.T @ explained)
    kept = min(_DIRECTIONS, len(strengths) - 1)
    emphasis = (strengths[-kept - 1 :] - strengths[-kept - 1]) ** _EMPHASIS
    projection = whitening @ directions[:, -kept - 1 :] * emphasis
    return Lens(mean, projection, *_crowds(unit((vectors[graph.states] - mean) @ projection)))


def _crowds(projected: Vectors) -> tuple[Floats, Floats]:
    centres = centres_of(projected, min(_MOST_CROWDS, 1 + len(projected) // 4))
    crowds = np.bincount((projected @ centres.T).argmax(axis=1), minlength=len(centres))
    # A crowd of one would be a trace of one text, which a delete could not take back.
    return centres[crowds > 1].astype(float), crowds[crowds > 1].astype(float)


def closeness(cosines: Floats) -> Floats:
    """Cosines through a lens span twice the usual range. Halved, they suit the voters' weights."""
    return (1 + cosines) / 2


def nearest_through(lens: Lens, vectors: Vectors, states: Ints, among: Ints, min_similarity: float) -> Nearby:
    """Lists by closeness. `min_similarity` still applies to the plain cosine."""
    lists = nearest(lens.through(vectors).astype(np.float32), Nearby.empty(states), among)
    own = vectors[states]
    cosines = np.column_stack([np.einsum("ij,ij->i", own, vectors[column]) for column in lists.near.T])
    close = closeness(lists.similarity.astype(float)).astype(np.float32)
    return Nearby(states, np.where(cosines >= min_similarity, lists.near, END), close)


class Scope(NamedTuple):
    """Some states, their ids, and their vectors as they are and through a lens."""

    lens: Lens
    states: Ints
    ids: Ints
    plain: Vectors
    seen: Floats

    @classmethod
    def of(cls, lens: Lens, states: Ints, ids: Ints, vectors: Vectors) -> "Scope":
        return cls(lens, states, ids, vectors, lens.through(vectors))

    def joined(self, other: "Scope") -> "Scope":
        return Scope(self.lens, *joined_columns(self[1:], other[1:]))

    def neighbours(self, vector: Vectors, among: Mask, min_similarity: float) -> list[Neighbour]:
        """Closest first. `among` has an item for each of `states`."""
        similarity = np.round((self.plain @ vector).astype(float), 6)
        places = np.flatnonzero(among & (similarity >= min_similarity))
        close = np.round(closeness(self.seen @ self.lens.through(vector[None])[0])[places], 9)
        order = np.lexsort((self.ids[places], -close))[:NEIGHBOURS_ASKED]
        columns = self.states[places[order]], np.minimum(similarity[places[order]], 1), close[order]
        return list(map(Neighbour, *(column.tolist() for column in columns)))


def _unit(vectors: Floats) -> Floats:
    """In double precision: crowded states lie close, and rounding must not order them."""
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300))
