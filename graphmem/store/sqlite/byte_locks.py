"""Locks on bytes of a file that belong to one descriptor, and last until that one lets go.

SQLite's POSIX locks belong to the process: closing any descriptor of the file drops them all, and a forked
child has none. These are open file description locks, which conflict with POSIX locks, also within a process.
On Windows, every lock belongs to its descriptor.
"""

import errno
import functools
import os
import struct
import sys
import weakref
from pathlib import Path

from graphmem.errors import StoreError

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

if sys.platform == "darwin":  # The numbers of <sys/fcntl.h>, which Python lacks if built with an older SDK.
    _SET, _GET = 90, 92
    _FLOCK, _FIELDS = struct.Struct("qqihh"), ("start", "length", "pid", "kind", "whence")
else:
    _SET, _GET = 37, 36
    _FLOCK, _FIELDS = struct.Struct("hhqqi0q"), ("kind", "whence", "start", "length", "pid")

# What `holder` gives for a lock that belongs to a descriptor.
NO_PROCESS = -1

_open: "weakref.WeakSet[Descriptor]" = weakref.WeakSet()


class Descriptor:
    """A file that is opened to lock its bytes. One that may not be written is opened for reading."""

    number = -1

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path, self.is_writable = path, True
        try:
            self.number = os.open(path, os.O_RDWR | (os.O_CREAT if create else 0), 0o644)
        except OSError as error:
            try:
                self.number, self.is_writable = os.open(path, os.O_RDONLY), False
            except OSError:
                raise StoreError(
                    f"The store at {path} cannot be opened. Check that its folder exists and is writable "
                    f"({error.strerror})."
                ) from None
        _open.add(self)

    def close(self) -> None:
        number, self.number = self.number, -1
        if number >= 0:
            os.close(number)

    __del__ = close

    def try_lock(self, byte: int, *, shared: bool = False) -> bool:
        """Lock that byte if it is free, and tell whether it was.

        Locks on a file that may not be written are shared. On Windows, none is.
        """
        try:
            if sys.platform == "win32":
                os.lseek(self.number, byte, os.SEEK_SET)
                msvcrt.locking(self.number, msvcrt.LK_NBLCK, 1)
            else:
                kind = fcntl.F_RDLCK if shared or not self.is_writable else fcntl.F_WRLCK
                fcntl.fcntl(self.number, _SET, _flock(kind, byte))
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EACCES):
                return False
            raise StoreError(
                f"The store at {self.path} cannot be locked ({error.strerror}). It needs a local disk, on "
                "Linux, macOS or Windows."
            ) from None
        return True

    def unlock(self, byte: int) -> None:
        """Unlock that byte. Closing would not do it while a starting child shares the descriptor."""
        if self.number < 0:
            return
        if sys.platform == "win32":
            os.lseek(self.number, byte, os.SEEK_SET)
            msvcrt.locking(self.number, msvcrt.LK_UNLCK, 1)
        else:
            fcntl.fcntl(self.number, _SET, _flock(fcntl.F_UNLCK, byte))

    if sys.platform != "win32":

        def holder(self, byte: int) -> int | None:
            """The id of a process that has a lock on that byte, or `None` if only this descriptor may."""
            answer = _FLOCK.unpack(fcntl.fcntl(self.number, _GET, _flock(fcntl.F_WRLCK, byte)))
            found: dict[str, int] = dict(zip(_FIELDS, answer, strict=True))
            return None if found["kind"] == fcntl.F_UNLCK else found["pid"]

        def try_take_over(self, byte: int) -> bool:
            """Replace the process's lock on that byte by a shared one of this descriptor, with no gap."""
            try:
                fcntl.lockf(self.number, fcntl.LOCK_SH | fcntl.LOCK_NB, 1, byte)
            except (BlockingIOError, PermissionError):
                return False
            is_taken = self.try_lock(byte, shared=True)
            fcntl.lockf(self.number, fcntl.LOCK_UN, 1, byte)
            return is_taken


def close_inherited() -> None:
    """Close all descriptors in a forked child, which would else keep the parent's locks after its death."""
    for descriptor in list(_open):
        descriptor.close()


@functools.cache
def _flock(kind: int, byte: int) -> bytes:
    values = {"kind": kind, "whence": os.SEEK_SET, "start": byte, "length": 1, "pid": 0}
    return _FLOCK.pack(*map(values.__getitem__, _FIELDS))
