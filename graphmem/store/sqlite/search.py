"""Vector search: an index for each policy and kind, kept in step with the file."""

import itertools
import json
import sqlite3
import threading
from pathlib import Path

import numpy as np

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
# So many ids are read in the time that it takes to start a check of results.
_ROWS_FOR_A_CHECK = 100


def as_vectors(data: bytes | bytearray, count: int) -> Vectors:
    return np.frombuffer(data, "<f4").reshape(count, -1 if count else 0)


class _Mirror:
    """An index in memory of one policy's vectors of one kind. Use it under its `lock`.

    Row ids are never used twice, so new rows are those past `_seen`.

    It holds no deleted row while its policy's count of `releases` stands. After that, each search checks its
    results against the file. With no policy, it has the vectors of all that hold steps, and always checks.
    """

    def __init__(self, kind: VectorKind, dimension: int) -> None:
        self.lock = threading.Lock()
        self._kind, self._dimension = kind, dimension
        self._policy: int | None = None
        # The policy's `releases` now, and when the index last had no deleted row.
        self._releases: int | None = None
        self._clean_at: int | None = None
        self._checked = 0  # How many results were checked since then.
        self._index, self._seen, self._saved = VectorIndex(dimension), 0, 0

    @property
    def nbytes(self) -> int:
        return self._index.nbytes

    def catch_up(self, db: sqlite3.Connection, store: Path, head: Head | None) -> bool:
        """Read the vectors that are new, and tell whether the index was loaded just now."""
        policy = policy_id(head) if head else None
        newest, self._releases = db.execute(
            "SELECT coalesce(max(id), 0), (SELECT releases FROM policies WHERE id = ?) FROM vectors",
            (policy,),
        ).fetchone()
        is_worn = self._index.removed > 1000 + self._index.size // 2
        if policy != self._policy or is_worn:
            self._policy, self._index, self._seen, self._saved = policy, VectorIndex(self._dimension), 0, 0
        if is_first := not self._seen:
            self._clean_at, self._checked = self._releases, 0
        if is_first and head and not is_worn and (saved := snapshots.load(db, store, head, self._kind)):
            self._index, self._seen = VectorIndex.load(saved), int(saved.parts["labels"][-1])
            self._saved, self._clean_at = self._index.size, int(saved.parts["clean_at"][0])
        if newest > self._seen:
            self._read_new(db)
            self._seen = newest
        return is_first

    def save(self, database: Database, head: Head) -> None:
        """Write the index to its snapshot file, if it is large, and has grown enough since the last one."""
        if self._index.size >= max(SNAPSHOT_FROM, self._saved + SNAPSHOT_LAG) and not database.is_temporary:
            parts = self._index.dump() | {"clean_at": np.array([self._clean_at], np.int64)}
            snapshots.save(database, head, self._kind, parts)

    def nearest(
        self, db: sqlite3.Connection, head: Head | None, query: Vectors, limit: int, least: float
    ) -> list[tuple[int, float]]:
        select, of = f"SELECT id FROM {self._rows}", (self._policy, VECTOR_KINDS[self._kind], 0)
        for tries in itertools.count(1):
            ids, keys, cosines = self._index.nearest(query, limit, least)
            if head and self._releases == self._clean_at:
                break
            stored = db.execute(f"{select} AND id IN {LISTED}", (*of, listed(ids.tolist()))).fetchall()
            self._index.remove(deleted := np.setdiff1d(ids, stored))
            self._checked += len(ids) + _ROWS_FOR_A_CHECK
            # Once checks have cost as much as reading every id, that is done, and ends them.
            if tries == _TRIES_AMONG_DELETED or (head and self._checked > self._index.size):
                self._index.keep([id for (id,) in db.execute(select, of)])
                self._clean_at, self._checked = self._releases, 0
            if not len(deleted):
                break
        return list(zip(keys.tolist(), cosines.tolist(), strict=True))

    def _read_new(self, db: sqlite3.Connection) -> None:
        of = self._policy, VECTOR_KINDS[self._kind]
        (count,) = db.execute(f"SELECT count(*) FROM {self._rows}", (*of, self._seen)).fetchone()
        self._index.reserve(count)
        for _ in range(0, count, _ROWS_AT_ONCE):
            # Joined by SQLite, which lets other threads run meanwhile.
            *lists, data = db.execute(
                f"""SELECT json_group_array(id), json_group_array(key), CAST(group_concat(data, '') AS BLOB)
                    FROM (SELECT id, key, data FROM {self._rows} ORDER BY id LIMIT {_ROWS_AT_ONCE})""",
                (*of, self._seen),
            ).fetchone()
            ids, keys = map(json.loads, lists)
            require(set(map(type, keys)) == {int})
            vectors = as_vectors(data, len(ids))
            if not (sound := are_sound(vectors)).all():
                vectors = np.where(sound[:, None], vectors, 0)  # Similar to nothing, until `doctor` mends it.
            self._index.add(ids, keys, vectors)
            self._seen = ids[-1]

    @property
    def _rows(self) -> str:
        """The SQL after `FROM` for the vectors of policy ?1 and kind ?2, past id ?3."""
        if self._policy is None:
            return """vectors NOT INDEXED WHERE id > ?3 AND kind = ?2
                      AND (SELECT kind FROM policies WHERE id = policy) = 'steps'"""
        return "vectors INDEXED BY vectors_by_policy WHERE policy = ?1 AND kind = ?2 AND id > ?3"


class VectorSearch:
    """Nearest-neighbour search in a store's vectors, with up to `max_bytes` of indexes in memory."""

    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database = database
        self._mirrors = BoundedCache[tuple[str, str | None, VectorKind], _Mirror](max_bytes)

    def clear(self) -> None:
        self._mirrors.clear()

    def nearest(
        self, policy: str | None, kind: VectorKind, query: Vectors, limit: int, least: float, space: str
    ) -> list[tuple[int, float]]:
        """The keys and cosines of the `limit` nearest vectors that reach `least`, best first."""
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
                hits = mirror.nearest(db, head, query, limit, least)
            if head and is_first:
                mirror.save(self._database, head)
        self._mirrors.weigh(name)
        return hits

    def save(self, policy: str, kind: VectorKind, dimension: int) -> None:
        """Update the snapshot file of those vectors from the store alone, so that it has nothing erased."""
        with self._database.reading() as db:
            if (head := select_head(db, policy)) is None:
                return
            mirror = _Mirror(kind, dimension)
            mirror.catch_up(db, self._database.file, head)
        mirror.save(self._database, head)
