"""A new file from the remains of a damaged one, with new indexes and an empty change log."""

import contextlib
import json
import sqlite3
from pathlib import Path

from graphmem.config import MemoryConfig
from graphmem.errors import StoreError, StoreUnavailableError
from graphmem.store.documents import Head
from graphmem.store.drafts import draft_beside
from graphmem.store.sqlite import schema
from graphmem.store.sqlite.backups import install, require_unused
from graphmem.store.sqlite.database import Database
from graphmem.store.sqlite.remains import SqliteRemains, open_remains
from graphmem.store.sqlite.schema import NODE_COLUMNS, NODE_MARKS, node_values


def rebuild(path: Path) -> Path | None:
    """Gives where the damaged file is kept."""
    require_unused(path := path.resolve())
    try:
        with draft_beside(path, like=path) as draft:
            with (
                open_remains(path) as remains,
                contextlib.closing(Database(MemoryConfig(path=draft))) as new,
                new.writing() as db,
            ):
                _fill(db, remains)
                if not remains.is_unchanged():
                    raise StoreUnavailableError(
                        f"Something wrote to {path} meanwhile. Stop it, and try again."
                    )
            return install(draft, path)
    except OSError as error:
        raise StoreError(f"{path} cannot be rebuilt in its folder: {error.strerror or error}.") from None


def _fill(db: sqlite3.Connection, remains: SqliteRemains) -> None:
    db.executemany("INSERT INTO meta VALUES (?, ?)", remains.meta.items())
    db.executemany("INSERT OR IGNORE INTO requests VALUES (?)", remains.requests())
    db.executemany("INSERT INTO vectors (policy, kind, key, data) VALUES (?, ?, ?, ?)", remains.vectors())
    for head in remains.heads():
        _fill_policy(db, remains, head)


def _fill_policy(db: sqlite3.Connection, remains: SqliteRemains, head: Head) -> None:
    policy, first = schema.policy_id(head), schema.numbers(head)[0]
    # So far ahead that nobody looks for earlier changes in the log.
    revision = head.revision + schema.LOG_LENGTH + 1
    counts = revision, head.written, head.removals, head.analyzed
    db.execute(
        "INSERT INTO policies VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (policy, head.policy, head.kind, json.dumps(head.settings), *counts),
    )
    db.executemany(
        f"INSERT INTO nodes (number, {NODE_COLUMNS}) VALUES (?, {NODE_MARKS})",
        ((first + node.position, *node_values(node)) for node in remains.nodes(head)),
    )
    db.executemany(
        """INSERT INTO transitions SELECT a.number, b.number, ?3, 1 FROM nodes AS a, nodes AS b
           WHERE a.id = ?1 AND b.id = ?2""",
        remains.edges(head),
    )
    if (analysis := remains.analysis(head)) is not None:
        db.execute("INSERT INTO analyses VALUES (?, ?)", (policy, analysis))
