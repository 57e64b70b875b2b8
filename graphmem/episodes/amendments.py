"""Changes to an episode's record alone, such as its arm of the holdout."""

from collections.abc import Callable
from dataclasses import replace

from graphmem.replica.core import Core
from graphmem.store.assignments import Assignment, may_have_assignments
from graphmem.store.documents import Batch, EpisodeRecord, Head
from graphmem.store.episode_records import new_version
from graphmem.store.nodes import now
from graphmem.store.settings import settings_of


def is_held_out(core: Core, head: Head | None, record: EpisodeRecord) -> bool:
    """Whether the episode gets no advice. It stays in its first arm, whatever the holdout is later set to."""
    if head is None or not may_have_assignments(head):
        return False
    if record.held_out is None and (share := settings_of(head).holdout):
        drawn = Assignment.drawn(record.id, share, now())
        record = amend(core, record, lambda held: drawn.given_to(held) if held.held_out is None else held)
    return bool(record.held_out)


def amend(
    core: Core, record: EpisodeRecord, change: Callable[[EpisodeRecord], EpisodeRecord]
) -> EpisodeRecord:
    """Apply `change` to the stored record with that id, and give the result.

    If there is none, a `record` of no turns is stored so changed. Any other episode was erased meanwhile.
    """

    def attempt() -> EpisodeRecord:
        survey = core.store.survey(record.policy, episodes=[record.id])
        stored = survey.episodes.get(record.id)
        changed = change(stored or record)
        if changed != (stored or record) and (stored or not (record.size or record.version)):
            batch = Batch(
                policy=record.policy, base=survey.head, episodes=[replace(changed, version=new_version())]
            )
            batch.expected_episodes[record.id] = stored.version if stored else None
            core.store.commit(batch)
        return changed

    return core.retrying(attempt)
