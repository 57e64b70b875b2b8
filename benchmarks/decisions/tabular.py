"""Small worlds whose rules are known, so that a policy's return is computed and not sampled."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

# A probability, the next state (None ends the episode) and the reward.
Outcome = tuple[float, Hashable | None, float]


@dataclass(frozen=True)
class World:
    """Every action is valid in every state, and an episode is cut after `limit` steps."""

    actions: Sequence[str]
    rules: dict[Hashable, dict[str, list[Outcome]]]
    starts: dict[Hashable, float]
    limit: int

    def optimum(self) -> float:
        """The highest expected undiscounted return."""
        return self._of_starts(self._q(lambda q: q.max(axis=1)).max(axis=1))

    def best_actions(self) -> dict[Hashable, str]:
        """With the whole episode ahead."""
        q = self._q(lambda q: q.max(axis=1))
        return {state: self.actions[best] for state, best in zip(self.rules, q.argmax(axis=1), strict=True)}

    def expected_return(self, answers: Callable[[Hashable], list[str | None]]) -> float:
        """Of drawing, at each step, one of the state's `answers`. `None` stands for a random action."""
        shares = np.array(
            [np.mean([self._shares(a) for a in answers(state)], axis=0) for state in self.rules]
        )
        return self._of_starts((shares * self._q(lambda q: (shares * q).sum(axis=1))).sum(axis=1))

    def values(self, actions: dict[Hashable, str | None], discount: float) -> dict[Hashable, float]:
        """Each state's discounted return under those actions, with no limit on the steps."""
        (rewards, onward), size = self._matrices, len(self.rules)
        shares = np.array([self._shares(actions[state]) for state in self.rules], float)
        flows = np.einsum("sa,sat->st", shares, onward.toarray().reshape(size, -1, size))
        values = np.linalg.solve(np.eye(size) - discount * flows, (shares * rewards).sum(axis=1))
        return dict(zip(self.rules, values.tolist(), strict=True))

    def _shares(self, answer: str | None) -> list[float]:
        return [1 / len(self.actions) if answer is None else action == answer for action in self.actions]

    def _q(self, value_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        rewards, onward = self._matrices
        q = rewards
        for _ in range(self.limit - 1):
            q = rewards + (onward @ value_of(q)).reshape(rewards.shape)
        return q

    def _of_starts(self, values: np.ndarray) -> float:
        return float(values @ [self.starts.get(state, 0) for state in self.rules])

    @cached_property
    def _matrices(self) -> tuple[np.ndarray, csr_array]:
        number = {state: n for n, state in enumerate(self.rules)}
        pairs = [ways[action] for ways in self.rules.values() for action in self.actions]
        onward = np.zeros((len(pairs), len(number)))
        for pair, outcomes in enumerate(pairs):
            for probability, state, _ in outcomes:
                if state is not None:
                    onward[pair, number[state]] += probability
        rewards = np.array([sum(p * reward for p, _, reward in outcomes) for outcomes in pairs])
        return rewards.reshape(len(number), -1), csr_array(onward)
