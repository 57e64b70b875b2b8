"""Putting an episode into an arm of the holdout, and taking it out."""

from graphmem.episodes.steps import record_notes
from graphmem.replica.core import Core
from graphmem.store.assignments import Assignment, assignment_of, note_name
from graphmem.store.documents import Head
from graphmem.store.nodes import now
from graphmem.store.settings import settings_of


def is_held_out(core: Core, head: Head | None, episode: str) -> bool:
    """An episode stays in its first arm, whatever the holdout is later set to."""
    if head is None:
        return False
    assignment = assignment_of(core.store, head, episode)
    if assignment is None and (share := settings_of(head).holdout):
        assignment = Assignment.drawn(episode, share, now())
        record_notes(core, head.policy, {note_name(episode): assignment.note})
    return assignment is not None and assignment.held_out


def forget_assignment(core: Core, policy: str, episode: str) -> None:
    if (head := core.store.head(policy)) and assignment_of(core.store, head, episode):
        record_notes(core, policy, {note_name(episode): None})
