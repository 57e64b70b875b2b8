"""An index of token sets, which only grows: from each token to its sets, and from each set to its tokens."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.parts import Parts

Tokens = NDArray[np.uint32]

# Merging larger segments would stall a question. Only a large addition, which stalls it anyway, merges more.
_LARGEST_MERGE, _LARGEST_SEGMENT = 2**21, 2**23
# Each segment costs a question time, so a small one takes in whatever is added.
_SMALL = 4096
# A common token is counted from a bit for each set, which takes less room than its list.
_COMMON_IS_ONE_IN, _FEW_SETS = 32, 500
# A search by the rarest tokens reads so many entries of their lists.
_RAREST_ENTRIES = 20_000


class _Segment(NamedTuple):
    """The sets numbered from `span[0]` up to `span[1]`: ascending tokens, each with a run of its sets."""

    tokens: Tokens
    starts: NDArray[np.int32]
    sets: NDArray[np.int32]
    span: Ints

    @classmethod
    def of(cls, tokens: Tokens, sizes: Ints, first: int) -> "_Segment":
        """From the `tokens` of sets with those `sizes`, one set after another."""
        keys = np.empty(len(tokens), "<u8")
        sets, ordered = keys.view("<i4")[::2], keys.view("<u4")[1::2]
        sets[:], ordered[:] = np.arange(first, first + len(sizes), dtype=np.int32).repeat(sizes), tokens
        keys.sort()
        starts = arrays.runs_of(ordered).astype(np.int32)
        return cls(ordered[starts[:-1]], starts, sets.copy(), np.array([first, first + len(sizes)]))

    def lists(self, asked: Tokens) -> tuple[Ints, Ints]:
        """Where each of those tokens' sets start, and how many they are."""
        places = np.minimum(self.tokens.searchsorted(asked), len(self.tokens) - 1)
        starts = self.starts[places].astype(np.int64)
        return starts, (self.starts[places + 1] - starts) * (self.tokens[places] == asked)


class Postings:
    """Sets of tokens, which are numbered in the order added."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []
        self._size = 0
        # These three have room to grow. Set i has the tokens from `_starts[i]` up to `_starts[i + 1]`.
        self._tokens, self._starts, self._scales = np.empty(0, np.uint32), np.zeros(1, np.int64), np.empty(0)
        self._bits: dict[int, dict[int, NDArray[np.uint8]]] = {}

    def __len__(self) -> int:
        return self._size

    @property
    def nbytes(self) -> int:
        own = self._tokens.nbytes + self._starts.nbytes + self._scales.nbytes
        return own + sum(each.sets.nbytes + 2 * each.tokens.nbytes for each in self._segments)

    def dump(self) -> Parts:
        """Its arrays, with no copy: a later addition writes only to their unused ends."""
        named = (segment._asdict().items() for segment in self._segments)
        own: Parts = {"tokens": self._tokens, "starts": self._starts, "scales": self._scales}
        own["sizes"] = np.array([self._size, len(self._segments)])
        return own | {f"{name} {i}": part for i, each in enumerate(named) for name, part in each}

    def load(self, parts: Parts) -> None:
        self._tokens, self._starts, self._scales = parts["tokens"], parts["starts"], parts["scales"]
        self._size, count = parts["sizes"].tolist()
        self._segments = [
            _Segment(*(parts[f"{name} {i}"] for name in _Segment._fields)) for i in range(count)
        ]

    def add(self, sets: Sequence[Collection[int]]) -> None:
        self.extend(
            np.fromiter(chain.from_iterable(sets), np.uint32), np.array(list(map(len, sets)), np.int64)
        )

    def extend(self, tokens: Tokens, sizes: Ints) -> None:
        """Add sets with those `sizes`, whose `tokens` come one set after another."""
        first, start, end = self._size, int(self._starts[self._size]), self._size + len(sizes)
        self._tokens = _with_at(self._tokens, start, tokens)
        self._starts = _with_at(self._starts, first + 1, start + sizes.cumsum())
        self._scales = _with_at(self._scales, first, np.maximum(sizes, 1) ** -0.5)
        self._size = end
        if not len(tokens):
            return
        segments, size = self._segments, len(tokens)
        most = min(max(_LARGEST_MERGE, 8 * size), _LARGEST_SEGMENT)
        while segments and len(segments[-1].sets) <= min(max(2 * size, _SMALL), most - size):
            merged = segments.pop()
            first, size = int(merged.span[0]), size + len(merged.sets)
            self._bits.pop(len(segments), None)
        starts = self._starts[first : end + 1]
        segments.append(_Segment.of(self._tokens[starts[0] : starts[-1]], starts[1:] - starts[:-1], first))

    def cosines(self, asked: Collection[int], first: int = 0) -> "Cosines":
        """The cosine of those tokens with each set. Sets before `first` cost nothing until they are read."""
        tokens = _sorted(asked)
        shared, rare = np.zeros(len(self), np.min_scalar_type(len(asked))), [np.empty(0, np.int32)]
        for number, segment in enumerate(self._segments):
            low, high = segment.span.tolist()
            if high <= first:
                continue
            skipped = max(first - low, 0) // 8
            counts, many = shared[low + 8 * skipped : high], max(_FEW_SETS, (high - low) // _COMMON_IS_ONE_IN)
            for start, size in zip(*(each.tolist() for each in segment.lists(tokens)), strict=True):
                if size > many:
                    counts += np.unpackbits(self._bits_of(number, start, size)[skipped:], count=len(counts))
                elif size:
                    rare.append(segment.sets[start : start + size])
        np.add.at(shared, np.concatenate(rare), shared.dtype.type(1))
        values = np.empty(len(self))
        np.multiply(shared[first:], self._scales[first : len(self)], out=values[first:])
        values[first:] *= max(len(asked), 1) ** -0.5
        return Cosines(values, first, tokens, self._tokens, self._starts)

    def having(self, asked: Collection[int]) -> Mask:
        """Which sets have any of those tokens."""
        tokens, found = _sorted(asked), np.zeros(len(self), bool)
        for segment in self._segments:
            for start, size in zip(*(each.tolist() for each in segment.lists(tokens)), strict=True):
                if size:
                    found[segment.sets[start : start + size]] = True
        return found

    def nearest_by_rarest(self, asked: Collection[int], limit: int) -> Ints:
        """Up to `limit` sets that share the most of the rarest of those tokens. The latest win a tie."""
        tokens = _sorted(asked)
        if not (self._segments and len(tokens)):
            return np.empty(0, np.int64)
        starts, sizes = np.array([segment.lists(tokens) for segment in self._segments]).swapaxes(0, 1)
        totals = sizes.sum(axis=0)
        order = np.argsort(totals, kind="stable")
        order = order[totals[order] > 0]
        rarest = order[: max(totals[order].cumsum().searchsorted(_RAREST_ENTRIES, "right"), 1)]
        lists = [
            self._segments[number].sets[starts[number, at] : starts[number, at] + sizes[number, at]]
            for number, at in ((number, rarest[at]) for number, at in np.argwhere(sizes[:, rarest]).tolist())
        ]
        found = np.sort(np.concatenate([np.empty(0, np.int32), *lists])[-_RAREST_ENTRIES:])
        runs = arrays.runs_of(found)
        sets = found[runs[:-1]].astype(np.int64)
        scores = (runs[1:] - runs[:-1]) * self._scales[sets] + 1e-9 * sets / len(self)
        return sets[np.argpartition(scores, -limit)[-limit:]] if len(sets) > limit else sets

    def _bits_of(self, number: int, start: int, size: int) -> NDArray[np.uint8]:
        """A bit for each set of that segment, which says whether it is in that list."""
        bits = self._bits.setdefault(number, {})
        if start not in bits:
            segment = self._segments[number]
            marks = np.zeros(segment.span[1] - segment.span[0], bool)
            marks[segment.sets[start : start + size] - segment.span[0]] = True
            bits[start] = np.packbits(marks)
        return bits[start]


class Cosines:
    """Some `asked` tokens' cosine with each set. Those before `first` are computed when they are read.

    Reading needs no hold on the index, whose `tokens` and `starts` never change once they are written.
    """

    def __init__(self, values: Floats, first: int, asked: Tokens, tokens: Tokens, starts: Ints) -> None:
        self._values, self._asked, self._tokens, self._starts = values, asked, tokens, starts
        self._is_known = np.zeros(first, bool)

    def fix(self, number: int, cosine: float) -> None:
        """Give one set that cosine, whatever its tokens."""
        self._values[number] = cosine
        self._is_known[number : number + 1] = True

    def all(self) -> Floats:
        self._compute(np.arange(len(self._is_known)))
        return self._values

    def take(self, sets: Any) -> Any:
        """The cosines of those sets. A set that was added later gets the last one's."""
        if len(self._is_known):
            some = np.atleast_1d(sets)
            self._compute(some[some < len(self._is_known)])
        return self._values.take(sets, mode="clip")

    def _compute(self, sets: Ints) -> None:
        if not len(sets := sets[~self._is_known[sets]]):
            return
        sets, asked = arrays.distinct(sets), self._asked
        places, starts = arrays.gather(self._starts, sets)
        tokens = self._tokens[places]
        # Most tokens differ from all asked ones in their low bits, which is quicker to see.
        may_be_asked = np.zeros(2**16, bool)
        may_be_asked[asked.astype(np.uint16)] = True
        hits = np.flatnonzero(may_be_asked.take(tokens.astype(np.uint16)))
        hits = hits[asked.take(asked.searchsorted(tokens[hits]), mode="clip") == tokens[hits]]
        scales = np.maximum(np.diff(starts), 1) ** -0.5
        self._values[sets] = np.diff(hits.searchsorted(starts)) * scales * max(len(asked), 1) ** -0.5
        self._is_known[sets] = True


def _sorted(tokens: Collection[int]) -> Tokens:
    return np.array(sorted(tokens), np.uint32)


def _with_at(roomy: NDArray[Any], start: int, items: NDArray[Any]) -> NDArray[Any]:
    """The array, or a longer copy of it, with those items written from `start` on."""
    end = start + len(items)
    if end > len(roomy):
        earlier, roomy = roomy, np.zeros(end + end // 4, roomy.dtype)
        roomy[:start] = earlier[:start]
    roomy[start:end] = items
    return roomy
