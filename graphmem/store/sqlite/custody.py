"""Holding a store's files open, and noticing when they are no longer the ones that its path leads to.

An open file outlives its name, so SQLite would go on acknowledging writes that nobody can read again.
"""

import contextlib
import os
import shutil
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from graphmem.errors import StoreGoneError
from graphmem.store.sqlite import pairing
from graphmem.store.sqlite.connections import Mode
from graphmem.store.sqlite.descriptors import held, released
from graphmem.store.sqlite.pairing import LOG, LOG_INDEX, beside

_OVERWRITTEN = "was overwritten"


class Sighting(NamedTuple):
    """`file` stays the same for as long as a file lives, whatever its name or content."""

    file: tuple[int, int]
    size: int
    changed: int


def sight(path: Path) -> Sighting | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return Sighting((found.st_dev, found.st_ino), found.st_size, found.st_mtime_ns)


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


class Custody:
    """Thread-safe. While it holds them, other processes can tell that the store is in use."""

    def __init__(self, path: Path, connect: Callable[[Mode], sqlite3.Connection]) -> None:
        self._path, self._connect = path, connect
        self.file = path.resolve()  # The log lies beside what a link leads to.
        self._lock = threading.RLock()
        self._seen, self._stamp = sight(path), pairing.stamp_of(self.file)
        self._is_overwritten = False
        self._holders: list[sqlite3.Connection] = []
        self._logs: dict[Path, tuple[int, int]] = {}
        # Linux can follow the file to another name. Closing a descriptor of this kind drops no lock.
        self._tracker = os.open(path, os.O_PATH) if hasattr(os, "O_PATH") else None
        held(self._seen and self._seen.file)

    def check(self) -> Sighting | None:
        """Raises unless the files are still the store's.

        A store that may not be written is not held, since that would leave files which block its next writer.
        It is read alone instead, and this gives its state, which must be the same after the reading.
        """
        if cause := self._trouble():
            self._rescue()
            raise StoreGoneError(
                f"The store at {self._path} {cause} while this process had it open, so it takes no more "
                "calls. Restart the process. To replace a store, stop all that use it, and run "
                "`graphmem restore`."
            )
        if not self._holders:
            if not is_writable(self.file) and not pairing.has_log(self.file):
                return sight(self.file)
            self._hold()
        return None

    def close(self) -> bool:
        """Gives whether the files were still the store's."""
        is_ours = self._trouble() is None
        if not is_ours:
            self._rescue()
        # The last to close copies the log into the file, unless it is the one that only reads.
        for db in reversed(self._holders) if is_ours else self._holders:
            db.close()
        if is_ours:
            pairing.unmark_if_closed(self.file)
        elif self._has_own_log() and not pairing.has_log(self.file):
            with contextlib.suppress(OSError):
                pairing.put_log_aside(self.file)
        if self._tracker is not None:
            os.close(self._tracker)
        released(self._seen and self._seen.file)
        return is_ours

    def _hold(self) -> None:
        with self._lock, contextlib.ExitStack() as opened:
            if self._holders:
                return
            for log in (logs := [beside(self.file, suffix) for suffix in (LOG, LOG_INDEX)]):
                if not os.access(log, os.W_OK):  # A reader made it while the file was read-only.
                    with contextlib.suppress(OSError):
                        shutil.copymode(self.file, log)
            writer, reader = (
                opened.enter_context(contextlib.closing(self._connect(m))) for m in ("rw", "ro")
            )
            if writer.execute("PRAGMA journal_mode").fetchone() != (
                "wal",
            ):  # `VACUUM INTO` gives such a copy.
                with contextlib.suppress(sqlite3.OperationalError):
                    writer.execute("PRAGMA journal_mode = WAL")
            for db in (writer, reader):
                db.execute("PRAGMA user_version").fetchone()  # From its first read, it keeps a shared lock.
            self._logs = {log: found.file for log in logs if (found := sight(log))}
            self._holders = [writer, reader]
            opened.pop_all()

    def _trouble(self) -> str | None:
        if self._is_overwritten:
            return _OVERWRITTEN
        now, seen = sight(self._path), self._seen
        if now is None or seen is None:
            return "was deleted or moved"
        if now.file != seen.file:
            return "was replaced"
        if not all((found := sight(log)) and found.file == file for log, file in self._logs.items()):
            return f"lost its {LOG} or {LOG_INDEX} file"
        return None if now == seen or self._is_next_version() else _OVERWRITTEN

    def _is_next_version(self) -> bool:
        """Each checkpoint changes the file, but so does `cp` over it."""
        with self._lock:
            now, stamp, seen = sight(self._path), pairing.stamp_of(self.file), self._seen
            if now is None or seen is None or stamp is None:
                return bool(now and seen and now.size >= seen.size)
            if pairing.is_mismatched(self.file) or (self._stamp and stamp.vectors < self._stamp.vectors):
                # Read again, since nothing keeps a checkpoint from tearing the first reading.
                self._is_overwritten |= pairing.stamp_of(self.file) == stamp
            else:
                self._seen, self._stamp = now._replace(file=seen.file), stamp
            return not self._is_overwritten

    def _rescue(self) -> None:
        """Put what was acknowledged into the file, wherever that is, and spare its successor the log."""
        with self._lock, contextlib.suppress(sqlite3.Error, OSError):
            if self._holders and self._is_undisturbed():
                self._holders[0].execute("PRAGMA busy_timeout = 1000")
                self._holders[0].execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with self._lock, contextlib.suppress(OSError):
            there = sight(self.file)
            is_taken = self._is_overwritten or (there and self._seen and there.file != self._seen.file)
            if is_taken and self._has_own_log():
                pairing.put_log_aside(self.file)

    def _is_undisturbed(self) -> bool:
        """Whether the file still has a name, and nobody has begun to use it under that with another log."""
        where = self.file if self._tracker is None else Path(f"/proc/self/fd/{self._tracker}").readlink()
        logs = [sight(beside(where, suffix)) for suffix in (LOG, LOG_INDEX)]
        return sight(where) == self._seen and all(log.file in self._logs.values() for log in logs if log)

    def _has_own_log(self) -> bool:
        log = beside(self.file, LOG)
        return (found := sight(log)) is not None and found.file == self._logs.get(log)
