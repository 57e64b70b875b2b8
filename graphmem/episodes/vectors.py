"""The vectors that a write adds and releases.

A planner's step gets its vectors at once. Of a chat, only the request's state does, since advice reads no
other: the rest are made when something first needs them.
"""

from collections.abc import Iterable, Sequence

from graphmem.chats.chat import Heard
from graphmem.embedders.protocol import Vectors
from graphmem.records.identity import action_id, normalized
from graphmem.replica.core import Core
from graphmem.replica.state_texts import Mention
from graphmem.store.documents import Batch, Node, Survey, VectorKey
from graphmem.store.nodes import observation_of


def is_request(earlier: Node | None, turn: Node) -> bool:
    """Whether the turn opens its chat, or is the first to have heard the user.

    `earlier` is the turn before.
    """
    return earlier is None or (
        not Heard.in_state(earlier.state).user and bool(Heard.in_state(turn.state).user)
    )


def keys_needed(nodes: Sequence[Node]) -> set[VectorKey]:
    """The vectors that a survey must ask for, before those nodes are added."""
    keys: set[VectorKey] = {("state", node.state_id) for node in nodes}
    keys.update(("observation", node.observation_id) for node in nodes if node.turn is None)
    return keys | {("state", id) for id in keyed_mentions(enumerate(nodes))}


def texts_lacking(batch: Batch, nodes: Iterable[Node], survey: Survey) -> dict[VectorKey, str]:
    """What must be embedded for those steps and requests, but for keyed states.

    The batch notes that it needs the vectors which are stored already.
    """
    texts: dict[VectorKey, str] = {}
    needed: set[VectorKey] = set()
    for node in nodes:
        state: VectorKey = "state", node.state_id
        observation: VectorKey = "observation", node.observation_id
        if state in survey.vectors:
            needed.add(state)
        elif node.state_key is None:
            texts[state] = normalized(node.state)
        if observation in survey.vectors:
            needed.add(observation)
        elif node.turn is None:
            texts[observation] = observation_of(node)
    batch.needed_vectors += needed
    return texts


def keyed_texts_lacking(core: Core, batch: Batch, survey: Survey) -> dict[VectorKey, str]:
    """The keyed states to embed. Each is embedded as its earliest text, once it has one and was acted in."""
    mentions = keyed_mentions(enumerate(batch.inserts))
    bare = [id for id in mentions if ("state", id) not in survey.vectors]
    if not bare:
        return {}
    acted_in = {node.state_id for node in batch.inserts}
    texts: dict[VectorKey, str] = {}
    with core.view(batch.policy) as view:
        acted_before = view.table.acted_in([id for id in bare if id not in acted_in])
        for id in bare:
            if (id in acted_in or id in acted_before) and (given := view.table.mentions(id) or mentions[id]):
                texts["state", id] = text = earliest_text(given)
                is_own = id in acted_in and text in map(normalized, mentions[id].values())
                batch.copies_texts |= not is_own
    return texts


def keyed_mentions(placed: Iterable[tuple[int, Node]]) -> dict[int, dict[Mention, str]]:
    """The keyed states that nodes at those positions name, with any texts that they give them."""
    found: dict[int, dict[Mention, str]] = {}
    for position, node in placed:
        if node.state_key is not None:
            found.setdefault(node.state_id, {}).update({(position, 0): node.state} if node.state else {})
        if node.next_state_key is not None and node.next_state_id is not None:
            texts = {(position, 1): node.next_state} if node.next_state and not node.terminated else {}
            found.setdefault(node.next_state_id, {}).update(texts)
    return found


def earliest_text(mentions: dict[Mention, str]) -> str:
    return normalized(mentions[min(mentions)])


def add_vectors(core: Core, batch: Batch, texts: dict[VectorKey, str], embedded: dict[str, Vectors]) -> None:
    """Embed those texts into the batch. `embedded` carries their vectors from one attempt to the next."""
    if texts:
        batch.space = core.embedding.space_for_writing()
        missing = [text for text in texts.values() if text not in embedded]
        embedded.update(zip(missing, core.embedding.embed(missing), strict=True))
        batch.vectors = {key: embedded[text] for key, text in texts.items()}


def release_vectors(batch: Batch, old: Sequence[Node]) -> None:
    """Have the batch remove the vectors of those nodes' texts, but for any that other nodes still use."""
    batch.release_vectors += [("state", id) for id in {node.state_id for node in old}]
    batch.release_vectors += [("observation", id) for id in {node.observation_id for node in old}]
    batch.drop_vectors += [("action", action_id(batch.policy, a)) for a in {node.action for node in old}]
    batch.drop_vectors += [("dead_end", id) for id in {n.next_state_id for n in old} if id is not None]
