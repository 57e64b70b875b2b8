"""Connecting to a file, and what SQLite's failures mean."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from graphmem.errors import DamagedStoreError, StoreError, StoreUnavailableError

# "alone" reads the file with no lock and without its log, and so needs no right to write, and leaves nothing.
Mode = Literal["ro", "rw", "rwc", "alone"]

_LOCKED = "is locked by another process. Retry when that one has finished"
_DAMAGED = f"is damaged, or is not a graphmem store. {DamagedStoreError.CURE}"
_FAILURES: dict[int, tuple[type[StoreError], str]] = {
    sqlite3.SQLITE_BUSY: (StoreUnavailableError, _LOCKED),
    sqlite3.SQLITE_LOCKED: (StoreUnavailableError, _LOCKED),
    sqlite3.SQLITE_FULL: (StoreUnavailableError, "cannot grow: the disk is full. Free some space, and retry"),
    sqlite3.SQLITE_IOERR: (StoreUnavailableError, "met a disk error. Check that the disk is not full"),
    sqlite3.SQLITE_READONLY: (StoreError, "is read-only. Make the file and its folder writable"),
    sqlite3.SQLITE_CANTOPEN: (StoreError, "cannot be opened. Check that its folder exists and is writable"),
    sqlite3.SQLITE_CORRUPT: (DamagedStoreError, _DAMAGED),
    sqlite3.SQLITE_NOTADB: (DamagedStoreError, _DAMAGED),
    # Such as "no such column": the statements are fixed, so it is the file's schema that has changed.
    sqlite3.SQLITE_ERROR: (DamagedStoreError, _DAMAGED),
}


def connect(path: Path, mode: Mode, timeout: float = 0) -> sqlite3.Connection:
    return sqlite3.connect(
        f"{path.as_uri()}?{'mode=ro&immutable=1' if mode == 'alone' else f'mode={mode}'}",
        uri=True,
        timeout=timeout,
        isolation_level=None,
        check_same_thread=False,
    )


def code_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextlib.contextmanager
def translating(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:  # SQLite's own message quotes the damage.
        raise damaged(path) from None
    except sqlite3.Error as error:
        if isinstance(error, sqlite3.OperationalError) and not code_of(error):
            raise damaged(path) from None  # A text is no UTF-8, and the message would quote it.
        kind, cause = _FAILURES.get(code_of(error), (StoreError, "failed"))
        raise kind(f"The store at {path} {cause} (SQLite: {error}).") from error


def damaged(path: Path) -> DamagedStoreError:
    return DamagedStoreError(f"The store at {path} is damaged. {DamagedStoreError.CURE}.")
