"""Copies of a whole store, and what is left of a damaged one."""

import os
from pathlib import Path

from graphmem import checks, store
from graphmem.api.files import core_of
from graphmem.api.memory import AgentMemory
from graphmem.config import MemoryConfig
from graphmem.files import exporter
from graphmem.files.containers.source import File
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import BackupReport, ExportReport


def backup_store(
    memory: AgentMemory, file: str | os.PathLike[str], *, progress: Progress | None = None
) -> BackupReport:
    """Copy an SQLite store as it is at one moment, with its vectors, and verify the copy.

    Other processes may go on writing meanwhile. The copy is itself a store. If the backup fails, an earlier
    file at that path is kept. For ArangoDB, use `arangodump`.

    Args:
        memory: The memory whose store to copy.
        file: The path of the copy.
        progress: A function that gets a stage's name and the share of it that is done.
    """
    return core_of(memory).store.back_up(_path(file), progress or unwatched)


def restore_store(
    config: MemoryConfig, file: str | os.PathLike[str], *, progress: Progress | None = None
) -> BackupReport:
    """Verify a backup, and replace an SQLite store with it. The former store is kept beside it.

    Args:
        config: The settings that name the store to replace.
        file: The path of the backup.
        progress: A function that gets a stage's name and the share of it that is done.

    Raises:
        NotFoundError: The backup does not exist.
        StoreUnavailableError: A memory has the store open.
    """
    return store.restore(checks.instance("config", config, MemoryConfig), _path(file), progress or unwatched)


def salvage_store(
    config: MemoryConfig, file: File, *, policy: str | None = None, progress: Progress | None = None
) -> ExportReport:
    """Export whatever can be read of a damaged store, as JSON Lines. The store is not changed.

    This also works on a store that no longer opens. The result's `lost` says what could not be read.

    Args:
        config: The settings that name the store.
        file: A path or a binary stream to write to.
        policy: The one policy to export. By default all are exported.
        progress: A function that gets a stage's name and the share of it that is done.
    """
    config = checks.instance("config", config, MemoryConfig)
    return exporter.write_salvage(config, file, policy, progress or unwatched)


def _path(file: object) -> Path:
    given = os.fspath(file) if isinstance(file, os.PathLike) else file
    return Path(checks.name("file", given)).expanduser().absolute()
