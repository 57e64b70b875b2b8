"""Trying the advice on episodes that took no part in it."""

import functools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphmem import checks
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.table import NO_EPISODE, Table
from graphmem.engine.write.rewriting import pages_of_nodes
from graphmem.errors import InvalidInputError
from graphmem.learning import scoring
from graphmem.learning.generalizing.action_names import ActionNames
from graphmem.learning.generalizing.fitting import Geometry, fit, is_large_enough
from graphmem.learning.generalizing.generalizer import priors
from graphmem.learning.generalizing.lens import Scope
from graphmem.learning.generalizing.model import Generalization
from graphmem.learning.nearby import Nearby, nearest
from graphmem.learning.ranking import NEIGHBOURS_ASKED, Choice, Neighbour, Ranker
from graphmem.learning.steps import Steps
from graphmem.reports import Comparison, Estimate
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask
from graphmem.values.backup import Values

FOLDS = 5
MIN_GROUPS = 10
_MIN_ON_EACH_SIDE = 5

# These bound the cost on a large log. Past the first, one fold holds enough episodes, or takes long enough.
_ONE_FOLD_PAST = 5000
_MOST_EPISODES = 400
_MOST_QUESTIONS = 2000


class HeldOut(NamedTuple):
    episodes: int = 0
    agreement: Comparison | None = None
    separation: Comparison | None = None


class _Answer(NamedTuple):
    """For graphmem, the commonest action and the nearest state: whether it agrees, and its rating."""

    agrees: tuple[bool, bool, bool]
    ratings: tuple[float, float, float]


def groups_of(core: Core, policy: str, steps: Steps, key: str | None) -> Ints:
    """For each row, the first row of its group: its episode, joined with any that share its `key` item."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ties: list[tuple[int, object]] = [
        (row, episode) for row, episode in enumerate(steps.episode.tolist()) if episode != NO_EPISODE
    ]
    if key is not None and len(steps.position):
        row_at, untied = {position: row for row, position in enumerate(steps.position.tolist())}, len(ties)
        for page in pages_of_nodes(core, policy):
            for node in page:
                if node.position in row_at and key in (context := json.loads(node.context)):
                    ties.append((row_at[node.position], json.dumps(context[key], sort_keys=True)))
        if len(ties) == untied:
            raise InvalidInputError(
                f"No step has {checks.quoted(key)} in its context. Name an item that the steps have.",
                field="group_by",
            )
    first: dict[object, int] = {}
    links = np.array([(row, first.setdefault(to, row)) for row, to in ties if steps.counted[row]], np.int64)
    rows, firsts = links.reshape(-1, 2).T
    if not len(steps.position):
        return rows
    joined = coo_array((np.ones(len(rows)), (rows, firsts)), shape=(len(steps.position),) * 2)
    labels = connected_components(joined, directed=False)[1]
    return np.asarray(np.unique(labels, return_index=True)[1][labels])


@dataclass(frozen=True, kw_only=True)
class Trial:
    core: Core
    policy: str
    table: Table
    steps: Steps
    groups: Ints
    geometry: Geometry
    lists: Callable[[], Nearby]

    def run(self, progress: Callable[[float], None]) -> HeldOut:
        folds = list(self._folds())
        episodes = [rows for _, of_fold in folds for rows in of_fold]
        if not episodes:
            return HeldOut()
        most = max(_MOST_QUESTIONS // len(episodes), 1)
        answers: list[list[_Answer]] = []
        for done, (held_out, of_fold) in enumerate(folds):
            asked = [
                rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)] for rows in of_fold
            ]
            answer = _Fold(self, held_out, np.concatenate(asked)).answer
            answers += [[answer(row) for row in rows.tolist()] for rows in asked]
            progress((done + 1) / len(folds))
        firsts = np.array([rows[0] for rows in episodes])
        return _figures(answers, self.returns[firsts], self.groups[firsts])

    @functools.cached_property
    def returns(self) -> Floats:
        """By row, its episode's undiscounted return, or its own reward if it has no episode."""
        episode, reward = self.steps.episode, self.steps.log.reward * self.steps.counted
        return np.where(episode == NO_EPISODE, reward, np.bincount(episode, reward)[episode])

    def _folds(self) -> Iterator[tuple[Mask, list[Ints]]]:
        """The rows that each fold holds out, and those of each episode that it scores."""
        steps = self.steps
        rows = np.flatnonzero(steps.counted & (steps.episode != NO_EPISODE))
        draw = np.random.default_rng(0)
        groups = draw.permutation(arrays.distinct(self.groups[rows]))
        if len(groups) < MIN_GROUPS:
            return
        rows = rows[np.argsort(steps.episode[rows], kind="stable")]
        episodes = sorted(np.split(rows, arrays.runs_of(steps.episode[rows])[1:-1]), key=lambda rows: rows[0])
        folds = 1 if len(rows) > _ONE_FOLD_PAST else FOLDS
        for fold in range(folds):
            held_out = np.isin(self.groups, groups[fold::FOLDS][:_MOST_EPISODES])
            of_fold = [rows for rows in episodes if held_out[rows[0]]]
            yield (
                held_out,
                [of_fold[place] for place in draw.permutation(len(of_fold))[: _MOST_EPISODES // folds]],
            )


class _Fold:
    """The advice as it would be without some rows, for questions about the states of the `asked` ones."""

    def __init__(self, trial: Trial, held_out: Mask, asked: Ints) -> None:
        self._trial, self._names = trial, trial.table.actions.items
        steps, geometry = trial.steps, trial.geometry
        self._values = steps.values(without=held_out)
        self._generalization = self._generalized(self._values)
        kept = np.flatnonzero(steps.counted & ~held_out)
        self._commonest = [self._names[a] for a, _ in Counter(steps.log.action[kept].tolist()).most_common()]
        self._usual_return = float(trial.returns[kept].mean())
        self._usual_q = float(self._values.q(self._values.graph.whole).mean())
        states = geometry.states[np.isin(geometry.states, steps.log.state[asked])]
        lists = nearest(
            geometry.vectors, Nearby.empty(states, NEIGHBOURS_ASKED), geometry.acted_in(self._values)
        )
        self._lists, self._place = lists, {state: place for place, state in enumerate(states.tolist())}
        self._asked: dict[tuple[int, int], tuple[list[Choice], str | None, int | None]] = {}

    def answer(self, row: int) -> _Answer:
        steps = self._trial.steps
        question, taken = (
            (int(steps.log.state[row]), int(steps.offer[row])),
            self._names[steps.log.action[row]],
        )
        if question not in self._asked:
            self._asked[question] = self._ask(*question)
        ranked, commonest, copied = self._asked[question]
        # An action that there is no advice on is rated as the state's last.
        value = next(
            (c.value for c in ranked if c.action == taken), ranked[-1].value if ranked else self._usual_q
        )
        is_copied = copied is not None and steps.log.action[copied] == steps.log.action[row]
        return _Answer(
            (bool(ranked) and ranked[0].action == taken, commonest == taken, is_copied),
            (
                value,
                commonest == taken,
                self._usual_return if copied is None else self._trial.returns[copied],
            ),
        )

    def _ask(self, state: int, offer: int) -> tuple[list[Choice], str | None, int | None]:
        """The advice, the commonest valid action, and the nearest state's latest row with a valid action."""
        offered = self._trial.table.offers.items[offer]
        valid = set(json.loads(offered)) if offered else None
        plain, known = Ranker(self._values, self._names, valid), self._values.acted_in(state)
        ranker = self._generalization.generalizer(plain) if self._generalization else plain
        near = self._neighbours(state)
        similar = [
            neighbour for neighbour in near if neighbour.similarity >= self._trial.geometry.min_similarity
        ]
        if self._generalization and (scope := self._generalization.scope) and near:
            geometry = self._trial.geometry
            similar = scope.neighbours(
                geometry.vectors[state], scope.states != state, geometry.min_similarity
            )
        copied = plain.voters([Neighbour(state, 1.0)] * known + near, 1)
        return (
            ranker.rank(state if known else None, lambda: similar),
            next((action for action in self._commonest if valid is None or action in valid), None),
            max(option.rows[0] for option in copied[0].options) if copied else None,
        )

    def _neighbours(self, state: int) -> list[Neighbour]:
        if (place := self._place.get(state)) is None:
            return []
        near, similarity = self._lists.near[place], self._lists.similarity[place]
        order = np.argsort(-similarity, kind="stable")[: np.count_nonzero(near)]
        return list(map(Neighbour, near[order].tolist(), similarity[order].tolist()))

    def _generalized(self, values: Values) -> Generalization | None:
        trial = self._trial
        if not (trial.steps.settings.generalize and is_large_enough(values)):
            return None
        stitched, verdicts, _, lens = fit(values, trial.geometry, trial.lists)
        found = priors(stitched, self._names)
        names = ActionNames(trial.core, trial.policy, found, trial.geometry.min_similarity)
        states = trial.geometry.acted_in(values)
        scope = lens and Scope.of(lens, states, np.arange(len(states)), trial.geometry.vectors[states])
        return Generalization(stitched, verdicts, found, names, scope)


def _figures(answers: list[list[_Answer]], returns: Floats, groups: Ints) -> HeldOut:
    """Each argument has an item for each episode."""
    better = scoring.better_half(returns)
    hits = np.array([np.sum([answer.agrees for answer in episode], axis=0) for episode in answers])[better]
    ratings = np.array([np.mean([answer.ratings for answer in episode], axis=0) for episode in answers])
    trials = np.array([len(episode) for episode in answers], float)[better]
    agreement = _compared(*(scoring.share(column, trials, groups[better]) for column in hits.T))
    if min(better.sum(), (~better).sum()) < _MIN_ON_EACH_SIDE:
        return HeldOut(len(answers), agreement)
    separation = _compared(*(scoring.separation(_rounded(column), better, groups) for column in ratings.T))
    return HeldOut(len(answers), agreement, separation)


def _compared(graphmem: Estimate, commonest_action: Estimate, nearest_state: Estimate) -> Comparison:
    return Comparison(graphmem=graphmem, commonest_action=commonest_action, nearest_state=nearest_state)


def _rounded(ratings: Floats) -> Floats:
    """A solver's last digits must not break ties."""
    return np.asarray(np.round(ratings / (np.abs(ratings).max() or 1), 5), float)
