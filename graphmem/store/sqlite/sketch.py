"""One bit for each vector and dimension, to guess at the nearest vectors without reading them.

The bits lie dimension by dimension, 64 vectors to a word. A query reads only the dimensions in which it
stands out most, and counts the agreeing bits of 64 vectors at once, as an adder circuit would.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from graphmem.embedders.protocol import Vectors
from graphmem.values.parts import Parts

Bits = NDArray[np.uint64]

DIMENSIONS_READ = 127
WORD = 64
_ROWS_AT_ONCE = 1024
_WORDS_AT_ONCE = 2048


class Sketch:
    """The sign bits of an index's first `size` vectors, around a centre. `size` is a multiple of 64."""

    def __init__(self, centre: Vectors, centred_on: int, bits: Bits) -> None:
        self._centre, self.centred_on, self._bits = centre, centred_on, bits

    @classmethod
    def around(cls, sample: Vectors, of: int) -> "Sketch":
        """An empty sketch around the sample's mean, so that vectors which are much alike differ in bits."""
        return cls(sample.mean(axis=0), of, np.empty((sample.shape[1], 0), np.uint64))

    @classmethod
    def load(cls, parts: Parts) -> "Sketch":
        return cls(parts["centre"], int(parts["centred_on"][0]), parts["bits"])

    def dump(self) -> Parts:
        return {"centre": self._centre, "centred_on": np.array([self.centred_on]), "bits": self._bits}

    @property
    def size(self) -> int:
        return WORD * int(self._bits.shape[1])

    def extend(self, vectors: Callable[[slice], Vectors], count: int) -> None:
        """Extend the sketch to as many of the first `count` vectors as fill whole words."""
        end = count // WORD * WORD
        packed = np.empty(((end - self.size) // 8, len(self._centre)), np.uint8)
        for start in range(self.size, end, _ROWS_AT_ONCE):
            above = (vectors(slice(start, min(start + _ROWS_AT_ONCE, end))) > self._centre).view(np.uint8)
            place = (start - self.size) // 8
            packed[place : place + len(above) // 8] = sum(above[i::8] * (1 << i) for i in range(8))
        self._bits = np.hstack([self._bits, np.ascontiguousarray(packed.T).view(np.uint64)])

    def agreement(self, query: Vectors, dimensions: int = DIMENSIONS_READ) -> list[Bits]:
        """For each vector, in how many of 2ⁿ − 1 dimensions it is on the query's side.

        The numbers come as binary digits, lowest first.
        """
        offset = query - self._centre
        read = np.argpartition(np.abs(offset), -dimensions)[-dimensions:]
        flips = np.where(offset[read] > 0, 0, ~np.uint64(0))[:, None]
        digits = np.empty((dimensions.bit_length(), self._bits.shape[1]), np.uint64)
        for start in range(0, digits.shape[1], _WORDS_AT_ONCE):
            some = slice(start, start + _WORDS_AT_ONCE)
            terms = self._bits[read, some]
            terms ^= flips
            for digit in digits:
                digit[some], terms = _add_up(terms)
        return list(digits)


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


def holds(bits: Bits, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray(bits.view(np.uint8)[rows >> 3] >> (rows & 7) & 1, bool)


def rows_of(bits: Bits) -> NDArray[np.int64]:
    words = np.flatnonzero(bits != 0)
    places = np.flatnonzero(np.unpackbits(bits[words].view(np.uint8), bitorder="little").view(bool))
    return words[places // WORD] * WORD + places % WORD


def _add_up(terms: Bits) -> tuple[Bits, Bits]:
    """Add an odd number of rows of bits into one row of sums and rows of carries. It overwrites `terms`."""
    carries, done = np.empty_like(terms[: len(terms) // 2]), 0
    while len(terms) > 1:
        size = len(terms) // 3
        first, second, third = terms[:size], terms[size : 2 * size], terms[2 * size : 3 * size]
        carry = np.bitwise_and(first, second, out=carries[done : done + size])
        first ^= second
        carry |= np.bitwise_and(first, third, out=second)
        third ^= first
        terms, done = terms[2 * size :], done + size
    return terms[0], carries
