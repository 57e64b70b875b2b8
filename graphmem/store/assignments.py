"""Which arm of the holdout an episode is in."""

from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from graphmem.store.documents import EpisodeRecord, Head
from graphmem.store.episode_records import all_records
from graphmem.store.protocol import Store


class Assignment(NamedTuple):
    """An episode's arm.

    `share` is the holdout that it was drawn under, and `at` the time, in microseconds.
    """

    held_out: bool
    share: float
    at: int

    @classmethod
    def drawn(cls, episode: str, share: float, at: int) -> "Assignment":
        draw = int.from_bytes(blake2b(episode.encode(), digest_size=6, person=b"holdout").digest()) / 2**48
        return cls(draw < share, share, at)

    @classmethod
    def of(cls, record: EpisodeRecord | None) -> "Assignment | None":
        if record is None or record.held_out is None:
            return None
        return cls(record.held_out, record.holdout or 0.0, record.assigned_at or 0)

    def given_to(self, record: EpisodeRecord) -> EpisodeRecord:
        return replace(record, held_out=self.held_out, holdout=self.share, assigned_at=self.at)


def may_have_assignments(head: Head) -> bool:
    return "holdout" in head.settings


def assignment_of(store: Store, head: Head, episode: str) -> Assignment | None:
    if not may_have_assignments(head):
        return None
    return Assignment.of(store.survey(head.policy, episodes=[episode]).episodes.get(episode))


def assignments_of(store: Store, head: Head | None) -> dict[str, Assignment]:
    """The arms of all episodes that have one, in code point order of their ids."""
    records = all_records(store, head.policy) if head and may_have_assignments(head) else ()
    return dict(sorted((record.id, arm) for record in records if (arm := Assignment.of(record))))
