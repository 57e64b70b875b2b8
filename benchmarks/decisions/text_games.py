"""TextWorldExpress, which needs Java. A state is the room's description and the inventory."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from statistics import fmean
from typing import Any

from benchmarks.decisions.baselines import Ranking, baselines, mean_return
from benchmarks.decisions.trial import Trial, by_plain_backup, plain_and_default
from graphmem import Policy, Step

LOGGED_GAMES = 100
LIMIT = 50
FIRST_TEST_GAME = 20_000

Chooser = Callable[[str, list[str]], str | None]


class Games:
    def __init__(self, name: str) -> None:
        from textworld_express import TextWorldExpressEnv

        self._env = TextWorldExpressEnv(envStepLimit=10 * LIMIT)
        self._env.load(name, "")

    def close(self) -> None:
        self._env.close()

    def walkthrough(self, game: int) -> list[Step]:
        self._env.reset(seed=game, gameFold="train", generateGoldPath=True)
        actions = iter(self._env.getGoldActionSequence())
        return list(
            self.play(game, lambda state, valid: next(actions, None), f"{game} walkthrough", 10 * LIMIT)
        )

    def play(self, game: int, choose: Chooser, episode: str, limit: int = LIMIT) -> Iterator[Step]:
        _, info = self._env.reset(seed=game, gameFold="test" if game >= FIRST_TEST_GAME else "train")
        for left in reversed(range(limit)):
            state, valid = _told(info), sorted(set(info["validActions"]))
            if (action := choose(state, valid)) is None:
                return
            _, reward, ended, info = self._env.step(action)
            yield Step(
                state,
                action,
                reward,
                next_state=None if ended else _told(info),
                terminated=ended,
                truncated=not ended and not left,
                episode=episode,
                valid_actions=valid,
            )
            if ended:
                return


def text_game(name: str, trial: Trial, *, logged: int = 0, unseen: int = 0) -> dict[str, object]:
    """The mean score on that many games of the log, or of the test set."""
    first = trial.seed * LOGGED_GAMES
    tried = [*range(first, first + logged), *range(FIRST_TEST_GAME + first, FIRST_TEST_GAME + first + unseen)]
    with closing(Games(name)) as games, trial.memory() as memory:
        log = log_of(games, first, trial.seed)
        policy = trial.record(memory, log)
        recipes = baselines(log, trial.model) | {"plain_backup": by_plain_backup(policy)}
        return {
            "optimum": 1.0,
            "operator": mean_return(log),
            **{
                recipe: fmean(_by_recipe(games, game, rank) for game in tried)
                for recipe, rank in recipes.items()
            },
            **plain_and_default(
                policy, lambda: fmean(by_graphmem(games, game, policy, trial) for game in tried)
            ),
        }


def log_of(games: Games, first: int, seed: int) -> list[Step]:
    draw, log = random.Random(seed), []
    for game in range(first, first + LOGGED_GAMES):
        log += games.walkthrough(game)
        log += games.play(game, lambda state, valid: draw.choice(valid), f"{game} random")
    return log


def by_graphmem(games: Games, game: int, policy: Policy, trial: Trial) -> float:
    """The game is recorded, for the loop guard, and then deleted."""
    draw, episode, score = random.Random(game), policy.episode("trial"), 0.0
    episode.delete()
    try:
        for step in games.play(
            game, lambda state, valid: episode.act(state, valid) or draw.choice(valid), "trial"
        ):
            trial.model.skip_observations([step])
            policy.record_steps([step])
            score += step.reward
    finally:
        episode.delete()
    return score


def _by_recipe(games: Games, game: int, rank: Ranking) -> float:
    """With a loop guard too: the recipe's first choice among the actions repeated least."""
    draw, taken = random.Random(game), Counter[tuple[str, str]]()

    def choose(state: str, valid: list[str]) -> str:
        action = min(rank(state, valid) + draw.sample(valid, len(valid)), key=lambda a: taken[state, a])
        taken[state, action] += 1
        return action

    return sum(step.reward for step in games.play(game, choose, "trial"))


def _told(info: dict[str, Any]) -> str:
    return f"{info['look'].strip()}\n{info['inventory'].strip()}"
