"""What a model answers with, and the order in which it is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from graphmem.values.arrays import Ints
from graphmem.values.backup import Option
from graphmem.values.solver import FINEST

TIE = 1e-5


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """`Advice`, with rows for evidence. `voters` are the states behind it, nearest first."""

    action: str
    value: float
    score: float
    mean_reward: float
    count: int = 0
    support: float = 0.0
    std_error: float | None = None
    exact: bool = False
    similarity: float = 0.0
    rows: Sequence[int] = ()
    voters: Sequence[int] | Ints = ()

    @property
    def source(self) -> int | None:
        """The state itself, or the nearest voter that tried the action."""
        return int(self.voters[0]) if len(self.voters) else None


def ordered(choices: Iterable[Choice], scale: float) -> list[Choice]:
    """By score. Near-ties go to the higher support, then by code point, so that solvers agree."""
    keyed, leader = [], None
    for choice in sorted(choices, key=lambda choice: -choice.score):
        if leader is None or choice.score < leader.score - _margin(leader, choice, scale):
            leader = choice
        keyed.append(((-leader.score, -round(choice.support, 9), -choice.count, choice.action), choice))
    return [choice for _, choice in sorted(keyed, key=lambda pair: pair[0])]


def lifted(choice: Choice, over: Choice, scale: float) -> Choice:
    """With a score that is clearly above the other's."""
    least = over.score + 2 * _margin(choice, over, scale)
    return choice if choice.score >= least else replace(choice, score=least)


def with_dominance(choices: Iterable[Choice], records: Mapping[str, Option], scale: float) -> list[Choice]:
    """An action that was tried more than once goes above each whose best return is under its worst.

    `records` are one state's. A spread that other actions caused could otherwise turn that order round.
    """
    found = {choice.action: choice for choice in choices}
    tried = [name for name in found if name in records]
    waiting, highest = sorted(tried, key=lambda name: -records[name].best), None
    for name in sorted(tried, key=lambda name: records[name].worst):
        worst = records[name].worst
        while records[waiting[-1]].best < worst - TIE * abs(worst) - FINEST * scale:
            beaten = found[waiting.pop()]
            highest = beaten if highest is None or beaten.score > highest.score else highest
        if highest and records[name].nodes > 1:
            found[name] = lifted(found[name], highest, scale)
    return list(found.values())


def _margin(one: Choice, other: Choice, scale: float) -> float:
    """Only the two themselves set it, down to what floats can tell beside the policy's largest |reward|."""
    sizes = one.score, other.score, one.mean_reward, other.mean_reward
    return TIE * max(map(abs, sizes)) + FINEST * scale
