"""Trying the advice on episodes that took no part in it."""

import functools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphmem import checks
from graphmem.engine.analysis.excerpt import Excerpt, Material
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.table import NO_EPISODE
from graphmem.engine.write.rewriting import pages_of_nodes
from graphmem.errors import InvalidInputError
from graphmem.learning import scoring
from graphmem.learning.model import Learner
from graphmem.learning.plain import ranker_for
from graphmem.learning.ranking import Choice, Neighbour
from graphmem.learning.steps import Steps
from graphmem.question import Question
from graphmem.reports import Comparison, Estimate
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

FOLDS = 5
MIN_GROUPS = 10
_MIN_ON_EACH_SIDE = 5

# These bound the cost on a large log. Past the first, one fold holds enough episodes, or takes long enough.
_ONE_FOLD_PAST = 5000
_MOST_EPISODES = 400
_MOST_QUESTIONS = 2000


# It ranks the actions for the question of a row.
Way = Callable[[Excerpt, Question, int], list[Choice]]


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
    """Only episodes with `scored` rows are asked about."""

    material: Material
    learner: Learner
    groups: Ints
    scored: Mask

    def run(self, progress: Callable[[float], None]) -> HeldOut:
        return self.run_each([None], progress)[0]

    def run_each(self, ways: Sequence[Way | None], progress: Callable[[float], None]) -> list[HeldOut]:
        """On the same folds. `None` is the learned model's own ranking."""
        folds = list(self._folds())
        episodes = [rows for _, of_fold in folds for rows in of_fold]
        if not episodes:
            return [HeldOut()] * len(ways)
        most = max(_MOST_QUESTIONS // len(episodes), 1)
        answers: list[list[list[_Answer]]] = [[] for _ in ways]
        for done, (held_out, of_fold) in enumerate(folds):
            asked = [
                rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)] for rows in of_fold
            ]
            answer = _Fold(self, held_out, np.concatenate(asked)).answer
            for rows in asked:
                for way, of_way in zip(ways, answers, strict=True):
                    of_way.append([answer(row, way) for row in rows.tolist()])
            progress((done + 1) / len(folds))
        firsts = np.array([rows[0] for rows in episodes])
        return [_figures(of_way, self.returns[firsts], self.groups[firsts]) for of_way in answers]

    @functools.cached_property
    def returns(self) -> Floats:
        """By row, its episode's undiscounted return, or its own reward if it has no episode."""
        steps = self.material.steps
        episode, reward = steps.episode, steps.log.reward * steps.counted
        return np.where(episode == NO_EPISODE, reward, np.bincount(episode, reward)[episode])

    def _folds(self) -> Iterator[tuple[Mask, list[Ints]]]:
        """The rows that each fold holds out, and those of each episode that it scores."""
        steps = self.material.steps
        rows = np.flatnonzero(self.scored & (steps.episode != NO_EPISODE))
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
        self._trial, self._names = trial, trial.material.snapshot.table.action_names
        material = trial.material.without(held_out)
        steps, values = material.steps, material.snapshot.values
        self._log = Excerpt(material, steps.log.state[asked])
        if steps.settings.generalize:
            self._log.learn(trial.learner)
        kept = np.flatnonzero(steps.counted)
        self._commonest = [self._names[a] for a, _ in Counter(steps.log.action[kept].tolist()).most_common()]
        self._usual_return = float(trial.returns[kept].mean())
        self._usual_q = float(values.q(values.graph.whole).mean())
        self._asked: dict[tuple[int, int], tuple[Question, str | None, int | None]] = {}
        self._ranked = functools.cache(self._log.rank)

    def answer(self, row: int, way: Way | None) -> _Answer:
        steps = self._trial.material.steps
        place, taken = (int(steps.log.state[row]), int(steps.offer[row])), self._names[steps.log.action[row]]
        if place not in self._asked:
            self._asked[place] = self._ask(*place)
        question, commonest, copied = self._asked[place]
        ranked = way(self._log, question, row) if way else self._ranked(question)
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

    def _ask(self, state: int, offer: int) -> tuple[Question, str | None, int | None]:
        """The question, the commonest valid action, and the nearest state's latest row with a valid one."""
        log, table = self._log, self._log.snapshot.table
        valid = json.loads(table.offers.items[offer] or "null")
        question = Question(table.text(state), state_key=table.key(state), valid_actions=valid)
        own = [Neighbour(state, 1.0)] * log.values().acted_in(state)
        copied = ranker_for(log, question).voters(own + log.nearest_to(state), 1)
        return (
            question,
            next((action for action in self._commonest if valid is None or action in valid), None),
            max(option.rows[0] for option in copied[0].options) if copied else None,
        )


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
