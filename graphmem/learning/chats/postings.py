"""An inverted index of token sets, which only grows."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints
from graphmem.values.parts import Parts

# Merging larger segments would stall a question, and save it little.
_LARGEST_MERGE = 2**21


class _Segment(NamedTuple):
    """Ascending tokens, each with a run of the sets that have it."""

    tokens: NDArray[np.uint32]
    starts: NDArray[np.int32]
    sets: NDArray[np.int32]

    @classmethod
    def of(cls, keys: NDArray[np.uint64]) -> "_Segment":
        keys.sort()
        tokens = (keys >> np.uint64(32)).astype(np.uint32)
        starts = arrays.runs_of(tokens).astype(np.int32)
        return cls(tokens[starts[:-1]], starts, keys.astype(np.int32))

    def keys(self) -> NDArray[np.uint64]:
        return _keys(np.repeat(self.tokens, np.diff(self.starts)), self.sets)


class Postings:
    """Sets are numbered in the order added."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []
        self._scales = np.empty(0)

    def __len__(self) -> int:
        return len(self._scales)

    @property
    def nbytes(self) -> int:
        return self._scales.nbytes + sum(part.nbytes for segment in self._segments for part in segment)

    def dump(self) -> Parts:
        named = (zip(_Segment._fields, segment, strict=True) for segment in self._segments)
        return {"scales": self._scales} | {
            f"{name} {i}": part for i, each in enumerate(named) for name, part in each
        }

    def load(self, parts: Parts) -> None:
        self._scales, count = parts["scales"], len(parts) // len(_Segment._fields)
        self._segments = [
            _Segment(*(parts[f"{name} {i}"] for name in _Segment._fields)) for i in range(count)
        ]

    def add(self, sets: Sequence[Collection[int]]) -> None:
        sizes = np.array(list(map(len, sets)), np.int64)
        if sizes.any():
            owners = np.repeat(np.arange(len(self), len(self) + len(sets)), sizes)
            keys, segments = _keys(np.fromiter(chain.from_iterable(sets), np.uint32), owners), self._segments
            while segments and len(segments[-1].sets) <= min(2 * len(keys), _LARGEST_MERGE - len(keys)):
                keys = np.concatenate([segments.pop().keys(), keys])
            segments.append(_Segment.of(keys))
        if len(sets):
            self._scales = np.concatenate([self._scales, np.maximum(sizes, 1) ** -0.5])

    def cosines(self, asked: Collection[int]) -> Floats:
        """With each set."""
        tokens, shared = np.fromiter(asked, np.uint32, len(asked)), np.zeros(len(self))
        for segment in self._segments:
            places = segment.tokens.searchsorted(tokens).clip(max=len(segment.tokens) - 1)
            places = places[segment.tokens[places] == tokens]
            spans = zip(segment.starts[places].tolist(), segment.starts[places + 1].tolist(), strict=True)
            if found := [segment.sets[start:end] for start, end in spans]:
                counts = np.bincount(np.concatenate(found))
                shared[: len(counts)] += counts
        return np.asarray(shared * self._scales / max(len(asked), 1) ** 0.5)


def _keys(tokens: NDArray[np.uint32], sets: Ints | NDArray[np.int32]) -> NDArray[np.uint64]:
    return np.asarray(tokens.astype(np.uint64) << np.uint64(32) | sets.astype(np.uint64))
