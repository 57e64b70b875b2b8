"""Trying the advice on episodes that took no part in it."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from graphmem import checks
from graphmem.analysis.excerpt import Excerpt, Material
from graphmem.episodes.updates import pages_of_nodes
from graphmem.errors import InvalidInputError
from graphmem.models import scores
from graphmem.models.chats.situation import Situation
from graphmem.models.choices import Choice, choice_of
from graphmem.models.model import Model
from graphmem.models.plain import ranker_for
from graphmem.models.ranker import Neighbour
from graphmem.models.steps import NO_EPISODE, Steps
from graphmem.models.success import RatingScale, rating_scale
from graphmem.pacing import give_way
from graphmem.records.question import Question
from graphmem.records.reports import Comparison, Estimate
from graphmem.replica.core import Core
from graphmem.replica.table import Table
from graphmem.values import arrays
from graphmem.values.arrays import Floats, Ints, Mask

FOLDS = 5
MIN_GROUPS = 10
_MIN_ON_EACH_SIDE = 5

# These bound the cost on a large log. Past the first, one fold holds enough episodes, or takes long enough.
_ONE_FOLD_PAST = 5000
_MOST_EPISODES = 400
_MOST_QUESTIONS = 2000

Learner = Callable[[Excerpt], Model]
# It ranks the actions for the question of a row.
Way = Callable[[Excerpt, Question, int], Sequence[Choice]]


class HeldOut(NamedTuple):
    """How many episodes were held out, and the figures on them, or `None` where nothing was measured."""

    episodes: int = 0
    agreement: Comparison | None = None
    separation: Comparison | None = None


class Answers(NamedTuple):
    """By row asked about: whether the advice was the action taken, and that action's value and reward."""

    agrees: Floats
    values: Floats
    rewards: Floats

    def where(self, wanted: Mask, others: "Answers") -> "Answers":
        """These answers at the `wanted` rows, and the `others` elsewhere."""
        return Answers(*(np.where(wanted, own, other) for own, other in zip(self, others, strict=True)))


def asking(learner: Learner) -> Way:
    """The way that asks the model which `learner` makes of a fold's log, just as an agent would."""
    learned = cache(learner)
    ranked = cache(lambda log, question: learned(log).rank(log, question))
    return lambda log, question, row: ranked(log, question)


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


class Trial:
    """Splits a log into folds by `groups`, and asks about some `scored` rows of each held-out episode.

    A log with too few groups of episodes has single steps held out. That is enough to choose a model, but
    not for a report.
    """

    def __init__(
        self,
        material: Material,
        groups: Ints,
        scored: Mask,
        on_round: Callable[[], None],
        scale: RatingScale | None = None,
    ) -> None:
        self._scale = scale
        steps, self.material, self.scored, self._on_round = material.steps, material, scored, on_round
        in_episodes = scored & (steps.episode != NO_EPISODE)
        self.has_episodes = len(arrays.distinct(groups[in_episodes])) >= MIN_GROUPS
        runs = steps.runs
        if not self.has_episodes:
            in_episodes, groups, runs = scored, np.arange(len(runs)), np.arange(len(runs))
        self._returns = np.bincount(runs, steps.log.reward * steps.counted).astype(float)[runs]
        folds = list(_folds(np.flatnonzero(in_episodes), runs, groups))
        most = max(_MOST_QUESTIONS // max(sum(len(episodes) for _, episodes in folds), 1), 1)
        asked = [[_spread(rows, most) for rows in episodes] for _, episodes in folds]
        self._folds = [
            _Fold(material.without(held_out), np.concatenate(rows))
            for (held_out, _), rows in zip(folds, asked, strict=True)
        ]
        self.logs = [fold.log for fold in self._folds]
        self._asked = [(fold, row) for fold in self._folds for row in fold.rows.tolist()]
        self.rows = np.array([row for _, row in self._asked], np.int64)
        self.is_new = np.array([fold.is_new(row) for fold, row in self._asked], bool)
        self._starts = arrays.starts_of(np.array([len(rows) for fold in asked for rows in fold], np.int64))
        self._groups = groups[self.rows[self._starts[:-1]]]

    def answers(self, way: Way, wanted: Mask | None = None) -> Answers:
        """Ask the held-out questions in that way. Zeros stand for the answers that are not `wanted`."""
        found = np.zeros((len(self.rows), len(Answers._fields)))
        for place, (fold, row) in enumerate(self._asked):
            if wanted is None or wanted[place]:
                give_way()
                found[place] = fold.answer(row, way(fold.log, fold.question(row), row))
        self._on_round()
        return Answers(*found.T)

    def agreement(self, answers: Answers) -> Estimate:
        """The share of the better episodes' steps at which the advice was the action taken."""
        hits, better = arrays.sums(answers.agrees, self._starts), self._is_better
        return scores.share(hits[better], np.diff(self._starts)[better] * 1.0, self._groups[better])

    def separation(self, answers: Answers) -> Estimate | None:
        """The chance that values rate a better episode above a worse one, or `None` with too few of each."""
        better = self._is_better
        if min(better.sum(), (~better).sum()) < _MIN_ON_EACH_SIDE:
            return None
        ratings = arrays.sums(answers.values, self._starts) / np.diff(self._starts)
        # A solver's last digits must not break ties.
        return scores.separation(np.round(ratings / (np.abs(ratings).max() or 1), 5), better, self._groups)

    def reward_error(self, answers: Answers | None) -> float:
        """The mean squared error of the expected rewards, or with no answers that of each action's mean."""
        expected = (answers or self.answers(lambda log, question, row: [])).rewards
        return float(np.mean((expected - self.material.steps.log.reward[self.rows]) ** 2))

    def held_out(self, answers: Answers) -> HeldOut:
        """The figures for a report, beside two baselines."""
        if not self.has_episodes:
            return HeldOut()
        found = np.array([fold.baselines(row, self._returns) for fold, row in self._asked], float).T
        is_commonest, is_copied, copied_return = found
        every = answers, answers._replace(agrees=is_commonest, values=is_commonest)
        compared = [*every, answers._replace(agrees=is_copied, values=copied_return)]
        separations = [estimate for each in compared if (estimate := self.separation(each))]
        return HeldOut(
            len(self._groups),
            _compared(*map(self.agreement, compared)),
            _compared(*separations) if separations else None,
        )

    @cached_property
    def _is_better(self) -> Mask:
        """Which held-out episodes succeeded, by the chats' scale or the policy's setting.

        With neither, or where that does not tell them apart, it gives the half with the higher returns.
        """
        returns, success = self._returns[self.rows[self._starts[:-1]]], self.material.steps.settings.success
        if self.has_episodes and (self._scale or success is not None):
            succeeded = (self._scale or rating_scale(returns, success)).succeeded(returns)
            if succeeded.any() and not succeeded.all():
                return succeeded
        return scores.better_half(returns)


def _folds(rows: Ints, runs: Ints, groups: Ints) -> Iterator[tuple[Mask, list[Ints]]]:
    """The rows that each fold holds out, and those of each episode that it scores."""
    draw = np.random.default_rng(0)
    drawn = draw.permutation(arrays.distinct(groups[rows]))
    if len(drawn) < MIN_GROUPS:
        return
    folds = 1 if len(rows) > _ONE_FOLD_PAST else FOLDS
    for fold in range(folds):
        held_out = np.isin(groups, drawn[fold::FOLDS][:_MOST_EPISODES])
        some = rows[held_out[rows]]
        some = some[np.argsort(runs[some], kind="stable")]
        episodes = sorted(np.split(some, arrays.runs_of(runs[some])[1:-1]), key=lambda rows: rows[0])
        yield held_out, [episodes[at] for at in draw.permutation(len(episodes))[: _MOST_EPISODES // folds]]


def _spread(rows: Ints, most: int) -> Ints:
    """At most so many of the rows, evenly spaced."""
    return np.asarray(rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)])


class _Fold:
    """The log without some rows, to be asked about `rows` of those."""

    def __init__(self, material: Material, rows: Ints) -> None:
        steps, values = material.steps, material.snapshot.values
        self.rows, self.log, self._steps = rows, Excerpt(material, steps.log.state[rows]), steps
        self._names, taken = self.log.names.action_names, steps.log.action[steps.counted]
        self._commonest = [self._names[action] for action, _ in Counter(taken.tolist()).most_common()]
        self._usual_q = float(values.q(values.graph.whole).mean())
        rewards, size = steps.log.reward[steps.counted], len(self._names)
        counts = np.bincount(taken, minlength=size).astype(float)
        self._usual_rewards = arrays.ratio(
            np.bincount(taken, rewards, size).astype(float), counts, rewards.mean()
        )
        self._recipes: dict[Question, tuple[str | None, int | None]] = {}
        self._question = cache(partial(_question, self.log.names))

    def question(self, row: int) -> Question:
        return self._question(int(self._steps.log.state[row]), int(self._steps.offer[row]))

    def is_new(self, row: int) -> bool:
        """Whether the rest of the log never acted in the row's state."""
        return not self.log.values().acted_in(int(self._steps.log.state[row]))

    def answer(self, row: int, ranked: Sequence[Choice]) -> tuple[bool, float, float]:
        """Whether the row's action was ranked first, with its value and its expected reward.

        An action that is not ranked gets the value of the last that is, and its own mean reward.
        """
        action = self._steps.log.action[row]
        if taken := choice_of(ranked, self._names[action]):
            return taken is ranked[0], taken.value, taken.mean_reward
        return False, ranked[-1].value if ranked else self._usual_q, self._usual_rewards[action]

    def baselines(self, row: int, returns: Floats) -> tuple[bool, bool, float]:
        """Whether its action is the commonest, and the nearest state's; and what that state's episode got."""
        steps, question = self._steps, self.question(row)
        if question not in self._recipes:
            give_way()
            self._recipes[question] = self._follow_recipes(question, row)
        commonest, copied = self._recipes[question]
        is_commonest = commonest == self._names[steps.log.action[row]]
        if copied is None:
            return is_commonest, False, returns[steps.counted].mean()
        return is_commonest, steps.log.action[copied] == steps.log.action[row], returns[copied]

    def _follow_recipes(self, question: Question, row: int) -> tuple[str | None, int | None]:
        """The baselines' answers: the commonest valid action, and the nearest row that took a valid one."""
        valid, is_turn = question.valid_actions, self.log.snapshot.revision.turns[row]
        return (
            next((action for action in self._commonest if valid is None or action in valid), None),
            self._nearest_turn(question) if is_turn else self._nearest_step(question, row),
        )

    def _nearest_step(self, question: Question, row: int) -> int | None:
        """The latest row with a valid action, of the state whose vector is nearest to that row's."""
        log, state = self.log, int(self._steps.log.state[row])
        own = [Neighbour(state, 1.0)] * log.values().acted_in(state)
        copied = ranker_for(log, question).ballots(own + log.nearby.of(state), 1)
        return int(copied.options.rows.max()) if copied.voters else None

    def _nearest_turn(self, question: Question) -> int | None:
        """The latest turn with a valid action, of those whose state's words are nearest to the question's."""
        if (chats := self.log.chats()) is None:
            return None
        valid, likeness = question.valid_actions, chats.likeness(Situation.of_text(question.text or ""))
        is_allowed = likeness.searched.of(chats.ratings.turns)
        if valid is not None:
            is_valid = np.array([name in valid for name in self._names])
            is_allowed = is_allowed & is_valid[likeness.searched.of(self._steps.log.action)]
        if not is_allowed.any():
            return None
        totals = np.where(is_allowed, likeness.totals, -np.inf)
        return int(likeness.searched.rows(np.flatnonzero(totals >= totals.max() - 1e-9))[-1])


def _question(table: Table, state: int, offer: int) -> Question:
    valid = json.loads(table.offers.items[offer] or "null")
    return Question(table.text(state), state_key=table.key(state), valid_actions=valid)


def _compared(graphmem: Estimate, commonest_action: Estimate, nearest_state: Estimate) -> Comparison:
    return Comparison(graphmem=graphmem, commonest_action=commonest_action, nearest_state=nearest_state)
