"""What `graphmem doctor` asks of the file."""

import contextlib
import glob
import sqlite3
from pathlib import Path

from graphmem.records.reports import Finding
from graphmem.store.protocol import SALVAGE
from graphmem.store.sqlite.custody import is_writable
from graphmem.store.sqlite.schema import MIGRATIONS, define
from graphmem.store.sqlite.wal_guard import REPLACED, STRAY

_DEFINITIONS = "SELECT type, name, tbl_name, sql FROM sqlite_master"


def examine(db: sqlite3.Connection, path: Path) -> list[Finding]:
    if flaw := first_flaw(db):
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


def first_flaw(db: sqlite3.Connection) -> str | None:
    """In its pages, between a table and its indexes, or in their definitions."""
    (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        return str(verdict).splitlines()[-1]
    with contextlib.closing(sqlite3.connect(":memory:")) as new:
        define(new, MIGRATIONS)
        wrong = set(new.execute(_DEFINITIONS)) - set(db.execute(_DEFINITIONS))
    return f"{min(wrong)[1]} is not defined as it should be" if wrong else None


def _leftovers(path: Path) -> list[Finding]:
    patterns = (f"{glob.escape(path.name)}{suffix}*" for suffix in (REPLACED, STRAY))
    names = sorted(file.name for pattern in patterns for file in path.parent.glob(pattern))
    detail = f"files that were put aside still have texts, which erasing does not reach: {', '.join(names)}"
    return [Finding("leftovers", "warning", detail, "Delete them once you miss nothing.")] if names else []
