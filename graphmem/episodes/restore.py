"""What an export restores before its nodes."""

from typing import Any

from graphmem.episodes.steps import record_notes
from graphmem.records.steps import PolicyKind
from graphmem.replica.core import Core
from graphmem.store.assignments import Assignment, assignments_of, note_name
from graphmem.store.documents import Batch
from graphmem.store.settings import require_kind


def restore_policy(core: Core, policy: str, kind: PolicyKind | None, settings: dict[str, Any]) -> None:
    """`settings` are in their stored form."""

    def attempt() -> None:
        head = core.store.head(policy)
        if kind:
            require_kind(head, kind)
        if head is None or head.settings != head.settings | settings or kind not in (None, head.kind):
            core.store.commit(Batch(policy=policy, base=head, kind=kind, settings=settings))

    core.retrying(attempt)


def restore_assignments(core: Core, policy: str, assignments: dict[str, Assignment]) -> None:
    """An episode that is in an arm already stays there."""
    stored = assignments_of(core.store, core.store.head(policy)) if assignments else {}
    record_notes(core, policy, {note_name(e): a.note for e, a in assignments.items() if e not in stored})
