"""How often `advise` speaks and warns. With shuffled ratings, every warning is a false one."""

import random

from benchmarks.chats.logs import Run
from graphmem import AgentMemory, Embedder, MemoryConfig, steps_from_messages

_ASKED_RUNS = 100


def print_texts(title: str, runs: list[Run], model: Embedder) -> None:
    print(f"\n| {title} | Turns | Texts | Texts that warn | Words in a text |\n|---|---|---|---|---|")
    draw = random.Random(0)
    runs = draw.sample(runs, len(runs))
    ratings = [run.reward for run in runs]
    for name, given in (("True ratings", ratings), ("Shuffled", draw.sample(ratings, len(ratings)))):
        answers = advice_on(runs, given, model)
        texts = list(filter(None, answers))
        words = sum(len(text.split()) for text in texts) / max(len(texts), 1)
        print(f"| {name} | {len(answers):,} | {len(texts):,} | {sum(map(warns, texts)):,} | {words:.0f} |")


def advice_on(runs: list[Run], ratings: list[float], model: Embedder) -> list[str]:
    """The text before each turn of the last runs. Each run is stored with its rating once it is over."""
    first, answers = len(runs) - min(_ASKED_RUNS, len(runs) // 2), []
    with AgentMemory(MemoryConfig(path=":memory:"), model) as memory:
        policy = memory.policy()
        earlier = (
            steps_from_messages(runs[at].messages, ratings[at], episode=str(at)) for at in range(first)
        )
        policy.record_steps([step for steps in earlier for step in steps])
        for at, run in list(enumerate(runs))[first:]:
            answers += [policy.advise(run.messages[:place], episode=str(at)) for place in run.turns]
            policy.record_chat(run.messages, episode=str(at), reward=ratings[at])
    return answers


def warns(text: str) -> bool:
    lines = (line.partition(" Example")[0] for line in text.splitlines())
    return any("failed" in line or "gave an error" in line for line in lines)
