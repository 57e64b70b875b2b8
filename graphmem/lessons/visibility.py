"""Which lessons a reader may see. A lesson is shown whole or not at all, since a gap could reverse it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from graphmem.chats.masks import QUOTED
from graphmem.chats.words import words_in
from graphmem.records.steps import Examples
from graphmem.replica.audience import Audience
from graphmem.replica.vocabulary import IsCommon
from graphmem.store.context_items import UNKNOWN, Items
from graphmem.store.documents import Head, Node
from graphmem.store.lesson_facts import LessonFacts
from graphmem.store.settings import settings_of

_STRICTEST_FIRST: tuple[Examples, ...] = ("none", "masked", "full")


class Visibility:
    """What one `audience` may see. `user_key` is the setting of the lessons' own policy."""

    def __init__(self, audience: Audience, user_key: str) -> None:
        self._audience, self._keys = audience, {audience.user_key, user_key}

    def allows(self, node: Node, *, with_intent: bool = False) -> bool:
        """Another user's lesson may be seen only if a quote of that user could have each of its words."""
        audience, provenance = self._audience, LessonFacts.of(node).provenance
        looseness = _STRICTEST_FIRST.index
        if provenance and looseness(provenance.examples) > looseness(audience.examples):
            return False
        if audience.examples == "full" or owners_of(node, self._keys) <= audience.identities(
            audience.items.stored
        ):
            return True
        text = f"{node.state if with_intent else ''}\n{node.action}"
        allows = audience.mask([], self._is_common).allows
        return allows is None or (len(text) <= QUOTED and all(map(allows, words_in(text))))

    @cached_property
    def _is_common(self) -> IsCommon:
        return self._audience.vocabulary.beside(())


def open_to(context: dict[str, Any] | None) -> Callable[[Head, Node], bool]:
    """A test for the lessons that are nobody's, or the user's in `context`. For `None`, the owner asks."""

    def is_open(head: Head, node: Node) -> bool:
        if context is None or node.context == "{}":
            return True
        keys = {settings_of(head).user_key}
        return owners_of(node, keys) <= Items(context).identities(context.keys()) - {UNKNOWN}

    return is_open


def owners_of(node: Node, user_keys: set[str]) -> set[str]:
    """The users whose lesson it is, by any of those `context` items."""
    if node.context == "{}":
        return set()
    provenance = LessonFacts.of(node).provenance
    return Items.of(node).identities(user_keys | {provenance.user_key} if provenance else user_keys)
