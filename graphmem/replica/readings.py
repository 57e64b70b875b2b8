"""A stored chat in the forms that extracts are made from."""

from collections.abc import Sequence
from functools import cached_property

from graphmem.chats.chat import PARENT_SESSION, Chat, Heard
from graphmem.chats.results import is_error
from graphmem.models.extracts import Prelude, WholeChat
from graphmem.records.steps import PolicySettings
from graphmem.store.context_items import Items
from graphmem.store.documents import Message
from graphmem.store.protocol import Store
from graphmem.store.turns import StoredTurn, chat_of_turns, from_messages, heard_between

_NODES_AT_ONCE = 2000


class ChatReading:
    """The `Reading` of the chat with those `turns`."""

    def __init__(self, store: Store, settings: PolicySettings, turns: Sequence[StoredTurn]) -> None:
        self._store, self._settings, self._turns = store, settings, turns

    @cached_property
    def chat(self) -> Chat:
        return chat_of_turns(self._turns)

    def preludes(self) -> list[Prelude]:
        earlier, key = [None, *self._turns[:-1]], self._settings.project_key
        return [prelude_of(*each, key) for each in zip(earlier, self.chat.heard, self._turns, strict=False)]

    def whole(self) -> WholeChat:
        """It reads the whole texts of the chat's errors, and of its user's messages."""
        own, settings, items = self._turns, self._settings, Items.of(self._turns[-1].node)
        project, user = items.identity(settings.project_key), items.identity(settings.user_key)
        wanted = {
            place: [each.node.id for each in own[max(place - 1, 0) : place + 1]]
            for place, heard in enumerate(self.chat.heard)
            if (user and heard.user) or any(map(is_error, heard.results))
        }
        ids, messages = list({id for each in wanted.values() for id in each}), dict[str, list[Message]]()
        for start in range(0, len(ids), _NODES_AT_ONCE):
            messages |= self._store.messages(ids[start : start + _NODES_AT_ONCE])
        heard = [
            heard_before([messages.get(id, []) for id in wanted.get(place, ())], is_first=not place) or gist
            for place, gist in enumerate(self.chat.heard)
        ]
        times, is_delegated = [each.node.created_at for each in own], PARENT_SESSION in items.stored
        return WholeChat(
            Chat(heard, self.chat.turns), own[0].node.position, times, project, user, is_delegated
        )


def prelude_of(earlier: StoredTurn | None, heard: Heard, own: StoredTurn, project_key: str) -> Prelude:
    # Most turns name no project, and need not be parsed for it.
    project = Items.of(own.node).identity(project_key) if project_key in own.own else None
    return Prelude(own.node.state, earlier.turn if earlier else None, heard, own.turn, own.after, project)


def heard_before(messages: Sequence[Sequence[Message]], *, is_first: bool) -> Heard:
    """What was heard before a turn, from the messages of the turn before it and then its own."""
    if not messages:
        return Heard()
    if is_first:
        return from_messages(messages[0])[0]
    return heard_between(
        from_messages(messages[0])[1], from_messages(messages[1])[0] if messages[1:] else Heard()
    )
