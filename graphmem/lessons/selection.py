"""The lessons that `advise` shows: retrieved once for a chat, and each then withheld by its own draw."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from graphmem.chats.chat import Heard
from graphmem.chats.credentials import Credentials
from graphmem.chats.masks import QUOTED
from graphmem.episodes.amendments import amend
from graphmem.episodes.sendings import Sending
from graphmem.lessons import memrl
from graphmem.lessons.trial import chance_of
from graphmem.lessons.visibility import Visibility
from graphmem.records.identity import digest
from graphmem.replica.audience import Audience
from graphmem.replica.core import Core
from graphmem.store.context_items import Items
from graphmem.store.documents import EpisodeRecord, Head, Node
from graphmem.store.draws import Draw, draws_of, with_draws
from graphmem.store.lesson_facts import LessonFacts
from graphmem.store.settings import settings_of

LONGEST = 400
# Some of them are withheld. Their characters, with their labels, come to under 300 tokens.
_MOST, _CHARACTERS, _LABEL = 4, 840, 20
_INTENTS, _Q_WEIGHT = 10, 0.5
# What MemRL's score gains for a lesson that is proven, and again for one of the asker's project.
_BONUS = 1.0


class Asker(NamedTuple):
    """A chat that asks for advice.

    `record` is its episode's, or `None` if it is not stored. With `is_waiting`, that is still another chat's.
    `is_usable` says whether a lesson is of use here, such as by naming no banned tool. Nothing is withheld
    from a chat that is not stored, nor until the policy `has_ratings`, since that would teach nothing.
    """

    sending: Sending
    request: str
    record: EpisodeRecord | None
    is_waiting: bool
    has_ratings: bool
    audience: Audience
    is_usable: Callable[[Node], bool]

    @property
    def opening(self) -> int:
        """What its draws have as theirs."""
        return self.sending.opening if self.is_waiting else 0


def shown_lessons(core: Core, head: Head, asker: Asker) -> list[Node]:
    """The lessons of that policy to show. Every turn of a chat gets the same, until the chat is rated."""
    visibility = Visibility(asker.audience, settings_of(head).user_key)
    draws = _open_draws(asker.record, asker)
    nodes = core.store.nodes([each.lesson for each in draws]) if draws else {}
    if not any(node.policy == head.policy for node in nodes.values()):
        nodes = {node.id: node for node in _retrieved(core, head, asker, visibility)}
        draws = _noted(core, asker, [_drawn(node, asker) for node in nodes.values()])
    shown = (nodes.get(each.lesson) for each in draws if each.is_shown)
    return [
        node
        for node in shown
        if node and node.policy == head.policy and not memrl.is_retired(node)
        if asker.is_usable(node) and visibility.allows(node)
    ]


@lru_cache(maxsize=64)
def without_credentials(experience: str) -> str:
    return Credentials().text(experience[:QUOTED])


def _open_draws(record: EpisodeRecord | None, asker: Asker) -> list[Draw]:
    return (
        [each for each in draws_of(record) if each.opening == asker.opening and not each.credit]
        if record
        else []
    )


def _retrieved(core: Core, head: Head, asker: Asker, visibility: Visibility) -> list[Node]:
    if not asker.request.strip():
        return []
    project_key = asker.audience.project_key
    project = asker.audience.items.identity(project_key)

    def admits(node: Node, cosine: float) -> bool:
        if provenance := LessonFacts.of(node).provenance:
            is_of_a_project = provenance.stage[:1] == ("project",)
            # `advise` gives fixes and corrections where they matter, and not by a request's likeness.
            if (
                provenance.topic
                or cosine < provenance.reach
                or (is_of_a_project and provenance.stage[2] != project)
            ):
                return False
        return not memrl.is_retired(node) and asker.is_usable(node) and visibility.allows(node)

    def merit(each: memrl.Candidate) -> tuple[float, float]:
        is_proven = LessonFacts.of(each.node).trial.status == "proven"
        is_own = bool(project) and Items.of(each.node).identity(project_key) == project
        return each.score + _BONUS * (is_proven + is_own), each.q

    # As a state, the request has been embedded already.
    found = memrl.candidates(core, head, Heard(asker.request).state(), _INTENTS, _Q_WEIGHT, admits)
    picked, room = list[Node](), _CHARACTERS
    for node, *_ in sorted(found, key=merit, reverse=True):
        if len(picked) < _MOST and (size := min(len(node.action), LONGEST) + _LABEL) <= room:
            picked.append(node)
            room -= size
    return picked


def _drawn(node: Node, asker: Asker) -> Draw:
    """The draw is fixed by the chat and the lesson's texts, so that a run can be repeated."""
    chance = chance_of(LessonFacts.of(node).trial) if asker.has_ratings and asker.record else 1.0
    luck = digest("draw", asker.sending.name, f"{asker.request}\0{node.state}\0{node.action}") % 2**48 / 2**48
    return Draw(node.id, asker.opening, chance, is_shown=luck < chance)


def _noted(core: Core, asker: Asker, draws: list[Draw]) -> list[Draw]:
    """Store the draws with the chat, and give them. Where another call was first, its draw stands."""
    if not (draws and asker.record):
        return draws

    def with_them(held: EpisodeRecord) -> EpisodeRecord:
        drawn = {each.lesson for each in _open_draws(held, asker)}
        new = [each for each in draws if each.lesson not in drawn]
        return with_draws(held, [*draws_of(held), *new]) if new else held

    return _open_draws(amend(core, asker.record, with_them), asker)
