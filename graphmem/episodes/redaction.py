"""What is left out of a chat before it is stored: credentials, and the middle of a huge text."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from graphmem import checks
from graphmem.chats.chat import ARGUMENTS, REPLY, USER, Heard, Turn
from graphmem.chats.credentials import Credentials
from graphmem.chats.parts import Result, opaque
from graphmem.records.identity import digest, state_id
from graphmem.store.context_items import Items, digests_of
from graphmem.store.documents import Node
from graphmem.store.nodes import observation_of

LONGEST_TEXT = 2**16
GAP = "\n[… the middle of this text is not stored …]\n"
# Credentials are hidden in this much more, or the part of one that a cut leaves might stay unrecognised.
_MARGIN = 2**13


def redacted_text(text: str, credentials: Credentials) -> str:
    """The text without credentials. Of one that is too long, both ends are kept."""
    if len(text) <= LONGEST_TEXT + len(GAP):
        return credentials.text(text)
    half = LONGEST_TEXT // 2
    if len(text) <= 2 * (half + _MARGIN):
        hidden = credentials.text(text)
        return hidden if len(hidden) <= LONGEST_TEXT else hidden[:half] + GAP + hidden[-half:]
    start, end = credentials.text(text[: half + _MARGIN]), credentials.text(text[-half - _MARGIN :])
    return start[: min(half, len(start) - _MARGIN // 2)] + GAP + end[max(len(end) - half, _MARGIN // 2) :]


def redacted_heard(heard: Heard, credentials: Credentials) -> Heard:
    return with_texts(heard, lambda text: redacted_text(text, credentials))


def redacted_turn(turn: Turn, credentials: Credentials) -> Turn:
    return Turn(
        tuple(replace(call, arguments=credentials.data(call.arguments)) for call in turn.calls),
        credentials.text(turn.reply),
        tuple(opaque(credentials.text(part.kind)) for part in turn.opaque),
    )


def redacted_items(items: Items, credentials: Credentials) -> Items:
    """The `context` items without credentials, and with a digest for each that had one."""
    stored = credentials.data(dict(items.stored))
    return Items(stored, {**digests_of(items.stored, stored), **items.digests})


def with_texts(heard: Heard, change: Callable[[str], str]) -> Heard:
    return Heard.of(
        change(part) if isinstance(part, str) else Result(change(part.text), part.failed)
        for part in heard.parts
    )


def hide_in_chat_steps(nodes: Sequence[Node]) -> None:
    """Take credentials out of the new steps that hold a chat's texts.

    Their fingerprints stay, for a retry.
    """
    chats: dict[str, list[tuple[Node, dict[str, Any]]]] = defaultdict(list)
    for node in filter(may_hold_chat_text, nodes):
        items = json.loads(node.context)
        said = {name: items[name] for name in (ARGUMENTS, REPLY) if name in items}
        chats[node.episode or node.id].append((node, said))
    for steps in chats.values():
        credentials = Credentials([[node.state, node.outcome, said] for node, said in steps])
        for node, said in steps:
            reword(node, credentials.text, json.loads(node.context) | credentials.data(said))


def may_hold_chat_text(node: Node) -> bool:
    """A planner's step may have a state that `state_from_messages` made."""
    return node.turn is not None or node.state.startswith(USER)


def reword(node: Node, change: Callable[[str], str], context: dict[str, Any]) -> None:
    """Apply `change` to the node's texts, give it that context, and derive its digests again."""
    texts = change(node.state), node.next_state and change(node.next_state), change(node.outcome)
    if context != json.loads(node.context):
        node.context = checks.context_json(context)
    if texts != (node.state, node.next_state, node.outcome):
        if texts[1] != node.next_state:
            node.next_state_id = state_id(node.policy, texts[1], node.next_state_key)
        node.state, node.next_state, node.outcome = texts
        node.state_id = state_id(node.policy, node.state, node.state_key)
        node.observation_id = digest("observation", node.policy, observation_of(node))
