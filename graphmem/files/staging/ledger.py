"""Scratch space on disk, so that memory does not grow with a file."""

import pickle
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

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


class Ledger:
    """Maps from texts to texts, one for each `topic`. `sizes` counts their keys."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # A temporary file, which is gone even after a crash.
        self._db.execute("PRAGMA journal_mode = OFF")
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
        """False, and no change, if it is there."""
        added = self._db.execute("INSERT OR IGNORE INTO items VALUES (?, ?, ?)", (topic, key, value)).rowcount
        self.sizes[topic] += added
        return bool(added)

    def put(self, topic: str, key: str, value: str) -> None:
        if not self.add(topic, key, value):
            self._db.execute("UPDATE items SET value = ? WHERE topic = ? AND key = ?", (value, topic, key))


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
