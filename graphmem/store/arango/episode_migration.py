"""The migration to format 4, piece by piece: episodes get records, turns get messages, and notes go.

Each function here reads one piece past the key `after`, and gives `None` when nothing is left. None writes.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from graphmem.errors import DamagedStoreError
from graphmem.store.arango import codec
from graphmem.store.arango.codec import Document, hashed, key_of
from graphmem.store.arango.server import Session
from graphmem.store.arango.statements import Statement, insert, remove
from graphmem.store.documents import Node
from graphmem.store.migrations import Notes, Upgraded, upgraded_episode

# How many nodes or notes a piece has. Its last episode is taken whole.
PIECE = 2000

_ADDED = ("episode_records", "turn_messages", "episode_traces", "episode_tombstones")
_NEXT_EPISODES = """
    FOR n IN reward_nodes FILTER n.episode_key > @after
        SORT n.episode_key LIMIT @limit RETURN n.episode_key"""
_NODES = "FOR n IN reward_nodes FILTER n.episode_key IN @keys RETURN n"
_NEXT_NOTES = """
    FOR m IN store_meta FILTER m._key > @after AND STARTS_WITH(m._key, "note-") SORT m._key LIMIT @limit
        LET policy = FIRST(FOR h IN policy_heads FILTER h._key == m.policy_key RETURN h.policy)
        RETURN MERGE(m, {policy})"""
_NOTES = "FOR m IN store_meta FILTER m._key IN @keys RETURN [m._key, m.note]"
_UPDATE_TURN = "UPDATE row IN reward_nodes"

_log = logging.getLogger(__name__)


class Piece(NamedTuple):
    """A bounded part of a migration: its `statements`, and the key that the next one comes `after`.

    `size` counts the nodes and notes that it deals with. `episodes` are those that its statements store.
    """

    statements: list[Statement]
    after: str
    size: int = 0
    episodes: Collection[Upgraded] = ()


Step = Callable[[Session, str], Piece | None]


def leftovers(session: Session, after: str) -> Piece | None:
    """Empty the new collections, which have documents if an old backup was restored over a newer store."""
    found = {
        name: session.all(
            f"FOR d IN {name} FILTER d.policy_key != null LIMIT @limit RETURN d._key", limit=PIECE
        )
        for name in _ADDED
    }
    statements = [remove(name, "d._key == row", keys) for name, keys in found.items() if keys]
    return Piece(statements, after) if statements else None


def episodes_with_nodes(session: Session, after: str) -> Piece | None:
    """Give the next episodes their records, and their turns their facts and messages."""
    keys = session.all(_NEXT_EPISODES, after=after, limit=PIECE)
    if not keys:
        return None
    episodes, size = defaultdict[tuple[str, str], list[Node]](list), 0
    for document in session.rows(_NODES, PIECE, keys=list(dict.fromkeys(keys))):
        size += 1
        if (node := _unless_damaged(document)) and node.episode is not None:
            episodes[node.policy, node.episode].append(node)
    for nodes in episodes.values():
        nodes.sort(key=lambda node: (node.index or 0, node.position))
    upgraded = list(_upgraded(session, episodes))
    turns = [
        {"_key": key_of(node.id), "context": node.context, "turn": node.turn}
        for each in upgraded
        for node in each.nodes
    ]
    said = [
        codec.messages_document(each.record.policy, id, messages)
        for each in upgraded
        for id, messages in each.messages.items()
    ]
    statements = [Statement("reward_nodes", _UPDATE_TURN, turns), insert("turn_messages", said, "replace")]
    return Piece([*statements, _insert_records(upgraded)], keys[-1], size, upgraded)


def episodes_in_notes(session: Session, after: str) -> Piece | None:
    """Store the traces of the next notes, and a record for each episode that only they name."""
    documents = session.all(_NEXT_NOTES, after=after, limit=PIECE)
    if not documents:
        return None
    texts = defaultdict[str, dict[str, str]](dict)
    for each in documents:
        if all(isinstance(each.get(name), str) for name in ("policy", "name", "note")):
            texts[each["policy"]][each["name"]] = each["note"]
    notes = {policy: Notes.read(named) for policy, named in texts.items()}
    upgraded = list(_upgraded(session, {(p, id): [] for p, found in notes.items() for id in found.episodes}))
    traces = [codec.trace_document(p, *item) for p, found in notes.items() for item in found.traces.items()]
    statements = [_insert_records(upgraded), insert("episode_traces", traces, "replace")]
    return Piece(statements, documents[-1]["_key"], len(documents), upgraded)


def spent_notes(session: Session, after: str) -> Piece | None:
    """Remove the next notes."""
    keys = [each["_key"] for each in session.all(_NEXT_NOTES, after=after, limit=PIECE)]
    return Piece([remove("store_meta", "d._key == row", keys)], after) if keys else None


def _upgraded(session: Session, episodes: dict[tuple[str, str], list[Node]]) -> Iterator[Upgraded]:
    """Upgrade those episodes, given as their nodes by policy and id, with what their own notes say."""
    names = {
        (policy, id): {f"note-{hashed(policy, name)}": name for name in Notes.names_for(id)}
        for policy, id in episodes
    }
    stored = dict(session.all(_NOTES, keys=[key for keys in names.values() for key in keys]))
    for (policy, id), nodes in episodes.items():
        notes = Notes.read({name: stored[key] for key, name in names[policy, id].items() if key in stored})
        yield upgraded_episode(policy, id, nodes, notes)


def _insert_records(upgraded: Collection[Upgraded]) -> Statement:
    """A statement that stores the records, and leaves alone those that an earlier piece made."""
    return insert("episode_records", [codec.episode_document(each.record) for each in upgraded], "ignore")


def _unless_damaged(document: Document) -> Node | None:
    """The document's node. A damaged one is left as it is, so that the store still opens."""
    try:
        return codec.read_node(document)
    except DamagedStoreError:
        _log.warning("The document %s is damaged, and is left out of the upgrade.", document["_id"])
        return None
