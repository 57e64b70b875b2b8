"""Connecting to a file, and what SQLite's failures mean."""

import contextlib
import functools
import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from graphmem.errors import DamagedStoreError, StoreError, StoreUnavailableError
from graphmem.store.protocol import ReadOnlyError

# "alone" reads the file with no lock and without its log, and so needs no right to write, and leaves nothing.
# "last" writes with no lock of SQLite's, for a caller that has locked everyone else out.
Mode = Literal["ro", "rw", "alone", "last"]

_QUERIES: dict[Mode, str] = {
    "ro": "mode=ro",
    "rw": "mode=rw",
    "alone": "mode=ro&immutable=1",
    "last": "mode=rw" if sys.platform == "win32" else "mode=rw&vfs=unix-none",
}
# From Python 3.13 on it imports a module, which cannot be done for a store that closes as the program ends.
_uri = functools.lru_cache(1024)(Path.as_uri)

_LOCKED = "is locked by another process. Retry when that one has finished"
_READ_ONLY = "is read-only. Make the file and its folder writable"
_DAMAGED = f"is damaged, or is not a graphmem store. {DamagedStoreError.CURE}"
_FAILURES: dict[int, tuple[type[StoreError], str]] = {
    sqlite3.SQLITE_BUSY: (StoreUnavailableError, _LOCKED),
    sqlite3.SQLITE_LOCKED: (StoreUnavailableError, _LOCKED),
    sqlite3.SQLITE_FULL: (StoreUnavailableError, "cannot grow: the disk is full. Free some space, and retry"),
    sqlite3.SQLITE_IOERR: (StoreUnavailableError, "met a disk error. Check that the disk is not full"),
    sqlite3.SQLITE_READONLY: (ReadOnlyError, _READ_ONLY),
    sqlite3.SQLITE_CANTOPEN: (StoreError, "cannot be opened. Check that its folder exists and is writable"),
    sqlite3.SQLITE_CORRUPT: (DamagedStoreError, _DAMAGED),
    sqlite3.SQLITE_NOTADB: (DamagedStoreError, _DAMAGED),
    # Such as "no such column": the statements are fixed, so it is the file's schema that has changed.
    sqlite3.SQLITE_ERROR: (DamagedStoreError, _DAMAGED),
}


def connect(path: Path, mode: Mode, timeout: float = 0) -> sqlite3.Connection:
    db = sqlite3.connect(
        f"{_uri(path)}?{_QUERIES[mode]}",
        uri=True,
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
    )
    # On macOS, a plain fsync leaves the data in the drive's cache. This covers checkpoints too.
    db.execute("PRAGMA fullfsync = ON")
    if mode == "last" and sys.platform != "win32":
        db.execute("PRAGMA locking_mode = EXCLUSIVE")  # It then keeps the log's index in memory.
    return db


def code_of(error: sqlite3.Error) -> int:
    """SQLite's primary result code, or 0 for an error of Python's module."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextlib.contextmanager
def translating(path: Path) -> Iterator[None]:
    """Turn SQLite's errors in the block into `StoreError`s that name the file, the cause and the cure."""
    try:
        yield
    except UnicodeDecodeError:  # SQLite's own message quotes the damage.
        raise damaged(path) from None
    except sqlite3.Error as error:
        if isinstance(error, sqlite3.OperationalError) and not code_of(error):
            raise damaged(path) from None  # A text is no UTF-8, and the message would quote it.
        if str(error) == "no such module: fts5":
            raise StoreError(
                f"The store at {path} needs SQLite's FTS5 extension, and this Python's SQLite "
                f"{sqlite3.sqlite_version} was built without it. Use another build of Python."
            ) from None
        kind, cause = _FAILURES.get(code_of(error), (StoreError, "failed"))
        raise kind(f"The store at {path} {cause} (SQLite: {error}).") from error


def locked(path: Path) -> StoreUnavailableError:
    return StoreUnavailableError(f"The store at {path} {_LOCKED}.")


def read_only(path: Path) -> ReadOnlyError:
    return ReadOnlyError(f"The store at {path} {_READ_ONLY}.")


def damaged(path: Path) -> DamagedStoreError:
    return DamagedStoreError(f"The store at {path} is damaged. {DamagedStoreError.CURE}.")
