"""Between a chat's turns and stored nodes.

What followed a turn is kept beside its context, under `nodes.BESIDE`. For a turn that has none of that, as
the first release stored them, the next turn's state tells what it can.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from zlib import crc32

from graphmem import checks
from graphmem.chats.chat import (
    ARGUMENTS,
    CUT,
    PARALLEL,
    REPLY,
    RESPOND,
    USER,
    Chat,
    Heard,
    Turn,
    is_list_of_calls,
)
from graphmem.chats.credentials import Credentials
from graphmem.chats.parts import Call, Result, as_json
from graphmem.chats.results import gist
from graphmem.errors import InvalidInputError
from graphmem.records.steps import Step
from graphmem.store.context_items import DIGESTS, Items, digests_of
from graphmem.store.documents import Node
from graphmem.store.nodes import BESIDE, node_from_step

# The item of a turn's context that names the trace which it came from.
TRACE = "trace_id"

# A credential is hidden before its text is cut, or a part of it might stay unrecognised.
_SEARCHED = 3 * CUT
_LONGEST_TURN = 2**20


class Checksums(NamedTuple):
    """Of a turn as it was sent, before any masking: itself, its calls' ids, and each thing that followed."""

    turn: int
    ids: int | None
    after: list[int] | None

    @classmethod
    def of(cls, turn: Turn, after: Heard | None) -> "Checksums":
        ids = [call.id for call in turn.calls if call.id]
        return cls(
            _checksum(json.dumps([turn.action, turn.context], sort_keys=True)),
            _checksum(" ".join(ids)) if ids else None,
            None if after is None else checksums_of(after),
        )


class StoredTurn(NamedTuple):
    """`own` is the caller's part of its context. `after` is `None` if that was not kept."""

    node: Node
    turn: Turn
    own: dict[str, Any]
    after: Heard | None
    kept: Checksums | None

    @classmethod
    def of(cls, node: Node) -> "StoredTurn":
        own = json.loads(node.context)
        arguments, reply, beside = own.pop(ARGUMENTS, {}), own.pop(REPLY, ""), own.pop(BESIDE, None)
        turn = Turn(tuple(_calls(node.action, arguments)), reply if isinstance(reply, str) else "")
        after = kept = None
        with suppress(TypeError, LookupError, ValueError):
            kept = Checksums(*beside["checksums"])
            results = tuple(Result(str(text), bool(failed)) for text, failed in beside["results"])
            after = Heard(beside["user"] and str(beside["user"]), results)
        return cls(node, turn, own, after, kept)

    @property
    def checksums(self) -> Checksums:
        return self.kept or Checksums.of(self.turn, None)


def checksums_of(heard: Heard) -> list[int]:
    results = [_checksum(f"{result.failed} {result.text}") for result in heard.results]
    return results if heard.user is None else [*results, _checksum(heard.user)]


def has_chat_state(node: Node) -> bool:
    return node.state.startswith(USER) and node.state_key is None and node.episode is not None


def is_turn(node: Node) -> bool:
    """A planner's state may start like a chat's, but then it has none of a turn's other marks."""
    return has_chat_state(node) and (
        node.action == RESPOND
        or bool(Heard.in_state(node.state).results)
        or not json.loads(node.context).keys().isdisjoint((ARGUMENTS, REPLY, BESIDE))
    )


def turns_among(nodes: Sequence[Node]) -> list[StoredTurn]:
    """Of one episode's nodes. Empty if it is no chat."""
    turns = [StoredTurn.of(node) for node in nodes if has_chat_state(node)]
    is_chat = any(each.kept for each in turns) or (len(turns) == len(nodes) and any(map(is_turn, nodes)))
    return turns if is_chat else []


def chat_of_turns(stored: Sequence[StoredTurn]) -> Chat:
    heard = [Heard.in_state(stored[0].node.state)]
    for each, later in zip(stored, [*stored[1:], None], strict=True):
        heard.append(each.after or (_between(each, later) if later else Heard()))
    return Chat(heard, [each.turn for each in stored])


def chat_around(nodes: Sequence[Node], id: str) -> tuple[Chat, int] | None:
    """An episode's chat, and that turn's number in it. Another process may have removed the turn."""
    turns = turns_among(nodes)
    ids = [each.node.id for each in turns]
    return (chat_of_turns(turns), ids.index(id)) if id in ids else None


def require_storable(turns: Sequence[Turn]) -> None:
    """Searching for credentials takes a second for each million characters, and an agent is waiting."""
    for turn in turns:
        if (
            size := len(turn.reply) + sum(len(as_json(call.arguments)) for call in turn.calls)
        ) > _LONGEST_TURN:
            raise InvalidInputError(
                f"A turn's reply and arguments have {size:,} characters, and may have {_LONGEST_TURN:,}. "
                "Shorten them. A tool's result may have any length.",
                field="messages",
            )


def hidden(heard: Heard, credentials: Credentials) -> Heard:
    """Enough of it for a state."""
    results = tuple(Result(credentials.text(last.text[:_SEARCHED])) for last in heard.results[-1:])
    return Heard(heard.user and credentials.text(heard.user[:_SEARCHED]), results)


def _condensed(heard: Heard, credentials: Credentials) -> Heard:
    """All that the models need of it."""
    gists = (gist(result, _SEARCHED) for result in heard.results)
    results = tuple(Result(credentials.text(each.text)[:CUT], each.failed) for each in gists)
    return Heard(heard.user and credentials.text(heard.user[:_SEARCHED])[:CUT], results)


def new_nodes(
    chat: Chat, before: Heard, credentials: Credentials, policy: str, episode: str, items: Items
) -> Iterator[Node]:
    """For all of its turns, with no credentials in them. `before` is the latest that was heard before it."""
    items = hidden_items(items, credentials)
    kept = {BESIDE: {DIGESTS: items.digests}} if items.digests else {}
    for turn, heard, after in zip(chat.turns, chat.heard, chat.heard[1:], strict=False):
        before = before.then(hidden(heard, credentials))
        whole = {**items.stored, **credentials.data(turn.context), **kept}
        step = Step(before.state(), turn.action, episode=episode, context=whole)
        node = followed_by(node_from_step(step, policy), Checksums.of(turn, after), after, credentials)
        kinds = [credentials.text(part.kind) for part in turn.opaque]
        yield with_beside(node, opaque=kinds) if kinds else node


def hidden_items(items: Items, credentials: Credentials) -> Items:
    stored = credentials.data(dict(items.stored))
    return Items(stored, {**digests_of(items.stored, stored), **items.digests})


def followed_by(node: Node, checksums: Checksums, after: Heard, credentials: Credentials) -> Node:
    return with_beside(
        node, **as_kept(after, credentials), checksums=checksums._replace(after=checksums_of(after))
    )


def as_kept(heard: Heard, credentials: Credentials) -> dict[str, Any]:
    kept = _condensed(heard, credentials)
    return {"user": kept.user, "results": [[result.text, result.failed] for result in kept.results]}


def beside(node: Node) -> dict[str, Any]:
    found = json.loads(node.context).get(BESIDE) if BESIDE in node.context else None
    return found if isinstance(found, dict) else {}


def with_beside(node: Node, **items: Any) -> Node:
    context = json.loads(node.context) | {BESIDE: beside(node) | items}
    return replace(node, context=checks.context_json(context))


def trace_note(trace: str) -> str:
    """The name of the store's note that says which episode a trace belongs to."""
    return f"graphmem:trace:{trace}"


def _checksum(text: str) -> int:
    return crc32(text.encode())


def _calls(action: str, arguments: Any) -> list[Call]:
    if action == RESPOND and not arguments:
        return []
    if is_list_of_calls(arguments) and len(arguments) > 1:
        return [Call(str(call["name"]), call[ARGUMENTS]) for call in arguments]
    return [Call(name, arguments) for name in action.split(PARALLEL)]


def _between(earlier: StoredTurn, later: StoredTurn) -> Heard:
    """A state repeats the latest message and result, however old they are."""
    first, second = Heard.in_state(earlier.node.state), Heard.in_state(later.node.state)
    is_answer = not earlier.turn.calls or first.user != second.user
    return Heard(second.user if is_answer else None, second.results if earlier.turn.calls else ())
