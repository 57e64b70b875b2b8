"""The file: opening it, and its connections and transactions."""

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
from graphmem.store.soundness import UNSOUND
from graphmem.store.sqlite import pairing, snapshots
from graphmem.store.sqlite.connections import Mode, code_of, connect, damaged, translating
from graphmem.store.sqlite.custody import Custody, is_writable, sight
from graphmem.store.sqlite.schema import APPLICATION_ID, MIGRATIONS, read_meta, write_meta

WAL_BYTES = 32 * 2**20
_IDLE_READERS = 8


def mark_erased(db: sqlite3.Connection) -> None:
    write_meta(db, "erased", "1")


def read_version(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty database. Another program's, or a newer graphmem's, is refused."""
    application, version, tables = db.execute(
        """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
           FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StoreError(f"{path} is a database, but not a graphmem store. Choose another path.")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} has format version {version}, from a newer graphmem; this one reads up to "
            f"{len(MIGRATIONS)}. Upgrade graphmem."
        )
    if tables and version < 1:
        raise damaged(path)
    return int(version)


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
        with translating(self.path):
            self._create_if_needed(config.create)
            self._custody = Custody(self.path, self._open)
            try:
                self._custody.check()
            except BaseException:
                self._custody.close()
                raise

    @property
    def file(self) -> Path:
        """What the path leads to."""
        return self._custody.file

    @property
    def is_temporary(self) -> bool:
        return self._scratch is not None

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One snapshot."""
        with self._translating(), self._expecting_damage():
            unheld = self._custody.check()
            try:
                db = self._open("alone") if unheld else self._readers.pop()
            except IndexError:
                db = self._connect()
            try:
                db.execute("BEGIN")
                yield db
                db.rollback()
            except BaseException:
                db.close()
                raise
            finally:
                if unheld and unheld != sight(self.file):
                    db.close()
                    raise StoreUnavailableError(f"The store at {self.path} changed while it was read. Retry.")
            if len(self._readers) < _IDLE_READERS and not self._closed and not unheld:
                self._readers.append(db)
            else:
                db.close()

    @contextlib.contextmanager
    def writing(self, patience: float | None = None) -> Iterator[sqlite3.Connection]:
        """One transaction, on disk and in the store's file when it ends. `patience` replaces the timeout."""
        if not self._write_lock.acquire(timeout=patience or self._timeout):
            raise StoreUnavailableError(f"The store at {self.path} is busy with a long write. Retry later.")
        try:
            with self._translating(), self._expecting_damage():
                self.require_writable()
                db = self._writer = self._writer or self._connect(cache_mb=96)
                try:
                    self._run_when_free(db, "BEGIN IMMEDIATE", patience)
                    with db:
                        token = pairing.renew_token(db, self.file)
                        yield db
                        self._custody.check()  # The commit may copy the log into whatever the file is now.
                except sqlite3.OperationalError:
                    # A connection that found the file read-only would stay so when that is mended.
                    self._writer = None
                    db.close()
                    raise
                if token is not None:
                    with self._impatient(db):
                        pairing.pair(db, self.file, token)
                self._custody.check()
        finally:
            self._write_lock.release()

    @contextlib.contextmanager
    def private_connection(self) -> Iterator[sqlite3.Connection]:
        """For a long write, which must not hold up this process's others."""
        with self._translating():
            self.require_writable()
            with contextlib.closing(self._connect()) as db:
                yield db
            self._custody.check()

    def close(self) -> None:
        with self._write_lock:
            if self._closed:
                return
            self._closed = True
            while self._readers:
                self._readers.pop().close()
            if self._writer:
                self._writer.close()
            if self._custody.close() and is_writable(self.file):
                # Where this fails, the mark stays for the next one to close the file.
                with contextlib.suppress(GraphmemError), translating(self.path):
                    self._scrub()
                pairing.unmark_if_closed(self.file)
        if self._scratch:
            self._scratch.cleanup()

    def require_writable(self) -> None:
        if self._custody.check():
            raise StoreError(f"The store at {self.path} is read-only. Make the file and its folder writable.")

    def _scrub(self) -> None:
        """Rewrite the file if something was erased and nobody else has it open.

        `secure_delete` is not enough: moving rows between pages leaves copies in the pages' unused space.
        """
        with contextlib.closing(self._connect()) as db:
            if read_meta(db, "erased"):
                from graphmem.drafts import remove_abandoned  # Its lock would slow a first answer.

                remove_abandoned(self.file.parent)
                db.execute("PRAGMA busy_timeout = 0")
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
                db.execute("VACUUM")
                db.execute("DELETE FROM meta WHERE name = 'erased'")

    def _create_if_needed(self, may_create: bool) -> None:
        is_there = os.path.exists(self.path)  # noqa: PTH110  Path.exists raises on an unreadable folder.
        if is_there or may_create:
            try:
                pairing.shed_stray_log(self.path.resolve())
            except (OSError, RuntimeError) as error:
                raise StoreError(f"The store at {self.path} cannot be opened: {error}.") from None
        version = self._format_version() if is_there else 0
        if not version and not may_create:
            raise NotFoundError(f"There is no store at {self.path}. Check the path.", field="path")
        if not version:
            snapshots.discard_all(self.path.resolve())
        if version < len(MIGRATIONS):
            self._migrate()

    def _format_version(self) -> int:
        """0 for an empty file. One that we must not touch is refused."""
        file = self.path.resolve()
        # Only a read-only connection leaves a stranger's log alone; with no log, it would leave a new one.
        mode: Mode = "ro" if pairing.has_log(file) else "rw" if is_writable(file) else "alone"
        with contextlib.closing(self._open(mode)) as db:
            return read_version(db, self.path)

    def _migrate(self) -> None:
        with contextlib.closing(self._open("rwc")) as db:
            db.execute("PRAGMA page_size = 8192")  # Five of the default model's vectors fill a page.
            self._run_when_free(db, "PRAGMA journal_mode = WAL")
            self._run_when_free(db, "BEGIN IMMEDIATE")
            with db:
                for migration in MIGRATIONS[read_version(db, self.path) :]:
                    for statement in migration:
                        db.execute(statement)
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _run_when_free(self, db: sqlite3.Connection, statement: str, patience: float | None = None) -> None:
        """SQLite's own waiting backs off to 100 ms, and so loses every turn to a busy writer."""
        deadline = time.monotonic() + (patience or self._timeout)
        with self._impatient(db):
            while True:
                try:
                    db.execute(statement)
                    return
                except sqlite3.OperationalError as error:
                    if code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                        raise
                    time.sleep(0.0005)

    @contextlib.contextmanager
    def _impatient(self, db: sqlite3.Connection) -> Iterator[None]:
        db.execute("PRAGMA busy_timeout = 2")
        try:
            yield
        finally:
            db.execute(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")

    def _open(self, mode: Mode) -> sqlite3.Connection:
        return connect(self.path, mode, self._timeout)

    def _connect(self, cache_mb: int = 8) -> sqlite3.Connection:
        db = self._open("rw")
        try:
            db.executescript(
                f"""PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;
                    PRAGMA journal_size_limit = {WAL_BYTES}; PRAGMA cache_size = {-cache_mb * 1024}"""
            )
        except BaseException:
            db.close()
            raise
        return db

    def _translating(self) -> contextlib.AbstractContextManager[None]:
        if self._closed:
            raise StoreError("This memory is closed. Open a new AgentMemory.")
        return translating(self.path)

    @contextlib.contextmanager
    def _expecting_damage(self) -> Iterator[None]:
        """What crosses the Store protocol has been checked, so it is a stored value that does not fit."""
        try:
            yield
        except GraphmemError:
            raise
        except UNSOUND as error:
            raise damaged(self.path) from error
