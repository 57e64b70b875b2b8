"""Generated logs with a known answer."""

import random

from benchmarks.chats.logs import Run
from graphmem import Step

PLANTED, CONFOUNDED = "overwrite_record", "search_archive"
_HARMLESS = ["look_up", "check_status", "list_items", "take_note"]


def planted_runs(seed: int, *, tasks: int = 30, tries: int = 12, cost: float = 0.35) -> list[Run]:
    """`PLANTED` costs that much on any task. `CONFOUNDED` is harmless, but is used on hard tasks alone."""
    draw, runs = random.Random(seed), []
    for task in range(tasks):
        topic, is_hard = " ".join("".join(draw.choices("abcdefghij", k=6)) for _ in range(4)), task % 2 == 1
        for _ in range(tries):
            tools = draw.sample(_HARMLESS, 2) + [CONFOUNDED] * (is_hard and draw.random() < 0.8)
            tools += [PLANTED] * (draw.random() < 0.3)
            draw.shuffle(tools)
            messages = [
                {"role": "user", "content": f"Please see to {topic} for order {draw.randrange(10**5)}"}
            ]
            for tool in tools:
                call = {"function": {"name": tool, "arguments": "{}"}}
                messages += [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "done"}]
            rating = float(draw.random() < (0.45 if is_hard else 0.9) - cost * (PLANTED in tools))
            runs.append(Run(str(task), "", rating, [*messages, {"role": "assistant", "content": "Done."}]))
    return runs


def shuffled(runs: list[Run], seed: int) -> list[Run]:
    ratings = random.Random(seed).sample([run.reward for run in runs], len(runs))
    return [run._replace(reward=rating) for run, rating in zip(runs, ratings, strict=True)]


def steps_of(runs: list[Run]) -> list[Step]:
    return [step for number, run in enumerate(runs) for step in run.steps(f"run-{number}")]


def aimless_steps(seed: int, episodes: int, *, branches: int = 3, depth: int = 3) -> list[Step]:
    """A planner's walks down a tree, whose ratings are tosses of a coin."""
    draw, steps = random.Random(seed), []
    for episode in range(episodes):
        state = "root"
        for level in range(1, depth + 1):
            action, is_last = f"way {draw.randrange(branches)}", level == depth
            rating = float(is_last and draw.random() < 0.5)
            steps.append(Step(state, action, rating, episode=str(episode), terminated=is_last))
            state += f", {action}"
    return steps
