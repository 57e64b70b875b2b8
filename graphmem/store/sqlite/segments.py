"""Looking up digests in indexes that are cut into segments by age.

An index on digests alone takes new entries on all of its pages, so each large batch would rewrite the whole
of it. With the segment in front, only the newest changes, and a look-up tries each.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from graphmem.store.documents import VectorKey, VectorKind
from graphmem.store.sqlite.schema import LISTED, NODE_SEGMENT, VECTOR_KINDS, VECTOR_SEGMENT, listed

# Fewer keys are looked up in every segment sooner than the segments' keys are read.
_MANY_KEYS = 500


def _segments(table: str, segment: str) -> str:
    """A query for the table's segments that have rows, in ascending order. It hops through the index."""
    following = f"SELECT {segment} FROM {table} WHERE {segment} > n ORDER BY {segment} LIMIT 1"
    return f"""WITH RECURSIVE hops(n) AS (SELECT -1 UNION ALL SELECT ({following}) FROM hops WHERE n NOT NULL)
               SELECT n FROM hops WHERE n >= 0"""


# Conditions that always hold. Without them, a look-up by a digest reads the whole table.
ALL_NODES = f"{NODE_SEGMENT} IN ({_segments('nodes', NODE_SEGMENT)})"
ALL_VECTORS = f"{VECTOR_SEGMENT} IN ({_segments('vectors', VECTOR_SEGMENT)})"


class VectorKeys:
    """Tells which vectors are stored, at a cost for a large batch that hardly grows with the store.

    Row ids are never used twice, so only the newest segment gains keys. An older one's keys are read once,
    and then rule it out for nearly all that is new.
    """

    def __init__(self) -> None:
        self._of_old_segments: dict[tuple[int, VectorKind], NDArray[np.int64]] = {}

    def stored(self, db: sqlite3.Connection, wanted: Iterable[VectorKey]) -> set[VectorKey]:
        """Those of the wanted vectors that are stored. `db` must hold no uncommitted vectors."""
        by_kind: dict[VectorKind, list[int]] = defaultdict(list)
        for kind, key in wanted:
            by_kind[kind].append(key)
        if not by_kind:
            return set()
        segments = [segment for (segment,) in db.execute(_segments("vectors", VECTOR_SEGMENT))]
        select = f"SELECT key FROM vectors WHERE {VECTOR_SEGMENT} = ? AND kind = ? AND key IN {LISTED}"
        found: set[VectorKey] = set()
        for kind, keys in by_kind.items():
            ordered = np.sort(keys)
            for segment in segments:
                possible = ordered
                if segment != segments[-1] and len(keys) >= _MANY_KEYS:
                    held = self._held_in(db, segment, kind)
                    possible = ordered[held.searchsorted(ordered) < held.searchsorted(ordered, "right")]
                rows = db.execute(select, (segment, VECTOR_KINDS[kind], listed(possible.tolist())))
                found.update((kind, key) for (key,) in rows)
        return found

    def _held_in(self, db: sqlite3.Connection, segment: int, kind: VectorKind) -> NDArray[np.int64]:
        """An old segment's keys of that kind, in ascending order. Some may have been deleted since."""
        if (segment, kind) not in self._of_old_segments:
            (keys,) = db.execute(
                f"SELECT json_group_array(key) FROM vectors WHERE {VECTOR_SEGMENT} = ? AND kind = ?",
                (segment, VECTOR_KINDS[kind]),
            ).fetchone()
            self._of_old_segments[segment, kind] = np.sort(np.array(json.loads(keys), np.int64))
        return self._of_old_segments[segment, kind]
