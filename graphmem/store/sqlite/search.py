"""Vector search: an index for each policy and kind proposes, and the stored vectors decide."""

import sqlite3
import threading
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from graphmem.embedders.protocol import Vectors
from graphmem.store.cache import BoundedCache
from graphmem.store.documents import Head, VectorKind
from graphmem.store.protocol import SNAPSHOT_FROM, SNAPSHOT_LAG, space_changed
from graphmem.store.soundness import are_sound, require
from graphmem.store.sqlite import snapshots
from graphmem.store.sqlite.database import Database
from graphmem.store.sqlite.index import VectorIndex
from graphmem.store.sqlite.schema import LISTED, VECTOR_KINDS, listed, policy_id, read_meta, select_head

_ROWS_AT_ONCE = 2048
# A search that keeps meeting deleted vectors asks for all that are left.
_TRIES_AMONG_DELETED = 3


def as_vectors(data: bytes | bytearray, count: int) -> Vectors:
    return np.frombuffer(data, "<f4").reshape(count, -1 if count else 0)


def cosines(vectors: Vectors, query: Vectors) -> NDArray[np.float64]:
    """In double precision, as ArangoDB computes them, so that both stores order alike."""
    rows, target = vectors.astype(np.float64), query.astype(np.float64)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows) * (target @ target))
    return np.asarray(np.einsum("ij,j->i", rows, target) / np.where(lengths > 0, lengths, 1))


class _Mirror:
    """Row ids are never used twice, so new rows are those past `seen`. Deleted ones show up when found.

    With no policy, it has the vectors of all that hold steps. Use it under its `lock`.
    """

    def __init__(self, kind: VectorKind, dimension: int) -> None:
        self.lock = threading.Lock()
        self._kind, self._dimension = kind, dimension
        self._policy: int | None = None
        self._index, self._seen, self._saved = VectorIndex(dimension), 0, 0

    @property
    def nbytes(self) -> int:
        return self._index.nbytes

    def catch_up(self, db: sqlite3.Connection, store: Path, head: Head | None) -> bool:
        """Gives whether it was loaded just now, and so holds no deleted row."""
        policy = policy_id(head) if head else None
        if policy != self._policy or self._index.removed > 1000 + self._index.size // 2:
            self._policy, self._index, self._seen, self._saved = policy, VectorIndex(self._dimension), 0, 0
        is_first = not self._seen
        if is_first and head and (saved := snapshots.load(db, store, head, self._kind)):
            self._index, self._seen = VectorIndex.load(saved), int(saved.parts["labels"][-1])
            self._saved = self._index.size
        (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM vectors").fetchone()
        if newest > self._seen:
            self._read_new(db)
            self._seen = newest
        return is_first

    def save(self, database: Database, head: Head) -> None:
        if self._index.size >= max(SNAPSHOT_FROM, self._saved + SNAPSHOT_LAG) and not database.is_temporary:
            snapshots.save(database, head, self._kind, self._index.dump())

    def nearest(
        self, db: sqlite3.Connection, query: Vectors, limit: int, least: float
    ) -> list[tuple[int, float]]:
        for tries in range(1, _TRIES_AMONG_DELETED + 2):
            asked = self._index.candidates(query, limit, least)
            ids, keys, vectors = _read(db, f"vectors WHERE id IN {LISTED}", listed(asked.tolist()))
            if len(ids) == len(asked):
                return list(zip(keys, cosines(vectors, query).tolist(), strict=True)) if ids else []
            self._index.remove(asked[~np.isin(asked, ids)])
            if tries == _TRIES_AMONG_DELETED:
                rows = db.execute(f"SELECT id FROM {self._rows}", (self._policy, VECTOR_KINDS[self._kind], 0))
                self._index.keep([id for (id,) in rows])
        raise ValueError("The index of the vectors lists some that are not stored.")

    def _read_new(self, db: sqlite3.Connection) -> None:
        of = self._policy, VECTOR_KINDS[self._kind]
        (count,) = db.execute(f"SELECT count(*) FROM {self._rows}", (*of, self._seen)).fetchone()
        self._index.reserve(count)
        for _ in range(0, count, _ROWS_AT_ONCE):
            ids, _, vectors = _read(db, f"{self._rows} ORDER BY id LIMIT {_ROWS_AT_ONCE}", *of, self._seen)
            self._index.add(ids, vectors)
            self._seen = ids[-1]

    @property
    def _rows(self) -> str:
        """The vectors of policy ?1 and kind ?2, past id ?3."""
        if self._policy is None:
            return """vectors NOT INDEXED WHERE id > ?3 AND kind = ?2
                      AND (SELECT kind FROM policies WHERE id = policy) = 'steps'"""
        return "vectors INDEXED BY vectors_by_policy WHERE policy = ?1 AND kind = ?2 AND id > ?3"


class VectorSearch:
    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database = database
        self._mirrors = BoundedCache[tuple[str, str | None, VectorKind], _Mirror](max_bytes)

    def clear(self) -> None:
        self._mirrors.clear()

    def nearest(
        self, policy: str | None, kind: VectorKind, query: Vectors, limit: int, least: float, space: str
    ) -> list[tuple[int, float]]:
        """Keys with their cosines, best first."""
        name = (space, policy, kind)
        mirror = self._mirrors.get(name, lambda: _Mirror(kind, len(query)))
        # The transaction starts under the lock, so that it is never older than the index.
        with mirror.lock:
            with self._database.reading() as db:
                head = None if policy is None else select_head(db, policy)
                if policy is not None and head is None:
                    self._mirrors.discard(name)
                    return []
                if read_meta(db, "space_id") != space:
                    raise space_changed()
                is_first = mirror.catch_up(db, self._database.file, head)
                hits = mirror.nearest(db, query, limit, least)
            if head and is_first:
                mirror.save(self._database, head)
        self._mirrors.weigh(name)
        return sorted(hits, key=lambda hit: (-hit[1], hit[0]))[:limit]

    def save(self, policy: str, kind: VectorKind, dimension: int) -> None:
        """Bring that snapshot up to date. It is made from the store alone, so it has nothing erased in it."""
        with self._database.reading() as db:
            if (head := select_head(db, policy)) is None:
                return
            mirror = _Mirror(kind, dimension)
            mirror.catch_up(db, self._database.file, head)
        mirror.save(self._database, head)


def _read(db: sqlite3.Connection, rows: str, *parameters: object) -> tuple[list[int], list[int], Vectors]:
    """Their ids, keys and vectors."""
    found = db.execute(f"SELECT id, key, data FROM {rows}", parameters).fetchall()
    ids, keys, blobs = map(list, zip(*found, strict=True)) if found else ([], [], [])
    require(set(map(type, keys)) <= {int} and len(set(map(len, blobs))) <= 1)
    vectors = as_vectors(b"".join(blobs), len(ids))
    if not (sound := are_sound(vectors)).all():
        vectors = np.where(sound[:, None], vectors, 0)  # Similar to nothing, until `doctor` mends it.
    return ids, keys, vectors
