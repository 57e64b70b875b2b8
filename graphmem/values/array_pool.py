"""Copies of large arrays that cost only what has changed, by reusing those of the version before last."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values.arrays import Ints

Arrays = Sequence[NDArray[Any]]


class _Memory(NamedTuple):
    """All views of a block go through one array, its user, so the block is free once that is gone."""

    blocks: Arrays
    users: Sequence[weakref.ref[Any]]
    size: int
    unclaimed: list[bool]  # A list, since popping it is atomic.


class Version:
    """Arrays of one length. They are written once, and `changed` is then told at which places."""

    def __init__(self, source: Arrays, fills: Sequence[float], size: int, of: "Version | None") -> None:
        """A copy of `source`, lengthened with `fills`. `of` is the version that has `source`, if any does."""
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
        if self._earlier:
            self._spares.append((self._earlier, places))

    def _take_spare(self, size: int) -> tuple[_Memory, Ints] | None:
        try:
            spare, stale = self._spares.pop()
            # Two versions may come from one source, and only the first to ask gets its blocks.
            is_free = size <= len(spare.blocks[0]) and not any(user() is not None for user in spare.users)
            return (spare, stale) if is_free and spare.unclaimed.pop() else None
        except IndexError:
            return None
