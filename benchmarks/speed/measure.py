"""Timing things in turn, and printing them side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Timing:
    seconds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        """The median, and the quartiles."""
        unit, factor = ("s", 1) if self.median >= 0.5 else ("ms", 1000)
        if len(self.seconds) == 1:
            return f"{self.median * factor:.3g} {unit}"
        low, _, high = statistics.quantiles(self.seconds, n=4, method="inclusive")
        return f"{self.median * factor:.3g} {unit} ({low * factor:.3g}–{high * factor:.3g})"


def seconds(call: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - started


def interleaved(
    rounds: int, calls: dict[str, Callable[[int], object]], *, warm: int = 1, burst: int = 1
) -> dict[str, Timing]:
    """Each call gets the numbers from 0 in turn, `burst` at a time. The first `warm` are not counted."""
    taken: dict[str, list[float]] = {name: [] for name in calls}
    for start in range(0, warm + rounds, burst):
        for name, call in calls.items():
            taken[name] += [seconds(call, i) for i in range(start, min(start + burst, warm + rounds))]
    return {name: Timing(times[warm:]) for name, times in taken.items()}


def print_header() -> None:
    print("| Work | graphmem | Beside | Its time | Ratio | Target |\n|---|---|---|---|---|---|", flush=True)


def compare(work: str, ours: Timing, peer: str, theirs: Timing | None, target: float | None = None) -> None:
    """A row whose ratio is the peer's time over ours."""
    if theirs is None:
        return state(work, str(ours))
    ratio = theirs.median / ours.median
    verdict = "" if target is None else f"≥ {target:g}×" + (", **missed**" if ratio < target else "")
    return _row(work, ours, peer, theirs, f"{ratio:,.0f}×" if ratio >= 100 else f"{ratio:.3g}×", verdict)


def bound(work: str, ours: Timing, base: str, smaller: Timing, limit: float | None = None) -> None:
    """A row whose ratio is our time over our own on an easier job."""
    ratio = ours.median / smaller.median
    verdict = "" if limit is None else f"≤ {limit:g}×" + (", **missed**" if ratio > limit else "")
    _row(work, ours, base, smaller, f"{ratio:.3g}× as long", verdict)


def state(work: str, ours: str, peer: str = "", theirs: str = "") -> None:
    _row(work, ours, peer, theirs, "", "")


def _row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
