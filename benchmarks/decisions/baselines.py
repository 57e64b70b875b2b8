"""Simpler recipes, on the same log and the same vectors."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import islice, zip_longest
from statistics import fmean

import numpy as np
from scipy.sparse import csr_array

from benchmarks.decisions.model import CachedModel
from graphmem import Step

# Gives actions for a state, best first. `None` makes every action valid.
Ranking = Callable[[str, Collection[str] | None], list[str]]

NEAREST = 20


def baselines(steps: Sequence[Step], model: CachedModel, discount: float = 0.95) -> dict[str, Ranking]:
    by_state = defaultdict(list)
    for number, step in enumerate(steps):
        by_state[step.state].append(number)
    groups, vectors = list(by_state.values()), model.embed_batch(list(by_state))
    rewards, returns = [step.reward for step in steps], _returns(steps, discount)
    learned = cache(partial(_q_learning, steps, discount))

    def nearest(state: str, valid: Collection[str] | None) -> Iterator[int]:
        order = np.argsort(-(vectors @ model.embed_batch([state])[0]), kind="stable")
        found = (n for place in order for n in groups[place] if valid is None or steps[n].action in valid)
        return islice(found, NEAREST)

    def by_mean(of_steps: Sequence[float], state: str, valid: Collection[str] | None) -> list[str]:
        found = defaultdict(list)
        for number in nearest(state, valid):
            found[steps[number].action].append(of_steps[number])
        return sorted(found, key=lambda action: -fmean(found[action]))

    def copy_nearest(state: str, valid: Collection[str] | None) -> list[str]:
        return list(dict.fromkeys(steps[number].action for number in nearest(state, valid)))

    def q_learning(state: str, valid: Collection[str] | None) -> list[str]:
        """A state that is not in the table is taken for the nearest one that is."""
        q = learned().get(state) or next((learned()[steps[n].state] for n in nearest(state, valid)), {})
        return sorted((action for action in q if valid is None or action in valid), key=lambda a: -q[a])

    return {
        "reward_memory": partial(by_mean, rewards),
        "copy_nearest": copy_nearest,
        "by_return": partial(by_mean, returns),
        "q_learning": q_learning,
    }


def mean_return(steps: Sequence[Step]) -> float:
    """What the logged operator got in an episode."""
    return sum(step.reward for step in steps) / len({step.episode for step in steps})


def _returns(steps: Sequence[Step], discount: float) -> list[float]:
    """What each step's episode got from there on."""
    later, returns = defaultdict(float), []
    for step in reversed(steps):
        later[step.episode] = step.reward + discount * later[step.episode]
        returns.append(later[step.episode])
    return returns[::-1]


def _q_learning(steps: Sequence[Step], discount: float) -> dict[str, dict[str, float]]:
    """The table on which Q-learning settles when the log is replayed for ever, over the actions tried."""
    numbers = {state: number for number, state in enumerate(dict.fromkeys(step.state for step in steps))}
    pairs: dict[tuple[str, str], int] = {}
    pair = np.array([pairs.setdefault((step.state, step.action), len(pairs)) for step in steps])
    following = [
        step.next_state or (later.state if later and later.episode == step.episode else None)
        for step, later in zip_longest(steps, steps[1:])
    ]
    ahead = [-1 if s.terminated else numbers.get(text, -1) for s, text in zip(steps, following, strict=True)]
    share, owner = 1 / np.bincount(pair)[pair], [numbers[state] for state, _ in pairs]
    chances = csr_array((share, (pair, np.mod(ahead, len(numbers) + 1))), (len(pairs), len(numbers) + 1))
    q = rewards = np.bincount(pair, share * [step.reward for step in steps])
    for _ in range(round(15 / (1 - discount))):
        values = np.append(np.full(len(numbers), -np.inf), 0)
        np.maximum.at(values, owner, q)
        q = rewards + discount * (chances @ values)
    table = defaultdict(dict)
    for (state, action), value in zip(pairs, q.tolist(), strict=True):
        table[state][action] = value
    return dict(table)
