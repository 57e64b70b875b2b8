"""The vectors that an analysis works on."""

from collections.abc import Callable

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.nearby import Geometry
from graphmem.records.identity import digest
from graphmem.replica.core import Core
from graphmem.replica.snapshot import Snapshot
from graphmem.store.documents import VectorKey, VectorKind
from graphmem.values import arrays
from graphmem.values.graph import FIRST_STATE

_TEXTS_PER_REPORT = 256
_KINDS: tuple[VectorKind, ...] = ("dead_end", "state")


def geometry_of(
    core: Core, snapshot: Snapshot, progress: Callable[[float], None]
) -> tuple[Geometry, dict[VectorKey, Vectors]]:
    """The vectors of the plain steps' states, and by key those that the store lacked, which are dead ends'.

    The states of chats' turns are left out, whether or not they have vectors.
    """
    table, values, graph = snapshot.table, snapshot.values, snapshot.values.graph.whole
    reached = graph.next[graph.next >= FIRST_STATE]
    named = arrays.distinct(np.concatenate([graph.states, reached]))
    states = (named[snapshot.revision.plain_states[named]] if table.may_hold_chats else named).tolist()
    # Samples are taken in this order, so it may depend on neither the process nor the policy's name.
    states.sort(key=lambda state: digest("order", table.key(state) or "", table.label(state)))
    number = {table.state_id(state): state for state in states}
    found: dict[int, Vectors] = {}
    for kind in _KINDS if states else ():
        found.update(zip(*core.store.vectors(snapshot.policy, kind), strict=True))

    missing = [(id, text) for id, state in number.items() if id not in found and (text := table.text(state))]
    for start in range(0, len(missing), _TEXTS_PER_REPORT):
        progress(start / len(missing))
        ids, texts = zip(*missing[start : start + _TEXTS_PER_REPORT], strict=True)
        found.update(zip(ids, core.embedding.embed_for_store(texts), strict=True))

    by_state = {state: found[id] for id, state in number.items() if id in found}
    vectors = np.zeros((len(values.ahead), len(next(iter(found.values()), ()))), np.float32)
    for state, vector in by_state.items():
        vectors[state] = vector
    geometry = Geometry(vectors, np.array(list(by_state), np.int64))
    return geometry, {("dead_end", id): found[id] for id, _ in missing}
