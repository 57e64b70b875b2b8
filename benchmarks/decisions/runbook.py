"""An on-call runbook in prose, with chance outcomes and quick fixes that pay now and cost later."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from benchmarks.decisions.runbook_texts import CLOSINGS, COLLEAGUES, OPENINGS, WORDINGS
from benchmarks.decisions.tabular import Outcome, World

Style = Literal["plain", "tickets", "chatter"]

INSPECT, RESTART, SCALE, ROLL_BACK = "inspect the logs", "restart the service", "add servers", "roll back"
CONFIGURE, CLEAN, REPAIR = "correct the configuration", "delete old files", "repair the database"
FAIL_OVER, CLOSE = "fail over", "close the incident"
ACTIONS = (INSPECT, RESTART, SCALE, ROLL_BACK, CONFIGURE, CLEAN, REPAIR, FAIL_OVER, CLOSE)

# What a step costs, where it is not 1. An action that is not listed below costs that, and changes nothing.
COSTS = {"crashing": 5, "outage": 8, "corrupt": 8}
# A situation's cure and then its quick fix, if it has one: the reward, and where it leads.
EFFECTS = {
    "slow": {INSPECT: (-0.5, {"query": 0.6, "surge": 0.4}), RESTART: (2, {"crashing": 0.7, "slow": 0.3})},
    "errors": {
        INSPECT: (-0.5, {"release": 0.7, "config": 0.3}),
        RESTART: (2, {"crashing": 0.8, "outage": 0.2}),
    },
    "disk": {INSPECT: (-0.5, {"clutter": 0.9, "disk": 0.1}), CLEAN: (2, {"corrupt": 0.8, "healthy": 0.2})},
    "memory": {INSPECT: (-0.5, {"release": 0.6, "surge": 0.4}), RESTART: (1, {"outage": 0.7, "memory": 0.3})},
    "login": {INSPECT: (-0.5, {"certificate": 0.6, "config": 0.4}), FAIL_OVER: (1, {"outage": 1.0})},
    "query": {REPAIR: (-0.5, {"healthy": 0.9, "query": 0.1}), SCALE: (2, {"outage": 0.8, "slow": 0.2})},
    "surge": {SCALE: (-0.5, {"healthy": 0.85, "surge": 0.15}), RESTART: (1, {"outage": 0.8, "surge": 0.2})},
    "release": {ROLL_BACK: (-0.5, {"healthy": 0.9, "errors": 0.1}), RESTART: (2, {"crashing": 1.0})},
    "config": {CONFIGURE: (-0.5, {"healthy": 0.9, "config": 0.1}), RESTART: (1, {"crashing": 1.0})},
    "certificate": {CONFIGURE: (-0.5, {"healthy": 0.9, "login": 0.1})},
    "clutter": {CLEAN: (-0.5, {"healthy": 0.9, "disk": 0.1})},
    "crashing": {ROLL_BACK: (-4.5, {"healthy": 0.3, "outage": 0.7})},
    "outage": {FAIL_OVER: (-7.5, {"healthy": 0.7, "outage": 0.3})},
    "corrupt": {REPAIR: (-7.5, {"healthy": 0.6, "corrupt": 0.4})},
    "healthy": {},
}
LOGGED_WORDINGS = 3


def _outcomes(situation: str, action: str) -> list[Outcome]:
    if action == CLOSE:
        return [(1.0, None, 10 if situation == "healthy" else -5 - COSTS.get(situation, 0))]
    reward, ways = EFFECTS[situation].get(action, (-COSTS.get(situation, 1), {situation: 1.0}))
    return [(probability, to, reward) for to, probability in ways.items()]


_STARTS = [situation for situation in EFFECTS if situation not in (*COSTS, "healthy")]
WORLD = World(
    ACTIONS,
    {situation: {action: _outcomes(situation, action) for action in ACTIONS} for situation in EFFECTS},
    dict.fromkeys(_STARTS, 1 / len(_STARTS)),
    limit=20,
)


def dressed(wording: str, style: Style, number: int) -> str:
    """A wording's nth telling. It is the same under every seed, so that its vector is computed once."""
    draw = random.Random(f"{wording} {number}")
    if style == "tickets":
        time = f"{draw.randrange(24):02}:{draw.randrange(60):02}"
        return f"Ticket INC-{draw.randrange(10_000, 100_000)}, {time}: {wording}"
    if style == "chatter":
        return f"{draw.choice(COLLEAGUES)}: {draw.choice(OPENINGS)} {wording}. {draw.choice(CLOSINGS)}"
    return wording


def situation_of(text: str) -> str:
    return next(situation for situation, wordings in WORDINGS.items() if any(w in text for w in wordings))


class Runbook:
    """One seed's incidents. It draws three of each situation's five wordings for the log."""

    world = WORLD

    def __init__(self, style: Style, seed: int, *, new_wordings: bool) -> None:
        self._style, self._draw, self._told = style, random.Random(seed), Counter[str]()
        shuffled = {situation: self._draw.sample(texts, len(texts)) for situation, texts in WORDINGS.items()}
        self._logged = {situation: texts[:LOGGED_WORDINGS] for situation, texts in shuffled.items()}
        unseen = {situation: texts[LOGGED_WORDINGS:] for situation, texts in shuffled.items()}
        self._asked = unseen if new_wordings else self._logged
        self.new_wordings, self.situation = new_wordings, ""

    def questions(self, situation: str) -> list[str]:
        return self._tellings(self._asked[situation])

    def reset(self) -> str:
        self.situation = self._draw.choice(_STARTS)
        return self._tell()

    def step(self, action: str) -> tuple[str | None, float]:
        outcomes = WORLD.rules[self.situation][action]
        _, situation, reward = self._draw.choices(outcomes, [outcome[0] for outcome in outcomes])[0]
        if situation is None:
            return None, reward
        self.situation = situation
        return self._tell(), reward

    def operator(self, habit: Literal["expert", "hasty"]) -> Callable[[Sequence[str]], str]:
        """The best action 95% of the time, or the best immediate reward 80% of the time; else any."""
        usual, share = WORLD.best_actions(), 0.95
        if habit == "hasty":
            usual = {s: max(ways, key=lambda a: ways[a][0][2]) for s, ways in WORLD.rules.items()}
            share = 0.8
        return lambda valid: (
            usual[self.situation] if self._draw.random() < share else self._draw.choice(valid)
        )

    def _tellings(self, wordings: Sequence[str]) -> list[str]:
        """The log's tellings count upward, so these are new ones."""
        return [dressed(wording, self._style, -n) for wording in wordings for n in range(1, 7)]

    def _tell(self) -> str:
        wording = self._draw.choice(self._logged[self.situation])
        self._told[wording] += 1
        return dressed(wording, self._style, self._told[wording])
