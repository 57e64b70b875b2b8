"""Applying a batch exactly once, and dropping a policy.

Each write replaces its policy's head, so of two that overlap one fails and is tried again. It also logs its
own random id, by which a repeat finds that there is nothing left to do.
"""

import base64
import json
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from graphmem.store.arango import codec, layout
from graphmem.store.arango.codec import digits, hashed, key_of
from graphmem.store.arango.layout import HEAD, SPACE, VECTORS
from graphmem.store.arango.server import Session
from graphmem.store.arango.statements import (
    Statement,
    execute,
    fence,
    insert,
    insert_vectors,
    pack,
    purge,
    remove,
)
from graphmem.store.documents import Batch
from graphmem.store.protocol import StaleError, space_changed

_ANALYSIS_PART = 2**20

_GUARD = f"""
    LET stored = {HEAD}
    LET head = NOT_NULL(stored, @new_head)
    LET space = {SPACE}
    LET repeats = (FOR entry IN change_log FILTER entry.operation == @operation RETURN 1)
    LET unchanged = (
        FOR wanted IN @expected FOR n IN reward_nodes
            FILTER n._key == wanted[0] AND n.version == wanted[1] RETURN 1)
    LET taken_ids = (FOR n IN reward_nodes FILTER n._key IN @new_keys RETURN 1)
    LET taken_steps = (
        FOR step IN @new_steps FOR n IN reward_nodes
            FILTER n.episode_key == step[0] AND n.index == step[1] RETURN 1)
    LET taken_requests = (FOR r IN request_ids FILTER r._key IN @requests RETURN 1)
    LET stale = (@epoch != null AND head.epoch != @epoch)
        OR head.removals != @removals
        OR (@kind != null AND head.kind != null AND head.kind != @kind)
        OR LENGTH(unchanged) != LENGTH(@expected)
        OR LENGTH(taken_ids) + LENGTH(taken_steps) + LENGTH(taken_requests) > 0
    LET verdict = LENGTH(repeats) > 0 ? "repeat"
        : (@space != null AND space.id != @space) ? "other space"
        : stale ? "stale"
        : (stored == null) != @creating ? "other head"
        : "go"
    LET go = verdict == "go"
"""
_NEXT_HEAD = """MERGE(UNSET(head, "_id", "_rev"), {
    kind: NOT_NULL(head.kind, row.kind),
    settings: MERGE(head.settings, row.settings),
    revision: head.revision + 1,
    written: head.written + row.inserts,
    removals: head.removals + row.removals,
    analyzed: row.analyzed ? head.revision + 1 : head.analyzed})"""
_ADVANCE = f"REPLACE head WITH {_NEXT_HEAD} IN policy_heads OPTIONS {{ignoreRevs: false}}"
# The key wraps around, which trims the log.
_LOG_ENTRY = """MERGE(row.entry, {
    _key: CONCAT(head._key, "-", (head.revision + 1) % row.ring), revision: head.revision + 1})"""
_IS_VECTOR = 'd._key == CONCAT(row, "-", space.tag)'


class Commit:
    """One batch on its way. Calling it again is safe, whatever became of the last call.

    A removing batch withdraws the policy from the `published` collections.
    """

    def __init__(self, batch: Batch, published: Sequence[str]) -> None:
        self._batch, self._published, self._operation = batch, published, uuid.uuid4().hex
        self._values = _guard_values(batch) | {"operation": self._operation}
        self._plan(creating=batch.base is None)

    def __call__(self, session: Session) -> None:
        while (verdict := self._try(session)) == "other head":
            self._plan(creating=not self._values["creating"])
        if verdict == "other space":
            raise space_changed()
        if verdict == "stale":
            raise StaleError

    def _plan(self, *, creating: bool) -> None:
        statements = [
            s for s in _statements(self._batch, self._operation, creating, self._published) if s.rows
        ]
        self._values["creating"] = creating
        self._collections = {statement.collection for statement in statements}
        self._queries = pack(statements)

    def _try(self, session: Session) -> Any:
        first, *others = self._queries
        guarded = f"{_GUARD}{first.text}\nRETURN [verdict, head, space]"
        if not others and not self._batch.removing:
            return session.first(guarded, **self._values, **first.values)[0]
        read = {"store_meta", "reward_nodes", "request_ids"} - self._collections
        with session.transaction(read=read, write=self._collections) as inside:
            verdict, head, space = inside.first(guarded, **self._values, **first.values)
            if verdict == "go":
                execute(inside, others, head=head, space=space)
        return verdict


class Drop:
    """Removes one policy. Called again, it remembers what it found, and spares a successor of that name."""

    def __init__(self, policy: str, published: Sequence[str]) -> None:
        self._policy_key, self._published = key_of(policy), published
        self._epoch: str | None = None

    def __call__(self, session: Session) -> bool:
        key = self._policy_key
        owned = ["reward_nodes", "memory_relations", "change_log", "analyses", *self._published]
        owned += [*VECTORS.values(), "store_meta"]
        with session.transaction(write=["policy_heads", "fences", *owned]) as inside:
            head = inside.first(f"RETURN {HEAD}", policy_key=key)
            if head and self._epoch in (None, head["epoch"]):
                self._epoch = head["epoch"]
                by_key = [remove(name, "d._key == row", [key]) for name in ("policy_heads", "fences")]
                execute(inside, pack([fence(key), *by_key]))
                for collection in owned:
                    purge(inside, collection, key)
        return self._epoch is not None


def _guard_values(batch: Batch) -> codec.Document:
    base, policy = batch.base, batch.policy
    freed_ids = {node.id for node in batch.deletes}
    steps = {(node.episode, node.index) for node in batch.inserts if node.episode is not None}
    steps -= {(node.episode, node.index) for node in batch.deletes}
    return {
        "policy_key": key_of(policy),
        "new_head": {
            "_key": key_of(policy),
            "policy": policy,
            "kind": None,
            "settings": {},
            "epoch": uuid.uuid4().hex,
            **dict.fromkeys(("revision", "written", "removals", "analyzed"), 0),
        },
        "epoch": base and base.epoch,
        "removals": base.removals if base else 0,
        "kind": batch.kind,
        "space": (batch.space or "") if batch.vectors else None,
        "expected": [(key_of(id), version) for id, version in batch.expected.items()],
        "new_keys": [key_of(node.id) for node in batch.inserts if node.id not in freed_ids],
        "new_steps": [(hashed(policy, episode), index) for episode, index in steps if index is not None],
        "requests": _request_keys(batch),
    }


def _request_keys(batch: Batch) -> list[str]:
    return [] if batch.request_id is None else [hashed(batch.request_id)]


def _statements(
    batch: Batch, operation: str, creating: bool, published: Sequence[str]
) -> Iterator[Statement]:
    key = key_of(batch.policy)
    step = {
        "kind": batch.kind,
        # As JSON text, since the server would give 1.0 back as 1.
        "settings": {name: json.dumps(value) for name, value in batch.settings.items()},
        "inserts": len(batch.inserts),
        "removals": int(batch.removing),
        "analyzed": batch.analysis is not None,
    }
    yield (
        insert("policy_heads", [step], document=_NEXT_HEAD)
        if creating
        else Statement("policy_heads", _ADVANCE, [step])
    )
    touched = [node.position for node in batch.updates + batch.deletes]
    entry = {"policy_key": key, "operation": operation, "touched": touched}
    yield insert("change_log", [{"entry": entry, "ring": layout.LOG_LENGTH}], "replace", _LOG_ENTRY)
    yield insert("request_ids", [{"_key": request} for request in _request_keys(batch)])
    if batch.removing:
        yield from _erase_copies(key, published)
    yield from _change_graph(batch)
    yield from _change_vectors(batch)
    keys = {name: codec.note_key(batch.policy, name) for name in batch.notes}
    kept = [
        {"_key": keys[name], "policy_key": key, "name": name, "note": note}
        for name, note in batch.notes.items()
        if note is not None
    ]
    yield insert("store_meta", kept, "replace")
    yield remove("store_meta", "d._key == row", [keys[n] for n, note in batch.notes.items() if note is None])
    if batch.analysis is not None:
        text = base64.b64encode(batch.analysis).decode()
        parts = [
            {"_key": f"{key}-{at}", "policy_key": key, "offset": at, "data": text[at : at + _ANALYSIS_PART]}
            for at in range(0, len(text) or 1, _ANALYSIS_PART)
        ]
        yield remove("analyses", "d.policy_key == row", [key])
        yield insert("analyses", parts)


def _erase_copies(policy_key: str, published: Sequence[str]) -> Iterator[Statement]:
    """The published graphs, and the vectors of a re-embedding that is under way or was cut short."""
    yield fence(policy_key)
    for collection in published:
        yield remove(collection, "d.policy_key == row", [policy_key])
    for collection in VECTORS.values():
        # Two ranges, which an index serves, where `!=` would read all of the policy's vectors.
        other_space = "d.policy_key == row AND (d.space < space.tag OR d.space > space.tag)"
        yield remove(collection, other_space, [policy_key])


def _change_graph(batch: Batch) -> Iterator[Statement]:
    updates = [codec.node_document(node) for node in batch.updates]
    yield Statement("reward_nodes", "REPLACE row IN reward_nodes", updates)
    deleted = sorted({codec.node_handle(node.id) for node in batch.deletes})
    yield remove("memory_relations", "d._from == row", deleted)
    yield remove("reward_nodes", "d._id == row", deleted)
    yield remove("memory_relations", "d._to == row", deleted)
    inserts = [codec.node_document(node) | {"position": offset} for offset, node in enumerate(batch.inserts)]
    yield insert("reward_nodes", inserts, document="MERGE(row, {position: head.written + row.position})")
    edges = [codec.edge_document(batch.policy, edge) for edge in dict.fromkeys(batch.edges)]
    yield insert("memory_relations", edges, "ignore", "MERGE(row, {revision: head.revision + 1})")


def _change_vectors(batch: Batch) -> Iterator[Statement]:
    for wanted, collection in VECTORS.items():
        dropped = {digits(digest) for kind, digest in batch.drop_vectors if kind == wanted}
        yield remove(collection, _IS_VECTOR, sorted(dropped))
    for wanted in ("state", "observation"):
        released = {digits(digest) for kind, digest in batch.release_vectors if kind == wanted}
        unused = f"FILTER LENGTH(FOR n IN reward_nodes FILTER n.{wanted}_id == row LIMIT 1 RETURN 1) == 0"
        removal = remove(VECTORS[wanted], _IS_VECTOR, sorted(released))
        yield removal._replace(body=f"{unused} {removal.body}", reads="reward_nodes")
    yield from insert_vectors(key_of(batch.policy), codec.space_tag(batch.space or ""), batch.vectors)
