"""The lessons that a chat was shown get its rating as their feedback, once."""

import json
from contextlib import suppress

from graphmem.episodes.amendments import amend
from graphmem.errors import NotFoundError
from graphmem.lessons import memrl
from graphmem.records.steps import Lesson
from graphmem.replica.core import Core
from graphmem.store.documents import EpisodeRecord
from graphmem.store.episode_records import Shown, shown_to, with_shown

_SHOWN = 2
_CANDIDATES = 10
_ALPHA = 0.3


def lessons_for(core: Core, policy: str, request: str) -> list[Lesson]:
    """The lessons of that policy to show to a chat with that request."""
    if not request.strip():
        return []
    return memrl.retrieve(
        core, policy, request, intents=_CANDIDATES, wanted=_SHOWN, q_weight=0.5, epsilon=0, seed=None
    )


def note_shown(core: Core, record: EpisodeRecord, lessons: list[Lesson], opening: int) -> None:
    """Note that the lessons were shown to the record's chat or, given an `opening`, to a later one."""

    def with_them(held: EpisodeRecord) -> EpisodeRecord:
        shown = shown_to(held)
        new = [each for lesson in lessons if (each := Shown(lesson.id, opening)) not in shown]
        return with_shown(held, [*shown, *new]) if new else held

    if with_them(record) is not record:
        amend(core, record, with_them)


def credit_lessons(core: Core, record: EpisodeRecord | None, rating: float) -> None:
    """Give the feedback, once the rating is stored.

    If this is cut short, rating the chat again completes it.
    """
    due = (
        {each.lesson for each in shown_to(record) if not (each.opening or each.is_credited)} if record else ()
    )
    if not (record and due and (turns := core.store.turns(record.policy, record.id, last=1))):
        return
    for id, lesson in core.store.nodes(due).items():
        if lesson.initial_q is not None:
            with suppress(NotFoundError):
                # The first node tells this chat from others that had the same id.
                memrl.feedback(core, [id], rating, _ALPHA, json.dumps(["shown", turns[0][0].id, id]))

    def credited(held: EpisodeRecord) -> EpisodeRecord:
        shown = (
            e._replace(is_credited=True) if e.lesson in due and not e.opening else e for e in shown_to(held)
        )
        return with_shown(held, list(dict.fromkeys(shown)))

    amend(core, record, credited)
