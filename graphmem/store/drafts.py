"""Writing a file under another name first, so that it appears whole or not at all."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from graphmem.records.steps import new_id


@contextlib.contextmanager
def draft_beside(path: Path, like: Path) -> Iterator[Path]:
    """An empty file beside `path`, with the permissions of `like`. It is removed unless it was renamed.

    A process that is killed cannot remove its draft, so each new draft in that folder does.
    """
    remove_abandoned(path.parent)
    draft = path.with_name(f".graphmem-{new_id()}.part")
    path.parent.stat()  # The lock would create a folder that was only mistyped.
    with _claimed(draft):
        draft.touch(exist_ok=False)
        if like.exists():
            draft.chmod(like.stat().st_mode | 0o600)
        yield draft


def remove_abandoned(folder: Path) -> None:
    """Remove the folder's drafts that no living process is writing."""
    for abandoned in folder.glob(".graphmem-*.part"):
        with contextlib.suppress(OSError), _claimed(abandoned):
            pass


def put_in_place(draft: Path, path: Path) -> None:
    """Rename the draft to `path`, so that not even a power cut can undo it."""
    sync(draft)
    draft.replace(path)
    with contextlib.suppress(OSError):  # Windows, and some network file systems, sync no folder.
        sync(path.parent, os.O_RDONLY)


def sync(path: Path, flags: int = os.O_RDWR) -> None:
    """Wait until the file or folder is on the drive."""
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # There, that only reaches the drive's cache.
            import fcntl

            with contextlib.suppress(OSError):  # Network volumes offer no more.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    lock = FileLock(draft.with_suffix(".lock"), timeout=0)
    lock.acquire()
    try:
        yield
    finally:
        try:
            for part in draft.parent.glob(f"{draft.name}*"):  # SQLite puts files of its own beside it.
                part.unlink(missing_ok=True)
        finally:
            lock.release()
            draft.with_suffix(".lock").unlink(missing_ok=True)
