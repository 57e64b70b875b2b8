"""Keeping a write-ahead log away from any file but its own.

SQLite finds the log by its name alone, and lays it over whatever file has the store's name by then: over a
backup that was copied there, it does damage. So the first write puts a random token into the file, and once
that is on disk, also into a mark beside the log. The token changes only while there is no mark.
"""

import contextlib
import logging
import secrets
import sqlite3
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from graphmem.store.sqlite.connections import connect

LOG, LOG_INDEX, MARK = "-wal", "-shm", "-mark"
# What is put aside keeps the store's name, with one of these and the time after it.
STRAY, REPLACED = "-wal.stray-", ".replaced-"

# A row of SQLite's own table of counters, which is one page that never moves: it can be read without the log.
_TOKEN = "graphmem token"
_log = logging.getLogger(__name__)


class Stamp(NamedTuple):
    """A file's token, and its count of vectors ever stored, which falls only if an older copy replaces it."""

    token: int | None
    vectors: int


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def dated(path: Path, suffix: str) -> Path:
    return beside(path, f"{suffix}{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")


def has_log(path: Path) -> bool:
    """Whether the file has a log, and so may itself lack some writes."""
    try:
        return beside(path, LOG).stat().st_size > 0
    except OSError:
        return False


def stamp_of(path: Path) -> Stamp | None:
    """The stamp of the file without its log, or `None` if it cannot be read."""
    with (
        contextlib.suppress(sqlite3.Error, ValueError, TypeError),
        contextlib.closing(connect(path, "alone")) as db,
    ):
        db.execute("PRAGMA writable_schema = ON")  # During a checkpoint, the header may promise more pages.
        counters = dict(db.execute("SELECT name, seq FROM sqlite_sequence"))
        return Stamp(counters.get(_TOKEN), int(counters.get("vectors", 0)))
    return None


def renew_token(db: sqlite3.Connection, path: Path) -> int | None:
    """Give the file a new token, or give `None` if its log is marked already. Call this inside a write."""
    if beside(path, MARK).exists():
        return None
    token = secrets.randbits(63)
    drop_token(db)
    db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (_TOKEN, token))
    return token


def drop_token(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (_TOKEN,))


def pair(db: sqlite3.Connection, path: Path, token: int) -> None:
    """Mark the log with the token that was just committed. If readers hinder that, the next write tries."""
    with contextlib.suppress(sqlite3.Error, OSError):
        busy, logged, copied = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        if not busy and logged == copied:
            beside(path, MARK).write_text(str(token))


def is_mismatched(path: Path) -> bool:
    """Whether the mark shows the log to be of another file than the one that is there, if any is."""
    if (marked := _marked(path)) is None:
        return False
    stamp = stamp_of(path) if path.exists() and path.stat().st_size else Stamp(None, 0)
    return stamp is not None and stamp.token != marked and _marked(path) == marked


def unmark_if_closed(path: Path) -> None:
    """Remove the mark if the log is gone, as it is after the last connection has closed."""
    if not beside(path, LOG).exists():
        with contextlib.suppress(OSError):
            beside(path, MARK).unlink()


def shed_stray_log(path: Path) -> None:
    """Put aside a log that is another file's. Call this inside `door`, before the file is opened."""
    unmark_if_closed(path)
    if is_mismatched(path):
        put_log_aside(path)


def put_log_aside(path: Path, to: Path | None = None) -> None:
    """Rename the log, and remove its index and mark. The file that it belongs to may still be somewhere."""
    if has_log(path):
        kept = beside(path, LOG).rename(to or dated(path, STRAY))
        if to is None:
            _log.warning(
                "The log beside %s belongs to a file that is no longer there. It is now %s.", path, kept
            )
    for suffix in (LOG, LOG_INDEX, MARK):
        beside(path, suffix).unlink(missing_ok=True)


def _marked(path: Path) -> int | None:
    try:
        return int(beside(path, MARK).read_text())
    except (OSError, ValueError):
        return None
