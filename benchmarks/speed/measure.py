"""Timing things in turn, and printing them side by side. Ratios are of means, since stalls count."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

_ENOUGH_FOR_A_TAIL = 100


@dataclass
class Timing:
    seconds: list[float]

    @property
    def mean(self) -> float:
        return statistics.mean(self.seconds)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def tail(self) -> float:
        """The 99th percentile."""
        return statistics.quantiles(self.seconds, n=100, method="inclusive")[-1]

    def __str__(self) -> str:
        """The mean and, of many, the median and the 99th percentile."""
        unit, factor = ("s", 1) if self.mean >= 0.5 else ("ms", 1000)
        mean = f"{_figure(self.mean * factor)} {unit}"
        if len(self.seconds) < _ENOUGH_FOR_A_TAIL:
            return mean
        return f"{mean} ({_figure(self.median * factor)}, {_figure(self.tail * factor)})"


def seconds(call: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def interleaved(
    rounds: int, calls: dict[str, Callable[[int], object]], *, warm: int = 1, burst: int = 1
) -> dict[str, Timing]:
    """Time the calls in turn, `burst` at a time, on the numbers from 0. The first `warm` are not counted."""
    taken: dict[str, list[float]] = {name: [] for name in calls}
    for start in range(0, warm + rounds, burst):
        for name, call in calls.items():
            taken[name] += [seconds(call, i) for i in range(start, min(start + burst, warm + rounds))]
    return {name: Timing(times[warm:]) for name, times in taken.items()}


def print_header(title: str) -> None:
    columns = "| Work | graphmem | Beside | Its figure | Ratio | Target |\n|---|---|---|---|---|---|"
    print(f"\n{title}\n\n{columns}", flush=True)


def compare(work: str, ours: Timing, peer: str, theirs: Timing | None, target: float | None = None) -> None:
    """A row whose ratio is the peer's time over ours."""
    if theirs is None:
        return state(work, ours)
    return at_least(work, ours, peer, theirs, theirs.mean / ours.mean, target)


def bound(work: str, ours: Timing, base: str, smaller: Timing, limit: float | None = None) -> None:
    """A row whose ratio is our time over our own on an easier job."""
    at_most(work, ours, base, smaller, ours.mean / smaller.mean, limit)


def at_least(work: str, ours: object, peer: str, theirs: object, ratio: float, target: float | None) -> None:
    verdict = "" if target is None else f"≥ {target:g}×" + ", **missed**" * (ratio < target)
    _row(work, ours, peer, theirs, f"{_figure(ratio)}×", verdict)


def at_most(work: str, ours: object, base: str, theirs: object, ratio: float, limit: float | None) -> None:
    verdict = "" if limit is None else f"≤ {limit:g}×" + ", **missed**" * (ratio > limit)
    _row(work, ours, base, theirs, f"{_figure(ratio)}× as much", verdict)


def state(work: str, ours: object, peer: str = "", theirs: str = "", verdict: str = "") -> None:
    _row(work, ours, peer, theirs, "", verdict)


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
