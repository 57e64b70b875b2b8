"""Vector search: an index in memory for each policy and kind, kept in step with the file."""

import json
import sqlite3
import threading
from array import array
from collections.abc import Collection, Iterable

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.store.cache import BoundedCache
from graphmem.store.documents import VectorKind
from graphmem.store.soundness import are_sound
from graphmem.store.sqlite.database import Database
from graphmem.store.sqlite.index import VectorIndex
from graphmem.store.sqlite.schema import LISTED, VECTOR_KINDS, listed, read_meta

_ROWS_AT_ONCE = 2048


def as_vectors(data: bytes | bytearray, count: int) -> Vectors:
    return np.frombuffer(data, "<f4").reshape(count, -1 if count else 0)


class _Mirror:
    """Row ids are never used twice, so new rows are those past `seen`.

    It holds no deleted row while its policy's count of `removals` stands. Later, they show up when found.
    """

    def __init__(self, dimension: int) -> None:
        self.lock = threading.Lock()
        self.index = VectorIndex(dimension)
        self.ids, self.keys = array("q"), array("q")
        self.seen = 0
        self.removals: int | None = None

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + 16 * len(self.ids)

    def keys_of(self, ids: Iterable[int]) -> list[int]:
        places = np.frombuffer(self.ids, np.int64).searchsorted(list(ids))
        return [self.keys[place] for place in places.tolist()]


class VectorSearch:
    def __init__(self, database: Database, max_bytes: int) -> None:
        self._database = database
        self._mirrors = BoundedCache[tuple[str, int | None, int], _Mirror](max_bytes)

    def clear(self) -> None:
        self._mirrors.clear()

    def nearest(
        self, policy: int | None, kind: VectorKind, query: Vectors, limit: int, space: str
    ) -> list[tuple[int, float]] | None:
        """Keys with their cosines, best first; `None` if the store is no longer in `space`."""
        name = (space, policy, VECTOR_KINDS[kind])
        mirror = self._mirrors.get(name, lambda: _Mirror(len(query)))
        # The snapshot starts under the lock, so that it is never older than the index.
        with mirror.lock, self._database.reading() as db:
            if read_meta(db, "space_id") != space:
                return None
            (removals,) = db.execute("SELECT max(removals) FROM policies WHERE id = ?", (policy,)).fetchone()
            if not mirror.seen:
                mirror.removals = removals
            _catch_up(db, mirror, policy, VECTOR_KINDS[kind])
            found = mirror.index.nearest(query, limit)
            if (removals is None or removals != mirror.removals) and not _are_stored(db, found):
                rows = db.execute(f"SELECT id FROM {_rows(policy)}", (policy, VECTOR_KINDS[kind], 0))
                mirror.index.keep([id for (id,) in rows])
                mirror.removals, found = removals, mirror.index.nearest(query, limit)
            hits = zip(mirror.keys_of(found), found.values(), strict=True)
        self._mirrors.weigh(name)
        return sorted(hits, key=lambda hit: (-hit[1], hit[0]))[:limit]


def _catch_up(db: sqlite3.Connection, mirror: _Mirror, policy: int | None, kind: int) -> None:
    (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM vectors").fetchone()
    if newest <= mirror.seen:
        return
    rows = _rows(policy)
    (count,) = db.execute(f"SELECT count(*) FROM {rows}", (policy, kind, mirror.seen)).fetchone()
    mirror.index.reserve(count)
    for _ in range(0, count, _ROWS_AT_ONCE):
        # Joined by SQLite, which lets other threads run meanwhile.
        ids, keys, data = db.execute(
            f"""SELECT json_group_array(id), json_group_array(key), CAST(group_concat(data, '') AS BLOB)
                FROM (SELECT id, key, data FROM {rows} ORDER BY id LIMIT {_ROWS_AT_ONCE})""",
            (policy, kind, mirror.seen),
        ).fetchone()
        labels, digests = json.loads(ids), array("q", json.loads(keys))
        vectors = as_vectors(data, len(labels))
        if not (sound := are_sound(vectors)).all():
            vectors = np.where(sound[:, None], vectors, 0)  # Similar to nothing, until `doctor` mends it.
        mirror.index.add(labels, vectors)
        mirror.ids.extend(labels)
        mirror.keys.extend(digests)
        mirror.seen = labels[-1]
    mirror.seen = newest


def _rows(policy: int | None) -> str:
    """The vectors of policy ?1 and kind ?2, past id ?3."""
    if policy is None:
        return """vectors NOT INDEXED WHERE id > ?3 AND kind = ?2
                  AND (SELECT kind FROM policies WHERE id = policy) = 'steps'"""
    return "vectors INDEXED BY vectors_by_policy WHERE policy = ?1 AND kind = ?2 AND id > ?3"


def _are_stored(db: sqlite3.Connection, ids: Collection[int]) -> bool:
    (count,) = db.execute(f"SELECT count(*) FROM vectors WHERE id IN {LISTED}", (listed(ids),)).fetchone()
    return bool(count == len(ids))
