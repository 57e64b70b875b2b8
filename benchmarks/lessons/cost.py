"""What lessons add to `advise`: time, in a store on disk, and tokens."""

import random
import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.chats.logs import Run
from benchmarks.live.agents import estimated_tokens
from benchmarks.report.logs import steps_of
from graphmem import AgentMemory, MemoryConfig

_ARMS = ("without", "with")
_TURNS = 8


class Cost(NamedTuple):
    """Milliseconds of `advise` with no lessons and with them, and the tokens of the lessons in a turn."""

    without: float
    with_lessons: float
    first_turn_ratio: float
    shown_share: float
    mean_tokens: float
    most_tokens: int


def cost(runs: list[Run], asked: int) -> Cost:
    """Two policies hold the same log, and take turns at the same new chats. Both use the default model.

    Beside what `learn` writes, every stored request gets a long lesson by hand, so that each chat finds some.
    """
    runs = random.Random(0).sample(runs, len(runs))
    stored, new = runs[asked:], runs[:asked]
    seconds, firsts, tokens = {arm: [] for arm in _ARMS}, {arm: [] for arm in _ARMS}, []
    with tempfile.TemporaryDirectory() as folder:
        memories = {arm: AgentMemory(MemoryConfig(path=Path(folder) / f"{arm}.db")) for arm in _ARMS}
        for memory in memories.values():
            memory.policy().record_steps(steps_of(stored))
            memory.policy().advise(stored[0].messages[: stored[0].turns[0]], episode="warm-up")
        _add_lessons(memories["with"], stored)
        for number, run in enumerate(new):
            for place in run.turns[:_TURNS]:
                for arm in _ARMS[:: 1 if number % 2 else -1]:
                    started = time.perf_counter()
                    text = memories[arm].policy().advise(run.messages[:place], episode=f"new-{number}")
                    seconds[arm].append(time.perf_counter() - started)
                    firsts[arm] += seconds[arm][-1:] * (place == run.turns[0])
                    lessons = [line for line in text.splitlines() if line.startswith("- Lesson:")]
                    tokens += [estimated_tokens("\n".join(lessons))] * (arm == "with")
            for memory in memories.values():
                memory.policy().record_chat(run.messages, episode=f"new-{number}", reward=run.reward)
        for memory in memories.values():
            memory.close()
    without, with_lessons = (1000 * fmean(seconds[arm]) for arm in _ARMS)
    first_turns = fmean(firsts["with"]) / fmean(firsts["without"])
    return Cost(without, with_lessons, first_turns, fmean(map(bool, tokens)), fmean(tokens), max(tokens))


def _add_lessons(memory: AgentMemory, runs: list[Run]) -> None:
    memory.policy().configure(lessons="experience")
    memory.policy().learn()
    by_task = {run.task: next(m["content"] for m in run.messages if m["role"] == "user") for run in runs}
    for number, request in enumerate(by_task.values()):
        advice = (
            "Read the whole request, look up each record that it names, and check the rules before you act. "
        )
        memory.experience.write(request, f"{advice * 2}This is guideline {number}.")
