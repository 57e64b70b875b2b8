"""A chat log that is given as plain steps, with states in a user's own words: does an analysis do it harm?"""

from collections import Counter, defaultdict
from collections.abc import Callable
from statistics import fmean

import numpy as np

from benchmarks.chats.folds import FOLDS
from benchmarks.chats.logs import Run
from benchmarks.decisions.model import CachedModel
from graphmem import AgentMemory, Embedder, MemoryConfig, Step, steps_from_messages

# From the user's latest message, and the latest message of anyone else's but the agent's.
WORDINGS: dict[str, Callable[[str, str], str]] = {
    "The request, and the result on a second line": lambda asked, seen: f"Task: {asked}\nObservation: {seen}",
    "Both on one line": lambda asked, seen: f"asked {asked[:150]!r} | saw {seen[:150]!r}",
    "The latest message alone": lambda asked, seen: seen.strip() or "(nothing)",
}


def print_as_steps(title: str, runs: list[Run], model: Embedder) -> None:
    print(f"\n| {title} | Commonest action | Before | After | Model |\n|---|---|---|---|---|")
    names, tasks = np.unique([run.task for run in runs], return_inverse=True)
    folds = (np.random.default_rng(0).permutation(len(names))[tasks] % FOLDS).tolist()
    for name, wording in WORDINGS.items():
        episodes = [_steps(run, str(number), wording) for number, run in enumerate(runs)]
        agreed, chosen = defaultdict(list), Counter[str]()
        for fold in range(FOLDS):
            log = [step for steps, at in zip(episodes, folds, strict=True) if at != fold for step in steps]
            held = [steps for steps, at in zip(episodes, folds, strict=True) if at == fold]
            asked = [step for steps in held if steps[-1].reward > 0 for step in steps]
            commonest = Counter(step.action for step in log).most_common(1)[0][0]
            agreed["commonest"] += [step.action == commonest for step in asked]
            if isinstance(model, CachedModel):
                model.skip_observations(log)
            with AgentMemory(MemoryConfig(path=":memory:"), model) as memory:
                policy = memory.policy()
                policy.record_steps(log)
                for stage in ("before", "after"):
                    if stage == "after":
                        chosen[" ".join(policy.analyze().verdicts) or "plain"] += 1
                    advice = (policy.best_action(step.state) for step in asked)
                    agreed[stage] += [
                        bool(a and a.action == s.action) for a, s in zip(advice, asked, strict=True)
                    ]
        figures = " | ".join(f"{fmean(each):.3f}" for each in agreed.values())
        print(
            f"| {name} | {figures} | {', '.join(f'{m} ({n})' for m, n in chosen.most_common())} |", flush=True
        )


def _steps(run: Run, episode: str, wording: Callable[[str, str], str]) -> list[Step]:
    steps = []
    for place, turn in zip(run.turns, steps_from_messages(run.messages, run.reward), strict=True):
        heard = [message for message in run.messages[:place] if message["role"] != "assistant"]
        asked = next((str(m["content"]) for m in reversed(heard) if m["role"] == "user"), "")
        state = wording(asked[:300], str(heard[-1]["content"] or "")[:300] if heard else "")
        is_last = place == run.turns[-1]
        steps.append(Step(state, turn.action, run.reward * is_last, terminated=is_last, episode=episode))
    return steps
