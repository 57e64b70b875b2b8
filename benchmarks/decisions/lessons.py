"""MemRL on LifelongAgentBench's task texts (as shipped in MemTensor/MemRL, MIT). Success is simulated."""

import json
import random
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.decisions.trial import Trial
from graphmem import Step

LESSONS, PRACTICE, SCORED, PASSES = 200, 200, 100, 10


def lessons(file: Path, suite: str, trial: Trial) -> dict[str, object]:
    """Each of some tasks gives a lesson, and a random half of the lessons secretly mislead."""
    draw = random.Random(trial.seed)
    tasks = [task for task in map(json.loads, file.read_bytes().splitlines()) if task["suite"] == suite]
    draw.shuffle(tasks)
    taught, practice, scored = tasks[:LESSONS], tasks[LESSONS : LESSONS + PRACTICE], tasks[-SCORED:]
    misleading = set(draw.sample(range(LESSONS), LESSONS // 2))

    with trial.memory() as memory:
        memory.policy("experience").delete()
        for number, task in enumerate(taught):
            lesson = f"lesson {number}"
            trial.model.skip_observations([Step(task["instruction"], lesson)])
            memory.experience.write(task["instruction"], lesson, id=str(number))

        def attempt(task: dict[str, Any], **options: float) -> tuple[list[str], float]:
            """The lessons retrieved, and the chance of success with them."""
            ids = [lesson.id for lesson in memory.experience.retrieve(task["instruction"], **options)]
            help = sum((-1 if n in misleading else 1) * _overlap(task, taught[n]) for n in map(int, ids))
            return ids, min(max(0.5 + help / 3, 0.05), 0.95)

        similarity_alone, curve = fmean(attempt(task, q_weight=0)[1] for task in scored), []
        for _ in range(PASSES):
            successes = []
            for task in draw.sample(practice, len(practice)):
                ids, chance = attempt(task)
                successes.append(float(draw.random() < chance))
                memory.experience.feedback(ids, successes[-1])
            curve.append(fmean(successes))
        return {
            "copy_nearest": similarity_alone,
            "graphmem": fmean(attempt(t)[1] for t in scored),
            "curve": curve,
        }


def _overlap(task: dict[str, Any], other: dict[str, Any]) -> float:
    skills, others = set(task["skills"]), set(other["skills"])
    return len(skills & others) / len(skills | others)
