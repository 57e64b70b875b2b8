"""Reading a store's bytes in a process that may also have it open through SQLite.

Closing any descriptor of a file drops all of the process's POSIX locks on it, SQLite's among them. So ours
stay open for as long as a memory holds that file.
"""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

File = tuple[int, int] | None

_lock = threading.Lock()
_holders = Counter[File]()
_waiting: dict[File, list[BinaryIO]] = {}


def held(file: File) -> None:
    with _lock:
        _holders[file] += 1


def released(file: File) -> None:
    with _lock:
        _holders[file] -= 1
        if not _holders[file]:
            del _holders[file]
            for opened in _waiting.pop(file, ()):
                opened.close()


@contextlib.contextmanager
def reading_bytes(path: Path) -> Iterator[BinaryIO]:
    opened = path.open("rb")
    found = os.fstat(opened.fileno())
    held(file := (found.st_dev, found.st_ino))
    try:
        with _lock:
            _waiting.setdefault(file, []).append(opened)
        yield opened
    finally:
        released(file)
