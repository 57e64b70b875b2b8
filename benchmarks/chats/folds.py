"""One draw of five folds by task, through the public API."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.chats import scores
from benchmarks.chats.logs import Run
from benchmarks.decisions.baselines import baselines
from graphmem import AgentMemory, Embedder, MemoryConfig, Policy, state_from_messages, steps_from_messages

FOLDS = 5


def draw_figures(runs: list[Run], model: Embedder, seed: int) -> dict[str, float]:
    """The figures of advice, the judge and their baselines on held-out tasks, by measure and recipe."""
    draw, ratings = np.random.default_rng(seed), np.array([run.reward for run in runs], float)
    names, tasks = np.unique([run.task for run in runs], return_inverse=True)
    agents, folds = np.array([run.agent for run in runs]), draw.permutation(len(names))[tasks] % FOLDS
    agreed, values = defaultdict(list), defaultdict(lambda: np.zeros(len(runs)))
    for fold in range(FOLDS):
        kept, held = np.flatnonzero(folds != fold).tolist(), np.flatnonzero(folds == fold).tolist()
        with AgentMemory(MemoryConfig(path=":memory:"), model) as memory:
            policy = memory.policy()
            for number in kept:
                policy.record_chat(runs[number].messages, episode=str(number), reward=ratings[number])
            policy.analyze()
            succeeded = [
                runs[number] for number in held if ratings[number] >= (ratings.min() + ratings.max()) / 2
            ]
            for name, is_right in _agreements(policy, [runs[number] for number in kept], succeeded, model):
                agreed[name].append(is_right)
            for number in held:
                for name, messages in _stages(runs[number]):
                    values[name][number] = _value(policy, messages)
                same_agent = ratings[kept][agents[kept] == agents[number]]
                values["agent"][number] = (same_agent if len(same_agent) else ratings[kept]).mean()
            for number, rating in zip(kept, draw.permutation(ratings[kept]), strict=True):
                policy.episode(str(number)).finish(rating)
            values["shuffled"][held] = [_value(policy, runs[number].messages) for number in held]
    # Longer or shorter, whichever does better in hindsight.
    lengths = np.array([len(run.messages) for run in runs], float)
    values["length"] = max(lengths, -lengths, key=lambda given: scores.auc(given, ratings, tasks))
    figures = {name: float(np.mean(each)) for name, each in agreed.items()}
    for name, given in values.items():
        figures[f"auc {name}"] = scores.auc(given, ratings, tasks)
        figures[f"fair {name}"] = scores.auc(given - scores.means_by(given, agents), ratings, tasks)
        figures[f"gain {name}"] = scores.best_of_four(given, ratings, tasks)
    return figures


def _agreements(
    policy: Policy, stored: list[Run], asked: list[Run], model: Embedder
) -> Iterator[tuple[str, bool]]:
    steps = [step for run in stored for step in steps_from_messages(run.messages, run.reward)]
    commonest = Counter(step.action for step in steps).most_common()
    commonest_tool = next((action for action, _ in commonest if action != "respond"), None)
    nearest = baselines(steps, model)["copy_nearest"]
    for run in asked:
        for place, step in zip(run.turns, steps_from_messages(run.messages, 0), strict=True):
            before = run.messages[:place]
            found = policy.best_action(messages=before), policy.best_action(state_from_messages(before))
            advised = {
                name: each and each.action for name, each in zip(("messages", "text"), found, strict=True)
            }
            advised["nearest"] = nearest(step.state, None)[0]
            for name, action in (advised | {"commonest": commonest[0][0]}).items():
                yield f"all {name}", action == step.action
            for name, action in (
                (advised | {"commonest": commonest_tool}).items() if step.action != "respond" else ()
            ):
                yield f"tools {name}", action == step.action


def _stages(run: Run) -> Iterator[tuple[str, list]]:
    yield "judge", run.messages
    first_call = next((place for place in run.turns if run.messages[place].get("tool_calls")), run.turns[0])
    yield "call", run.messages[: first_call + 1]
    ends = [*run.turns[1:], len(run.messages)]
    for name, share in (("quarter", 0.25), ("half", 0.5)):
        yield name, run.messages[: ends[math.ceil(share * len(ends)) - 1]]


def _value(policy: Policy, messages: list) -> float:
    judgement = policy.judge(messages)
    return judgement.value if judgement else 0.0
