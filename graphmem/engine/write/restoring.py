"""What an import asks of the store before its first batch."""

from collections.abc import Sequence
from typing import Any

from graphmem import checks
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.nodes import is_resend
from graphmem.engine.runtime.settings import require_kind
from graphmem.records import PolicyKind
from graphmem.store.documents import Batch, Node


def compare(core: Core, policy: str, nodes: Sequence[Node]) -> tuple[int, dict[str, str]]:
    """How many of the nodes are stored already, and by id, why `recording.record` would refuse others."""
    indexed = {node.episode for node in nodes if node.episode is not None and node.index is not None}
    survey = core.store.survey(policy, node_ids=[node.id for node in nodes], episodes=indexed)
    present, conflicts = 0, {}
    for node in nodes:
        stored, tail = survey.nodes.get(node.id), survey.tails.get(node.episode or "")
        if stored is None:
            if tail and node.index is not None and node.index <= (tail.index or 0):
                conflicts[node.id] = f"the stored episode {checks.quoted(node.episode)} has other steps."
        elif is_resend(node, stored):
            present += 1
        else:
            conflicts[node.id] = (
                f"the id {checks.quoted(node.id)} is taken by a stored node with other content."
            )
    return present, conflicts


def restore_policy(core: Core, policy: str, kind: PolicyKind | None, settings: dict[str, Any]) -> None:
    """`settings` are in their stored form."""

    def attempt() -> None:
        head = core.store.head(policy)
        if kind:
            require_kind(head, kind)
        if head is None or head.settings != head.settings | settings or kind not in (None, head.kind):
            core.store.commit(Batch(policy=policy, base=head, kind=kind, settings=settings))

    core.retrying(attempt)
