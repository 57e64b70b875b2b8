"""Gymnasium's toy-text tasks, told in words. Experience comes from the environments themselves."""

from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache
from itertools import product

import gymnasium

from benchmarks.decisions.tabular import Outcome, World

_PLACES = ("at red", "at green", "at yellow", "at blue", "in the taxi")


def _taxi(state: int) -> str:
    row, column, passenger, goal = state // 100, state // 20 % 5, state // 4 % 5, state % 4
    return (
        f"taxi at row {row} column {column}; passenger {_PLACES[passenger]}; destination {_PLACES[goal][3:]}"
    )


def _hand(state: tuple) -> str:
    return f"my {'soft' if state[2] else 'hard'} hand totals {state[0]}; the dealer shows {state[1]}"


def _grid(where: str, width: int) -> Callable[[int], str]:
    return lambda state: f"{where} at row {state // width} column {state % width}"


# Gymnasium's name, the actions' names in its order, and how a state is told.
TASKS = {
    "taxi": ("Taxi-v4", ("south", "north", "east", "west", "pick up", "drop off"), _taxi),
    "lake": ("FrozenLake8x8-v1", ("left", "down", "right", "up"), _grid("on the ice", 8)),
    "cliff": ("CliffWalking-v1", ("up", "right", "down", "left"), _grid("walking", 12)),
    "blackjack": ("Blackjack-v1", ("stick", "hit"), _hand),
}
LIMIT = 200


class GymTask:
    def __init__(self, task: str, seed: int) -> None:
        name, actions, self._tell = TASKS[task]
        self._env = gymnasium.make(name).unwrapped
        self._env.reset(seed=seed)
        self.world = _blackjack() if task == "blackjack" else _from_table(self._env, actions)

    def questions(self, state: Hashable) -> list[str]:
        return [self._tell(state)]

    def reset(self) -> str:
        return self._tell(self._env.reset()[0])

    def step(self, action: str) -> tuple[str | None, float]:
        state, reward, terminated, _, _ = self._env.step(self.world.actions.index(action))
        return None if terminated else self._tell(state), float(reward)


def _from_table(env: gymnasium.Env, actions: tuple[str, ...]) -> World:
    starts = {state: share for state, share in enumerate(env.initial_state_distrib.tolist()) if share}
    rules, waiting = {}, list(starts)
    while waiting:
        if (state := waiting.pop()) not in rules:
            rules[state] = {
                action: [
                    (p, None if ends else int(to), reward) for p, to, reward, ends in env.P[state][number]
                ]
                for number, action in enumerate(actions)
            }
            waiting += [to for ways in rules[state].values() for _, to, _ in ways if to is not None]
    return World(actions, rules, starts, LIMIT)


_CARDS = {card: (4 if card == 10 else 1) / 13 for card in range(1, 11)}


def _drawing(total: int, soft: bool, card: int) -> tuple[int, bool]:
    hard, has_ace = total - 10 * soft + card, soft or card == 1
    return (hard + 10, True) if has_ace and hard <= 11 else (hard, False)


@cache
def _dealer_ends(total: int, soft: bool) -> Counter[int]:
    """The chance of each final total, with 0 for a bust."""
    if total >= 17:
        return Counter({total if total <= 21 else 0: 1})
    ends = Counter[int]()
    for card, share in _CARDS.items():
        ends.update({end: share * p for end, p in _dealer_ends(*_drawing(total, soft, card)).items()})
    return ends


def _blackjack() -> World:
    """Gymnasium has no table for it. A state's last item, which is never told, marks a natural 21."""

    def stick(total: int, shown: int, natural: bool) -> list[Outcome]:
        if natural:
            return [(1.0, None, 1 - {1: _CARDS[10], 10: _CARDS[1]}.get(shown, 0))]
        ends = _dealer_ends(*_drawing(0, False, shown))
        return [(p, None, (total > end) - (total < end)) for end, p in ends.items()]

    def hit(total: int, shown: int, soft: bool) -> list[Outcome]:
        hands = [(p, *_drawing(total, soft, card)) for card, p in _CARDS.items()]
        return [(p, None, -1) if new > 21 else (p, (new, shown, ace, False), 0) for p, new, ace in hands]

    starts = Counter[Hashable]()
    for first, second, shown in product(_CARDS, repeat=3):
        total, soft = _drawing(*_drawing(0, False, first), second)
        starts[total, shown, soft, total == 21] += _CARDS[first] * _CARDS[second] * _CARDS[shown]
    drawn_to_21 = product([21], _CARDS, (False, True), [False])
    rules = {
        (total, shown, soft, natural): {"stick": stick(total, shown, natural), "hit": hit(total, shown, soft)}
        for total, shown, soft, natural in (*starts, *drawn_to_21)
    }
    return World(("stick", "hit"), rules, dict(starts), LIMIT)
