"""What `advise` and `judge` cost on a large policy."""

import itertools
import random
import re
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.chats.logs import HashedWords, Run
from benchmarks.speed.workload import remove_snapshot_files
from graphmem import AgentMemory, MemoryConfig, Step

_LIVE_CHATS = 30
_REWORDED = 0.1


def print_cost(runs: list[Run], turns: int) -> None:
    """Store so many `turns`, then time `advise` and `judge` on more chats. The embedder is left out."""
    copies = reworded(runs)
    with TemporaryDirectory() as folder:
        config = MemoryConfig(path=Path(folder, "chats.db"), auto_analyze=False)
        with AgentMemory(config, HashedWords()) as memory:
            stored = sum(len(memory.policy().record_steps(steps)) for steps in in_batches(copies, turns))
        opening = []
        for place in range(2):
            remove_snapshot_files(config)
            with AgentMemory(config, HashedWords()) as memory:
                opening.append(_seconds(_first_questions(memory, runs[0])[place]))
        with AgentMemory(config, HashedWords()) as memory:
            policy, times = memory.policy(), {"advise": [], "judge": []}
            analysis = _seconds(policy.analyze)
            for ask in _first_questions(memory, runs[0]):
                ask()
            for number, run in enumerate(itertools.islice(copies, _LIVE_CHATS)):
                for place in run.turns:
                    times["advise"].append(_seconds(policy.advise, run.messages[:place], episode=str(number)))
                times["judge"].append(_seconds(policy.judge, run.messages))
                policy.record_chat(run.messages, episode=str(number), reward=run.reward)
        with AgentMemory(config, HashedWords()) as memory:
            memory.policy().snapshot()
            tracemalloc.start()
            for ask in _first_questions(memory, runs[0]):
                ask()
            model_bytes = tracemalloc.get_traced_memory()[0]
            tracemalloc.stop()
    print(f"| {stored:,} turns | Mean | Median | 99th percentile | First call, with no snapshot files |")
    print("|---|---|---|---|---|")
    for (name, taken), first in zip(times.items(), opening, strict=True):
        figures = (f"{1000 * each:.0f} ms" for each in (np.mean(taken), *np.percentile(taken, [50, 99])))
        print(f"| `{name}` | {' | '.join(figures)} | {first:.1f} s |")
    print(f"\nThe chat model takes {model_bytes / 2**20:.0f} MB. An analysis takes {analysis:.0f} s.")


def in_batches(copies: Iterator[Run], turns: int) -> Iterator[list[Step]]:
    while turns > 0:
        yield (steps := [step for run in itertools.islice(copies, 100) for step in run.steps()])
        turns -= len(steps)


def _first_questions(memory: AgentMemory, run: Run) -> list:
    policy = memory.policy()
    return [lambda: policy.advise(run.messages[:1], episode="first"), lambda: policy.judge(run.messages)]


def _seconds(call, *arguments, **keywords) -> float:
    started = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - started


def reworded(runs: list[Run]) -> Iterator[Run]:
    """Endless copies, with a tenth of their words swapped for others, so that long texts do not repeat."""
    draw, word = random.Random(0), re.compile(r"[a-z]{3,}")
    vocabulary = sorted(
        {each for run in runs for m in run.messages for each in word.findall(m.get("content") or "")}
    )

    def swapped(match: re.Match[str]) -> str:
        return draw.choice(vocabulary) if draw.random() < _REWORDED else match[0]

    while True:
        run = draw.choice(runs)
        yield run._replace(
            messages=[m | {"content": word.sub(swapped, m.get("content") or "")} for m in run.messages]
        )
