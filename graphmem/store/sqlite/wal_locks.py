"""SQLite's locking of a write-ahead log, done a second time with locks that a process cannot drop by mistake.

The bytes are those of https://sqlite.org/walformat.html, so any program that uses SQLite honours them.
Two more bytes are graphmem's own: one for opening and closing the file, and one for writing to it.
"""

import contextlib
import os
import sqlite3
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from graphmem.errors import StoreError
from graphmem.store.sqlite.byte_locks import NO_PROCESS, Descriptor
from graphmem.store.sqlite.connections import code_of, connect, locked
from graphmem.store.sqlite.wal_guard import LOG, LOG_INDEX, beside

# In the file, on the page that SQLite keeps empty for locks. A process's first connection passes the first
# byte, and whoever would delete the log needs the second for itself.
_ARRIVING, _FILE_IN_USE, _DOOR, _TURN = 2**30, 2**30 + 2, 2**30 + 512, 2**30 + 513
# In the log's index. Whoever opens it and finds the last one free empties it.
_WRITER, _FILE_READER, _LOG_READER, _INDEX_IN_USE = 120, 123, 124, 128
# What the index starts with. Each commit changes the header.
_HEADER, _FRAMES_LOGGED, _FRAMES_COPIED = slice(0, 48), slice(16, 20), slice(96, 100)
_IS_BUILT = slice(12, 13)

# The locks of closed stores, by file, kept for this process's other connections: closing ours drops theirs.
_kept: dict[Path, "WalLocks"] = {}


@contextlib.contextmanager
def door(file: Path, timeout: float, *, create: bool = False) -> Iterator[None]:
    """Keep others from opening or closing the store, which may make or delete its log."""
    with contextlib.closing(Descriptor(file, create=create)) as descriptor, _held(descriptor, _DOOR, timeout):
        yield


@contextlib.contextmanager
def turn(file: Path, timeout: float) -> Iterator[None]:
    """Keep others from writing to a store that this process does not hold yet."""
    with contextlib.closing(Descriptor(file)) as descriptor, _held(descriptor, _TURN, timeout):
        yield


@contextlib.contextmanager
def visiting(file: Path, db: sqlite3.Connection, timeout: float) -> Iterator[None]:
    """Guard one read of a file that has a log, with no store opened on it. Enter this inside `door`."""
    with contextlib.closing(WalLocks(file, timeout)) as locks:
        locks.join(db)
        with locks.reading():
            yield


def release_kept(file: Path) -> None:
    """Let go of the locks that a closed store left to this process's other connections."""
    if kept := _kept.pop(file, None):
        kept.close()


class WalLocks:
    """The locks of one open store. Make them inside `door`, before any connection reads, and then `join`."""

    def __init__(self, file: Path, timeout: float) -> None:
        self._file, self._timeout = file, timeout
        self.descriptor = Descriptor(file)
        self._writable: Descriptor | None = None
        self._index: Descriptor | None = None  # Windows needs none: SQLite's locks last there.
        self._readers, self._counting = Counter[int](), threading.Lock()
        if sys.platform != "win32":
            _wait(lambda: self.descriptor.try_lock(_FILE_IN_USE, shared=True), file, timeout)

    def join(self, db: sqlite3.Connection) -> None:
        """Open the log through that connection, and keep others from emptying its index."""
        if sys.platform != "win32" and self._index is None:
            index = Descriptor(beside(self._file, LOG_INDEX), create=True)
            # An index that nobody holds may be out of date. SQLite builds it anew if its header is blank.
            if index.is_writable and index.try_lock(_INDEX_IN_USE):
                os.pwrite(index.number, bytes(len(os.pread(index.number, _INDEX_IN_USE, 0))), 0)
            # A reader that cannot do that must not make it look alive.
            if index.is_writable or index.holder(_INDEX_IN_USE) is not None:
                _wait(lambda: index.try_lock(_INDEX_IN_USE, shared=True), self._file, self._timeout)
            self._index = index
        db.execute("PRAGMA user_version").fetchone()
        if self._index and self._index.is_writable and not self._is_index_built():
            raise _outdated_connection(self._file)

    def leave(self, finish: Callable[[], None]) -> None:
        """Release the locks, inside `door` and with no connection open. The last user first calls `finish`.

        That must open the file in the mode "last", whose close puts the log into the file and deletes it.
        """
        if sys.platform == "win32":
            self.close()
            finish()  # SQLite's own locks tell whether it is the last.
            return
        release_kept(self._file)
        if self.descriptor.is_writable and self._has_other_connection():
            _kept[self._file] = self
            return
        with contextlib.closing(self):
            if self.descriptor.is_writable and self.descriptor.try_lock(_FILE_IN_USE):
                if self._is_index_built() and self._is_log_copied():
                    beside(self._file, LOG).unlink()  # Without the index, SQLite would copy it all again.
                beside(self._file, LOG_INDEX).unlink()
                finish()

    def close(self) -> None:
        """Release the locks, and leave the log as it is."""
        if sys.platform != "win32":
            self.descriptor.unlock(_FILE_IN_USE)
        for descriptor in (self._index, self._writable, self.descriptor):
            if descriptor:
                descriptor.close()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Keep checkpoints and writers from overwriting the pages of a transaction that begins inside."""
        if self._index is None:
            yield
            return
        byte = _wait(self._try_to_add_reader, self._file, self._timeout)
        try:
            yield
        finally:
            self._remove_reader(byte)

    @contextlib.contextmanager
    def writing(self, db: sqlite3.Connection, timeout: float) -> Iterator[None]:
        """Begin a write, which must end inside. One thread at a time may call this.

        Other writers wait also for the checkpoint that follows the commit. Before 3.51.3, SQLite loses pages
        if a writer starts the log anew while a checkpoint begins (https://sqlite.org/wal.html#walresetbug).
        """
        writable = self._writable if self._writable and self._writable.is_writable else Descriptor(self._file)
        with _held(writable, _TURN, timeout):
            try:
                db.execute("PRAGMA busy_timeout = 0")
                if writable is not self._writable:
                    self._require_shared_index(db, timeout)
                    self._writable = writable
                _wait(lambda: self._try_to_begin(db), self._file, timeout)
                yield
            finally:
                try:
                    db.rollback()
                finally:
                    if self._index:
                        self._index.unlock(_WRITER)

    def _require_shared_index(self, db: sqlite3.Connection, timeout: float) -> None:
        """Raise if SQLite overlooks a lock on the index. It then still uses one that was deleted."""
        if index := self._index:
            _wait(lambda: index.try_lock(_WRITER, shared=True), self._file, timeout)
            if _runs(db, "BEGIN IMMEDIATE"):
                db.execute("DELETE FROM meta WHERE false")  # Or the file is read-only, and this says so.
                raise _outdated_connection(self._file)
            index.unlock(_WRITER)

    def _has_other_connection(self) -> bool:
        """Whether SQLite has the file open in this process. Only then does a new connection take no lock."""
        with (
            _held(self.descriptor, _ARRIVING, self._timeout),
            contextlib.closing(connect(self._file, "ro")) as db,
        ):
            return _runs(db, "PRAGMA user_version")

    def _try_to_begin(self, db: sqlite3.Connection) -> bool:
        header = self._index_start()[_HEADER]
        if not _runs(db, "BEGIN IMMEDIATE"):
            return False
        if sys.platform != "win32" and self._index:
            # In a build of SQLite whose own lock belongs to a descriptor, there is nothing to take over.
            is_ours = self._index.try_take_over(_WRITER) or self._index.holder(_WRITER) == NO_PROCESS
            if not is_ours or self._index_start()[_HEADER] != header:
                # SQLite's lock may have been dropped meanwhile, and its cache may lack another's commit.
                db.rollback()
                db.execute("PRAGMA shrink_memory")
                self._index.unlock(_WRITER)
                return False
        return True

    def _try_to_add_reader(self) -> int:
        """Take a reader's lock, and give its byte, or 0 if it could not be taken.

        If the file has all of the log, SQLite reads the file alone, and the lock stops checkpoints. Else the
        lock stops them at a frame that is committed by now, and keeps the log from being started anew.
        """
        byte = _FILE_READER if self._is_log_copied() else _LOG_READER
        with self._counting:
            if not (self._readers[byte] or (self._index and self._index.try_lock(byte, shared=True))):
                return 0
            self._readers[byte] += 1
        if byte == _FILE_READER and not self._is_log_copied():
            self._remove_reader(byte)
            return 0
        return byte

    def _remove_reader(self, byte: int) -> None:
        with self._counting:
            self._readers[byte] -= 1
            if self._index and not self._readers[byte]:
                self._index.unlock(byte)

    def _is_index_built(self) -> bool:
        return self._index_start()[_IS_BUILT] == b"\1"

    def _is_log_copied(self) -> bool:
        start = self._index_start()
        return start[_FRAMES_LOGGED] == start[_FRAMES_COPIED]

    def _index_start(self) -> bytes:
        if sys.platform != "win32" and self._index:
            return os.pread(self._index.number, _FRAMES_COPIED.stop, 0)
        return b""


def _runs(db: sqlite3.Connection, statement: str) -> bool:
    """Run the statement unless a lock is in the way, and tell whether it ran."""
    try:
        db.execute(statement).close()
    except sqlite3.OperationalError as error:
        if code_of(error) != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _outdated_connection(file: Path) -> StoreError:
    return StoreError(
        f"This process has another SQLite connection to {file}, whose log was deleted meanwhile. Close that "
        "connection, and open a new AgentMemory."
    )


@contextlib.contextmanager
def _held(descriptor: Descriptor, byte: int, timeout: float) -> Iterator[None]:
    _wait(lambda: descriptor.try_lock(byte), descriptor.path, timeout)
    try:
        yield
    finally:
        descriptor.unlock(byte)


def _wait(attempt: Callable[[], int], file: Path, timeout: float) -> int:
    """Repeat the attempt until its result is true, and give that, or raise after `timeout` seconds.

    It never backs off, as SQLite does: it would then lose every turn to a busy writer.
    """
    deadline = time.monotonic() + timeout
    while not (result := attempt()):
        if time.monotonic() > deadline:
            raise locked(file)
        time.sleep(0.0005)
    return result
