"""Storing a chat so that each turn is there once, however often and in whatever shape it is sent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from graphmem import checks
from graphmem.chats.chat import ARGUMENTS, REPLY, Chat, Heard
from graphmem.chats.chat_credentials import credentials_in
from graphmem.chats.reader import read_chat
from graphmem.embedders.protocol import Vectors
from graphmem.episodes.alignment import Alignment, align
from graphmem.episodes.node_credentials import without_known
from graphmem.episodes.ratings import move_ending, rate_chat
from graphmem.episodes.steps import add_vectors, link_episodes, unkeyed_texts
from graphmem.episodes.updates import release_vectors
from graphmem.errors import ConflictError, InvalidInputError
from graphmem.replica.core import Core
from graphmem.store import turns
from graphmem.store.context_items import DIGESTS, Items
from graphmem.store.documents import Batch, Node
from graphmem.store.nodes import BESIDE, vector_keys
from graphmem.store.protocol import StaleError
from graphmem.store.settings import require_kind
from graphmem.store.turns import StoredTurn


@dataclass(frozen=True, kw_only=True)
class Sending:
    policy: str
    episode: str
    chat: Chat
    reward: float | None
    context: Mapping[str, Any]

    @classmethod
    def checked(
        cls, policy: str, episode: object, messages: object, reward: object, context: object
    ) -> "Sending":
        items = json.loads(checks.context_json(context))
        if taken := items.keys() & {ARGUMENTS, REPLY, BESIDE}:
            raise InvalidInputError(
                f"context cannot have the item {checks.quoted(min(taken))}: turns have their own. Rename it.",
                field="context",
            )
        turns.require_storable((chat := read_chat(messages)).turns)
        return cls(
            policy=policy,
            episode=checks.name("episode", episode),
            chat=chat,
            reward=None if reward is None else checks.reward("reward", reward),
            context=items,
        )


def record_chat(core: Core, sending: Sending) -> Chat:
    """Gives the chat with any start that was trimmed off it."""
    policy, episode, embedded = sending.policy, sending.episode, dict[str, Vectors]()

    def attempt() -> Chat:
        nodes = core.store.nodes_of_episodes(policy, [episode])
        if not all(map(turns.has_chat_state, nodes)):
            raise ConflictError(
                f"The episode {checks.quoted(episode)} has steps that are no chat's turns. Use another id.",
                field="episode",
            )
        stored = list(map(StoredTurn.of, nodes))
        alignment = align(stored, sending.chat)
        batch = _batch(sending, stored, alignment)
        worded = [*batch.inserts, *(batch.updates if batch.removing else ())]
        keys = [key for node in worded for key in vector_keys(node)]
        survey = core.store.survey(policy, vectors=keys, episodes=[episode])
        require_kind(survey.head, "steps")
        if survey.tails.get(episode) != (nodes[-1] if nodes else None):
            raise StaleError
        if batch.inserts or batch.updates or batch.deletes:
            batch.base = survey.head
            add_vectors(core, batch, unkeyed_texts(worded, survey), embedded)
            core.store.commit(batch)
        if not alignment.offset:
            return sending.chat
        start, known = turns.chat_of_turns(stored).before(alignment.offset), bool(alignment.matched)
        joint = start.heard[-1] if known else start.heard[-1].then(sending.chat.heard[0])
        return Chat([*start.heard[:-1], joint, *sending.chat.heard[1:]], [*start.turns, *sending.chat.turns])

    return core.retrying(attempt)


def _batch(sending: Sending, stored: list[StoredTurn], alignment: Alignment) -> Batch:
    chat, (offset, matched, parts) = sending.chat, alignment
    kept, gone = (stored[: offset + matched], stored[offset + matched :]) if parts else (stored, [])
    batch = Batch(policy=sending.policy, base=None, kind="steps", deletes=[each.node for each in gone])
    credentials = credentials_in(chat, matched, sending.context)
    nodes = [without_known(each.node, credentials) for each in kept]
    reworded = [each.node for each, node in zip(kept, nodes, strict=True) if node is not each.node]
    release_vectors(batch, [*batch.deletes, *reworded])
    batch.removing = bool(gone or reworded)
    given = turns.hidden_items(Items(sending.context), credentials)
    nodes = [_with_items(node, each.own, given) for each, node in zip(kept, nodes, strict=True)]

    if offset + matched == len(kept):
        before, heard = Heard(), chat.heard[matched]
        if kept:
            held, sent = kept[-1].checksums.after or [], turns.checksums_of(heard)
            is_news = held[: len(sent)] != sent or (bool(matched and chat.turns[matched:]) and held != sent)
            if is_news:
                nodes[-1] = turns.followed_by(nodes[-1], kept[-1].checksums, heard, credentials)
                batch.removing |= sent[: len(held)] != held
            after = None if is_news else StoredTurn.of(nodes[-1]).after
            before = Heard.in_state(nodes[-1].state).then(after or Heard())
        rest = Chat(chat.heard[matched:], chat.turns[matched:])
        earlier = Items(stored[-1].own, Items.of(stored[-1].node).digests) if stored else Items({})
        items = earlier.then(given)
        batch.inserts = list(
            turns.new_nodes(rest, before, credentials, sending.policy, sending.episode, items)
        )
        if nodes and batch.inserts:
            move_ending(nodes[-1], batch.inserts[-1])
        link_episodes(batch, {sending.episode: nodes[-1]} if nodes else {})
    if sending.reward is not None:
        rate_chat([*nodes, *batch.inserts], sending.reward)

    # The last turn is always rewritten, so that of two writers who both change the chat's end, one is stale.
    is_reshaped = bool(batch.inserts or gone)
    changed = [
        (each.node, node) for each, node in zip(kept, nodes, strict=True)
        if node != each.node or (is_reshaped and each is kept[-1])
    ]  # fmt: skip
    batch.updates = [replace(new, version=old.version + 1) for old, new in changed]
    batch.expected = {node.id: node.version for node in (*(old for old, _ in changed), *batch.deletes)}
    return batch


def _with_items(node: Node, own: Mapping[str, Any], given: Items) -> Node:
    """A copy, with the items that it lacks, so that `delete_where` finds the whole chat by any of them."""
    missing = {name: value for name, value in given.stored.items() if name not in own}
    if not missing:
        return replace(node)
    node = replace(node, context=checks.context_json(missing | json.loads(node.context)))
    digests = {name: digest for name, digest in given.digests.items() if name in missing}
    return turns.with_beside(node, **{DIGESTS: {**Items.of(node).digests, **digests}}) if digests else node
