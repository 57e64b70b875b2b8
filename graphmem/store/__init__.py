"""One Store protocol, and the databases behind it.

Each is imported when it is needed, so that the embedded store does not wait for the ArangoDB driver to load.
"""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from graphmem.config import ArangoConfig, MemoryConfig, store_file
from graphmem.errors import InvalidInputError
from graphmem.extras import needing
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import BackupReport
from graphmem.store.protocol import Remains, Store, use_arangodump

if TYPE_CHECKING:
    from graphmem.store.arango import ArangoStore


def open_store(config: MemoryConfig, progress: Progress = unwatched) -> Store:
    """Open the store, and bring one of an earlier format up to date, with that `progress`."""
    if config.arango:
        return _open_arango(config.arango, create=config.create, timeout=config.timeout)

    from graphmem.store.sqlite import SqliteStore

    return SqliteStore(config, progress)


@contextmanager
def open_remains(config: MemoryConfig) -> Iterator[Remains]:
    """It changes nothing, and works on a file that no longer opens."""
    if config.arango:
        with closing(_open_arango(config.arango, create=False, timeout=config.timeout)) as store:
            yield store.remains()
    else:
        from graphmem.store.sqlite import remains

        with remains.open_remains(store_file(config)) as found:
            yield found


def restore(config: MemoryConfig, backup: Path, progress: Callable[[str, float], None]) -> BackupReport:
    from graphmem.store.sqlite import backups

    if config.arango:
        raise use_arangodump()
    if config.path == ":memory:":
        raise InvalidInputError("A temporary store cannot be restored. Name a file.", field="path")
    return backups.restore(backup, store_file(config), progress)


def rebuild_file(config: MemoryConfig) -> Path | None:
    """From its remains, unless it is in use. Gives where the damaged file is kept."""
    from graphmem.store.sqlite import rebuild

    return rebuild.rebuild(store_file(config))


def limit_page_caches(max_bytes: int) -> None:
    """Have all SQLite connections of this process keep their caches of pages within that, together."""
    import sqlite3

    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"PRAGMA soft_heap_limit = {max_bytes:d}")


def _open_arango(config: ArangoConfig, *, create: bool, timeout: float) -> "ArangoStore":
    with needing("arango", "ArangoDB"):
        from graphmem.store.arango import ArangoStore

    return ArangoStore(config, create=create, timeout=timeout)
