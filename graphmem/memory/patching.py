"""Changing some fields of a node, without undoing another writer's change to the others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from graphmem import checks
from graphmem.memory.core import Core
from graphmem.memory.nodes import node_from_record, to_record
from graphmem.memory.recording import no_such_node
from graphmem.memory.rewriting import commit_rewrite
from graphmem.records import RewardMemory
from graphmem.store.documents import VectorKey
from graphmem.store.protocol import StaleError

_KEPT = ("position", "version", "fingerprint", "index", "initial_q", "uses", "rated_at")


def patch(core: Core, id: str, changes: Mapping[str, Any]) -> RewardMemory:
    """`changes` are fields of `RewardMemory`, but not its policy or episode. Gives the node as it now is."""
    id = checks.name("id", id)

    def attempt() -> RewardMemory:
        old = core.store.nodes([id]).get(id)
        if old is None:
            raise no_such_node("id", id)
        new = node_from_record(replace(to_record(old), **changes))
        new = replace(new, **{field: getattr(old, field) for field in _KEPT})
        if new != old:
            keys: list[VectorKey] = [("state", new.state_id), ("observation", new.observation_id)]
            survey = core.store.survey(old.policy, node_ids=[id], vectors=keys)
            if survey.nodes.get(id) != old:
                raise StaleError
            commit_rewrite(core, survey, [old], [new])
        return to_record(new)

    return core.retrying(attempt)
