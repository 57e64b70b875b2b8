"""Scratch space on disk, so that memory does not grow with a file."""

import json
import pickle
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from graphmem.errors import StoreUnavailableError

T = TypeVar("T")


@contextmanager
def scratch_space() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise StoreUnavailableError(
            f"The reading met a disk error: {error}. It needs room in {tempfile.gettempdir()} (TMPDIR)."
        ) from None


def _scratch_database() -> sqlite3.Connection:
    db = sqlite3.connect("")  # A temporary file, which is gone even after a crash.
    db.execute("PRAGMA journal_mode = OFF")
    return db


class Ledger:
    """Maps from texts to texts, one for each `topic`. `sizes` counts their keys."""

    def __init__(self) -> None:
        self._db = _scratch_database()
        self._db.execute("CREATE TABLE items (topic, key, value, PRIMARY KEY (topic, key)) WITHOUT ROWID")
        self.sizes = Counter[str]()

    def close(self) -> None:
        self._db.close()

    def get(self, topic: str, key: str) -> str | None:
        found = self._db.execute(
            "SELECT value FROM items WHERE topic = ? AND key = ?", (topic, key)
        ).fetchone()
        return found[0] if found else None

    def add(self, topic: str, key: str, value: str = "") -> bool:
        """Add the key. If it is there already, nothing changes, and this gives False."""
        added = self._db.execute("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", (topic, key, value)).rowcount
        self.sizes[topic] += added
        return bool(added)

    def put(self, topic: str, key: str, value: str) -> None:
        if not self.add(topic, key, value):
            self._db.execute("UPDATE items SET value = ? WHERE topic = ? AND key = ?", (value, topic, key))


class Groups(Generic[T]):
    """Lists by key, which keep the order in which their keys first came. `key` is any JSON."""

    def __init__(self) -> None:
        self._db = _scratch_database()
        self._db.execute("CREATE TABLE groups (number INTEGER PRIMARY KEY, key UNIQUE)")
        self._db.execute("CREATE TABLE items (key, rank, item)")
        self._db.execute("CREATE INDEX by_key ON items (key, rank)")
        self._size = 0

    def close(self) -> None:
        self._db.close()

    def __len__(self) -> int:
        return self._size

    def add(self, key: object, item: T, rank: int = 0) -> None:
        """Add an item to the key's list, which is in the order of `rank`, and then of adding."""
        text = json.dumps(key)
        self._size += self._db.execute("INSERT OR IGNORE INTO groups (key) VALUES (?)", (text,)).rowcount
        self._db.execute("INSERT INTO items VALUES (?, ?, ?)", (text, rank, pickle.dumps(item)))

    def put(self, key: object, item: T) -> None:
        """Make the item the only one of that key."""
        self._db.execute("DELETE FROM items WHERE key = ?", (json.dumps(key),))
        self.add(key, item)

    def has(self, key: object) -> bool:
        return bool(self._db.execute("SELECT 1 FROM groups WHERE key = ?", (json.dumps(key),)).fetchone())

    def keys(self) -> Iterator[Any]:
        return (json.loads(key) for (key,) in self._db.execute("SELECT key FROM groups ORDER BY number"))

    def of(self, key: object) -> Iterator[T]:
        return self._of(json.dumps(key))

    def __iter__(self) -> Iterator[list[T]]:
        for (key,) in self._db.execute("SELECT key FROM groups ORDER BY number"):
            yield list(self._of(key))

    def _of(self, key: str) -> Iterator[T]:
        found = self._db.execute("SELECT item FROM items WHERE key = ? ORDER BY rank, rowid", (key,))
        return (pickle.loads(item) for (item,) in found)


class Spool(Generic[T]):
    """A list to append to, and then to go through. Only this process can reach its file."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._size

    def append(self, item: T) -> None:
        pickle.dump(item, self._file)
        self._size += 1

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        for _ in range(self._size):
            yield pickle.load(self._file)
