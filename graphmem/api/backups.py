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
    """Copy the embedded store as of one moment, vectors included, and verify the copy. Writers may go on.

    The copy is itself a store. A failure leaves an earlier file as it was.
    """
    return core_of(memory).store.back_up(_path(file), progress or unwatched)


def restore_store(
    config: MemoryConfig, file: str | os.PathLike[str], *, progress: Progress | None = None
) -> BackupReport:
    """Verify a backup, and put it in the embedded store's place. The former store is kept beside it.

    It raises `StoreUnavailableError` while any memory has that store open.
    """
    return store.restore(checks.instance("config", config, MemoryConfig), _path(file), progress or unwatched)


def salvage_store(
    config: MemoryConfig, file: File, *, policy: str | None = None, progress: Progress | None = None
) -> ExportReport:
    """Export all that can be read of a damaged store, also one that no longer opens, as JSON Lines.

    The report's `lost` says what could not. The store stays as it is.
    """
    config = checks.instance("config", config, MemoryConfig)
    return exporter.write_salvage(config, file, policy, progress or unwatched)


def _path(file: object) -> Path:
    given = os.fspath(file) if isinstance(file, os.PathLike) else file
    return Path(checks.name("file", given)).expanduser().absolute()
