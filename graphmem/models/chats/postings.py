"""An inverted index of token sets, which only grows."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.parts import Parts

# Merging larger segments would stall a question, and save it little.
_LARGEST_MERGE = 2**21
# Each segment costs a question time, so a small one takes in whatever is added.
_SMALL = 4096
# A common token is counted from a bit for each set, which takes less room than its list.
_COMMON_IS_ONE_IN, _FEW_SETS = 32, 500


class _Segment(NamedTuple):
    """A part of the index: ascending tokens, each with a run of the sets that have it."""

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
    """An inverted index of token sets, which are numbered in the order added."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []
        self._scales = np.empty(0)
        self._bits: dict[int, dict[int, NDArray[np.uint8]]] = {}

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
            while segments and len(segments[-1].sets) <= min(
                max(2 * len(keys), _SMALL), _LARGEST_MERGE - len(keys)
            ):
                keys = np.concatenate([segments.pop().keys(), keys])
                self._bits.pop(len(segments), None)
            segments.append(_Segment.of(keys))
        if len(sets):
            self._scales = np.concatenate([self._scales, np.maximum(sizes, 1) ** -0.5])

    def cosines(self, asked: Collection[int]) -> Floats:
        """The cosine of those tokens with each set."""
        tokens = np.fromiter(asked, np.uint32, len(asked))
        shared, rare = np.zeros(len(self), np.min_scalar_type(len(asked))), [np.empty(0, np.int32)]
        for number, segment in enumerate(self._segments):
            places = np.minimum(segment.tokens.searchsorted(tokens), len(segment.tokens) - 1)
            places = places[segment.tokens[places] == tokens]
            for start, end in zip(
                segment.starts[places].tolist(), segment.starts[places + 1].tolist(), strict=True
            ):
                sets = segment.sets[start:end]
                if len(sets) > _FEW_SETS and len(sets) * _COMMON_IS_ONE_IN > sets[-1] - sets[0]:
                    shared[sets[0] : sets[-1] + 1] += self._marks(number, start, sets)
                else:
                    rare.append(sets)
        np.add.at(shared, np.concatenate(rare), shared.dtype.type(1))
        found = shared * self._scales
        found /= max(len(asked), 1) ** 0.5
        return np.asarray(found)

    def having(self, asked: Collection[int]) -> Mask:
        """Which sets have any of those tokens."""
        tokens, found = np.fromiter(asked, np.uint32, len(asked)), np.zeros(len(self), bool)
        for segment in self._segments:
            places = np.minimum(segment.tokens.searchsorted(tokens), len(segment.tokens) - 1)
            for place in places[segment.tokens[places] == tokens].tolist():
                found[segment.sets[segment.starts[place] : segment.starts[place + 1]]] = True
        return found

    def _marks(self, segment: int, start: int, sets: NDArray[np.int32]) -> NDArray[np.uint8]:
        """For each number from the first of those sets to the last, 1 if it is among them and else 0."""
        size, bits = int(sets[-1] - sets[0]) + 1, self._bits.setdefault(segment, {})
        if start not in bits:
            marks = np.zeros(size, bool)
            marks[sets - sets[0]] = True
            bits[start] = np.packbits(marks)
        return np.unpackbits(bits[start], count=size)


def _keys(tokens: NDArray[np.uint32], sets: Ints | NDArray[np.int32]) -> NDArray[np.uint64]:
    return np.asarray(tokens.astype(np.uint64) << np.uint64(32) | sets.astype(np.uint64))
