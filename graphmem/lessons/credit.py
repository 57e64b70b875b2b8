"""The lessons that a chat was shown get its rating as their feedback, once.

They are shown before the chat has any node, so the store keeps them in a note on its episode.
"""

import json
from collections.abc import Sequence

from graphmem import checks
from graphmem.episodes.steps import record_notes
from graphmem.errors import NotFoundError
from graphmem.lessons import memrl
from graphmem.records.steps import Lesson
from graphmem.replica.core import Core
from graphmem.store.soundness import UNSOUND

_SHOWN = 2
_CANDIDATES = 10
_ALPHA = 0.3


def show_lessons(core: Core, policy: str, episode: str, request: str, lessons_policy: str) -> list[Lesson]:
    if not request.strip():
        return []
    found = memrl.retrieve(
        core, lessons_policy, request, intents=_CANDIDATES, wanted=_SHOWN, q_weight=0.5, epsilon=0, seed=None
    )
    shown = _shown(core, policy, episode) if found else []
    if new := [lesson.id for lesson in found if lesson.id not in shown]:
        _note(core, policy, episode, [*shown, *new])
    return found


def credit_lessons(core: Core, policy: str, episode: str, rating: float) -> None:
    """After the rating is stored. If this is cut short, rating the chat again completes it."""
    shown = _shown(core, policy, episode)
    if not shown or not (nodes := core.store.nodes_of_episodes(policy, [episode])):
        return
    for id, lesson in core.store.nodes(shown).items():
        if lesson.initial_q is not None:
            try:
                # The first node tells this chat from an erased one that had the same id.
                memrl.feedback(core, [id], rating, _ALPHA, json.dumps(["shown", nodes[0].id, id]))
            except NotFoundError:
                continue
    _note(core, policy, episode, [])


def forget_lessons(core: Core, policy: str, episode: str) -> None:
    if _shown(core, policy, episode):
        _note(core, policy, episode, [])


def _shown(core: Core, policy: str, episode: str) -> Sequence[str]:
    note = core.store.note(policy, episode)
    try:
        return checks.names("lessons", json.loads(note)["lessons"]) if note else []
    except UNSOUND:  # Damage costs those lessons one feedback, and not the chat its rating.
        return []


def _note(core: Core, policy: str, episode: str, shown: list[str]) -> None:
    record_notes(core, policy, {episode: json.dumps({"lessons": shown}) if shown else None})
