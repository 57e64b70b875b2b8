"""Which arm of the holdout an episode is in. It is drawn before the first turn, so it is kept in a note."""

import json
from hashlib import blake2b
from typing import NamedTuple

from graphmem import checks
from graphmem.errors import DamagedStoreError
from graphmem.store.documents import Head
from graphmem.store.nodes import to_datetime
from graphmem.store.protocol import Store
from graphmem.store.soundness import UNSOUND, require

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

    @classmethod
    def read(cls, note: str) -> "Assignment":
        try:
            held_out, share, at = json.loads(note)
            require(type(at) is int and to_datetime(at))
            return cls(checks.flag("held_out", held_out), checks.share("share", share), at)
        except UNSOUND:
            raise DamagedStoreError(f"An episode's arm is damaged. {DamagedStoreError.CURE}.") from None

    @property
    def note(self) -> str:
        return json.dumps(self)


def note_name(episode: str) -> str:
    return _PREFIX + episode


def may_have_assignments(head: Head) -> bool:
    return "holdout" in head.settings


def assignment_of(store: Store, head: Head, episode: str) -> Assignment | None:
    note = store.note(head.policy, note_name(episode)) if may_have_assignments(head) else None
    return Assignment.read(note) if note else None


def assignments_of(store: Store, head: Head | None) -> dict[str, Assignment]:
    notes = store.notes(head.policy, _PREFIX) if head and may_have_assignments(head) else {}
    return {name.removeprefix(_PREFIX): Assignment.read(note) for name, note in sorted(notes.items())}
