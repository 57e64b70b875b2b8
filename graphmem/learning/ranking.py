"""Which action to advise, from a state's own record and its neighbours'."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphmem.values.backup import Option, Values
from graphmem.values.graph import EVIDENCE_ROWS
from graphmem.values.solver import TOLERANCE

NEIGHBOURS_ASKED = 200
VOTERS = 20
TEMPERATURE = 0.05
PRIOR_WEIGHT = 0.5
MIN_WEIGHT_FOR_PRIOR = 0.1
TIE = 1e-5


class Neighbour(NamedTuple):
    """Where a model has its own measure of likeness, `closeness` sets its weight."""

    state: int
    similarity: float
    closeness: float | None = None


class Voter(NamedTuple):
    state: int
    similarity: float
    weight: float
    options: list[Option]


@dataclass(frozen=True, slots=True, kw_only=True)
class Choice:
    """`Advice`, with rows for evidence. `voters` are the states behind it, nearest first, with weights."""

    action: str
    value: float
    score: float
    mean_reward: float
    count: int
    support: float
    std_error: float | None
    exact: bool
    similarity: float
    rows: list[int]
    voters: list[tuple[int, float]]

    @property
    def source(self) -> int | None:
        """The state itself, or the nearest voter that tried the action."""
        return self.voters[0][0] if self.voters else None


def by_action(voters: Iterable[Voter]) -> dict[int, list[tuple[Voter, Option]]]:
    ballots = defaultdict(list)
    for voter in voters:
        for option in voter.options:
            ballots[option.action].append((voter, option))
    return dict(ballots)


@dataclass(frozen=True)
class Ranker:
    """One question: the values to ask, the actions' names by number, and the valid ones (`None`: all)."""

    values: Values
    names: Sequence[str]
    valid: Collection[str] | None

    def rank(self, state: int | None, neighbours: Callable[[], Sequence[Neighbour]]) -> list[Choice]:
        """Best first, for a known state or for `None`. Neighbours are sought only if a rule needs them."""
        own = [] if state is None else self.own(state)
        if not own:
            return self.borrowed(neighbours())
        if len(own) < len(self.names if self.valid is None else self.valid) and self.is_poor(own):
            return self.with_borrowed(own, neighbours())
        return own

    def own(self, state: int) -> list[Choice]:
        """The valid actions that a state tried, best first."""
        return self.own_of([state]).get(state, [])

    def own_of(self, states: list[int]) -> dict[int, list[Choice]]:
        return {
            state: self.ordered(self._exact(state, option) for option in self._valid(options))
            for state, options in self.values.options(states).items()
        }

    def is_poor(self, own: list[Choice]) -> bool:
        """Whether untried actions may join a state's own."""
        lowest, highest = self.values.q_range
        if highest - lowest <= self._noise:
            return False
        bar = 0 if self._has_both_signs else max(0, (lowest + highest) / 2)
        return max(choice.value for choice in own) <= bar + self._noise

    def with_borrowed(self, own: list[Choice], neighbours: Sequence[Neighbour]) -> list[Choice]:
        """For a state whose record is poor."""
        voters = self.voters(neighbours)
        votes = self.vote(voters, cautious=False)
        tried = {choice.action for choice in own}
        untried = [choice for choice in votes if choice.action not in tried]
        if self._has_both_signs:
            return self.ordered(own + [choice for choice in untried if choice.score > self._noise])
        best = max(own, key=lambda choice: choice.value)
        candidates = [choice.value for choice in own + votes]
        midpoint = (min(candidates) + max(candidates)) / 2
        preferred = self._preferred_to(best.action, voters)
        if best.value > midpoint + self._noise:
            return own
        return self.ordered(
            own + [c for c in untried if c.action in preferred and c.value >= midpoint - self._noise]
        )

    def borrowed(self, neighbours: Sequence[Neighbour]) -> list[Choice]:
        """For a state with no record: its neighbours' vote."""
        return self.ordered(self.vote(self.voters(neighbours)))

    def voters(self, neighbours: Sequence[Neighbour], limit: int = VOTERS) -> list[Voter]:
        """The first neighbours that tried a valid action, each with its valid options."""
        found: list[Voter] = []
        nearest = 0.0
        for start in range(0, len(neighbours), limit):
            part = neighbours[start : start + limit]
            options = self.values.options([neighbour.state for neighbour in part])
            for state, similarity, closeness in part:
                if valid := self._valid(options.get(state, [])):
                    near = similarity if closeness is None else closeness
                    nearest = nearest if found else near
                    found.append(Voter(state, similarity, math.exp((near - nearest) / TEMPERATURE), valid))
                    if len(found) == limit:
                        return found
        return found

    def vote(
        self, voters: list[Voter], *, cautious: bool = True, prior_weight: float = PRIOR_WEIGHT
    ) -> list[Choice]:
        """The actions' scores, on Q − σ/√n or on plain Q, in any order."""
        ballots = by_action(voters)
        weights = {action: sum(voter.weight for voter, _ in cast) for action, cast in ballots.items()}
        totals = {
            action: sum(voter.weight * (option.q - cautious * option.std_error) for voter, option in cast)
            for action, cast in ballots.items()
        }
        prior = min([0, *(totals[a] / weights[a] for a in ballots if weights[a] >= MIN_WEIGHT_FOR_PRIOR)])
        return [
            self.pooled(cast, (totals[action] + prior_weight * prior) / (weights[action] + prior_weight))
            for action, cast in ballots.items()
        ]

    def pooled(self, cast: list[tuple[Voter, Option]], score: float) -> Choice:
        """One action's ballots, nearest first, as a borrowed choice."""
        weight = sum(voter.weight for voter, _ in cast)
        nearest, first = cast[0]
        return Choice(
            action=self.names[first.action],
            value=sum(voter.weight * option.q for voter, option in cast) / weight,
            score=score,
            mean_reward=sum(voter.weight * option.mean_reward for voter, option in cast) / weight,
            count=sum(option.nodes for _, option in cast),
            support=sum(voter.weight * option.weight for voter, option in cast),
            std_error=None,
            exact=False,
            similarity=nearest.similarity,
            rows=[row for _, option in cast[:EVIDENCE_ROWS] for row in option.rows][:EVIDENCE_ROWS],
            voters=[(voter.state, voter.weight) for voter, _ in cast],
        )

    def ordered(self, choices: Iterable[Choice]) -> list[Choice]:
        """By score. Near-ties go to the higher support, then by code point, so that solvers agree."""
        keyed, leader, tie = [], np.inf, TIE * self.values.scale
        for choice in sorted(choices, key=lambda choice: -choice.score):
            if choice.score < leader - tie:
                leader = choice.score
            keyed.append(((-leader, -round(choice.support, 9), choice.action), choice))
        return [choice for _, choice in sorted(keyed, key=lambda pair: pair[0])]

    @property
    def _noise(self) -> float:
        """A Q this close to a threshold counts as on it, whichever solver found it."""
        return TOLERANCE * self.values.scale

    @property
    def _has_both_signs(self) -> bool:
        lowest, highest = self.values.q_range
        return lowest <= self._noise < highest

    def _valid(self, options: list[Option]) -> list[Option]:
        return [option for option in options if self.valid is None or self.names[option.action] in self.valid]

    def _preferred_to(self, action: str, voters: list[Voter]) -> set[str]:
        preferred: set[str] = set()
        for voter in voters:
            q = {self.names[option.action]: option.q for option in voter.options}
            preferred.update(other for other in q if q[other] > q.get(action, np.inf) + self._noise)
        return preferred

    def _exact(self, state: int, option: Option) -> Choice:
        return Choice(
            action=self.names[option.action],
            value=option.q,
            score=option.q - option.std_error,
            mean_reward=option.mean_reward,
            count=option.nodes,
            support=option.weight,
            std_error=option.std_error,
            exact=True,
            similarity=1.0,
            rows=option.rows,
            voters=[(state, 1.0)],
        )
