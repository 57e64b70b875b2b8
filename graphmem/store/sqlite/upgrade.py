"""Opening a file in the newest format: one of an earlier release is upgraded first.

Each piece of an upgrade is a write of its own, so the next process goes on where a killed one stopped.
Processes that open the file meanwhile share the work, and none of them returns before it is done.
"""

import contextlib
import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from graphmem.config import MemoryConfig
from graphmem.errors import StoreUnavailableError
from graphmem.records.progress import Progress
from graphmem.store.protocol import ReadOnlyError
from graphmem.store.sqlite import migrations, snapshot_files, wal_guard
from graphmem.store.sqlite.connections import connect, damaged, read_only
from graphmem.store.sqlite.custody import Sighting, sight
from graphmem.store.sqlite.database import Database
from graphmem.store.sqlite.health import first_flaw
from graphmem.store.sqlite.wal_locks import WalLocks

STAGE = "Upgrading the store"


def open_database(config: MemoryConfig, progress: Progress) -> Database:
    """Open the store's file and upgrade it. If it needs that and is read-only, open an upgraded copy."""
    with contextlib.ExitStack() as opened:
        database = opened.enter_context(contextlib.closing(Database(config)))
        try:
            _upgrade(database, progress)
        except ReadOnlyError:
            copy = opened.enter_context(contextlib.closing(_PrivateCopy(config, database)))
            database.close()
            _upgrade(database := copy, progress)
            copy.seal()
        opened.pop_all()
        return database


def _upgrade(database: Database, progress: Progress) -> None:
    if (share := _share_upgraded(database)) is None:
        return
    database.require_writable()
    progress(STAGE, share)
    # A damaged index would hide episodes from the upgrade, and such a file is best left as it is.
    with database.reading() as db:
        if first_flaw(db, database.origin):
            raise damaged(database.origin)
    snapshot_files.remove_all(database.file)
    while share is not None:
        try:
            with database.writing() as db:
                migrations.advance(db, database.origin)
        except StoreUnavailableError as error:
            if _share_upgraded(database) == share:  # Else another process is at it, and is worth the wait.
                raise StoreUnavailableError(
                    f"The store at {database.origin} is being upgraded, which resumes at the next opening. "
                    f"{error}"
                ) from error
        share = _share_upgraded(database)
        progress(STAGE, 1 if share is None else share)


def _share_upgraded(database: Database) -> float | None:
    with database.reading() as db:
        return migrations.share_upgraded(db, database.origin)


class _PrivateCopy(Database):
    """A temporary copy of a read-only store. Once sealed, it takes no writes, nor reads when outdated."""

    def __init__(self, config: MemoryConfig, original: Database) -> None:
        self._original, self._is_sealed = original, False
        self._seen = self._sight_original()
        super().__init__(replace(config, path=":memory:", create=True))

    @property
    def origin(self) -> Path:
        return self._original.file

    def seal(self) -> None:
        self._is_sealed = True

    @contextlib.contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        if self._is_sealed and self._sight_original() != self._seen:  # Something may have been erased.
            raise StoreUnavailableError(
                f"The store at {self.origin} has changed. It is read-only and had an earlier format, so this "
                "process reads a copy. Restart the process."
            )
        with super().reading() as db:
            yield db

    def _create_if_needed(self, may_create: bool) -> None:
        self.file.touch()
        with self._original.reading() as db, contextlib.closing(connect(self.file, "rw")) as copy:
            db.execute("SELECT count(*) FROM policies").fetchone()  # The copy is then of one moment.
            db.backup(copy)

    def _locks_for_writing(self) -> WalLocks:
        if self._is_sealed:
            raise read_only(self.origin)
        return super()._locks_for_writing()

    def _sight_original(self) -> tuple[Sighting | None, Sighting | None]:
        log = wal_guard.beside(self.origin, wal_guard.LOG)
        return sight(self.origin), sight(log) if wal_guard.has_log(self.origin) else None
