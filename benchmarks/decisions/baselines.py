"""Two simpler recipes, on the same log and the same vectors."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from statistics import fmean

import numpy as np

from benchmarks.decisions.model import CachedModel
from graphmem import Step

# Gives actions for a state, best first. `None` makes every action valid.
Ranking = Callable[[str, Collection[str] | None], list[str]]

NEAREST = 20


def baselines(steps: Sequence[Step], model: CachedModel) -> dict[str, Ranking]:
    by_state = defaultdict(list)
    for step in steps:
        by_state[step.state].append(step)
    groups, vectors = list(by_state.values()), model.embed_batch(list(by_state))

    def nearest(state: str, valid: Collection[str] | None) -> Iterator[Step]:
        order = np.argsort(-(vectors @ model.embed_batch([state])[0]), kind="stable")
        found = (step for n in order for step in groups[n] if valid is None or step.action in valid)
        return islice(found, NEAREST)

    def reward_memory(state: str, valid: Collection[str] | None) -> list[str]:
        rewards = defaultdict(list)
        for step in nearest(state, valid):
            rewards[step.action].append(step.reward)
        return sorted(rewards, key=lambda action: -fmean(rewards[action]))

    def copy_nearest(state: str, valid: Collection[str] | None) -> list[str]:
        return list(dict.fromkeys(step.action for step in nearest(state, valid)))

    return {"reward_memory": reward_memory, "copy_nearest": copy_nearest}
