"""Files beside the store from which a large policy opens at once. Any of them may be lost at any time.

A file holds bare arrays. What they are is in a record inside the store, so a copy or a restored backup of the
store never trusts a file from another history. Both go in the transaction that erases anything of the policy.
"""

import contextlib
import glob
import json
import logging
import math
import mmap
import os
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from graphmem.errors import GraphmemError
from graphmem.store.documents import Head, Saved
from graphmem.store.soundness import UNSOUND, require
from graphmem.store.sqlite import schema
from graphmem.store.sqlite.wal_guard import beside
from graphmem.values.parts import Parts

if TYPE_CHECKING:
    from graphmem.store.sqlite.database import Database

# Raise it whenever the parts, or what they mean, change.
VERSION = 2
TABLE = "table"

_SUFFIX = "-snapshot-"
_NAMES = (TABLE, "state", "observation")
_PATIENCE = 0.2
_log = logging.getLogger(__name__)

# Each part's name, type and shape.
_Layout = list[tuple[str, str, list[int]]]


def load(db: sqlite3.Connection, store: Path, head: Head, name: str) -> Saved | None:
    """Its arrays are mapped. What is written to them stays in this process."""
    policy = schema.policy_id(head)
    with contextlib.suppress(OSError, *UNSOUND), _path(store, policy, name).open("rb") as file:
        checksum, _, text = (schema.read_meta(db, _record(policy, name)) or "").partition(" ")
        require(int(checksum) == zlib.crc32(text.encode()))
        record = json.loads(text)
        then = Head(**record["head"])
        if then.removals != head.removals:  # By a release that knows of no snapshots.
            _unlink(store, policy)
        elif record["version"] == VERSION and then.revision <= head.revision:
            # Reading it whole would take most of a first answer's time, so only a touched file is read.
            require(
                record["stamp"] == _stamp(os.fstat(file.fileno())) or record["checksum"] == _checksum(file)
            )
            return _mapped(file, then, record["layout"])
    return None


def save(database: "Database", head: Head, name: str, parts: Parts) -> None:
    """Unless something was erased since `head`, or the store is busy, full or read-only."""
    from graphmem.store import drafts  # Its lock would slow a first answer.

    policy = schema.policy_id(head)
    path = _path(database.file, policy, name)
    layout = [(part, array.dtype.str, list(array.shape)) for part, array in parts.items()]
    try:
        database.require_writable()
        with drafts.draft_beside(path, like=database.file) as draft:
            with draft.open("r+b") as file:
                for array, (start, end) in zip(parts.values(), _spans(layout), strict=True):
                    file.seek(start)
                    array.tofile(file)
                    file.truncate(end)
                record = {
                    "version": VERSION,
                    "head": asdict(head),
                    "layout": layout,
                    "checksum": _checksum(file),
                }
            drafts.sync(draft)
            with database.writing(patience=_PATIENCE) as db:
                now = schema.select_head(db, head.policy)
                if now and (now.epoch, now.removals) == (head.epoch, head.removals):
                    draft.replace(path)
                    text = json.dumps(record | {"stamp": _stamp(path.stat())})
                    schema.write_meta(db, _record(policy, name), f"{zlib.crc32(text.encode())} {text}")
    except (OSError, GraphmemError) as error:
        _log.debug("No snapshot was saved: %s", error)


def discard(db: sqlite3.Connection, store: Path, policy: int) -> None:
    """Inside a write, which keeps `save` from putting another there."""
    for name in _NAMES:
        db.execute("DELETE FROM meta WHERE name = ?", (_record(policy, name),))
    _unlink(store, policy)


def discard_all(store: Path) -> None:
    for path in store.parent.glob(f"{glob.escape(store.name)}{_SUFFIX}[0-9]*"):
        with contextlib.suppress(OSError):
            path.unlink()


def _unlink(store: Path, policy: int) -> None:
    for name in _NAMES:
        with contextlib.suppress(OSError):  # Windows keeps a mapped file, until a later `save` replaces it.
            _path(store, policy, name).unlink()


def _path(store: Path, policy: int, name: str) -> Path:
    return beside(store, f"{_SUFFIX}{policy}-{name}")


def _record(policy: int, name: str) -> str:
    return f"snapshot {policy} {name}"


def _stamp(found: os.stat_result) -> list[int]:
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def _checksum(file: BinaryIO) -> int:
    file.seek(0)
    checksum = 0
    while block := file.read(2**20):
        checksum = zlib.crc32(block, checksum)
    return checksum


def _with_room(shape: list[int]) -> list[int]:
    """The room is a hole in the file. It spares the first write a copy of the whole."""
    return [shape[0] + shape[0] // 8, *shape[1:]]


def _spans(layout: _Layout) -> Iterator[tuple[int, int]]:
    end = 0
    for _, kind, shape in layout:
        start, size = end, math.prod(_with_room(shape)) * np.dtype(kind).itemsize
        yield start, (end := start + size + -size % 64)


def _mapped(file: BinaryIO, head: Head, layout: _Layout) -> Saved:
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    roomy: dict[str, Any] = {
        name: np.ndarray(_with_room(shape), kind, data, start)
        for (name, kind, shape), (start, _) in zip(layout, _spans(layout), strict=True)
    }
    return Saved(head, {name: roomy[name][: shape[0]] for name, _, shape in layout}, roomy)
