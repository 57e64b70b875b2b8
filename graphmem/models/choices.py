"""What a model answers with, and the order in which it is given."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, overload

import numpy as np

from graphmem.values.arrays import Ints
from graphmem.values.options import Option
from graphmem.values.outlook import Outlook
from graphmem.values.solver import FINEST

TIE = 1e-5


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """A model's advice on one action, as `Advice` has it.

    `rows` are its evidence, and `voters` the states behind it, nearest first. Advice on a chat rests on
    the rows `turns`, one of each like run, of which so many `worked` and `failed`. Where it has an
    `outlook`, that gives the `downside`, and the `std_error` too unless this is `None`.
    """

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
    turns: Ints | None = None
    worked: int | None = None
    failed: int | None = None
    downside: float | None = None
    outlook: Outlook | None = field(default=None, compare=False)

    @property
    def source(self) -> int | None:
        """The state itself, or the nearest voter that tried the action."""
        return int(self.voters[0]) if len(self.voters) else None


class Ranking(Sequence[Choice]):
    """Choices, best first. Each is put in order, and given its evidence, only when it is looked at.

    `order` has the places in `actions`, and `dress` gives the choice for such a place. It is for one thread.
    """

    def __init__(self, actions: list[str], order: Iterable[int], dress: Callable[[int], Choice]) -> None:
        self._actions, self._order, self._dress = actions, iter(order), dress
        self._places: list[int] = []
        self._dressed: dict[int, Choice] = {}

    def __len__(self) -> int:
        return len(self._actions)

    @overload
    def __getitem__(self, rank: int) -> Choice: ...
    @overload
    def __getitem__(self, rank: slice) -> list[Choice]: ...
    def __getitem__(self, rank: int | slice) -> Choice | list[Choice]:
        ranks = range(len(self))[rank]
        return self._at(self._place(ranks)) if isinstance(ranks, int) else [self[each] for each in ranks]

    def places(self) -> Iterator[int]:
        """The actions' places in `actions`, best first."""
        return map(self._place, range(len(self)))

    def actions(self) -> Iterator[str]:
        """The actions, best first."""
        return (self._actions[place] for place in self.places())

    def of(self, action: str) -> Choice | None:
        """The choice of that action, if it has one."""
        return self._at(self._actions.index(action)) if action in self._actions else None

    def _place(self, rank: int) -> int:
        self._places += islice(self._order, max(rank + 1 - len(self._places), 0))
        return self._places[rank]

    def _at(self, place: int) -> Choice:
        if place not in self._dressed:
            self._dressed[place] = self._dress(place)
        return self._dressed[place]


def choice_of(ranked: Sequence[Choice], action: str) -> Choice | None:
    if isinstance(ranked, Ranking):
        return ranked.of(action)
    return next((choice for choice in ranked if choice.action == action), None)


def in_order(
    scale: float,
    actions: Sequence[str],
    scores: Sequence[float],
    rewards: Sequence[float],
    supports: Sequence[float],
    counts: Sequence[int],
) -> Iterator[int]:
    """The actions' places, by falling score.

    Near-ties go by support, then by count, then by code point, so that all solvers agree.
    """
    tied: list[int] = []

    def precedence(place: int) -> tuple[float, int, str]:
        return -round(supports[place], 9), -counts[place], actions[place]

    for place in sorted(range(len(scores)), key=scores.__getitem__, reverse=True):
        if tied:
            sizes = scores[tied[0]], rewards[tied[0]], scores[place], rewards[place]
            if scores[place] < scores[tied[0]] - _margin(max(map(abs, sizes)), scale):
                yield from sorted(tied, key=precedence)
                tied = []
        tied.append(place)
    yield from sorted(tied, key=precedence)


def ordered(choices: Iterable[Choice], scale: float) -> list[Choice]:
    """The choices, best first. `scale` is the policy's largest |reward|."""
    given = list(choices)
    fields = "action", "score", "mean_reward", "support", "count"
    actions, scores, rewards, supports, counts = ([getattr(c, name) for c in given] for name in fields)
    return [given[place] for place in in_order(scale, actions, scores, rewards, supports, counts)]


def clearly_above(score: float, reward: float, own_score: Any, own_reward: Any, scale: float) -> Any:
    """The least score that beats `score`, for choices that have those scores and rewards now."""
    size = np.maximum(np.maximum(abs(own_score), abs(own_reward)), max(abs(score), abs(reward)))
    return score + 2 * _margin(size, scale)


def lifted(choice: Choice, over: Choice, scale: float) -> Choice:
    """The choice, with its score raised if need be to rank it above `over`."""
    least = clearly_above(over.score, over.mean_reward, choice.score, choice.mean_reward, scale)
    return choice if choice.score >= least else replace(choice, score=float(least))


def dominant_scores(
    scale: float,
    given: Sequence[float],
    rewards: Sequence[float],
    worst: Sequence[float],
    best: Sequence[float],
    tries: Sequence[int],
) -> list[float]:
    """The scores of one state's actions, raised where an action's returns dominate another's.

    An action that was tried more than once goes above each whose best return is under its worst. A spread
    that other actions caused could otherwise turn that order round.
    """
    scores, places, highest = list(given), range(len(given)), None
    waiting = sorted(places, key=best.__getitem__, reverse=True)
    for place in sorted(places, key=worst.__getitem__):
        while best[waiting[-1]] < worst[place] - _margin(abs(worst[place]), scale):
            beaten = waiting.pop()
            highest = beaten if highest is None or scores[beaten] > scores[highest] else highest
        if highest is not None and tries[place] > 1:
            size = max(map(abs, (scores[highest], rewards[highest], scores[place], rewards[place])))
            scores[place] = max(scores[place], scores[highest] + 2 * _margin(size, scale))
    return scores


def with_dominance(choices: Iterable[Choice], records: Mapping[str, Option], scale: float) -> list[Choice]:
    """The choices, with `dominant_scores` applied to those that have a record."""
    found = {choice.action: choice for choice in choices}
    tried = [(choice, records[name]) for name, choice in found.items() if name in records]
    if tried:
        figures = ((c.score, c.mean_reward, own.worst, own.best, own.nodes) for c, own in tried)
        for (choice, _), score in zip(
            tried, dominant_scores(scale, *zip(*figures, strict=True)), strict=True
        ):
            found[choice.action] = choice if score == choice.score else replace(choice, score=score)
    return list(found.values())


def _margin(size: Any, scale: float) -> Any:
    """The gap within which two scores of that size tie.

    It is never less than what floats can tell beside `scale`, the policy's largest |reward|.
    """
    return TIE * size + FINEST * scale
