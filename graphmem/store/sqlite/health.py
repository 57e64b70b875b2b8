"""What `graphmem doctor` asks of the file."""

import sqlite3
from pathlib import Path

from graphmem.reports import Finding

_REBUILD = "Restore a backup, or `graphmem export` what can be read and import it into a new file."


def examine(db: sqlite3.Connection, path: Path, *, writable: bool) -> list[Finding]:
    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    (dangling,) = db.execute(
        """SELECT count(*) FROM transitions WHERE source NOT IN (SELECT number FROM nodes)
           OR target NOT IN (SELECT number FROM nodes)"""
    ).fetchone()
    return [
        Finding("file", "ok", f"{path} is sound (SQLite {sqlite3.sqlite_version})")
        if verdict == "ok"
        else Finding("file", "failure", f"{path} is damaged: {verdict}", _REBUILD),
        Finding("rights", "ok", "the file is writable")
        if writable
        else Finding("rights", "failure", "the file is read-only", "Make it and its folder writable."),
        Finding("edges", "failure", f"{dangling} edges lead to or from a missing node", _REBUILD)
        if dangling
        else Finding("edges", "ok", "every edge joins two nodes"),
    ]
