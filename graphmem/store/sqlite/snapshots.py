"""Files beside the store from which a large policy opens at once. Any of them may be lost at any time.

A file holds bare arrays. What they are is in a record inside the store, so a copy or a restored backup of the
store never trusts a file from another history. Both go in the transaction that erases anything of the policy.
"""

import contextlib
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
from typing import Any, BinaryIO

import numpy as np

from graphmem.errors import GraphmemError
from graphmem.store.documents import Head, Saved
from graphmem.store.settings import plain_settings
from graphmem.store.soundness import UNSOUND, require
from graphmem.store.sqlite import schema, snapshot_files
from graphmem.store.sqlite.database import Database
from graphmem.values.parts import Parts

# Raise it whenever the parts, or what they mean, change.
VERSION = 4
TABLE = "table"

_NAMES = (TABLE, "state", "observation")
PATIENCE = 0.2
_log = logging.getLogger(__name__)

# Each part's name, type and shape.
_Layout = list[tuple[str, str, list[int]]]


def load(db: sqlite3.Connection, store: Path, head: Head, name: str) -> Saved | None:
    """The policy's snapshot of that name, unless it is missing, damaged or void.

    Its arrays are mapped. What is written to them stays in this process.
    """
    policy = schema.policy_id(head)
    with (
        contextlib.suppress(OSError, *UNSOUND),
        snapshot_files.path_of(store, policy, name).open("rb") as file,
    ):
        checksum, _, text = (schema.read_meta(db, _record(policy, name)) or "").partition(" ")
        require(int(checksum) == zlib.crc32(text.encode()))
        record = json.loads(text)
        then = Head(**record["head"])
        if record["version"] == VERSION and then.removals == head.removals and then.revision <= head.revision:
            # Reading it whole would take most of a first answer's time, so only a touched file is read.
            require(
                record["stamp"] == _stamp(os.fstat(file.fileno())) or record["checksum"] == _checksum(file)
            )
            return _mapped(file, then, record["layout"])
    return None


def save(database: Database, head: Head, name: str, parts: Parts) -> None:
    """Write a snapshot, unless something was erased since `head`, or the store is busy, full or read-only."""
    from graphmem.store import drafts  # Its lock would slow a first answer.

    policy = schema.policy_id(head)
    path = snapshot_files.path_of(database.file, policy, name)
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
                    "head": asdict(head) | {"settings": plain_settings(head)},
                    "layout": layout,
                    "checksum": _checksum(file),
                }
            drafts.sync(draft)
            with database.writing(patience=PATIENCE) as db:
                now = schema.select_head(db, head.policy)
                if now and (now.epoch, now.removals) == (head.epoch, head.removals):
                    draft.replace(path)
                    text = json.dumps(record | {"stamp": _stamp(path.stat())})
                    schema.write_meta(db, _record(policy, name), f"{zlib.crc32(text.encode())} {text}")
    except (OSError, GraphmemError) as error:
        _log.debug("No snapshot was saved: %s", error)


def discard(db: sqlite3.Connection, store: Path, policy: int) -> None:
    """Remove the policy's snapshots. Call this inside a write, which keeps `save` from adding another."""
    snapshot_files.remove_notes(store)
    for name in _NAMES:
        schema.delete_meta(db, _record(policy, name))
        snapshot_files.remove(store, policy, name)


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
    """The shape with room to grow, which is a hole in the file, and spares the first write a whole copy."""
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
