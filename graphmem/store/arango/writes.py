"""Applying a batch exactly once, dropping a policy, and adding vectors.

Each batch replaces its policy's head, so of two that overlap one fails and is tried again. It also logs its
own random id, by which a repeat finds that there is nothing left to do.
"""

import json
import uuid
from collections.abc import Iterator

from graphmem.embedders.protocol import Vectors
from graphmem.store.arango import codec, layout
from graphmem.store.arango.analyses import replace_analysis
from graphmem.store.arango.codec import digits, episode_key, key_of
from graphmem.store.arango.guard import Guard, request_keys
from graphmem.store.arango.layout import COLLECTIONS, HEAD, PUBLISHED, SEARCHED_KINDS, SPACE, VECTORS
from graphmem.store.arango.server import Session
from graphmem.store.arango.statements import (
    GuardedWrite,
    Statement,
    execute,
    fence,
    insert,
    insert_vectors,
    pack,
    purge,
    remove,
)
from graphmem.store.documents import Batch, VectorKey
from graphmem.store.nodes import now
from graphmem.store.protocol import StaleError, space_changed

_NEXT_HEAD = """MERGE(UNSET(head, "_id", "_rev"), {
    kind: NOT_NULL(head.kind, row.kind),
    settings: MERGE(UNSET(head.settings, row.dropped), row.settings),
    revision: head.revision + 1,
    written: head.written + row.inserts,
    written_at: NOT_NULL(row.written_at, head.written_at),
    removals: head.removals + row.removals,
    analyzed: row.analyzed ? head.revision + 1 : head.analyzed})"""
_ADVANCE = f"REPLACE head WITH {_NEXT_HEAD} IN policy_heads OPTIONS {{ignoreRevs: false}}"
# The key wraps around, which trims the log.
_LOG_ENTRY = """MERGE(row.entry, {
    _key: CONCAT(head._key, "-", (head.revision + 1) % row.ring), revision: head.revision + 1})"""
_IS_VECTOR = 'd._key == CONCAT(row, "-", space.tag)'
_PLACED = "MERGE(row, {position: head.written + row.position})"
# One statement for updated and new nodes keeps a chat's next turn to one request. The ASSERT stands in for
# the conflict of a plain INSERT, should another policy have taken a new node's id just now.
_UPDATE_OR_INSERT = f"""
    INSERT (row.is_new ? UNSET({_PLACED}, "is_new") : row)
        INTO reward_nodes OPTIONS {{overwriteMode: "replace"}}
    FILTER ASSERT(OLD == null OR NOT row.is_new, "The id is taken.")
    RETURN 1"""
# The collections whose documents each belong to a policy, by `policy_key`.
_OWNED = [name for name in COLLECTIONS if name not in ("store_meta", "policy_heads", "fences")]


class Commit:
    """The write of one batch. Calling it again is safe, whatever became of the last call."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._operation = batch, uuid.uuid4().hex
        self._guard = Guard.of(batch, self._operation)
        self._plan(creating=batch.base is None)

    def __call__(self, session: Session) -> None:
        while (verdict := self._try(session)) == "other head":
            self._plan(creating=not self._creating)
        if verdict == "other space":
            raise space_changed()
        if verdict == "stale":
            raise StaleError

    def _plan(self, *, creating: bool) -> None:
        statements = _statements(self._batch, self._operation, creating)
        self._creating = creating
        self._write = GuardedWrite(
            self._guard.text, statements, reads=self._guard.reads, shared=("head", "space")
        )

    def _try(self, session: Session) -> str:
        values = self._guard.values | {"creating": self._creating}
        return self._write.run(session, values, may_be_lone=not self._batch.removing)


class Drop:
    """The removal of one policy. Called again, it remembers what it found, and spares a successor."""

    def __init__(self, policy: str) -> None:
        self._policy_key = key_of(policy)
        self._epoch: str | None = None

    def __call__(self, session: Session) -> bool:
        key = self._policy_key
        with session.transaction(write=["policy_heads", "fences", *_OWNED]) as inside:
            head = inside.first(f"RETURN {HEAD}", policy_key=key)
            if head and self._epoch in (None, head["epoch"]):
                self._epoch = head["epoch"]
                by_key = [remove(name, "d._key == row", [key]) for name in ("policy_heads", "fences")]
                execute(inside, pack([fence(key), *by_key]))
                for collection in _OWNED:
                    purge(inside, collection, key)
        return self._epoch is not None


def add_vectors(session: Session, policy: str, space: str, vectors: dict[VectorKey, Vectors]) -> None:
    """Store those of the vectors that a node has. The fence makes this conflict with that node's removal."""
    key = key_of(policy)
    statements = [fence(key)]
    inserts = {each.collection: each for each in insert_vectors(key, codec.space_tag(space), vectors)}
    for kind in SEARCHED_KINDS:
        users = f"FOR n IN reward_nodes FILTER n.{kind}_id == row.digest AND n.policy_key == row.policy_key"
        statement = inserts[VECTORS[kind]]
        body = f"FILTER LENGTH({users} LIMIT 1 RETURN 1) > 0 {statement.body}"
        statements.append(statement._replace(body=body, reads="reward_nodes"))
    guard = f"""
        LET head = {HEAD}
        LET space = {SPACE}
        LET verdict = space.id != @space ? "other space" : head == null ? "no policy" : "go"
    """
    write = GuardedWrite(guard, statements, reads=("policy_heads", "store_meta"))
    if write.run(session, {"policy_key": key, "space": space}) == "other space":
        raise space_changed()


def _statements(batch: Batch, operation: str, creating: bool) -> Iterator[Statement]:
    key = key_of(batch.policy)
    step = {
        "kind": batch.kind,
        # As JSON text, since the server would give 1.0 back as 1.
        "settings": {name: json.dumps(value) for name, value in batch.settings.items()},
        "dropped": batch.dropped_settings,
        "inserts": len(batch.inserts),
        "written_at": now() if batch.adds_steps else None,
        "removals": int(batch.removing),
        "analyzed": batch.analysis is not None,
    }
    yield (
        insert("policy_heads", [step], document=_NEXT_HEAD)
        if creating
        else Statement("policy_heads", _ADVANCE, [step])
    )
    touched = [node.position for node in batch.updates + batch.deletes]
    entry = {"policy_key": key, "operation": operation, "touched": touched, "format": layout.FORMAT_VERSION}
    yield insert("change_log", [{"entry": entry, "ring": layout.LOG_LENGTH}], "replace", _LOG_ENTRY)
    yield insert("request_ids", [{"_key": request, "policy_key": key} for request in request_keys(batch)])
    # Else a vector that is being added for a node which goes now could outlast every later erasure.
    if batch.removing or batch.release_vectors:
        yield fence(key)
    if batch.removing:
        yield from _erase_copies(key)
    yield from _remove_parts(batch)
    yield from _add_parts(batch)
    yield from _change_vectors(batch)
    if batch.analysis is not None:
        yield from replace_analysis(key, batch.analysis)


def _erase_copies(policy_key: str) -> Iterator[Statement]:
    """Statements that remove the published graphs, and the vectors that a re-embedding has staged."""
    for collection in PUBLISHED:
        yield remove(collection, "d.policy_key == row", [policy_key])
    for collection in VECTORS.values():
        # Two ranges, which an index serves, where `!=` would read all of the policy's vectors.
        other_space = "d.policy_key == row AND (d.space < space.tag OR d.space > space.tag)"
        yield remove(collection, other_space, [policy_key])


def _remove_parts(batch: Batch) -> Iterator[Statement]:
    """Statements that remove nodes, edges, messages, records, traces and tombstones."""
    ids = {node.id for node in batch.deletes}
    silent = ids | {id for id, messages in batch.messages.items() if not messages}
    yield remove("turn_messages", "d._key == row", sorted(map(key_of, silent)))
    dropped = sorted({episode_key(batch.policy, id) for id in batch.dropped_episodes})
    yield remove("episode_records", "d._key == row", dropped)
    yield remove("episode_traces", "d.episode_key == row", dropped)
    names = [(key_of(batch.policy), digits(name)) for name in set(batch.unforgotten)]
    yield remove("episode_tombstones", "d.policy_key == row[0] AND d.name == row[1]", names)
    yield remove(
        "memory_relations", "d._key == row", sorted({codec.hashed(*each) for each in batch.relabelled})
    )
    deleted = sorted(map(codec.node_handle, ids))
    yield remove("memory_relations", "d._from == row", deleted)
    yield remove("reward_nodes", "d._id == row", deleted)
    yield remove("memory_relations", "d._to == row", deleted)


def _add_parts(batch: Batch) -> Iterator[Statement]:
    """Statements that add or replace nodes, edges, messages, records, traces and tombstones."""
    policy = batch.policy
    updates = [codec.node_document(node) for node in batch.updates]
    inserts = [codec.node_document(node) | {"position": offset} for offset, node in enumerate(batch.inserts)]
    if updates:
        rows = updates + [document | {"is_new": True} for document in inserts]
        yield Statement("reward_nodes", _UPDATE_OR_INSERT, rows)
    else:
        yield insert("reward_nodes", inserts, document=_PLACED)
    edges = [codec.edge_document(policy, edge) for edge in dict.fromkeys(batch.edges)]
    yield insert("memory_relations", edges, "ignore", "MERGE(row, {revision: head.revision + 1})")
    said = [codec.messages_document(policy, id, each) for id, each in batch.messages.items() if each]
    yield insert("turn_messages", said, "replace")
    yield insert("episode_records", list(map(codec.episode_document, batch.episodes)), "replace")
    traces = [codec.trace_document(policy, *item) for item in batch.traces.items()]
    yield insert("episode_traces", traces, "replace")
    tombstones = [codec.tombstone_document(policy, each) for each in set(batch.tombstones)]
    yield insert("episode_tombstones", tombstones, "ignore")


def _change_vectors(batch: Batch) -> Iterator[Statement]:
    for wanted, collection in VECTORS.items():
        dropped = {digits(digest) for kind, digest in batch.drop_vectors if kind == wanted}
        yield remove(collection, _IS_VECTOR, sorted(dropped))
    for wanted in SEARCHED_KINDS:
        released = {digits(digest) for kind, digest in batch.release_vectors if kind == wanted}
        unused = f"FILTER LENGTH(FOR n IN reward_nodes FILTER n.{wanted}_id == row LIMIT 1 RETURN 1) == 0"
        removal = remove(VECTORS[wanted], _IS_VECTOR, sorted(released))
        yield removal._replace(body=f"{unused} {removal.body}", reads="reward_nodes")
    yield from insert_vectors(key_of(batch.policy), codec.space_tag(batch.space or ""), batch.vectors)
