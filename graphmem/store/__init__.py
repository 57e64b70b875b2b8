"""One Store protocol, and the databases behind it.

Each is imported when it is needed, so that the embedded store does not wait for the ArangoDB driver to load.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from graphmem.config import MemoryConfig, store_file
from graphmem.errors import InvalidInputError
from graphmem.extras import needing
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import BackupReport
from graphmem.store.protocol import Remains, Store, use_arangodump


def open_store(config: MemoryConfig, progress: Progress = unwatched) -> Store:
    """Open the store, and bring one of an earlier format up to date, with that `progress`."""
    if config.arango:
        with needing("arango", "ArangoDB"):
            from graphmem.store.arango import ArangoStore

        return ArangoStore(config.arango, create=config.create, timeout=config.timeout, progress=progress)

    from graphmem.store.sqlite import SqliteStore

    return SqliteStore(config, progress)


@contextmanager
def open_remains(config: MemoryConfig) -> Iterator[Remains]:
    """What can still be read of a store, even one that no longer opens. It changes nothing."""
    if config.arango:
        with needing("arango", "ArangoDB"):
            from graphmem.store import arango

        with arango.open_remains(config.arango, config.timeout) as left:
            yield left
    else:
        from graphmem.store.sqlite import salvage

        with salvage.open_remains(store_file(config)) as found:
            yield found


def restore(config: MemoryConfig, backup: Path, progress: Progress) -> BackupReport:
    """Replace the embedded store, which nobody may have open, by a verified copy of that backup."""
    from graphmem.store.sqlite import backups

    if config.arango:
        raise use_arangodump()
    if config.path == ":memory:":
        raise InvalidInputError("A temporary store cannot be restored. Name a file.", field="path")
    return backups.restore(backup, store_file(config), progress)


def rebuild_file(config: MemoryConfig) -> Path | None:
    """Replace a damaged file that nobody has open by one made from its remains. Gives where it is kept."""
    from graphmem.store.sqlite import rebuild

    return rebuild.rebuild(store_file(config))


def limit_page_caches(max_bytes: int) -> None:
    """Have all SQLite connections of this process keep their caches of pages within that, together."""
    import sqlite3

    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"PRAGMA soft_heap_limit = {max_bytes:d}")
