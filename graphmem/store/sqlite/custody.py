"""Holding a store's files open, and noticing when they are no longer the ones that its path leads to.

An open file outlives its name, so SQLite would go on acknowledging writes that nobody can read again.
"""

import contextlib
import os
import shutil
import sqlite3
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from graphmem.errors import StoreError, StoreGoneError
from graphmem.store.sqlite import wal_guard
from graphmem.store.sqlite.connections import Mode
from graphmem.store.sqlite.wal_guard import LOG, LOG_INDEX, beside
from graphmem.store.sqlite.wal_locks import WalLocks, door, release_kept

_OVERWRITTEN = "was overwritten"
# The bytes of the file's header that say that it is in WAL mode.
_WAL_MODE, _WAL_MODE_AT = b"\2\2", 18


class Sighting(NamedTuple):
    """A file's identity, size and time of change. `file` stays the same whatever its name or content."""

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
    """A thread-safe hold on a store's files, by which other processes can tell that the store is in use."""

    def __init__(self, path: Path, connect: Callable[[Mode], sqlite3.Connection], timeout: float) -> None:
        self._path, self._connect, self._timeout = path, connect, timeout
        self.file = path.resolve()  # The log lies beside what a link leads to.
        self._lock = threading.RLock()
        self._seen, self._stamp = sight(path), wal_guard.stamp_of(self.file)
        self._is_overwritten = False
        self._locks: WalLocks | None = None
        self._holders: list[sqlite3.Connection] = []
        self._logs: dict[Path, tuple[int, int]] = {}

    def check(self) -> WalLocks | Sighting:
        """Give the store's locks, or raise unless the files are still the store's.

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
        if self._locks and self._holders:
            return self._locks
        if self._locks or is_writable(self.file) or wal_guard.has_log(self.file):
            return self._hold()
        return sight(self.file) or self._hold()

    def disconnect(self) -> None:
        """Close the connections, and leave the log in place. The next `check` opens them again."""
        if self._trouble():
            self._rescue()
        while self._holders:  # The last to close would copy the log into the file, but that one only reads.
            self._holders.pop(0).close()

    def reconnect(self) -> None:
        """Undo `disconnect` at once, since only an open connection can follow a file that is moved."""
        if self._locks:
            self.check()

    def forget_locks(self) -> None:
        """Forget the parent's locks in a forked child, without releasing them."""
        self._locks, self._logs = None, {}

    def close(self, timeout: float, finish: Callable[[], None]) -> None:
        """Let the files go, as `WalLocks.leave` does. Where that fails, the log stays for the next user."""
        self.disconnect()
        locks, self._locks = self._locks, None
        if locks and self._trouble() is None:
            with contextlib.suppress(StoreError, sqlite3.Error, OSError), door(self.file, timeout):
                locks.leave(finish)
                wal_guard.unmark_if_closed(self.file)
                return
        elif self._has_own_log() and not wal_guard.has_log(self.file):
            with contextlib.suppress(OSError):
                wal_guard.put_log_aside(self.file)
        if locks:
            release_kept(self.file)
            locks.close()

    def _hold(self) -> WalLocks:
        with self._lock, contextlib.ExitStack() as entered, contextlib.ExitStack() as opened:
            if self._locks and self._holders:
                return self._locks
            logs = [beside(self.file, suffix) for suffix in (LOG, LOG_INDEX)]
            if not (locks := self._locks):
                entered.enter_context(door(self.file, self._timeout))
                self._prepare(logs)
                locks = opened.enter_context(contextlib.closing(WalLocks(self.file, self._timeout)))
            holders = [opened.enter_context(contextlib.closing(self._connect(m))) for m in ("rw", "ro")]
            for db in holders:
                locks.join(db)
            self._logs = {log: found.file for log in logs if (found := sight(log))}
            self._locks, self._holders = locks, holders
            opened.pop_all()
            return locks

    def _prepare(self, logs: list[Path]) -> None:
        for log in logs:
            if not os.access(log, os.W_OK):  # A reader made it while the file was read-only.
                with contextlib.suppress(OSError):
                    shutil.copymode(self.file, log)
        with self.file.open("rb") as file:
            is_in_wal_mode = file.read(_WAL_MODE_AT + len(_WAL_MODE))[_WAL_MODE_AT:] == _WAL_MODE
        if not is_in_wal_mode:  # `VACUUM INTO` gives such a copy.
            with contextlib.closing(self._connect("rw")) as db:
                db.execute("PRAGMA journal_mode = WAL")

    def _trouble(self) -> str | None:
        """What happened to the store's files, as the words of an error, or `None` if nothing did."""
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
        """Whether the file changed by a checkpoint, and not by a `cp` over it."""
        with self._lock:
            now, stamp, seen = sight(self._path), wal_guard.stamp_of(self.file), self._seen
            if now is None or seen is None or stamp is None:
                return bool(now and seen and now.size >= seen.size)
            if wal_guard.is_mismatched(self.file) or (self._stamp and stamp.vectors < self._stamp.vectors):
                # Read again, since nothing keeps a checkpoint from tearing the first reading.
                self._is_overwritten |= wal_guard.stamp_of(self.file) == stamp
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
                wal_guard.put_log_aside(self.file)

    def _is_undisturbed(self) -> bool:
        """Whether the file still has a name, and nobody has begun to use it under that with another log."""
        where = self.file
        if sys.platform == "linux" and self._locks:  # It can follow the file to another name.
            where = Path(f"/proc/self/fd/{self._locks.descriptor.number}").readlink()
        logs = [sight(beside(where, suffix)) for suffix in (LOG, LOG_INDEX)]
        return sight(where) == self._seen and all(log.file in self._logs.values() for log in logs if log)

    def _has_own_log(self) -> bool:
        log = beside(self.file, LOG)
        return (found := sight(log)) is not None and found.file == self._logs.get(log)
