"""Operations on runs of consecutive items in flat arrays.

Run i is `starts[i]:starts[i + 1]`, and is never empty.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def starts_of(lengths: Ints) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def runs_of(*columns: NDArray[Any]) -> Ints:
    """The starts of the runs in which every column stays equal."""
    is_start = np.zeros(len(columns[0]) + 1, bool)
    is_start[0] = is_start[-1] = True
    for column in columns:
        is_start[1:-1] |= column[1:] != column[:-1]
    return is_start.nonzero()[0]


def owners(starts: Ints) -> Ints:
    """The index of the run that each item belongs to."""
    runs = np.arange(len(starts) - 1)
    return runs if starts[-1] == len(runs) else runs.repeat(starts[1:] - starts[:-1])


def gather(starts: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """The indexes of the items in the given `runs`, and where each run starts among those indexes."""
    first = starts[runs]
    return spans(first, starts[runs + 1] - first)


def spans(first: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The indexes in the ranges of `lengths` that begin at `first`, and each range's start among them."""
    starts = starts_of(lengths)
    return (first - starts[:-1]).repeat(lengths) + np.arange(starts[-1]), starts


def reduce_runs(operation: np.ufunc, items: NDArray[Any], starts: Ints) -> NDArray[Any]:
    """Reduce each run to one value with `operation`. If every run has one item, give `items` with no copy."""
    return items if len(items) == len(starts) - 1 else operation.reduceat(items, starts[:-1])


def sums(items: NDArray[Any], starts: Ints) -> NDArray[Any]:
    return reduce_runs(np.add, items, starts)


def ratio(top: Floats, bottom: Floats, otherwise: float) -> Floats:
    """Divide `top` by `bottom`, and give `otherwise` where `bottom` is not positive."""
    ratios = np.full(len(top), otherwise, np.float64)
    np.divide(top, bottom, out=ratios, where=bottom > 0)
    return ratios


def distinct(items: Ints) -> Ints:
    """The distinct items, in ascending order.

    This is several times quicker than `np.unique`, which hashes.
    """
    ordered = np.sort(items)
    return ordered[runs_of(ordered)[:-1]]


def find(ordered: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    """Where each wanted item is in an ascending array, and whether it is there at all."""
    if not len(ordered):
        return np.zeros(len(wanted), np.int64), np.zeros(len(wanted), bool)
    places = np.minimum(ordered.searchsorted(wanted), len(ordered) - 1)
    return places, ordered[places] == wanted


def among(items: Ints, wanted: Ints) -> Mask:
    """Whether each item is in `wanted`. This is `np.isin` for small natural numbers, without its overhead."""
    if len(wanted) == 1:
        return np.asarray(items == wanted[0])
    if len(items) < 500:
        return find(np.sort(wanted), items)[1]
    is_wanted = np.zeros(wanted.max(initial=0) + 2, bool)
    is_wanted[wanted] = True
    return is_wanted.take(items, mode="clip")


def padded(items: NDArray[Any], size: int, fill: float) -> NDArray[Any]:
    """A copy of `items`, lengthened to `size` with `fill`."""
    return np.concatenate([items, np.full(size - len(items), fill, items.dtype)])


class Sources:
    """An index of links by their targets, which finds the sources that lead to them."""

    def __init__(self, sources: Ints, targets: Ints) -> None:
        # Sorting one packed key is much quicker than an argsort.
        packed = np.sort(targets << 32 | sources)
        self._sources = packed & 0xFFFFFFFF
        self._starts = starts_of(np.bincount(targets))

    def of(self, targets: Ints) -> Ints:
        """The source of every link into `targets`. A source with several such links is repeated."""
        return self._sources[gather(self._starts, targets[targets < len(self._starts) - 1])[0]]
