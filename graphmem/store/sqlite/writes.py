"""Applying a batch, inside a transaction that the caller holds."""

import itertools
import json
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import asdict

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.store.documents import Batch, Head, Space, VectorKey
from graphmem.store.protocol import StaleError, space_changed
from graphmem.store.sqlite import episode_rows, erasure, messages, schema
from graphmem.store.sqlite.schema import (
    KEY_COLUMNS,
    LISTED,
    NODE_COLUMNS,
    NODE_MARKS,
    VECTOR_KINDS,
    insert,
    listed,
    node_values,
)
from graphmem.store.sqlite.segments import ALL_NODES, ALL_VECTORS, VectorKeys

_BY_POLICY = (
    *("vectors", "change_log", "analyses", "episodes", "extracts", "traces", "tombstones"),
    "request_digests",
)


def apply(db: sqlite3.Connection, batch: Batch, vector_keys: VectorKeys) -> int:
    """Write the batch and give its policy's id, or raise `StaleError`."""
    head = _head_for(db, batch)
    policy, revision = schema.policy_id(head), head.revision + 1
    if _is_stale(db, batch, head, vector_keys):
        raise StaleError
    try:
        if batch.request_id is not None:
            digest = schema.request_digest(batch.request_id)
            db.execute("INSERT INTO request_digests VALUES (?, ?)", (digest, policy))
        _change_nodes(db, batch, head)
        _add_nodes(db, batch, head)
    except sqlite3.IntegrityError as error:
        raise StaleError from error
    _add_edges_and_messages(db, batch, head)
    episode_rows.apply(db, policy, batch)
    has_released = _delete_vectors(db, batch)
    _add_missing_vectors(db, policy, batch.vectors, vector_keys)
    if batch.analysis is not None:
        db.execute("INSERT OR REPLACE INTO analyses VALUES (?, ?)", (policy, batch.analysis))
    if batch.removing and not batch.keeps_texts:
        erasure.mark_due(db)
    if batch.adds_steps and schema.read_meta(db, schema.LAST_WRITTEN) != head.epoch:
        schema.write_meta(db, schema.LAST_WRITTEN, head.epoch)
    settings = {name: value for name, value in head.settings.items() if name not in batch.dropped_settings}
    db.execute(
        """UPDATE policies SET kind = ?, settings = ?, revision = ?, written = ?, removals = ?,
           analyzed_revision = ?, releases = releases + ? WHERE id = ?""",
        (
            head.kind or batch.kind,
            json.dumps(settings | batch.settings),
            revision,
            head.written + len(batch.inserts),
            head.removals + batch.removing,
            head.analyzed if batch.analysis is None else revision,
            int(has_released),
            policy,
        ),
    )
    return policy


def drop_policy(db: sqlite3.Connection, head: Head) -> None:
    messages.remove_of_policy(db, head)
    db.execute("DELETE FROM nodes WHERE number BETWEEN ? AND ?", schema.numbers(head))
    db.execute("DELETE FROM transitions WHERE source BETWEEN ? AND ?", schema.numbers(head))
    for table in _BY_POLICY:
        db.execute(f"DELETE FROM {table} WHERE policy = ?", (schema.policy_id(head),))
    db.execute("DELETE FROM policies WHERE id = ?", (schema.policy_id(head),))
    # Those that an upgrade brought have no policy, and go with the last one.
    db.execute("DELETE FROM request_digests WHERE NOT EXISTS (SELECT 1 FROM policies)")
    erasure.mark_due(db)


def add_vectors(
    db: sqlite3.Connection, head: Head, vectors: dict[VectorKey, Vectors], vector_keys: VectorKeys
) -> None:
    """Store each state or observation vector that is missing, if a node of the policy has its key."""
    used: dict[VectorKey, Vectors] = {}
    for kind, column in KEY_COLUMNS.items():
        rows = db.execute(
            f"""SELECT value FROM json_each(?) WHERE EXISTS (
                SELECT 1 FROM nodes WHERE {ALL_NODES} AND {column} = value AND +number BETWEEN ? AND ?)""",
            (listed(key for its_kind, key in vectors if its_kind == kind), *schema.numbers(head)),
        )
        used |= {(kind, key): vectors[kind, key] for (key,) in rows}
    _add_missing_vectors(db, schema.policy_id(head), used, vector_keys)


def require_space(db: sqlite3.Connection, space: str | None) -> None:
    if space != schema.read_meta(db, "space_id"):
        raise space_changed()


def record_space(db: sqlite3.Connection, space: Space) -> None:
    schema.write_meta(db, "space", json.dumps(asdict(space)))
    # Again on its own, because each search checks it.
    schema.write_meta(db, "space_id", space.id)


def vector_rows(policy: int, vectors: dict[VectorKey, Vectors]) -> Iterator[tuple[int, int, int, bytearray]]:
    """The rows for those vectors, kind by kind, so that loading one kind reads no pages of another."""
    for wanted, code in VECTOR_KINDS.items():
        for (kind, key), vector in vectors.items():
            if kind == wanted:
                yield policy, code, key, bytearray(np.asarray(vector, "<f4"))


def _head_for(db: sqlite3.Connection, batch: Batch) -> Head:
    """The head of the batch's policy, which is created if need be."""
    if batch.vectors:
        require_space(db, batch.space)
    if (head := schema.select_head(db, batch.policy)) is None:
        db.execute("INSERT INTO policies (name) VALUES (?)", (batch.policy,))
        (head,) = schema.select_heads(db, "WHERE name = ?", batch.policy)
    return head


def _is_stale(db: sqlite3.Connection, batch: Batch, head: Head, vector_keys: VectorKeys) -> bool:
    """Whether what the batch rests on has changed. Taken ids are left to the tables' constraints."""
    base, needed = batch.base, set(batch.needed_vectors)
    versions = db.execute(f"SELECT id, version FROM nodes WHERE id IN {LISTED}", (listed(batch.expected),))
    return (
        dict(versions) != batch.expected
        or (base is not None and base.epoch != head.epoch)
        or (batch.kind is not None and head.kind not in (None, batch.kind))
        or (batch.copies_texts and head.removals != (base.removals if base else 0))
        or episode_rows.versions(db, schema.policy_id(head), batch.expected_episodes)
        != batch.expected_episodes
        or ((base is None or base.revision != head.revision) and vector_keys.stored(db, needed) != needed)
    )


def _change_nodes(db: sqlite3.Connection, batch: Batch, head: Head) -> None:
    if not batch.updates and not batch.deletes:
        return
    policy, revision, first = schema.policy_id(head), head.revision + 1, schema.numbers(head)[0]
    deleted = [(first + node.position,) for node in batch.deletes]
    db.executemany("DELETE FROM nodes WHERE number = ?", deleted)
    db.executemany("DELETE FROM transitions WHERE source = ?", deleted)
    db.executemany("DELETE FROM transitions WHERE target = ?", deleted)
    messages.remove_of_nodes(db, [number for (number,) in deleted])
    # Nodes that move give up their places first, since SQLite checks the unique index after each row.
    db.executemany(
        """UPDATE nodes SET episode = NULL WHERE number = ? AND (episode, "index") IS NOT (?, ?)""",
        ((first + node.position, node.episode, node.index) for node in batch.updates),
    )
    db.executemany(
        f"UPDATE nodes SET ({NODE_COLUMNS}) = ({NODE_MARKS}) WHERE number = ?",
        ((*node_values(node), first + node.position) for node in batch.updates),
    )
    db.executemany(
        "INSERT INTO change_log VALUES (?, ?, ?)",
        ((policy, revision, first + node.position) for node in batch.updates + batch.deletes),
    )
    db.execute(
        "DELETE FROM change_log WHERE policy = ? AND revision <= ?", (policy, revision - schema.LOG_LENGTH)
    )


def _add_nodes(db: sqlite3.Connection, batch: Batch, head: Head) -> None:
    if batch.inserts:
        given = schema.given_columns(schema.NODE_FIELDS, map(node_values, batch.inserts))
        # Binding a bool is slow, so flags become integers.
        given |= {flag: tuple(map(int, given[flag])) for flag in ('"terminated"', '"truncated"')}
        rows = list(zip(itertools.count(schema.numbers(head, head.written)[0]), *given.values()))
        insert(db, f"OR FAIL INTO nodes (number, {', '.join(given)})", rows)


def _add_edges_and_messages(db: sqlite3.Connection, batch: Batch, head: Head) -> None:
    if not batch.edges and not batch.messages:
        return
    first, revision = schema.numbers(head, head.written)[0], head.revision + 1
    numbers = {node.id: number for number, node in enumerate(batch.inserts, first)}
    rewritten = batch.messages.keys() - numbers.keys()
    ends = {id for edge in batch.edges for id in edge[:2] if id not in numbers}
    numbers |= _numbers_of(db, head, ends | rewritten)
    edges = [(numbers[source], numbers[target], action, revision) for source, target, action in batch.edges]
    db.executemany(
        "DELETE FROM transitions WHERE (source, target, action) = (?, ?, ?)",
        ((numbers[source], numbers[target], action) for source, target, action in batch.relabelled),
    )
    insert(db, "OR IGNORE INTO transitions", edges)
    messages.remove_of_nodes(db, [numbers[id] for id in rewritten])
    messages.add(db, {numbers[id]: some for id, some in batch.messages.items()})


def _numbers_of(db: sqlite3.Connection, head: Head, ids: Collection[str]) -> dict[str, int]:
    """The numbers of those nodes of the policy. Raises `StaleError` if one has been deleted."""
    select = f"SELECT id, number FROM nodes WHERE id IN {LISTED} AND +number BETWEEN ? AND ?"
    numbers = dict(db.execute(select, (listed(ids), *schema.numbers(head))))
    if len(numbers) < len(ids):
        raise StaleError
    return numbers


def _delete_vectors(db: sqlite3.Connection, batch: Batch) -> bool:
    """Delete the vectors that the batch drops or releases, and tell whether there were any."""
    delete, before = f"DELETE FROM vectors WHERE {ALL_VECTORS} AND kind = ?1 AND key = ?2", db.total_changes
    for kind, key in batch.drop_vectors:
        db.execute(delete, (VECTOR_KINDS[kind], key))
    for kind, key in batch.release_vectors:
        is_used = f"EXISTS (SELECT 1 FROM nodes WHERE {ALL_NODES} AND {KEY_COLUMNS[kind]} = ?2)"
        db.execute(f"{delete} AND NOT {is_used}", (VECTOR_KINDS[kind], key))
    return db.total_changes > before


def _add_missing_vectors(
    db: sqlite3.Connection, policy: int, vectors: dict[VectorKey, Vectors], vector_keys: VectorKeys
) -> None:
    stored = vector_keys.stored(db, vectors)
    new = {key: vector for key, vector in vectors.items() if key not in stored}
    insert(db, "OR FAIL INTO vectors (policy, kind, key, data)", list(vector_rows(policy, new)))
