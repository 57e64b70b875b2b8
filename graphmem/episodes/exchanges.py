"""A turn with its messages, as the merge works on it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

from graphmem import checks
from graphmem.chats.chat import CUT, Heard, Turn
from graphmem.chats.credentials import Credentials, map_fields
from graphmem.episodes.redaction import reword, with_texts
from graphmem.records.steps import Step, new_id
from graphmem.store.context_items import Items, digests_of
from graphmem.store.documents import Message, Node
from graphmem.store.nodes import fingerprint, node_from_step
from graphmem.store.turns import TRACE, TurnFacts, from_messages, gist_of, heard_between, turn_and_items


@dataclass(slots=True)
class Exchange:
    """A turn, and what was heard `after` it. Only one that opens a chat or a thread has anything `before` it.

    `node` is the one to store. `stored` has the node and the messages as they were read, unless it is new.
    """

    node: Node
    turn: Turn
    before: Heard
    after: Heard
    facts: TurnFacts
    stored: tuple[Node, Sequence[Message]] | None = None

    @classmethod
    def read(cls, node: Node, messages: Sequence[Message]) -> "Exchange":
        before, after = from_messages(messages)
        turn, facts = turn_and_items(node)[0], TurnFacts.of(node)
        turn = replace(turn, former=facts.former) if facts.former else turn
        return cls(replace(node), turn, before, after, facts, (node, messages))

    @classmethod
    def new(cls, policy: str, state: str, turn: Turn, after: Heard, items: Items, moment: int) -> "Exchange":
        """A turn that is not stored yet, from texts that have been redacted."""
        node = node_from_step(Step(state, turn.action, context={**items.stored, **turn.context}), policy)
        node.created_at = moment
        kinds = [part.kind for part in turn.opaque]
        facts = TurnFacts(after=Heard(), ids=ids_of(turn), opaque=kinds, digests=items.digests)
        return cls(node, turn, Heard(), after, facts)

    @property
    def items(self) -> Items:
        """The caller's own items of its context."""
        return Items(turn_and_items(self.node)[1], self.facts.digests)

    @property
    def latest(self) -> Heard:
        """The latest message and result before it, as its state has them."""
        heard = Heard.in_state(self.node.state)
        return Heard(heard.user or None, heard.results)

    @property
    def traced_at(self) -> int | None:
        """When the span began that brought it, as its own turn or as an earlier one, in microseconds."""
        return self.node.created_at if f'"{TRACE}"' in self.node.context else None

    def renewed(self) -> "Exchange":
        """A copy that is to be stored as another node."""
        return replace(self, node=replace(self.node, id=new_id(), position=-1, version=0), stored=None)

    def set_items(self, items: Mapping[str, Any], digests: Mapping[str, str] = {}) -> None:
        """Put those items into its context. `digests` may also have some for other items."""
        self.node.context = checks.context_json(json.loads(self.node.context) | dict(items))
        own = {name: digest for name, digest in digests.items() if name in items}
        self.facts = self.facts._replace(digests={**self.facts.digests, **own})

    def restate(self, latest: Heard) -> None:
        state = self.node.state
        reword(
            self.node, lambda text: latest.state() if text is state else text, json.loads(self.node.context)
        )

    def holds_any(self, secrets: Sequence[str]) -> bool:
        texts = [self.node.state, self.node.context, str(self.turn.context)]
        texts += (
            part if isinstance(part, str) else part.text for part in self.before.parts + self.after.parts
        )
        return any(secret in text for secret in secrets for text in texts)

    def hide(self, credentials: Credentials) -> bool:
        """Take out credentials that a later turn may have been the first to name. False if it had none."""

        def hide(text: str) -> str:
            return credentials.without_repeats(text, CUT)

        def hide_in_state(state: str) -> str:
            hidden = with_texts(heard := Heard.in_state(state), hide)
            return hide(state if hidden == heard else hidden.state())

        was, items = (replace(self.node), self.before, self.after), self.items.stored
        context = map_fields(json.loads(self.node.context), lambda _, v: hide(v) if isinstance(v, str) else v)
        reword(self.node, hide_in_state, context)
        self.before, self.after = with_texts(self.before, hide), with_texts(self.after, hide)
        if was == (self.node, self.before, self.after):
            return False
        if not self.facts.is_partial:  # A step is still to be known when it is sent again.
            self.node.fingerprint = fingerprint(self.node, is_dated=False)
        self.turn, own = turn_and_items(self.node)
        self.facts = self.facts._replace(digests={**digests_of(items, own), **self.facts.digests})
        return True

    def note_what_followed(self, following: "Exchange | None") -> None:
        """Bring the gist in its facts up to date with its messages, and with those of the next turn."""
        if self.after or self.facts.after is not None:
            heard = heard_between(self.after, following.before if following else Heard())
            self.facts = self.facts._replace(after=gist_of(heard))


def ids_of(turn: Turn) -> int | None:
    """A checksum of the ids of the turn's calls, if they have any."""
    ids = [call.id for call in turn.calls if call.id]
    return crc32(" ".join(ids).encode()) if ids else None


def heard_before(exchanges: Sequence[Exchange], place: int, earlier: int | None = None) -> Heard:
    """What led to the turn at that place, from the turn at `earlier` or else the one just before it."""
    earlier = place - 1 if earlier is None else earlier
    return heard_between(exchanges[earlier].after if earlier >= 0 else Heard(), exchanges[place].before)
