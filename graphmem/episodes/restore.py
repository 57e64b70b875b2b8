"""What an export restores beside its nodes."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from graphmem.records.steps import PolicyKind
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, EpisodeRecord, Tombstone
from graphmem.store.episode_records import new_version
from graphmem.store.settings import require_kind


def restore_policy(
    core: Core, policy: str, kind: PolicyKind | None, settings: dict[str, Any], additions: dict[str, Any]
) -> None:
    """Create the policy if need be, with that kind and those `settings`, which are in their stored form.

    `additions` are settings to store only where the policy has none of that name.
    """

    def attempt() -> None:
        head = core.store.head(policy)
        if kind:
            require_kind(head, kind)
        stored = head.settings if head else {}
        changes = {name: value for name, value in additions.items() if name not in stored} | settings
        if head is None or stored != stored | changes or kind not in (None, head.kind):
            core.store.commit(Batch(policy=policy, base=head, kind=kind, settings=changes))

    core.retrying(attempt)


def restore_empty_episodes(core: Core, policy: str, records: Collection[EpisodeRecord]) -> None:
    """Store the records of chats that had advice and no turn, but for ids that have a record already."""

    def attempt() -> None:
        survey = core.store.survey(policy, episodes=[record.id for record in records])
        if new := [replace(r, version=new_version()) for r in records if r.id not in survey.episodes]:
            absent: dict[str, int | None] = {record.id: None for record in new}
            core.store.commit(Batch(policy=policy, base=survey.head, episodes=new, expected_episodes=absent))

    if records:
        core.retrying(attempt)


def restore_tombstones(core: Core, policy: str, tombstones: Collection[Tombstone]) -> None:
    if tombstones and (new := list(set(tombstones) - core.store.tombstones(policy))):
        core.retrying(
            lambda: core.store.commit(Batch(policy=policy, base=core.store.head(policy), tombstones=new))
        )
