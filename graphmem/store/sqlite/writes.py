"""Applying a batch, inside a transaction that the caller holds."""

import itertools
import json
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.store.documents import Batch, Head, Space, VectorKey
from graphmem.store.protocol import StaleError, space_changed
from graphmem.store.sqlite import schema
from graphmem.store.sqlite.database import mark_erased
from graphmem.store.sqlite.schema import LISTED, NODE_COLUMNS, NODE_MARKS, VECTOR_KINDS, listed, node_values
from graphmem.store.sqlite.segments import ALL_NODES, ALL_VECTORS, VectorKeys

_MOST_PARAMETERS = 999  # The limit before SQLite 3.32.


def apply(db: sqlite3.Connection, batch: Batch, vector_keys: VectorKeys) -> int:
    """Gives the policy's id."""
    head = _current_head(db, batch)
    policy, revision = schema.policy_id(head), head.revision + 1
    try:
        if batch.request_id is not None:
            db.execute("INSERT INTO requests VALUES (?)", (batch.request_id,))
        _change_nodes(db, batch, head)
        _add_nodes_and_edges(db, batch, head)
    except sqlite3.IntegrityError as error:
        raise StaleError from error
    _change_vectors(db, batch, policy, vector_keys)
    if batch.analysis is not None:
        db.execute("INSERT OR REPLACE INTO analyses VALUES (?, ?)", (policy, batch.analysis))
    for episode, note in batch.notes.items():
        if note is None:
            db.execute("DELETE FROM meta WHERE name = ?", (schema.note_name(policy, episode),))
        else:
            schema.write_meta(db, schema.note_name(policy, episode), note)
    if batch.removing and not batch.keeps_texts:
        mark_erased(db)
    db.execute(
        """UPDATE policies SET kind = ?, settings = ?, revision = ?, written = ?, removals = ?, analyzed = ?
           WHERE id = ?""",
        (
            head.kind or batch.kind,
            json.dumps(head.settings | batch.settings),
            revision,
            head.written + len(batch.inserts),
            head.removals + batch.removing,
            head.analyzed if batch.analysis is None else revision,
            policy,
        ),
    )
    return policy


def drop_policy(db: sqlite3.Connection, head: Head) -> None:
    db.execute("DELETE FROM nodes WHERE number BETWEEN ? AND ?", schema.numbers(head))
    db.execute("DELETE FROM transitions WHERE source BETWEEN ? AND ?", schema.numbers(head))
    for table in ("vectors", "change_log", "analyses"):
        db.execute(f"DELETE FROM {table} WHERE policy = ?", (schema.policy_id(head),))
    db.execute("DELETE FROM meta WHERE name GLOB ?", (schema.note_name(schema.policy_id(head), "*"),))
    db.execute("DELETE FROM policies WHERE id = ?", (schema.policy_id(head),))
    mark_erased(db)


def record_space(db: sqlite3.Connection, space: Space) -> None:
    schema.write_meta(db, "space", json.dumps(asdict(space)))
    # Again on its own, because each search checks it.
    schema.write_meta(db, "space_id", space.id)


def vector_rows(policy: int, vectors: dict[VectorKey, Vectors]) -> Iterator[tuple[int, int, int, bytearray]]:
    """Kind by kind, so that loading one kind reads no pages of another."""
    for wanted, code in VECTOR_KINDS.items():
        for (kind, key), vector in vectors.items():
            if kind == wanted:
                yield policy, code, key, bytearray(np.asarray(vector, "<f4"))


def _current_head(db: sqlite3.Connection, batch: Batch) -> Head:
    head, base = schema.select_head(db, batch.policy), batch.base
    if head is None:
        db.execute("INSERT INTO policies (name) VALUES (?)", (batch.policy,))
        (head,) = schema.select_heads(db, "WHERE name = ?", batch.policy)
    if batch.vectors and batch.space != schema.read_meta(db, "space_id"):
        raise space_changed()
    epoch, removals = (base.epoch, base.removals) if base else (head.epoch, 0)
    versions = db.execute(f"SELECT id, version FROM nodes WHERE id IN {LISTED}", (listed(batch.expected),))
    if (
        dict(versions) != batch.expected
        or (head.epoch, head.removals) != (epoch, removals)
        or (batch.kind and head.kind not in (None, batch.kind))
    ):
        raise StaleError
    return head


def _change_nodes(db: sqlite3.Connection, batch: Batch, head: Head) -> None:
    if not batch.updates and not batch.deletes:
        return
    policy, revision, first = schema.policy_id(head), head.revision + 1, schema.numbers(head)[0]
    db.executemany(
        f"UPDATE nodes SET ({NODE_COLUMNS}) = ({NODE_MARKS}) WHERE number = ?",
        ((*node_values(node), first + node.position) for node in batch.updates),
    )
    deleted = [(first + node.position,) for node in batch.deletes]
    db.executemany("DELETE FROM nodes WHERE number = ?", deleted)
    db.executemany("DELETE FROM transitions WHERE source = ?", deleted)
    db.executemany("DELETE FROM transitions WHERE target = ?", deleted)
    db.executemany(
        "INSERT INTO change_log VALUES (?, ?, ?)",
        ((policy, revision, first + node.position) for node in batch.updates + batch.deletes),
    )
    db.execute(
        "DELETE FROM change_log WHERE policy = ? AND revision <= ?", (policy, revision - schema.LOG_LENGTH)
    )


def _add_nodes_and_edges(db: sqlite3.Connection, batch: Batch, head: Head) -> None:
    first = schema.numbers(head, head.written)[0]
    if batch.inserts:
        # Binding None or a bool is slow, so columns of None alone are left out, and flags become integers.
        columns = zip(schema.NODE_FIELDS, zip(*map(node_values, batch.inserts), strict=True), strict=True)
        given = {f'"{name}"': cells for name, cells in columns if cells.count(None) < len(cells)}
        given |= {flag: tuple(map(int, given[flag])) for flag in ('"terminated"', '"truncated"')}
        rows = list(zip(itertools.count(first), *given.values()))
        _insert(db, f"OR FAIL INTO nodes (number, {', '.join(given)})", rows)
    if not batch.edges:
        return
    numbers = {node.id: number for number, node in enumerate(batch.inserts, first)}
    stored = {id for edge in batch.edges for id in edge[:2] if id not in numbers}
    numbers.update(db.execute(f"SELECT id, number FROM nodes WHERE id IN {LISTED}", (listed(stored),)))
    revision = head.revision + 1
    edges = [(numbers[source], numbers[target], action, revision) for source, target, action in batch.edges]
    _insert(db, "OR IGNORE INTO transitions", edges)


def _change_vectors(db: sqlite3.Connection, batch: Batch, policy: int, vector_keys: VectorKeys) -> None:
    delete = f"DELETE FROM vectors WHERE {ALL_VECTORS} AND kind = ?1 AND key = ?2"
    for kind, key in batch.drop_vectors:
        db.execute(delete, (VECTOR_KINDS[kind], key))
    for kind, key in batch.release_vectors:
        column = "state_id" if kind == "state" else "observation_id"
        is_used = f"EXISTS (SELECT 1 FROM nodes WHERE {ALL_NODES} AND {column} = ?2)"
        db.execute(f"{delete} AND NOT {is_used}", (VECTOR_KINDS[kind], key))
    stored = vector_keys.stored(db, batch.vectors)
    new = {key: vector for key, vector in batch.vectors.items() if key not in stored}
    _insert(db, "OR FAIL INTO vectors (policy, kind, key, data)", list(vector_rows(policy, new)))


def _insert(db: sqlite3.Connection, target: str, rows: list[tuple[Any, ...]]) -> None:
    """Many rows to a statement, which halves their cost.

    `OR FAIL` spares SQLite a journal for each statement: the transaction is undone whole anyway.
    """
    if rows:
        marks, at_once = f"({', '.join('?' * len(rows[0]))})", _MOST_PARAMETERS // len(rows[0])
        whole = len(rows) - len(rows) % at_once
        for start in range(0, whole, at_once):
            cells = list(itertools.chain.from_iterable(rows[start : start + at_once]))
            db.execute(f"INSERT {target} VALUES {', '.join([marks] * at_once)}", cells)
        db.executemany(f"INSERT {target} VALUES {marks}", rows[whole:])
