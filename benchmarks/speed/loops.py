"""What a planner really does: it writes and asks in turn, and rates some episodes late."""

import itertools
from collections.abc import Iterator

from benchmarks.speed.chats import TURNS
from benchmarks.speed.measure import Timing, at_most, compare, interleaved
from benchmarks.speed.peers import Chroma
from benchmarks.speed.workload import Run, episodes
from graphmem import Policy

LATE = 10  # One episode in so many is rated long after it ended.


def of_steps(run: Run, policy: Policy, chroma: Chroma | None, wordings: Iterator[str]) -> None:
    steps = episodes(list(itertools.islice(wordings, run.rounds + run.warm + 1)), "live")

    def turn(i: int) -> None:
        policy.record_steps([steps[i]])
        if i % (LATE * TURNS) == TURNS - 1:
            policy.episode(f"episode {i // TURNS}").finish(1)
        policy.explain(steps[i + 1].state)

    calls = {"ours": turn}
    if chroma:
        calls["Chroma"] = lambda i: chroma.turn(steps[i], steps[i + 1].state)
    taken = interleaved(run.rounds, calls, warm=run.warm, burst=TURNS)
    compare("Record a step and `explain`", taken["ours"], "Chroma's add and query", taken.get("Chroma"), 1.5)
    print_tail(taken["ours"])


def print_tail(timing: Timing) -> None:
    tail, median = Timing([timing.tail]), Timing([timing.median])
    at_most("Its 99th percentile", tail, "its median", median, timing.tail / timing.median, 5)
