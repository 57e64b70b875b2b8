"""The `context` items of runs that have been read, kept from one revision to the next."""

import numpy as np

from graphmem.models.index import Changed, Index, Rows
from graphmem.models.steps import NO_EPISODE
from graphmem.store.context_items import Items
from graphmem.values import arrays

_BYTES_OF_A_RUN = 700


class RunItems(Index):
    """`known` has a run's items by its first and last rows. Whoever holds the index may add to it."""

    def __init__(self) -> None:
        self.known: dict[tuple[int, int], Items] = {}

    @property
    def nbytes(self) -> int:
        return _BYTES_OF_A_RUN * len(self.known)

    def update(self, rows: Rows, changed: Changed) -> None:
        episodes = changed.episodes[changed.episodes != NO_EPISODE]
        stale = set(np.flatnonzero(changed.rows | arrays.among(rows.steps.episode, episodes)).tolist())
        self.known = {ends: items for ends, items in self.known.items() if stale.isdisjoint(ends)}
