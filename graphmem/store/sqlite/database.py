"""The file: opening it, and its connections and transactions."""

import contextlib
import os
import shutil
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path

from graphmem.config import MemoryConfig, store_file
from graphmem.errors import GraphmemError, NotFoundError, StoreError, StoreUnavailableError
from graphmem.store.soundness import UNSOUND
from graphmem.store.sqlite import erasure, forks, migrations, snapshot_files, wal_guard
from graphmem.store.sqlite.connections import Mode, connect, damaged, read_only, translating
from graphmem.store.sqlite.custody import Custody, Sighting, is_writable, sight
from graphmem.store.sqlite.migrations import read_version
from graphmem.store.sqlite.wal_locks import WalLocks, door, turn, visiting

WAL_BYTES = 32 * 2**20
_IDLE_READERS = 8


def _remove_scratch(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked child's exit must leave it to the parent.
        shutil.rmtree(folder, ignore_errors=True)


class Database:
    """An open store file, with one writing connection, and a reading one for each concurrent reader.

    It creates a missing file, and leaves one of an earlier format to `upgrade.open_database`.
    """

    _is_open = False

    def __init__(self, config: MemoryConfig) -> None:
        self._remove_scratch = None
        if config.path == ":memory:":  # Connections cannot share such a database and keep their snapshots.
            self.path = Path(folder := tempfile.mkdtemp(), "graphmem.db")
            self._remove_scratch = weakref.finalize(self, _remove_scratch, folder, os.getpid())
        else:
            self.path = store_file(config)
        self._timeout = config.timeout
        self._readers: list[sqlite3.Connection] = []
        self._writer: sqlite3.Connection | None = None
        self._write_lock = threading.Lock()
        self._calls, self._counting = 0, threading.Lock()
        self.file = Path(os.path.realpath(self.path))  # What the path leads to.
        with forks.Call(self.file), translating(self.path):
            self._create_if_needed(config.create)
            self._custody = Custody(self.path, self._open, self._timeout)
            self._custody.check()
            self._is_open = True
            forks.register(self)

    def __del__(self) -> None:
        """Close, so that a program that never closes its memory still leaves one file with all writes."""
        if self._is_open and not forks.is_inherited(self.file):
            with forks.Call(self.file):
                self._close_connections()
                self._custody.close(0, lambda: self._connect("last").close())

    @property
    def origin(self) -> Path:
        """The file that the user knows as the store."""
        return self.file

    @property
    def is_temporary(self) -> bool:
        return self._remove_scratch is not None

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A connection in a read transaction, which sees the store as of one moment."""
        with self._call(), self._expecting_damage():
            held = self._custody.check()
            with self._reading_alone(held) if isinstance(held, Sighting) else self._reading_held(held) as db:
                yield db

    @contextlib.contextmanager
    def writing(
        self, patience: float | None = None, through: sqlite3.Connection | None = None
    ) -> Iterator[sqlite3.Connection]:
        """A connection in a write transaction, which is on disk and in the store's file when the block ends.

        `patience` replaces the timeout, and `through` is a private connection to write with.
        """
        timeout = patience or self._timeout
        with self._call(), self._expecting_damage():
            if not self._write_lock.acquire(timeout=timeout):
                raise StoreUnavailableError(
                    f"The store at {self.path} is busy with a long write. Retry later."
                )
            try:
                locks = self._locks_for_writing()
                if (db := through) is None:
                    db = self._writer = self._writer or self._connect(cache_mb=96)
                with locks.writing(db, timeout):
                    token = wal_guard.renew_token(db, self.file)
                    yield db
                    self._custody.check()  # The commit may copy the log into whatever the file is now.
                    db.commit()
                    if token is not None:
                        wal_guard.pair(db, self.file, token)
                self._custody.check()
            except sqlite3.OperationalError:
                self._close_writer()  # One that found the file read-only would stay so when that is mended.
                raise
            finally:
                self._write_lock.release()

    @contextlib.contextmanager
    def private_connection(self) -> Iterator[sqlite3.Connection]:
        """A connection of its own, to prepare a long write in temporary tables without holding up others."""
        with self._call():
            self._locks_for_writing()
            with contextlib.closing(self._connect()) as db:
                yield db

    def require_writable(self) -> None:
        with self._call():
            self._locks_for_writing()

    def close(self) -> None:
        """Close the store after any write under way. A read goes on, and holds the files until it ends."""
        with contextlib.suppress(StoreError), self._call(), self._write_lock:
            self._is_open = False

    def disconnect(self) -> None:
        self._close_connections()
        self._custody.disconnect()

    def reconnect(self) -> None:
        with contextlib.suppress(StoreError, sqlite3.Error):  # The next call meets it again, and reports it.
            self._custody.reconnect()

    def forget_locks(self) -> None:
        self._custody.forget_locks()

    @contextlib.contextmanager
    def _call(self) -> Iterator[None]:
        """Guard one use of the store against forks and `close`. The last to end after that lets go."""
        with forks.Call(self.file):
            with self._counting:
                if not self._is_open:
                    raise StoreError("This memory is closed. Open a new AgentMemory.")
                self._calls += 1
            try:
                with translating(self.path):
                    yield
            finally:
                with self._counting:
                    self._calls -= 1
                    is_last = not self._is_open and not self._calls
                if is_last:
                    self._release()

    @contextlib.contextmanager
    def _reading_held(self, locks: WalLocks) -> Iterator[sqlite3.Connection]:
        with locks.reading():
            try:
                db = self._readers.pop()
            except IndexError:
                db = self._connect()
            try:
                db.execute("BEGIN")
                yield db
                db.rollback()
            except BaseException:
                db.close()
                raise
        if len(self._readers) < _IDLE_READERS:
            self._readers.append(db)
        else:
            db.close()

    @contextlib.contextmanager
    def _reading_alone(self, seen: Sighting) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(self._open("alone")) as db:
                db.execute("BEGIN")
                yield db
        finally:
            if seen != sight(self.file):
                raise StoreUnavailableError(f"The store at {self.path} changed while it was read. Retry.")

    def _locks_for_writing(self) -> WalLocks:
        if isinstance(held := self._custody.check(), Sighting):
            raise read_only(self.path)
        return held

    def _release(self) -> None:
        forks.unregister(self)
        self._close_connections()
        self._custody.close(self._timeout, self._scrub)
        if self._remove_scratch:
            self._remove_scratch()

    def _close_connections(self) -> None:
        while self._readers:
            self._readers.pop().close()
        self._close_writer()

    def _close_writer(self) -> None:
        db, self._writer = self._writer, None
        if db:
            db.close()

    def _scrub(self) -> None:
        """Rid the file of erased text. Call this only once nobody else has it open."""
        # Where this fails, it stays due for the next one to close the file.
        with (
            contextlib.suppress(GraphmemError),
            translating(self.path),
            contextlib.closing(self._connect("last")) as db,
        ):
            if erasure.is_due(db) and not self.is_temporary:
                from graphmem.store.drafts import remove_abandoned  # Its lock would slow a first answer.

                remove_abandoned(self.file.parent)
                db.execute("PRAGMA busy_timeout = 0")
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
                erasure.scrub(db)

    def _create_if_needed(self, may_create: bool) -> None:
        missing = NotFoundError(f"There is no store at {self.path}. Check the path.", field="path")
        if not may_create and not os.path.exists(self.path):  # noqa: PTH110  Path.exists raises on an unreadable folder.
            raise missing
        with door(self.file, self._timeout, create=may_create):
            try:
                wal_guard.shed_stray_log(self.file)
            except OSError as error:
                raise StoreError(f"The store at {self.path} cannot be opened: {error}.") from None
            version = self._format_version()
            if not version and not may_create:
                raise missing
            if not version:
                snapshot_files.remove_all(self.file)
                with turn(self.file, self._timeout), contextlib.closing(self._open("rw")) as db:
                    migrations.create(db, self.path)

    def _format_version(self) -> int:
        """The number of the file's format, as `read_version` gives it, read without changing any file."""
        # Only a read-only connection leaves a stranger's log alone; with no log, it would leave a new one.
        may_be_in_use = is_writable(self.file) and wal_guard.beside(self.file, wal_guard.LOG).exists()
        if not (self.file.stat().st_size and (may_be_in_use or wal_guard.has_log(self.file))):
            with contextlib.closing(self._open("alone")) as db:
                return read_version(db, self.path)
        with contextlib.closing(self._open("ro")) as db, visiting(self.file, db, self._timeout):
            return read_version(db, self.path)

    def _open(self, mode: Mode) -> sqlite3.Connection:
        return connect(self.path, mode, self._timeout)

    def _connect(self, mode: Mode = "rw", cache_mb: int = 8) -> sqlite3.Connection:
        db = self._open(mode)
        try:
            db.executescript(
                f"""PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
                    PRAGMA journal_size_limit = {WAL_BYTES}; PRAGMA cache_size = {-cache_mb * 1024}"""
            )
        except BaseException:
            db.close()
            raise
        return db

    @contextlib.contextmanager
    def _expecting_damage(self) -> Iterator[None]:
        """Report a value of the wrong type or shape as damage: the callers' values were checked before."""
        try:
            yield
        except GraphmemError:
            raise
        except UNSOUND as error:
            raise damaged(self.path) from error
