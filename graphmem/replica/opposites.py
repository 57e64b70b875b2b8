"""Tells the nearest stored states that deny what a text says in other words, or say what it denies."""

from collections.abc import Callable, Sequence

from graphmem.embedders.protocol import Vectors
from graphmem.models.negation import denies, undenied
from graphmem.models.ranker import Neighbours
from graphmem.records.identity import shape_of

# Two texts that are this close are opposites if dropping one's "not" brings them that much closer.
_CLOSE, _CLOSER = 0.7, 0.05
_MOST_EMBEDDED = 3


def without_opposites(
    text: str, near: Neighbours, label: Callable[[int], str], embed: Callable[[Sequence[str]], list[Vectors]]
) -> Neighbours:
    """Drop the nearest of the neighbours, and its copies, for as long as the embedder shows it to be one.

    So "has not reached the customer" is not taken for "has arrived at the customer".
    """
    for _ in range(_MOST_EMBEDDED):
        if not near or near[0].similarity < _CLOSE or denies(text) == denies(other := label(near[0].state)):
            break
        one, another = embed([undenied(text), undenied(other)])
        if float(one @ another) < near[0].similarity + _CLOSER:
            break
        shape, opposites = shape_of(other), [*near.opposites, near[0].state]
        near = Neighbours(each for each in near if shape_of(label(each.state)) != shape)
        near.opposites = opposites
    return near
