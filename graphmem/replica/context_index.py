"""The `context` items of a policy's steps, to find the steps that have some."""

from collections.abc import Iterable

import numpy as np

from graphmem.models.index import Changed, Index, Rows
from graphmem.values.arrays import Mask

_AT_ONCE = 5000


class ContextIndex(Index):
    """A digest of each item of each row. It holds no text."""

    def __init__(self) -> None:
        self._rows = self._items = np.empty(0, np.int64)

    @property
    def nbytes(self) -> int:
        return 2 * self._rows.nbytes

    def update(self, rows: Rows, changed: Changed) -> None:
        fresh, found = np.flatnonzero(changed.rows & rows.live).tolist(), [np.empty((0, 2), np.int64)]
        for start in range(0, len(fresh), _AT_ONCE):
            digests = rows.item_digests(fresh[start : start + _AT_ONCE]).items()
            cells = [(row, digest) for row, own in digests for digest in own]
            found.append(np.array(cells, np.int64).reshape(-1, 2))
        kept, (new_rows, new_items) = ~changed.rows[self._rows], np.concatenate(found).T
        self._rows, self._items = (
            np.append(self._rows[kept], new_rows),
            np.append(self._items[kept], new_items),
        )

    def having(self, digests: Iterable[int], size: int) -> Mask:
        """Which of the first `size` rows have all of the items with those digests."""
        found = np.ones(size, bool)
        for digest in digests:
            found &= np.bincount(self._rows[self._items == digest], minlength=size)[:size] > 0
        return found
