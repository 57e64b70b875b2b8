"""What a runbook has: situations in several wordings, cures, and quick fixes that pay now and cost later."""

from dataclasses import dataclass
from functools import cached_property

from benchmarks.decisions.tabular import Outcome, World

# An action's reward, and the chance of each situation that it leads to.
Effect = tuple[float, dict[str, float]]


@dataclass(frozen=True, eq=False)
class Book:
    """The last of the `actions` closes the case: for the `prize` if it is `done`, and else for a `fine`.

    An action that a situation's `effects` do not list changes nothing. It costs `usual_cost`, or what `costs`
    has for a grave situation. Cases start in any situation that is neither grave nor done.
    """

    actions: tuple[str, ...]
    effects: dict[str, dict[str, Effect]]
    wordings: dict[str, tuple[str, ...]]
    costs: dict[str, float]
    done: str
    prize: float = 10
    fine: float = 5
    usual_cost: float = 1

    @cached_property
    def world(self) -> World:
        rules = {s: {action: self._outcomes(s, action) for action in self.actions} for s in self.effects}
        starts = [situation for situation in self.effects if situation not in (*self.costs, self.done)]
        return World(self.actions, rules, dict.fromkeys(starts, 1 / len(starts)), limit=20)

    def situation_of(self, text: str) -> str:
        return next(name for name, wordings in self.wordings.items() if any(w in text for w in wordings))

    def _outcomes(self, situation: str, action: str) -> list[Outcome]:
        if action == self.actions[-1]:
            fine = self.fine + self.costs.get(situation, 0)
            return [(1.0, None, self.prize if situation == self.done else -fine)]
        nothing = -self.costs.get(situation, self.usual_cost), {situation: 1.0}
        reward, ways = self.effects[situation].get(action, nothing)
        return [(probability, to, reward) for to, probability in ways.items()]
