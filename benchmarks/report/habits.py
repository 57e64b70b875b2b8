"""How often a report finds a planted habit, a confounded one, or one in ratings that mean nothing."""

from collections.abc import Iterable
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.chats.logs import HashedWords, Run
from benchmarks.report.logs import CONFOUNDED, PLANTED, aimless_steps, planted_runs, shuffled, steps_of
from graphmem import AgentMemory, MemoryConfig, Step


def print_habits(logs: dict[str, list[Run]], trials: int) -> bool:
    """Gives whether the planted habit mostly came first, and false ones were rare."""
    planted = [planted_runs(seed) for seed in range(trials)]
    found = _actions(map(steps_of, planted))
    first = fmean(actions[:1] == [PLANTED] for actions in found)
    blamed = fmean(CONFOUNDED in actions for actions in found)
    naive = [_by_plain_means(runs) for runs in planted]
    print(f"| {trials} generated logs | graphmem | The means with and without each tool |\n|---|---|---|")
    print(f"| The planted habit comes first | {first:.0%} | {fmean(a[:1] == [PLANTED] for a in naive):.0%} |")
    print(
        f"| The tool of hard tasks is blamed | {blamed:.0%} | {fmean(CONFOUNDED in a for a in naive):.0%} |"
    )

    meaningless = {
        "Generated chats": (steps_of(shuffled(runs, seed)) for seed, runs in enumerate(planted)),
        **{f"`{name}`": _shuffles(runs, trials) for name, runs in logs.items()},
        **{f"A planner, {size:,} episodes": _walks(size, trials) for size in (30, 300)},
    }
    print(f"\n| Ratings shuffled | Of {trials}, those with any habit |\n|---|---|")
    counts = []
    for name, each in meaningless.items():
        counts.append(sum(map(bool, _actions(each))))
        print(f"| {name} | {counts[-1]} |", flush=True)
    return first >= 0.8 and blamed <= 0.05 and fmean(counts) <= 0.05 * trials


def _shuffles(runs: list[Run], trials: int) -> Iterable[list[Step]]:
    return (steps_of(shuffled(runs, seed)) for seed in range(trials))


def _walks(episodes: int, trials: int) -> Iterable[list[Step]]:
    return (aimless_steps(seed, episodes) for seed in range(trials))


def _actions(logs: Iterable[list[Step]]) -> list[list[str]]:
    found = []
    for steps in logs:
        with (
            TemporaryDirectory() as folder,
            AgentMemory(MemoryConfig(path=Path(folder, "r.db")), HashedWords()) as memory,
        ):
            memory.policy().record_steps(steps)
            found.append([habit.action for habit in memory.policy().report().habits])
    return found


def _by_plain_means(runs: list[Run]) -> list[str]:
    """The tools whose runs are rated lower than the others by three standard errors, the costliest first."""
    used = [
        {call["function"]["name"] for m in run.messages for call in m.get("tool_calls", [])} for run in runs
    ]
    losses = {}
    for tool in set().union(*used):
        sides = [
            [run.reward for run, own in zip(runs, used, strict=True) if (tool in own) == has]
            for has in (1, 0)
        ]
        gap = fmean(sides[1]) - fmean(sides[0])
        if gap > 3 * sum(0.25 / len(side) for side in sides) ** 0.5:
            losses[tool] = gap * len(sides[0])
    return sorted(losses, key=losses.__getitem__, reverse=True)
