"""Which arm of the holdout an episode is in. It is drawn before the first turn, so it is kept in a note."""

import json
from hashlib import blake2b
from typing import NamedTuple

from graphmem.store.documents import Head
from graphmem.store.protocol import Store

_PREFIX = "graphmem:arm:"


class Assignment(NamedTuple):
    """`share` is the holdout that it was drawn under, and `at` the time, in microseconds."""

    held_out: bool
    share: float
    at: int

    @classmethod
    def drawn(cls, episode: str, share: float, at: int) -> "Assignment":
        draw = int.from_bytes(blake2b(episode.encode(), digest_size=6, person=b"holdout").digest()) / 2**48
        return cls(draw < share, share, at)

    @property
    def note(self) -> str:
        return json.dumps(self)


def note_name(episode: str) -> str:
    return _PREFIX + episode


def may_have_assignments(head: Head) -> bool:
    return "holdout" in head.settings


def assignment_of(store: Store, head: Head, episode: str) -> Assignment | None:
    note = store.note(head.policy, note_name(episode)) if may_have_assignments(head) else None
    return Assignment(*json.loads(note)) if note else None


def assignments_of(store: Store, head: Head | None) -> dict[str, Assignment]:
    notes = store.notes(head.policy, _PREFIX) if head and may_have_assignments(head) else {}
    return {name.removeprefix(_PREFIX): Assignment(*json.loads(note)) for name, note in sorted(notes.items())}
