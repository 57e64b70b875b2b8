"""Which action to advise, from a state's own record and its neighbours'."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from graphmem.models.choices import Choice, Ranking, clearly_above, ordered
from graphmem.models.negation import Stance
from graphmem.models.votes import Ballots, Tally, Vote, own_tally
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.backup import Values
from graphmem.values.graph import Graph
from graphmem.values.options import Option, Options, options_in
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
    """A state, and its cosine with the one that is asked about."""

    state: int
    similarity: float


class Neighbours(list[Neighbour]):
    """Neighbours, nearest first. The `opposites` are states that are nearer still, but say the reverse."""

    opposites: Sequence[int] = ()


def unreversed(
    near: Iterable[Neighbour], stance: Stance, text_of: Callable[[int], str], limit: int
) -> Neighbours:
    """The first `limit` of the neighbours whose texts do not reverse that stance."""
    found, opposites = Neighbours(), []
    for each in near:
        if len(found) == limit:
            break
        if not stance.is_reversed_by(text_of(each.state)):
            found.append(each)
        elif not found:
            opposites.append(each.state)
    found.opposites = opposites
    return found


# It gives so many neighbours, nearest first, or fewer if there are no more.
Search = Callable[[int], Sequence[Neighbour]]


@dataclass(frozen=True)
class Ranker:
    """Ranks actions for one question, by those wary `values`.

    `names` are the actions' by number, and `valid` is `None` if all are valid.

    Where observations `fade`, the nearest states may all be stale, so more of them vote.
    """

    values: Values
    names: Sequence[str]
    valid: Collection[str] | None
    fade: bool = False

    def known(self, state: int, search: Search) -> Sequence[Choice]:
        """The advice for a state that was acted in. It is empty if the state tried no valid action.

        Neighbours are sought only if the state's record is poor.
        """
        tally = self._record(state, options_in(self.values, self.values.graph.select(np.array([state]))))
        if 0 < len(tally.action) < self._offered and self._is_poor(tally):
            tally = self._with_borrowed(tally, self._electorate(search))
        return self._ranking(tally)

    def own(self, state: int) -> Sequence[Choice]:
        """The valid actions that a state tried, best first."""
        return self.own_of([state]).get(state, [])

    def own_of(self, states: list[int]) -> dict[int, Ranking]:
        """For each of the states that was acted in, the valid actions that it tried, best first."""
        graph = self.values.graph.select(np.array(states, np.int64))
        options, starts = options_in(self.values, graph), graph.pair_starts.tolist()
        return {
            state: self._ranking(self._record(state, options.take(slice(starts[i], starts[i + 1]))))
            for i, state in enumerate(graph.states.tolist())
        }

    def borrowed(self, search: Search) -> Sequence[Choice]:
        """The advice for a state with no record, by its neighbours' vote."""
        return self._ranking(self._vote(self._electorate(search)))

    def ballots(self, neighbours: Sequence[Neighbour], voters: int, nearest: float | None = None) -> Ballots:
        """The ballots of the first `voters` neighbours that tried a valid action.

        They are weighed against the similarity `nearest`, or else against the first voter's.
        """
        size = voters
        while True:
            states = np.array([each.state for each in neighbours[:size]], np.int64)
            place, options = self._options_of(states)
            starts = arrays.runs_of(place)
            if len(starts) > voters or size >= len(neighbours):
                break
            size *= 10
        if len(starts) > voters + 1:
            place, options = place[: starts[voters]], options.take(slice(starts[voters]))
        similarity = np.array([each.similarity for each in neighbours[:size]])[place]
        weight = np.exp((similarity - (similarity[:1] if nearest is None else nearest)) / TEMPERATURE)
        return Ballots(states[place], similarity, weight, options)

    def pooled(self, action: str, states: Ints, similarities: Floats, weights: Floats) -> Choice:
        """The choice of an action, pooled over distinct states that all tried it, the nearest first."""
        place, options = replace(self, valid={action})._options_of(states)
        vote = Vote(Ballots(states[place], similarities[place], weights[place], options), fade=False)
        return vote.tally(self.values, self.names, np.zeros(1)).dress(0)

    def ordered(self, choices: Iterable[Choice]) -> list[Choice]:
        return ordered(choices, self.values.scale)

    def records(self, graph: Graph) -> dict[str, Option]:
        """The valid options in the graph of one state, by their actions' names."""
        options = options_in(self.values, graph)
        places = range(len(graph.action)) if self.valid is None else self._valid_places(graph.action).tolist()
        return {self.names[graph.action[place]]: options.at(place) for place in places}

    def records_of(self, state: int) -> dict[str, Option]:
        return self.records(self.values.graph.select(np.array([state])))

    @property
    def _offered(self) -> int:
        return len(self.names if self.valid is None else self.valid)

    def _ranking(self, tally: Tally) -> Ranking:
        return tally.ranking(self.names, self.values.scale)

    def _valid_places(self, actions: Ints) -> Ints:
        names, valid = self.names, self.valid or ()
        return np.flatnonzero([names[action] in valid for action in actions.tolist()])

    def _record(self, state: int, options: Options) -> Tally:
        valid = options if self.valid is None else options.take(self._valid_places(options.action))
        return own_tally(self.values, state, valid, self.names)

    def _options_of(self, states: Ints) -> tuple[Ints, Options]:
        """For each valid option of those states, in their order, its state's place; and the options."""
        graph, order = self.values.graph.select(states), states.argsort()
        place = order[states[order].searchsorted(graph.states)][graph.pair_owner]
        kept = np.arange(len(place)) if self.valid is None else self._valid_places(graph.action)
        kept = kept[place[kept].argsort(kind="stable")]
        return place[kept], options_in(self.values, graph).take(kept)

    def _electorate(self, search: Search) -> Ballots:
        """The nearest voters' ballots.

        If nothing paid there, better states further off speak for other actions.
        """
        wanted = limit = NEIGHBOURS_ASKED if self.fade else VOTERS
        ballots = self.ballots(neighbours := search(limit), wanted)
        if ballots.voters < wanted and len(neighbours) == limit < NEIGHBOURS_ASKED:
            ballots = self.ballots(neighbours := search(limit := NEIGHBOURS_ASKED), wanted)
        bar = ballots.options.q.max(initial=-np.inf)
        if not neighbours or self._pays(bar) or bar >= self.values.q_range[1]:
            return ballots
        heard = (self.names[action] for action in ballots.options.action.tolist())
        unheard = set(self.names if self.valid is None else self.valid).difference(heard)
        if unheard and len(neighbours) == limit < NEIGHBOURS_ASKED:
            neighbours = search(limit := NEIGHBOURS_ASKED) or neighbours
        others, best, wider = Ranker(self.values, self.names, unheard), self.values.summary.best, iter(_WIDER)
        while unheard:
            better = [neighbour for neighbour in neighbours if best[neighbour.state] > bar]
            found = others.ballots(better, VOTERS, ballots.similarity[0] if ballots.voters else None)
            if found.voters:
                return ballots.followed_by(found)
            are_copies = neighbours[0].similarity - neighbours[-1].similarity < _COPIES_WITHIN
            if len(neighbours) < limit or not are_copies or not (limit := next(wider, 0)):
                break
            neighbours = search(limit) or neighbours
        return ballots

    def _vote(self, ballots: Ballots, *, cautious: bool = True) -> Tally:
        """The actions' scores by those ballots, from the options' scores if `cautious`, or else their Qs."""
        vote, options = Vote(ballots, self.fade), ballots.options
        total = vote.total(options.score if cautious else options.q)
        mean = total / vote.weight
        prior = mean[vote.weight >= MIN_WEIGHT_FOR_PRIOR].min(initial=0)
        tally = vote.tally(
            self.values, self.names, (total + PRIOR_WEIGHT * prior) / (vote.weight + PRIOR_WEIGHT)
        )
        crowds = np.flatnonzero((vote.voters >= _CROWD) & ~self._pays(vote.highest(options.q)))
        if not len(crowds):
            return tally
        return self._lifted(tally, self._pays(mean), tally, crowds[tally.score[crowds].argmax()])

    def _lifted(self, tally: Tally, which: Mask, over: Tally, place: int) -> Tally:
        least = clearly_above(
            over.score[place], over.mean_reward[place], tally.score, tally.mean_reward, self.values.scale
        )
        return tally._replace(score=np.where(which, np.maximum(tally.score, least), tally.score))

    def _is_poor(self, own: Tally) -> bool:
        """Whether a state's own record is so poor that untried actions may join it."""
        lowest, highest = self.values.q_range
        if not self._exceeds(highest, lowest):
            return False
        bar = 0 if self._has_both_signs else max(0, (lowest + highest) / 2)
        return not self._exceeds(own.value.max(), bar)

    def _with_borrowed(self, own: Tally, ballots: Ballots) -> Tally:
        """A state's poor record, with the untried actions that did better for its neighbours."""
        votes, order = self._vote(ballots, cautious=False), self._ranking(own).places()
        is_untried = ~arrays.among(votes.action, own.action)
        if self._has_both_signs:
            first = next(order)
            if ballots.weight[ballots.options.action == own.action[first]].sum() >= _CROWD / 2:
                pays = is_untried & self._pays(votes.value)
                return own.beside(self._lifted(votes, pays, own, first).only(pays))
            return own.beside(votes.only(is_untried & self._pays(votes.score)))
        best, values = max(order, key=own.value.item), np.append(own.value, votes.value)
        midpoint = (values.min() + values.max()) / 2
        if self._exceeds(own.value[best], midpoint):
            return own
        is_preferred = arrays.among(votes.action, self._preferred_to(own.action[best], ballots))
        return own.beside(votes.only(is_untried & is_preferred & ~self._exceeds(midpoint, votes.value)))

    def _exceeds(self, q: Any, bar: Any) -> Any:
        """Whether `q` is clearly above `bar`. A very close one counts as on it, so that solvers agree."""
        return q > bar + TOLERANCE * abs(bar) + FINEST * self.values.scale

    def _pays(self, q: Any) -> Any:
        return self._exceeds(q, 0)

    @property
    def _has_both_signs(self) -> bool:
        lowest, highest = self.values.q_range
        return bool(self._pays(highest) and not self._pays(lowest))

    def _preferred_to(self, action: int, ballots: Ballots) -> Ints:
        """The actions that did better than that one for some voter."""
        starts, options = arrays.runs_of(ballots.state), ballots.options
        its = arrays.reduce_runs(np.minimum, np.where(options.action == action, options.q, np.inf), starts)
        return np.asarray(options.action[self._exceeds(options.q, its[arrays.owners(starts)])])
