"""How cosines between tasks are spread, which puts a lesson's similarity on one scale with its utility.

MemRL measures the mean and the deviation over all pairs of a benchmark's tasks. Here the tasks are a policy's
own intents, so the figures fit any embedder and any field.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.replica.core import Core
from graphmem.store.documents import Head, Node


class Spread(NamedTuple):
    mean: float
    deviation: float


# Of the default model, as `benchmarks.lessons` measures it. It weighs as much as so many intents.
USUAL, _WEIGHT = Spread(0.25, 0.16), 30
_SAMPLED = 256

_known = WeakKeyDictionary[Core, dict[str, tuple[object, Spread]]]()


def spread_of(core: Core, head: Head) -> Spread:
    """Of the policy's first intents. Their number grows by doubling, so that few writes change it."""
    size = min(1 << head.written.bit_length() >> 1, _SAMPLED)
    if size < _WEIGHT / 2:
        return USUAL
    known, key = _known.setdefault(core, {}), (head.epoch, head.removals, size)
    if known.get(head.policy, (None,))[0] != key:
        nodes = core.store.nodes_in_order(head.policy, limit=size)
        states = set({text_of(node): node.state_id for node in nodes}.values())
        _, vectors = core.store.vectors(head.policy, "state", states)
        known[head.policy] = key, _drawn_toward_usual(vectors @ vectors.T)
    return known[head.policy][1]


def text_of(node: Node) -> str:
    """What copies of a lesson share. They count as one."""
    return " ".join(node.action.casefold().split())


def _drawn_toward_usual(cosines: Vectors) -> Spread:
    if len(cosines) < 2:
        return USUAL
    pairs, own = cosines[np.triu_indices(len(cosines), 1)], len(cosines) / (len(cosines) + _WEIGHT)
    found = own * np.array([pairs.mean(), pairs.std()]) + (1 - own) * np.array(USUAL)
    return Spread(*found.round(4).tolist())
