"""What `graphmem doctor` asks of the file."""

import glob
import sqlite3
from pathlib import Path

from graphmem.records.reports import Finding
from graphmem.store.protocol import SALVAGE
from graphmem.store.sqlite import messages, migrations
from graphmem.store.sqlite.custody import is_writable
from graphmem.store.sqlite.schema import POSITION_BITS
from graphmem.store.sqlite.wal_guard import REPLACED, STRAY

# FTS5 defines its own tables, in words that may change with its version.
_DEFINITIONS = "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE name NOT GLOB 'message_index_*'"


def examine(db: sqlite3.Connection, path: Path) -> list[Finding]:
    """Check the whole file, which has the newest format. Call this inside a read."""
    if flaw := first_flaw(db, path) or first_flaw_of_episodes(db):
        return [Finding("file", "failure", f"{path} is damaged: {flaw}", SALVAGE)]
    (dangling,) = db.execute(
        """SELECT count(*) FROM transitions WHERE source NOT IN (SELECT number FROM nodes)
           OR target NOT IN (SELECT number FROM nodes)"""
    ).fetchone()
    return [
        Finding("file", "ok", f"{path} is sound (SQLite {sqlite3.sqlite_version})"),
        Finding("rights", "ok", "the file is writable")
        if is_writable(path)
        else Finding("rights", "failure", "the file is read-only", "Make it and its folder writable."),
        Finding("edges", "failure", f"{dangling} edges lead to or from a missing node", SALVAGE)
        if dangling
        else Finding("edges", "ok", "every edge joins two nodes"),
        *_leftovers(path),
    ]


def first_flaw(db: sqlite3.Connection, path: Path) -> str | None:
    """Describe damage to the pages, indexes or table definitions of a file of any format, if it has any."""
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        return str(verdict).splitlines()[-1]
    with migrations.blank(migrations.read_version(db, path)) as new:
        wrong = _definitions(new) - _definitions(db)
    return f"{min(wrong)[1]} is not defined as it should be" if wrong else None


def first_flaw_of_episodes(db: sqlite3.Connection) -> str | None:
    """Describe a misfit between nodes, records, messages and the search index, if there is one.

    Call this inside a transaction, and roll that back.
    """
    sizes = f"""SELECT number >> {POSITION_BITS}, episode, count(*) FROM nodes INDEXED BY nodes_by_episode
                WHERE episode IS NOT NULL GROUP BY 1, 2"""
    (unfit,) = db.execute(
        f"SELECT count(*) FROM ({sizes} EXCEPT SELECT policy, id, size FROM episodes)"
    ).fetchone()
    if unfit:
        return f"{unfit:,} episodes have no record that fits their nodes"
    if db.execute("SELECT 1 FROM messages WHERE node NOT IN (SELECT number FROM nodes)").fetchone():
        return "there are messages of a missing node"
    return None if messages.is_index_sound(db) else "the search index does not match the messages"


def _definitions(db: sqlite3.Connection) -> set[tuple[str, ...]]:
    """Each table, index and view with its SQL, whatever way that is indented."""
    return {(*names, *str(sql).split()) for *names, sql in db.execute(_DEFINITIONS)}


def _leftovers(path: Path) -> list[Finding]:
    patterns = (f"{glob.escape(path.name)}{suffix}*" for suffix in (REPLACED, STRAY))
    names = sorted(file.name for pattern in patterns for file in path.parent.glob(pattern))
    detail = f"files that were put aside still have texts, which erasing does not reach: {', '.join(names)}"
    return [Finding("leftovers", "warning", detail, "Delete them once you miss nothing.")] if names else []
