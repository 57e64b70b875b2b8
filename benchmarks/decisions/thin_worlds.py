"""Thin noisy worlds: a few hundred episodes, with rewards whose noise is thrice the actions' differences."""

import random
from collections.abc import Callable, Sequence

from benchmarks.decisions.tabular import World

LAYERS, WIDTH, WAYS = 5, 6, 3


class ThinWorld:
    """Five layers of six states. An action has a mean reward from N(0, 1), and three next states."""

    def __init__(self, actions: int, noise: float, seed: int) -> None:
        self._draw, self._noise = random.Random(f"thin {seed}"), noise
        names = [f"action {number}" for number in range(actions)]
        rules = {
            (layer, place): {action: self._outcomes(layer) for action in names}
            for layer in range(LAYERS)
            for place in range(WIDTH)
        }
        self.world = World(names, rules, {(0, place): 1 / WIDTH for place in range(WIDTH)}, LAYERS)
        self._state = 0, 0

    def questions(self, state: tuple[int, int]) -> list[str]:
        return ["layer {}, place {}".format(*state)]

    def reset(self) -> str:
        self._state = 0, self._draw.randrange(WIDTH)
        return self.questions(self._state)[0]

    def step(self, action: str) -> tuple[str | None, float]:
        outcomes = self.world.rules[self._state][action]
        _, self._state, reward = self._draw.choices(outcomes, [outcome[0] for outcome in outcomes])[0]
        return self._state and self.questions(self._state)[0], self._draw.gauss(reward, self._noise)

    def operator(self, right: float) -> Callable[[Sequence[str]], str]:
        """The best action with that chance, and else any."""
        best = self.world.best_actions()
        return lambda valid: best[self._state] if self._draw.random() < right else self._draw.choice(valid)

    def _outcomes(self, layer: int) -> list[tuple[float, tuple[int, int] | None, float]]:
        reward = self._draw.gauss(0, 1)
        if layer == LAYERS - 1:
            return [(1.0, None, reward)]
        weights = {place: self._draw.expovariate(1) for place in self._draw.sample(range(WIDTH), WAYS)}
        return [(weight / sum(weights.values()), (layer + 1, to), reward) for to, weight in weights.items()]
