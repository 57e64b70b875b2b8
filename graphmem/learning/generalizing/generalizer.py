"""The learned model's ranking: how what was found in a log changes the plain one."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.learning.generalizing.stitching import POOLED_PRIOR_WEIGHT
from graphmem.learning.generalizing.verdicts import LIGHT_PRIOR, Verdicts, action_means
from graphmem.learning.ranking import NEIGHBOURS_ASKED, Choice, Neighbour, Ranker, by_action
from graphmem.values.backup import Option, Values

VOTERS = 50
BLIND_PRIOR = 100

_ALIKE_ACTIONS = 20
_ACTION_TEMPERATURE = 0.1
# With no list of valid actions, one that no neighbour tried must be in use across the policy.
_WIDELY_TRIED = 5
_MOST_UNVOTED = 50


class Prior(NamedTuple):
    """An action's means over the whole policy. `merit` is P, the mean of Q̃ − Ṽ/2."""

    merit: float
    q: float
    reward: float


class Priors(NamedTuple):
    """The most widely tried action comes first in both."""

    of: Mapping[str, Prior]
    common: list[str]


def priors(stitched: Values, names: Sequence[str]) -> Priors:
    graph = stitched.graph.whole
    q, tried = stitched.q(graph), np.bincount(graph.action)
    merit = q - stitched.summary.best[graph.states[graph.pair_owner]] / 2
    columns = np.column_stack([action_means(graph, column) for column in (merit, q, graph.mean_reward)])
    order = sorted(np.flatnonzero(tried).tolist(), key=lambda action: (-tried[action], names[action]))
    return Priors(
        {names[action]: Prior(*row) for action, row in zip(order, columns[order].tolist(), strict=True)},
        [names[action] for action in order[:_MOST_UNVOTED] if tried[action] >= _WIDELY_TRIED],
    )


def prior_by_name(vector: Vectors, tried: Vectors, known: Sequence[Prior], least: float) -> Prior | None:
    """For an action that was never tried, from those whose names are most like its own."""
    similarity = (tried @ vector).astype(float)
    alike = np.argsort(-similarity, kind="stable")[:_ALIKE_ACTIONS]
    alike = alike[similarity[alike] >= least]
    if not len(alike):
        return None
    weights = np.exp(similarity[alike] / _ACTION_TEMPERATURE)
    return Prior(*np.average([known[place] for place in alike], axis=0, weights=weights).tolist())


@dataclass(frozen=True)
class Generalizer:
    """One question. `guess` gives the priors that it can find for actions that were never tried."""

    plain: Ranker
    stitched: Values
    verdicts: Verdicts
    priors: Priors
    guess: Callable[[list[str]], Mapping[str, Prior]]

    def rank(self, state: int | None, neighbours: Callable[[], Sequence[Neighbour]]) -> list[Choice]:
        own = [] if state is None else self.plain.own(state)
        if state is None or not own:
            return self.borrowed(neighbours())
        if self.verdicts.habitual and not self.verdicts.pooled:
            return self._usual_first(self.plain.rank(state, neighbours))
        if self.verdicts.trusted:
            return self._blended(state, own, neighbours())
        return self.plain.rank(state, neighbours)

    def borrowed(self, neighbours: Sequence[Neighbour]) -> list[Choice]:
        """For a state with no record of its own."""
        if self.verdicts.pooled:
            return self.plain.ordered(self._pooled(neighbours).values())
        if self.verdicts.habitual:
            ranker = self._ranker if self.verdicts.trusted else self.plain
            return self._usual_first(self.plain.ordered(ranker.vote(ranker.voters(neighbours))))
        weight = BLIND_PRIOR if self.verdicts.blind else LIGHT_PRIOR
        return self.plain.ordered(self._vote(neighbours, weight, relative=True).values())

    @property
    def _ranker(self) -> Ranker:
        return replace(self.plain, values=self.stitched)

    def _pooled(self, neighbours: Sequence[Neighbour]) -> dict[str, Choice]:
        """So many vote that an action which is rare in the situation still has a voice."""
        voters = self._ranker.voters(neighbours, NEIGHBOURS_ASKED)
        votes = self._ranker.vote(voters, cautious=False, prior_weight=POOLED_PRIOR_WEIGHT)
        return {choice.action: choice for choice in votes}

    def _usual_first(self, choices: list[Choice]) -> list[Choice]:
        """Where values are only luck, rare actions go last, and their scores go with them."""
        if self.verdicts.trusted or not self.verdicts.fresh or not choices:
            return choices
        enough = max(choice.support for choice in choices) / 2 - 1e-9
        drop = choices[0].score - choices[-1].score + (self.plain.values.scale or 1)
        rare = [replace(choice, score=choice.score - drop) for choice in choices if choice.support < enough]
        return [choice for choice in choices if choice.support >= enough] + rare

    def _vote(self, neighbours: Sequence[Neighbour], weight: float, *, relative: bool) -> dict[str, Choice]:
        """On Q̃ − Ṽ/2 if `relative`, and else on Q̃, with `weight` on each action's prior."""
        ranker, known = self._ranker, self.priors.of
        voters = ranker.voters(neighbours, VOTERS)
        if not neighbours:
            return {}
        ballots = {ranker.names[action]: cast for action, cast in by_action(voters).items()}
        others = [name for name in ranker.valid or self.priors.common if name not in ballots]
        guessed = self.guess([name for name in others if name not in known])
        choices = {}
        for name in others:
            if prior := known.get(name) or guessed.get(name):
                choices[name] = _unvoted(name, prior, prior.merit if relative else prior.q)
        for name, cast in ballots.items():
            votes = [
                option.q - relative * self.stitched.summary.best[voter.state] / 2 for voter, option in cast
            ]
            weights = [voter.weight for voter, _ in cast]
            if prior := known.get(name):
                votes.append(prior.merit if relative else prior.q)
                weights.append(weight)
            choices[name] = ranker.pooled(cast, float(np.dot(votes, weights)) / sum(weights))
        return choices

    def _blended(self, state: int, own: list[Choice], neighbours: Sequence[Neighbour]) -> list[Choice]:
        """The less sure a state's own record, the further it moves toward its neighbours' vote."""
        spread, pooled = self.verdicts.spread, self.verdicts.pooled
        votes = self._pooled(neighbours) if pooled else self._vote(neighbours, LIGHT_PRIOR, relative=False)
        options = {
            self.plain.names[option.action]: option for option in self.stitched.options([state])[state]
        }

        def score(option: Option, vote: Choice | None) -> float:
            if not vote or not vote.voters or not option.std_error:
                return option.q - option.std_error
            share = option.std_error**2 / (option.std_error**2 + spread**2)
            return option.q + share * (vote.score - option.q) - option.std_error * math.sqrt(1 - share)

        tried = [replace(c, score=score(options[c.action], votes.get(c.action))) for c in own]
        untried = [
            replace(vote, score=vote.score - spread) for vote in votes.values() if vote.action not in options
        ]
        return self.plain.ordered(tried + untried)


def _unvoted(action: str, prior: Prior, score: float) -> Choice:
    return Choice(
        action=action,
        value=prior.q,
        score=score,
        mean_reward=prior.reward,
        count=0,
        support=0.0,
        std_error=None,
        exact=False,
        similarity=0.0,
        rows=[],
        voters=[],
    )
