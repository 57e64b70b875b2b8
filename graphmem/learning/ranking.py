"""Which action to advise, from a state's own record and its neighbours'."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphmem.learning.choices import Choice, lifted, ordered, with_dominance
from graphmem.values import ages
from graphmem.values.backup import Option, Values
from graphmem.values.graph import EVIDENCE_ROWS
from graphmem.values.solver import FINEST, TOLERANCE

NEIGHBOURS_ASKED = 200
VOTERS = 20
TEMPERATURE = 0.05
PRIOR_WEIGHT = 0.5
MIN_WEIGHT_FOR_PRIOR = 0.1
# So many voters for an action that never paid are a crowd. Behind one, the search goes on to these sizes, for
# as long as it stays within this much of the best cosine.
_CROWD, _WIDER, _COPIES_WITHIN = 5, (2000, 20_000), 0.25


class Neighbour(NamedTuple):
    state: int
    similarity: float


class Voter(NamedTuple):
    state: int
    similarity: float
    weight: float
    options: list[Option]


Ballots = list[tuple[Voter, Option]]
# It gives up to so many neighbours, nearest first.
Search = Callable[[int], Sequence[Neighbour]]


@dataclass(frozen=True)
class Ranker:
    """One question: the values to ask, the actions' names by number, and the valid ones (`None`: all).

    Where observations `fade`, the nearest states may all be stale, so more of them vote.
    """

    values: Values
    names: Sequence[str]
    valid: Collection[str] | None
    fade: bool = False

    def known(self, own: list[Choice], search: Search) -> list[Choice]:
        """For a state with that record. Neighbours are sought only if it is poor."""
        if len(own) < len(self.names if self.valid is None else self.valid) and self._is_poor(own):
            return self._with_borrowed(own, self._electorate(search))
        return own

    def own(self, state: int) -> list[Choice]:
        """The valid actions that a state tried, best first."""
        return self.own_of([state]).get(state, [])

    def own_of(self, states: list[int]) -> dict[int, list[Choice]]:
        found = {}
        for state, options in self.values.options(states).items():
            records = self.by_name(options)
            choices = (exact(state, name, option) for name, option in records.items())
            found[state] = self.ordered(with_dominance(choices, records, self.values.scale))
        return found

    def borrowed(self, search: Search) -> list[Choice]:
        """For a state with no record: its neighbours' vote."""
        return self.ordered(self._vote(self._electorate(search)))

    def voters(
        self, neighbours: Sequence[Neighbour], limit: int, nearest: float | None = None
    ) -> list[Voter]:
        """The first neighbours that tried a valid action. Weighed against `nearest`, or the first."""
        found: list[Voter] = []
        for start in range(0, len(neighbours), limit):
            part = neighbours[start : start + limit]
            options = self.values.options([neighbour.state for neighbour in part])
            for state, similarity in part:
                if valid := list(self.by_name(options.get(state, [])).values()):
                    nearest = similarity if nearest is None else nearest
                    found.append(
                        Voter(state, similarity, math.exp((similarity - nearest) / TEMPERATURE), valid)
                    )
                    if len(found) == limit:
                        return found
        return found

    def pooled(self, cast: Ballots, score: float) -> Choice:
        """One action's ballots, nearest first, as a borrowed choice."""
        weight = sum(voter.weight for voter, _ in cast)
        nearest, first = cast[0]
        return Choice(
            action=self.names[first.action],
            value=sum(voter.weight * option.q for voter, option in cast) / weight,
            score=score,
            mean_reward=sum(voter.weight * option.mean_reward for voter, option in cast) / weight,
            count=sum(option.nodes for _, option in cast),
            support=sum(voter.weight * option.support for voter, option in cast),
            similarity=nearest.similarity,
            rows=[row for _, option in cast[:EVIDENCE_ROWS] for row in option.rows][:EVIDENCE_ROWS],
            voters=[voter.state for voter, _ in cast],
        )

    def ordered(self, choices: Iterable[Choice]) -> list[Choice]:
        return ordered(choices, self.values.scale)

    def by_name(self, options: list[Option]) -> dict[str, Option]:
        """The valid ones."""
        named = ((self.names[option.action], option) for option in options)
        return {name: option for name, option in named if self.valid is None or name in self.valid}

    def _electorate(self, search: Search) -> list[Voter]:
        """The nearest voters. If nothing paid there, better states behind them speak for other actions."""
        limit, wider = NEIGHBOURS_ASKED, iter(_WIDER)
        neighbours = search(limit)
        voters = self.voters(neighbours, limit if self.fade else VOTERS)
        options = [option for voter in voters for option in voter.options]
        bar = max((option.q for option in options), default=-np.inf)
        if not neighbours or self._pays(bar) or bar >= self.values.q_range[1]:
            return voters
        unheard = set(self.names if self.valid is None else self.valid).difference(self.by_name(options))
        others, best = Ranker(self.values, self.names, unheard), self.values.summary.best
        while unheard:
            better = [neighbour for neighbour in neighbours if best[neighbour.state] > bar]
            if found := others.voters(better, VOTERS, voters[0].similarity if voters else None):
                return voters + found
            are_copies = neighbours[0].similarity - neighbours[-1].similarity < _COPIES_WITHIN
            if len(neighbours) < limit or not are_copies or not (limit := next(wider, 0)):
                break
            neighbours = search(limit) or neighbours
        return voters

    def _vote(self, voters: list[Voter], *, cautious: bool = True) -> list[Choice]:
        """The actions' scores, on each option's score or on its plain Q, in any order."""
        ballots: dict[int, Ballots] = defaultdict(list)
        for voter in voters:
            for option in voter.options:
                ballots[option.action].append((voter, option))
        casts = [_faded(cast) if self.fade else cast for cast in ballots.values()]
        weights = [sum(voter.weight for voter, _ in cast) for cast in casts]
        totals = [sum(v.weight * (o.score if cautious else o.q) for v, o in cast) for cast in casts]
        prior = min([0, *(t / w for t, w in zip(totals, weights, strict=True) if w >= MIN_WEIGHT_FOR_PRIOR)])
        choices = [
            self.pooled(cast, (total + PRIOR_WEIGHT * prior) / (weight + PRIOR_WEIGHT))
            for cast, total, weight in zip(casts, totals, weights, strict=True)
        ]
        crowds = [
            choice
            for choice, cast in zip(choices, casts, strict=True)
            if len(cast) >= _CROWD and not self._pays(max(option.q for _, option in cast))
        ]
        if not crowds:
            return choices
        crowd = max(crowds, key=lambda choice: choice.score)
        return [
            lifted(choice, crowd, self.values.scale) if self._pays(total / weight) else choice
            for choice, total, weight in zip(choices, totals, weights, strict=True)
        ]

    def _is_poor(self, own: list[Choice]) -> bool:
        """Whether untried actions may join a state's own."""
        lowest, highest = self.values.q_range
        if not self._exceeds(highest, lowest):
            return False
        bar = 0 if self._has_both_signs else max(0, (lowest + highest) / 2)
        return not self._exceeds(max(choice.value for choice in own), bar)

    def _with_borrowed(self, own: list[Choice], voters: list[Voter]) -> list[Choice]:
        """For a state whose record is poor."""
        votes = self._vote(voters, cautious=False)
        tried = {choice.action for choice in own}
        untried = [choice for choice in votes if choice.action not in tried]
        if self._has_both_signs:
            copies = sum(voter.weight for voter in voters if own[0].action in self.by_name(voter.options))
            if copies >= _CROWD / 2:
                return self.ordered(
                    own + [lifted(c, own[0], self.values.scale) for c in untried if self._pays(c.value)]
                )
            return self.ordered(own + [choice for choice in untried if self._pays(choice.score)])
        best = max(own, key=lambda choice: choice.value)
        candidates = [choice.value for choice in own + votes]
        midpoint = (min(candidates) + max(candidates)) / 2
        if self._exceeds(best.value, midpoint):
            return own
        preferred = self._preferred_to(best.action, voters)
        return self.ordered(
            own + [c for c in untried if c.action in preferred and not self._exceeds(midpoint, c.value)]
        )

    def _exceeds(self, q: float, bar: float) -> bool:
        """A Q that is very close to a threshold counts as on it, whichever solver found it."""
        return q > bar + TOLERANCE * abs(bar) + FINEST * self.values.scale

    def _pays(self, q: float) -> bool:
        return self._exceeds(q, 0)

    @property
    def _has_both_signs(self) -> bool:
        lowest, highest = self.values.q_range
        return self._pays(highest) and not self._pays(lowest)

    def _preferred_to(self, action: str, voters: list[Voter]) -> set[str]:
        preferred: set[str] = set()
        for voter in voters:
            q = {self.names[option.action]: option.q for option in voter.options}
            preferred.update(other for other in q if self._exceeds(q[other], q.get(action, np.inf)))
        return preferred


def exact(state: int, action: str, option: Option) -> Choice:
    return Choice(
        action=action,
        value=option.q,
        score=option.score,
        mean_reward=option.mean_reward,
        count=option.nodes,
        support=option.support,
        std_error=option.std_error,
        exact=True,
        similarity=1.0,
        rows=option.rows,
        voters=[state],
    )


def _faded(cast: Ballots) -> Ballots:
    """Age is counted back from the action's newest ballot, as it is within one state."""
    weights = ages.faded(np.array([option.newest for _, option in cast])).tolist()
    return [
        (voter._replace(weight=voter.weight * weight), option)
        for (voter, option), weight in zip(cast, weights, strict=True)
    ]
