"""The file: opening it, its connections and transactions, and what its failures mean."""

import contextlib
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from graphmem.config import MemoryConfig, store_file
from graphmem.errors import GraphmemError, NotFoundError, StoreError, StoreUnavailableError
from graphmem.store.sqlite.schema import APPLICATION_ID, MIGRATIONS, read_meta, write_meta

WAL_BYTES = 32 * 2**20
_IDLE_READERS = 8

_LOCKED = "is locked by another process. Retry when that one has finished"
_DAMAGED = "is damaged, or is not a graphmem store. Check the path, or restore a backup"
_FAILURES: dict[int, tuple[type[StoreError], str]] = {
    sqlite3.SQLITE_BUSY: (StoreUnavailableError, _LOCKED),
    sqlite3.SQLITE_LOCKED: (StoreUnavailableError, _LOCKED),
    sqlite3.SQLITE_FULL: (StoreUnavailableError, "cannot grow: the disk is full. Free some space, and retry"),
    sqlite3.SQLITE_IOERR: (StoreUnavailableError, "met a disk error. Check that the disk is not full"),
    sqlite3.SQLITE_READONLY: (StoreError, "is read-only. Make the file and its folder writable"),
    sqlite3.SQLITE_CANTOPEN: (StoreError, "cannot be opened. Check that its folder exists and is writable"),
    sqlite3.SQLITE_CORRUPT: (StoreError, _DAMAGED),
    sqlite3.SQLITE_NOTADB: (StoreError, _DAMAGED),
}


def mark_erased(db: sqlite3.Connection) -> None:
    write_meta(db, "erased", "1")


class Database:
    """One writing connection, and a reading one for each concurrent reader."""

    def __init__(self, config: MemoryConfig) -> None:
        # Connections cannot share a database in memory and keep their snapshots.
        self._scratch = tempfile.TemporaryDirectory() if config.path == ":memory:" else None
        self.path = Path(self._scratch.name, "graphmem.db") if self._scratch else store_file(config)
        self._timeout = config.timeout
        self._readers: list[sqlite3.Connection] = []
        self._writer: sqlite3.Connection | None = None
        self._write_lock = threading.Lock()
        self._closed = False
        with self._translating():
            version = self._format_version()
            if not version and not config.create:
                raise NotFoundError(f"There is no store at {self.path}. Check the path.", field="path")
            if version < len(MIGRATIONS):
                self._migrate()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One snapshot."""
        with self._translating():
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
            if len(self._readers) < _IDLE_READERS and not self._closed:
                self._readers.append(db)
            else:
                db.close()

    @contextlib.contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, on disk when it ends."""
        if not self._write_lock.acquire(timeout=self._timeout):
            raise StoreUnavailableError(f"The store at {self.path} is busy with a long write. Retry later.")
        try:
            with self._translating():
                db = self._writer = self._writer or self._connect(cache_mb=96)
                try:
                    self._run_when_free(db, "BEGIN IMMEDIATE")
                    with db:
                        yield db
                except sqlite3.OperationalError:
                    # A connection that found the file read-only would stay so when that is mended.
                    self._writer = None
                    db.close()
                    raise
        finally:
            self._write_lock.release()

    @contextlib.contextmanager
    def private_connection(self) -> Iterator[sqlite3.Connection]:
        with self._translating(), contextlib.closing(self._connect()) as db:
            yield db

    def close(self) -> None:
        with self._write_lock:
            if self._closed:
                return
            while self._readers:
                self._readers.pop().close()
            if self._writer:
                self._writer.close()
            # Where this fails, the mark stays for the next one to close the file.
            with contextlib.suppress(GraphmemError):
                self._scrub()
            self._closed = True
        if self._scratch:
            self._scratch.cleanup()

    def _scrub(self) -> None:
        """Rewrite the file if something was erased and nobody else has it open.

        `secure_delete` is not enough: moving rows between pages leaves copies in the pages' unused space.
        """
        with self.private_connection() as db:
            if read_meta(db, "erased"):
                db.execute("PRAGMA busy_timeout = 0")
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
                db.execute("VACUUM")
                db.execute("DELETE FROM meta WHERE name = 'erased'")

    def _format_version(self) -> int:
        """0 for a file that is missing or empty. One that we must not touch is refused."""
        if not os.path.exists(self.path):  # noqa: PTH110  Path.exists raises on an unreadable folder.
            return 0
        # Only a read-only connection leaves a stranger's log alone; with no log, it would leave a new one.
        mode = "ro" if Path(f"{self.path}-wal").exists() else "rw"
        with contextlib.closing(self._open(mode)) as db:
            return self._read_version(db)

    def _read_version(self, db: sqlite3.Connection) -> int:
        application, version, tables = db.execute(
            """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
               FROM pragma_application_id, pragma_user_version"""
        ).fetchone()
        if application != APPLICATION_ID and (application or version or tables):
            raise StoreError(f"{self.path} is a database, but not a graphmem store. Choose another path.")
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} has format version {version}, from a newer graphmem; this one reads up to "
                f"{len(MIGRATIONS)}. Upgrade graphmem."
            )
        return int(version)

    def _migrate(self) -> None:
        with contextlib.closing(self._open("rwc")) as db:
            db.execute("PRAGMA page_size = 8192")  # Five of the default model's vectors fill a page.
            self._run_when_free(db, "PRAGMA journal_mode = WAL")
            self._run_when_free(db, "BEGIN IMMEDIATE")
            with db:
                for migration in MIGRATIONS[self._read_version(db) :]:
                    for statement in migration:
                        db.execute(statement)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _run_when_free(self, db: sqlite3.Connection, statement: str) -> None:
        """SQLite's own waiting backs off to 100 ms, and so loses every turn to a busy writer."""
        deadline = time.monotonic() + self._timeout
        db.execute("PRAGMA busy_timeout = 2")
        try:
            while True:
                try:
                    db.execute(statement)
                    return
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.0005)
        finally:
            db.execute(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")

    def _open(self, mode: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?mode={mode}",
            uri=True,
            timeout=self._timeout,
            isolation_level=None,
            check_same_thread=False,
        )

    def _connect(self, cache_mb: int = 8) -> sqlite3.Connection:
        db = self._open("rw")
        try:
            db.executescript(
                f"""PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
                    PRAGMA journal_size_limit = {WAL_BYTES}; PRAGMA cache_size = {-cache_mb * 1024}"""
            )
        except sqlite3.Error:
            db.close()
            raise
        return db

    @contextlib.contextmanager
    def _translating(self) -> Iterator[None]:
        if self._closed:
            raise StoreError("This memory is closed. Open a new AgentMemory.")
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind, cause = _FAILURES.get(code, (StoreError, "failed"))
            raise kind(f"The store at {self.path} {cause} (SQLite: {error}).") from error
