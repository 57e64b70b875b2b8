"""One bit for each vector and dimension, to guess at the nearest vectors without reading them.

The bits lie dimension by dimension, 64 vectors to a word. A query reads only the dimensions in which it
stands out most, and counts the agreeing bits of 64 vectors at once, as an adder circuit would.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from graphmem.embedders.protocol import Vectors

Bits = NDArray[np.uint64]

DIMENSIONS_READ = 127
WORD = 64
_ROWS_AT_ONCE = 1024


class Sketch:
    """It covers the first `size` vectors, a multiple of 64."""

    def __init__(self, vectors: Vectors) -> None:
        # Around their mean, vectors that are all much alike still get different bits.
        self._centre = vectors[:: 1 + len(vectors) // 2000].mean(axis=0)
        self._bits = np.empty((vectors.shape[1], 0), np.uint64)
        self.centred_on = len(vectors)
        self.extend(vectors)

    @property
    def size(self) -> int:
        return WORD * self._bits.shape[1]

    def extend(self, vectors: Vectors) -> None:
        """`vectors` starts with those that are covered already."""
        new = vectors[self.size : len(vectors) // WORD * WORD]
        packed = np.empty((len(new) // 8, new.shape[1]), np.uint8)
        for start in range(0, len(new), _ROWS_AT_ONCE):
            above = (new[start : start + _ROWS_AT_ONCE] > self._centre).view(np.uint8)
            packed[start // 8 : (start + len(above)) // 8] = sum(above[i::8] * (1 << i) for i in range(8))
        self._bits = np.hstack([self._bits, np.ascontiguousarray(packed.T).view(np.uint64)])

    def agreement(self, query: Vectors, dimensions: int = DIMENSIONS_READ) -> list[Bits]:
        """For each vector, in how many of 2ⁿ − 1 dimensions it is on the query's side.

        The numbers come as binary digits, lowest first.
        """
        offset = query - self._centre
        read = np.argsort(-np.abs(offset))[:dimensions].tolist()
        return _add_up(self._bits[d].copy() if offset[d] > 0 else ~self._bits[d] for d in read)


def highest(digits: list[Bits], count: int) -> Bits:
    """The vectors with the `count` highest numbers, and any that tie with the last."""
    above, level = np.zeros_like(digits[0]), ~np.zeros_like(digits[0])
    for digit in reversed(digits):
        with_digit = above | (level & digit)
        if np.bitwise_count(with_digit).sum(dtype=np.uint32) >= count:
            level &= digit
        else:
            above, level = with_digit, level & ~digit
    return above | level


def rows_of(bits: Bits) -> NDArray[np.int64]:
    words = np.flatnonzero(bits != 0)
    places = np.flatnonzero(np.unpackbits(bits[words].view(np.uint8), bitorder="little").view(bool))
    return words[places // WORD] * WORD + places % WORD


def _add_up(terms: Iterable[Bits]) -> list[Bits]:
    """Three terms of one place become a sum and a carry. It takes 2ⁿ − 1 terms, and overwrites them."""
    places: list[list[Bits]] = [[] for _ in range(DIMENSIONS_READ.bit_length())]
    for term in terms:
        for waiting in places:
            if len(waiting) < 2:
                waiting.append(term)
                break
            first, second = waiting[0], waiting.pop()
            second ^= first
            first ^= term
            waiting[0] = np.bitwise_xor(term, second, out=term)
            first |= second
            # The carry is the sum where all three are equal, and its opposite elsewhere.
            term = np.bitwise_xor(first, waiting[0], out=first)
    return [waiting[0] for waiting in places if waiting]
