"""Whole copies of the file: making one while it is in use, verifying it, and restoring it."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from graphmem.config import MemoryConfig
from graphmem.errors import DamagedStoreError, InvalidInputError, NotFoundError, StoreUnavailableError
from graphmem.records.progress import Progress
from graphmem.records.reports import BackupReport
from graphmem.store.drafts import draft_beside, put_in_place, sync
from graphmem.store.soundness import UNSOUND
from graphmem.store.sqlite import (
    episode_rows,
    erasure,
    forks,
    messages,
    node_rows,
    schema,
    snapshot_files,
    wal_guard,
)
from graphmem.store.sqlite.connections import code_of, connect, damaged, translating
from graphmem.store.sqlite.database import Database
from graphmem.store.sqlite.health import first_flaw
from graphmem.store.sqlite.migrations import read_version
from graphmem.store.sqlite.upgrade import open_database
from graphmem.store.sqlite.wal_guard import LOG, LOG_INDEX, MARK, REPLACED, beside
from graphmem.store.sqlite.wal_locks import door, visiting

_PAGES_AT_ONCE = 2048
_NODES_AT_ONCE = 5000
# The seconds to wait for another process that is opening or closing a file.
_PATIENCE = 5


def back_up(database: Database, path: Path, progress: Progress) -> BackupReport:
    """Write a verified copy of the store to `path`. It may replace an earlier backup, but never a store."""
    path = path.resolve()
    if path in (beside(database.origin, suffix) for suffix in ("", LOG, LOG_INDEX, MARK)):
        raise InvalidInputError("That file is the store itself. Name another.", field="file")
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"{path} is a folder or a device. Name a file for the backup.", field="file")
    if (stamp := wal_guard.stamp_of(path)) and stamp.token is not None:
        raise InvalidInputError(
            f"{path} is a store that has been written to, and no backup. Name another file, or delete it.",
            field="file",
        )
    with _writing(path), draft_beside(path, like=database.origin) as draft:
        with database.reading() as db:
            _copy(db, draft, path, progress)
        policies, nodes = _finish(draft, database.path, progress)
        require_unused(path)
        wal_guard.put_log_aside(path)
        put_in_place(draft, path)
    return BackupReport(policies=policies, nodes=nodes, bytes=path.stat().st_size)


def restore(backup: Path, path: Path, progress: Progress) -> BackupReport:
    """Replace the store at `path`, which nobody may have open, by a verified, upgraded copy of a backup."""
    backup, path = backup.resolve(), path.resolve()
    if not backup.is_file():
        raise NotFoundError(f"There is no backup at {backup}. Check the path.", field="file")
    if backup == path:
        raise InvalidInputError("That file is the store itself. Name a backup of it.", field="file")
    require_unused(path)
    with (
        forks.Call(path),
        _writing(path),
        draft_beside(path, like=path if path.exists() else backup) as draft,
    ):
        with _reading_backup(backup) as db:
            _copy(db, draft, path, progress)
            open_database(MemoryConfig(path=draft), progress).close()  # It may have an earlier format.
            policies, nodes = _finish(draft, backup, progress)
        replaced = install(draft, path)
    return BackupReport(
        policies=policies,
        nodes=nodes,
        bytes=path.stat().st_size,
        replaced=str(replaced) if replaced else None,
    )


def install(draft: Path, path: Path) -> Path | None:
    """Make the draft the store at `path`. Gives where the former file is kept, if there was one.

    That file may hold writes that nothing else does.
    """
    sync(draft)  # First, so that the store is without a file for an instant only.
    require_unused(path)
    kept = wal_guard.dated(path, REPLACED) if path.exists() else None
    try:
        if kept:
            path.rename(kept)
        wal_guard.put_log_aside(path, kept and beside(kept, LOG))
        snapshot_files.remove_all(path)
        put_in_place(draft, path)
    except BaseException:
        if kept and kept.exists() and not path.exists():
            with contextlib.suppress(FileNotFoundError):
                beside(kept, LOG).rename(beside(path, LOG))
            kept.rename(path)
        raise
    return kept


def require_unused(path: Path) -> None:
    """Raise if a process has the store open.

    Such a process holds a shared lock, which SQLite meets before it reads any damage.
    """
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder. Name the store's file.", field="path")
    with forks.Call(path), door(path, _PATIENCE) if path.exists() else contextlib.nullcontext():
        with _writing(path):
            wal_guard.shed_stray_log(path)
        if beside(path, LOG).exists() and _is_locked(path):
            raise StoreUnavailableError(
                f"The store at {path} is in use, and stays as it is. Stop every process that has it open, "
                "such as `graphmem serve` or `graphmem mcp`, and try again."
            )


def _is_locked(path: Path) -> bool:
    try:
        with contextlib.closing(connect(path, "rw", timeout=0.2)) as db:
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("BEGIN EXCLUSIVE")
    except (sqlite3.Error, UnicodeDecodeError) as error:
        return isinstance(error, sqlite3.Error) and code_of(error) == sqlite3.SQLITE_BUSY
    return False


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(
            f"{path} cannot be written: {error.strerror or error}.", field="file"
        ) from None


@contextlib.contextmanager
def _reading_backup(backup: Path) -> Iterator[sqlite3.Connection]:
    has_own_log = wal_guard.has_log(backup) and not wal_guard.is_mismatched(backup)
    try:
        with forks.Call(backup), translating(backup), contextlib.ExitStack() as stack:
            db = stack.enter_context(contextlib.closing(connect(backup, "ro" if has_own_log else "alone")))
            if has_own_log:  # It may be a store that is in use.
                with door(backup, _PATIENCE):
                    stack.enter_context(visiting(backup, db, _PATIENCE))
            db.execute("BEGIN")
            if not read_version(db, backup):
                raise damaged(backup)
            yield db
    except DamagedStoreError:
        raise DamagedStoreError(
            f"{backup} is damaged, or is no backup, so nothing was restored. An export is restored by "
            "`graphmem import`, and `graphmem export --salvage` reads what is left of a damaged file."
        ) from None


def _copy(db: sqlite3.Connection, draft: Path, path: Path, progress: Progress) -> None:
    """Copy the pages of `db` into the draft. `path` names the target in errors.

    `db` must be in a transaction, so that the copy is of one moment, and other writers never restart it.
    """
    db.execute("SELECT count(*) FROM policies").fetchone()
    with translating(path), contextlib.closing(connect(draft, "rw")) as copy:
        copy.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        db.backup(copy, pages=_PAGES_AT_ONCE, progress=lambda _, left, of: progress("Copying", 1 - left / of))


def _finish(draft: Path, source: Path, progress: Progress) -> tuple[list[str], int]:
    """Verify a copy and rid it of erased text. Gives its policies' names and its number of nodes."""
    with translating(source), contextlib.closing(connect(draft, "rw")) as db:
        progress("Verifying", 0)
        if first_flaw(db, source):
            raise damaged(source)
        try:
            policies, nodes = (
                sorted(head.policy for head in schema.select_heads(db)),
                _read_nodes(db, progress),
            )
        except UNSOUND:
            raise damaged(source) from None
        db.execute("BEGIN")
        if not messages.is_index_sound(db):
            raise damaged(source)
        db.rollback()
        wal_guard.drop_token(db)
        if erasure.is_due(db):  # The store's free pages and its search index may still have erased text.
            erasure.scrub(db)
        # Closing would do it too, but would not say if the disk is full.
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return policies, nodes


def _read_nodes(db: sqlite3.Connection, progress: Progress) -> int:
    """Read every node, message and episode record, and count the nodes. Damage raises one of `UNSOUND`."""
    (total,), done = db.execute("SELECT count(*) FROM nodes").fetchone(), 0
    for head in schema.select_heads(db):
        position = -1
        while nodes := node_rows.page(db, head, position, _NODES_AT_ONCE):
            position, done = nodes[-1].position, done + len(nodes)
            messages.of_nodes(db, [node.id for node in nodes if node.turn is not None])
            progress("Verifying", done / total)
        after = None
        while records := episode_rows.page(db, head, after, _NODES_AT_ONCE):
            after = records[-1].id
    return done
