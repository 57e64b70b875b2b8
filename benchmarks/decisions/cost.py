"""What an analysis costs, on a log whose states never repeat: python -m benchmarks.decisions.cost 100000"""

import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.speed.corpus import ACTIONS, embeddings, sentences
from graphmem import AgentMemory, MemoryConfig, Step

EPISODE_LENGTH = 10


class Known:
    """The default model's vectors for the states. Other texts (actions, observations) get the first's."""

    def __init__(self, texts: list[str]) -> None:
        self._rows, self._vectors = {text: row for row, text in enumerate(texts)}, embeddings(texts)

    def embed_batch(self, texts: list[str]) -> np.ndarray:
        return self._vectors[[self._rows.get(text, 0) for text in texts]]


def steps_of(texts: list[str]) -> list[Step]:
    draw, steps = random.Random(0), []
    for number, text in enumerate(texts):
        episode, index = divmod(number, EPISODE_LENGTH)
        ends = index == EPISODE_LENGTH - 1
        steps.append(
            Step(text, draw.choice(ACTIONS), ends * draw.random(), terminated=ends, episode=str(episode))
        )
    return steps


def record(path: Path, texts: list[str], count: int) -> None:
    steps = steps_of(texts)[:count]
    with AgentMemory(MemoryConfig(path=path), Known(texts)) as memory:
        for start in range(0, count, 10_000):
            memory.policy().record_steps(steps[start : start + 10_000])


def timed(what: str, call: Callable[[], object], times: int = 1) -> None:
    started = time.process_time()
    for _ in range(times):
        call()
    seconds, peak = (
        (time.process_time() - started) / times,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(f"{what}: {seconds:.3g} CPU seconds; peak memory so far {peak / 2**20:.2f} GB", flush=True)


def main(states: int) -> None:
    texts, first = sentences(states, 0), states - states // 100
    steps, spare = steps_of(texts), 10
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cost.db"
        # In another process, so that its memory is not counted.
        writer = multiprocessing.Process(target=record, args=(path, texts, first))
        writer.start()
        writer.join()
        with AgentMemory(MemoryConfig(path=path), Known(texts)) as memory:
            policy, last = memory.policy(), iter(steps[-spare:])
            timed("first analysis", policy.analyze)
            policy.record_steps(steps[first:-spare])
            timed("second analysis, after 1% more", policy.analyze)
            timed("first read", lambda: policy.best_action(texts[-1]))
            timed("a read", lambda: policy.best_action(texts[-1]), spare)
            timed(
                "a write and a read",
                lambda: (policy.record_steps([next(last)]), policy.best_action(texts[-1])),
                spare,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]))
