"""Changing some fields of a node, without undoing another writer's change to the others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from graphmem import checks
from graphmem.episodes.steps import no_such_node
from graphmem.episodes.updates import commit_rewrite
from graphmem.records.changes import check_changeable
from graphmem.records.steps import RewardMemory
from graphmem.replica.core import Core
from graphmem.store.nodes import node_from_record, to_record, updated, vector_keys
from graphmem.store.protocol import StaleError


def patch(core: Core, id: str, changes: Mapping[str, Any]) -> RewardMemory:
    """Gives the node as it now is."""
    id = checks.name("id", id)
    check_changeable(changes)

    def attempt() -> RewardMemory:
        old = core.store.nodes([id]).get(id)
        if old is None:
            raise no_such_node("id", id)
        new = updated(old, node_from_record(replace(to_record(old), **changes)))
        if new != old:
            survey = core.store.survey(old.policy, node_ids=[id], vectors=vector_keys(new))
            if survey.nodes.get(id) != old:
                raise StaleError
            commit_rewrite(core, survey, [old], [new])
        return to_record(new)

    return core.retrying(attempt)
