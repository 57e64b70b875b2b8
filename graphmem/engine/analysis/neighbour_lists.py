"""An analysis's vectors, and its learner's neighbour lists. What the last one found is used again."""

from collections.abc import Callable
from functools import cache

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.engine.analysis.excerpt import Material
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.snapshot import Snapshot
from graphmem.identity import digest
from graphmem.learning import archive
from graphmem.learning.chats.model import ChatModel
from graphmem.learning.generalizing.fitting import is_large_enough
from graphmem.learning.generalizing.model import GeneralizingLearner, GeneralizingModel
from graphmem.learning.generalizing.stitching import visits
from graphmem.learning.model import Learner
from graphmem.learning.nearby import Geometry, Nearby, nearest
from graphmem.store.documents import VectorKey
from graphmem.values import arrays
from graphmem.values.graph import END, FIRST_STATE

_TEXTS_PER_REPORT = 256


def geometry_of(
    core: Core, snapshot: Snapshot, progress: Callable[[float], None]
) -> tuple[Geometry, dict[VectorKey, Vectors]]:
    """The states' vectors, and apart from them those of dead ends that the store lacks."""
    table, values, graph = snapshot.table, snapshot.values, snapshot.values.graph.whole
    reached = graph.next[graph.next >= FIRST_STATE] if is_large_enough(values) else graph.next[:0]
    states = arrays.distinct(np.concatenate([graph.states, reached])).tolist()
    # Samples are taken in this order, so it may depend on neither the process nor the policy's name.
    states.sort(key=lambda state: digest("order", table.key(state) or "", table.label(state)))
    number = {table.state_id(state): state for state in states}
    found: dict[int, Vectors] = {}
    for kind in ("dead_end", "state"):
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
    geometry = Geometry(vectors, np.array(list(by_state), np.int64), snapshot.settings.min_similarity)
    return geometry, {("dead_end", id): found[id] for id, _ in missing}


def learner_for(material: Material, progress: Callable[[float], None]) -> Learner:
    head, lists = material.snapshot.head, cache(lambda: _neighbour_lists(material, progress))
    return GeneralizingLearner(material.geometry, lists, head.written if head else 0)


def _neighbour_lists(material: Material, progress: Callable[[float], None]) -> Nearby:
    """For each state seen at most once. A stored list is only compared with the states that are new."""
    snapshot, values, geometry = material.snapshot, material.snapshot.values, material.geometry
    size, candidates = len(values.ahead), geometry.acted_in(values)
    lone = geometry.states[visits(values.graph.whole, size)[geometry.states] <= 1]
    kept, added = Nearby.empty(lone[:0]), candidates
    stored = archive.decode(material.core.store.analysis(snapshot.policy))
    model = stored and (stored.model.others if isinstance(stored.model, ChatModel) else stored.model)
    if isinstance(model, GeneralizingModel) and not model.lens:
        lists = model.lists
        numbers = lists.numbers(snapshot.table, size)
        is_usable = np.isin(numbers, candidates)
        is_usable[END] = True
        is_whole = is_usable[lists.nearby.near].all(axis=1) & np.isin(numbers[lists.nearby.states], lone)
        kept = lists.nearby.take(np.flatnonzero(is_whole)).renumbered(numbers)
        added = candidates[~np.isin(candidates, numbers[lists.candidates])]

    unlisted = Nearby.empty(lone[~np.isin(lone, kept.states)])
    first = len(unlisted.states) / max(len(lone), 1)
    listed = nearest(geometry.vectors, unlisted, candidates, lambda share: progress(first * share))
    renewed = nearest(geometry.vectors, kept, added, lambda share: progress(first + (1 - first) * share))
    return listed.joined(renewed)
