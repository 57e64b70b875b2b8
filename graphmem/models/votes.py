"""Records and votes as arrays. An action becomes a `Choice`, with its evidence, only when it is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphmem.models.choices import Choice, Ranking, dominant_scores, in_order
from graphmem.values import ages, arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.backup import Values
from graphmem.values.graph import EVIDENCE_ROWS
from graphmem.values.options import Option, Options
from graphmem.values.outlook import Outlook, worst_tenth


class Tally(NamedTuple):
    """Some actions and their figures, by place. `dress` gives the choice at a place, whatever its score."""

    action: Ints
    score: Floats
    value: Floats
    mean_reward: Floats
    support: Floats
    nodes: Ints
    dress: Callable[[int], Choice]

    def only(self, kept: Mask) -> "Tally":
        places = np.flatnonzero(kept)
        return Tally._make(
            [*(column[places] for column in self[:-1]), lambda at: self.dress(places.item(at))]
        )

    def beside(self, other: "Tally") -> "Tally":
        size, columns = len(self.action), map(np.append, self[:-1], other[:-1])
        return Tally._make([*columns, lambda at: self.dress(at) if at < size else other.dress(at - size)])

    def ranking(self, names: Sequence[str], scale: float) -> Ranking:
        actions, scores = [names[action] for action in self.action.tolist()], self.score.tolist()
        figures = (column.tolist() for column in (self.mean_reward, self.support, self.nodes))
        order = in_order(scale, actions, scores, *figures)

        def dress(place: int) -> Choice:
            choice = self.dress(place)
            return choice if choice.score == scores[place] else replace(choice, score=scores[place])

        return Ranking(actions, order, dress)


class Ballots(NamedTuple):
    """One ballot for each action that each voter tried, the nearest voter's first."""

    state: Ints
    similarity: Floats
    weight: Floats
    options: Options

    @property
    def voters(self) -> int:
        return len(arrays.runs_of(self.state)) - 1

    def followed_by(self, other: "Ballots") -> "Ballots":
        options = Options._make(map(np.concatenate, zip(self.options, other.options, strict=True)))
        return Ballots._make([*map(np.append, self[:-1], other[:-1]), options])


class Vote:
    """Ballots grouped by action.

    Where they `fade`, age is counted back from the action's newest observation, as in one state.
    """

    def __init__(self, ballots: Ballots, fade: bool) -> None:
        self._ballots, action = ballots, ballots.options.action
        self._order = action.argsort(kind="stable")
        self._starts = arrays.runs_of(action[self._order])
        self.action, self._weight = action[self._order[self._starts[:-1]]], ballots.weight[self._order]
        if fade:
            moments = ballots.options.newest[self._order]
            newest = arrays.reduce_runs(np.fmax, moments, self._starts)[arrays.owners(self._starts)]
            self._weight = self._weight * ages.faded(moments, newest)
        self.weight = arrays.sums(self._weight, self._starts)

    @property
    def voters(self) -> Ints:
        return np.diff(self._starts)

    def total(self, figures: Floats) -> Floats:
        """For each action, the weighted sum of its ballots' figures."""
        return arrays.sums(self._weight * figures[self._order], self._starts)

    def highest(self, figures: Floats) -> Floats:
        """For each action, the highest of its ballots' figures."""
        return arrays.reduce_runs(np.maximum, figures[self._order], self._starts)

    def tally(self, values: Values, names: Sequence[str], score: Floats) -> Tally:
        ballots, options = self._ballots, self._ballots.options
        value, reward = self.total(options.q) / self.weight, self.total(options.mean_reward) / self.weight
        support, nodes = self.total(options.support), arrays.sums(options.nodes[self._order], self._starts)

        def dress(place: int) -> Choice:
            own = slice(self._starts[place], self._starts[place + 1])
            cast, weights, q = self._order[own], self._weight[own], values.tidy(value.item(place))
            voters, action = ballots.state[cast].tolist(), self.action.item(place)
            rows = options.rows[cast[:EVIDENCE_ROWS]].ravel().tolist()
            return Choice(
                action=names[action],
                value=q,
                score=score.item(place),
                mean_reward=values.tidy(reward.item(place)),
                count=nodes.item(place),
                support=support.item(place),
                similarity=ballots.similarity.item(cast[0]),
                rows=[row for row in rows if row >= 0][:EVIDENCE_ROWS],
                voters=voters,
                downside=min(worst_tenth(options.q[cast], weights), q),
                outlook=Outlook(values, action, q, voters, weights.tolist()) if values.has_chance else None,
            )

        return Tally(self.action, score, value, reward, support, nodes, dress)


def own_tally(values: Values, state: int, options: Options, names: Sequence[str]) -> Tally:
    """The tally of one state's own record."""

    def dress(place: int) -> Choice:
        return exact(values, state, names[options.action[place]], options.at(place))

    score = options.score
    if len(score) > 1 and options.nodes.max() > 1:
        columns = score, options.mean_reward, options.worst, options.best, options.nodes
        score = np.array(dominant_scores(values.scale, *(column.tolist() for column in columns)))
    return Tally(options.action, score, options.q, options.mean_reward, options.support, options.nodes, dress)


def exact(values: Values, state: int, action: str, option: Option) -> Choice:
    """The choice of an action that the state itself tried."""
    return Choice(
        action=action,
        value=option.q,
        score=option.score,
        mean_reward=option.mean_reward,
        count=option.nodes,
        support=option.support,
        std_error=0.0,
        exact=True,
        similarity=1.0,
        rows=option.rows,
        voters=[state],
        downside=option.q,
        outlook=Outlook(values, option.action, option.q, [state]) if values.has_chance else None,
    )
