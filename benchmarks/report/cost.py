"""How long a report takes on a large policy, beside reading its steps."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.chats.cost import in_batches, reworded
from benchmarks.chats.logs import HashedWords, Run
from graphmem import AgentMemory, MemoryConfig

_REPEATS = 3


def print_cost(runs: list[Run], turns: int) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "chats.db")
        verb = [sys.executable, "-m", "graphmem", "report", "--db", str(path)]

        def command(*options: str) -> Callable[[], object]:
            return lambda: subprocess.run([*verb, *options], check=True, capture_output=True)

        with AgentMemory(MemoryConfig(path=path), HashedWords()) as memory:
            policy = memory.policy()
            stored = sum(len(policy.record_steps(steps)) for steps in in_batches(reworded(runs), turns))
            times = {"`graphmem report`, with no analysis": _seconds(command())}
            policy.analyze()
            times["`graphmem report`, from the start of its process"] = _seconds(command())
            times["The same with `--by`"] = _seconds(command("--by", "agent"))

            def newly_opened() -> None:
                with AgentMemory(MemoryConfig(path=path), HashedWords()) as other:
                    other.policy().report()

            times["`report()` on a newly opened memory"] = _seconds(newly_opened)

            def after_a_chat() -> None:
                policy.record_chat(runs[0].messages, episode=policy.episode().id, reward=runs[0].reward)
                policy.report()

            times["`report()` on one in use, after a new chat"] = _seconds(after_a_chat)
            times["Reading every episode's steps"] = _seconds(
                lambda: policy.steps_of(each.id for each in policy.episodes(limit=turns))
            )
    print(f"| {stored:,} turns | Seconds |\n|---|---|")
    print("\n".join(f"| {name} | {seconds:.2f} |" for name, seconds in times.items()))


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(_REPEATS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)
