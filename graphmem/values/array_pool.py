"""Copies of large arrays that cost only what has changed, by reusing those of the version before last."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values.arrays import Ints

Arrays = Sequence[NDArray[Any]]


class _Memory(NamedTuple):
    """The allocated blocks behind one version's arrays.

    All views of a block go through one array, its user, so the block is free once that array is gone.
    """

    blocks: Arrays
    users: Sequence[weakref.ref[Any]]
    size: int
    unclaimed: list[bool]  # A list, since popping it is atomic.


class Version:
    """One revision of several arrays of equal length. Write to them once, and then call `changed`."""

    def __init__(self, source: Arrays, fills: Sequence[float], size: int, of: "Version | None") -> None:
        """Copy the `source` arrays, and lengthen them to `size` with `fills`.

        `of` is the version that holds `source`, if there is one. The blocks of its predecessor may be reused.
        """
        of = of if of and of.arrays[0] is source[0] else None
        spare, stale = (of and of._take_spare(size)) or (None, None)
        blocks = spare.blocks if spare else [np.empty(size + size // 8, each.dtype) for each in source]
        users = [np.frombuffer(block.data, block.dtype) for block in blocks]
        self.arrays: Arrays = [user[:size] for user in users]
        for new, old, fill in zip(self.arrays, source, fills, strict=True):
            kept = spare.size if spare else 0
            new[kept : len(old)], new[len(old) :] = old[kept:], fill
            if stale is not None:
                new[stale] = old[stale]
        self._own = _Memory(blocks, list(map(weakref.ref, users)), size, [True])
        self._earlier = of._own if of else None
        self._spares: list[tuple[_Memory, Ints]] = []

    def changed(self, places: Ints) -> None:
        """Note where this version differs from its source, so that the next can reuse the source's blocks."""
        if self._earlier:
            self._spares.append((self._earlier, places))

    def _take_spare(self, size: int) -> tuple[_Memory, Ints] | None:
        """Claim the previous version's blocks and their outdated places, if they are free and fit `size`."""
        try:
            spare, stale = self._spares.pop()
            # Two versions may come from one source, and only the first to ask gets its blocks.
            is_free = size <= len(spare.blocks[0]) and not any(user() is not None for user in spare.users)
            return (spare, stale) if is_free and spare.unclaimed.pop() else None
        except IndexError:
            return None
