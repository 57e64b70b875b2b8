"""A policy's lessons, to read or to pass on."""

from collections.abc import Iterator
from dataclasses import replace

from graphmem import checks
from graphmem.chats.credentials import Credentials
from graphmem.errors import NotFoundError
from graphmem.lessons.memrl import to_lesson
from graphmem.lessons.visibility import Visibility
from graphmem.records.lessons import DEFAULT_LESSONS, Lesson, LessonStatus
from graphmem.replica.audience import Audience
from graphmem.replica.core import Core
from graphmem.store.documents import Head, Node
from graphmem.store.lesson_facts import LessonFacts
from graphmem.store.settings import settings_of

_PAGE = 1000


def place_of(head: Head | None) -> str:
    """The name of the policy that holds this one's lessons. A policy of lessons holds its own."""
    if head and head.kind == "experience":
        return head.policy
    return settings_of(head).lessons or DEFAULT_LESSONS


def lessons_of(
    core: Core,
    policy: str,
    status: LessonStatus | None,
    after: str | None = None,
    reader: Audience | None = None,
) -> Iterator[Lesson]:
    """In the order written, past the one with the id `after`. Those learned from other policies are left out.

    A `reader` gets only those that may be shown to them, with no credentials and no context.
    """
    head = core.store.head(place_of(core.store.head(policy)))
    if head is None or head.kind != "experience":
        return
    visibility = Visibility(reader, settings_of(head).user_key) if reader else None
    for node in _nodes(core, head, after):
        trial, _, provenance = LessonFacts.of(node)
        is_own = provenance is None or policy in (provenance.policy, head.policy)
        if is_own and status in (None, trial.status):
            if visibility is None:
                yield to_lesson(node, head)
            elif visibility.allows(node, with_intent=True):
                intent, experience = map(
                    Credentials([node.state, node.action]).text, (node.state, node.action)
                )
                yield replace(to_lesson(node, head), intent=intent, experience=experience, context={})


def _nodes(core: Core, head: Head, after: str | None) -> Iterator[Node]:
    last = None if after is None else core.store.nodes([after]).get(after)
    if after is not None and (last is None or last.policy != head.policy):
        raise NotFoundError(f"after names no lesson of this policy: {checks.quoted(after)}.", field="after")
    while page := core.store.nodes_in_order(head.policy, after=last.position if last else -1, limit=_PAGE):
        yield from page
        last = page[-1]
