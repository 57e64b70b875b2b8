"""The choice of an episode's next action, by the values from its start and the counts as they are now."""

import json
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphmem.models.choices import TIE, Choice
from graphmem.models.plain import PLAIN
from graphmem.models.ranker import Ranker
from graphmem.records.question import Question, state_id_of
from graphmem.replica.core import Core
from graphmem.replica.narrowing import narrowed
from graphmem.replica.replica import Replica
from graphmem.replica.snapshot import Snapshot
from graphmem.replica.stored_log import StoredLog
from graphmem.timers import timed
from graphmem.values import arrays, exploration
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values
from graphmem.values.exploration import Record
from graphmem.values.graph import END
from graphmem.values.wary import wary

_NEVER_TRIED = 2**31


class _Situation(NamedTuple):
    """All that one choice of an action rests on."""

    log: StoredLog
    question: Question
    records: dict[str, Record]
    taken: Counter[str]  # In this episode, in any state.
    draw: random.Random
    explores: bool


class Actor:
    """Chooses the actions of one episode. It keeps a snapshot, so that no step waits for a backup.

    `analysed` gives a new snapshot back, or a later one if an analysis was due.
    """

    def __init__(
        self, core: Core, policy: str, episode: str, analysed: Callable[[Snapshot], Snapshot]
    ) -> None:
        self._core, self._policy, self._episode, self._analysed = core, policy, episode, analysed
        self._snapshot: Snapshot | None = None

    def act(self, question: Question, *, explore: bool, epsilon: float, seed: int | None) -> str | None:
        """The action to take, or `None` if there is none to choose.

        With chance `epsilon` it is a random valid one. Otherwise, with `explore`, untried actions come first.
        """
        with self._core.view(self._policy) as view:
            records, taken = self._records(view, question)
            snapshot = self._usable_snapshot(view, question, records)
            if question.valid_actions is None and (explore or epsilon):
                tried = arrays.distinct(snapshot.values.graph.whole.action).tolist()
                question = replace(question, valid_actions=[view.table.actions.items[a] for a in tried])
        snapshot = self._snapshot = snapshot if snapshot is self._snapshot else self._analysed(snapshot)
        log = narrowed(StoredLog(self._core, snapshot), question)
        if log.barriers and question.valid_actions is not None:
            barred = log.closed(question)[0].union(log.within_bans(question).avoid or ())
            question = replace(question, valid_actions=set(question.valid_actions) - barred)
        if question.valid_actions == ():
            return None
        # One seed serves a whole run: the draw differs from step to step, and is the same on any store.
        visits = sum(record.tries for record in records.values())
        place = f"{state_id_of(question, '')} {visits} {taken.total()}"
        draw, valid = (
            random.Random(None if seed is None else f"{seed} {place}"),
            [*(question.valid_actions or ())],
        )
        situation = _Situation(log, question, records, taken, draw, explore)
        if valid and epsilon and draw.random() < epsilon:
            return draw.choice(valid)
        if valid and explore:
            return self._explore(situation, valid)
        if advised := situation.log.rank(question):
            return _guarded(situation, [choice.action for choice in advised], advised)
        return draw.choice(valid) if valid and epsilon else None

    def _records(self, view: Replica, question: Question) -> tuple[dict[str, Record], Counter[str]]:
        """The state's record for each action tried, and how often this episode took each action anywhere."""
        table = view.table
        state = table.states.numbers.get(state_id_of(question, self._policy), END)
        number = table.episodes.numbers.get(self._episode)
        own = table.rows.where("episode", np.array([] if number is None else [number], np.int64))
        own, rows = own[table.rows["live"][own]], table.rows_of(np.array([state]))
        in_episode = arrays.among(rows, own)
        repeats = Counter(table.rows["action"][rows[in_episode]].tolist())
        rows = rows[table.counted(view.settings.finished_only, rows) | in_episode]
        graph = view.graph_of(rows)
        columns = graph.action, graph.count, graph.mean_reward, graph.varied
        records = {
            table.actions.items[action]: Record(tries, repeats[action], mean_reward, varied)
            for action, tries, mean_reward, varied in zip(
                *(column.tolist() for column in columns), strict=True
            )
        }
        return records, Counter(table.actions.items[a] for a in table.rows["action"][own].tolist())

    def _usable_snapshot(self, view: Replica, question: Question, records: dict[str, Record]) -> Snapshot:
        """The last snapshot, or a new one if that is out of date.

        It is after an erasure, an analysis, a new setting or rule, or if it lacks an action tried here.
        """
        last = self._snapshot
        if (
            last
            and last.head
            and view.head
            and last.table is view.table
            and last.head.settings == view.head.settings
        ):
            state = last.known(question)
            valued = 0 if state is None else len(last.values.graph.select(np.array([state])).action)
            is_same = (last.head.removals, last.head.analyzed) == (view.head.removals, view.head.analyzed)
            if is_same and valued >= len(records):
                return last
        return view.snapshot()

    def _offers(self) -> Ints:
        """For each live row, its state and the number of its offer, as `state << 32 | offer`."""
        with self._core.view(self._policy) as view:
            rows = view.table.rows
            is_same = self._snapshot is not None and view.table is self._snapshot.table
            return np.asarray((rows["state"] << 32 | rows["offer"])[rows["live"] & is_same])

    def _explore(self, situation: _Situation, valid: list[str]) -> str:
        """An untried action, or else one that is short of tries, or else the one with the best hopes."""
        log, question, records, _, draw, _ = situation
        if untried := [action for action in valid if action not in records]:
            voted = _voted(situation, untried)
            new_to_all = [action for action in untried if action not in voted]
            return draw.choice(new_to_all) if new_to_all else voted[0]

        snapshot, tries = log.snapshot, {action: records[action].tries for action in valid}
        chance = any(record.varied for record in records.values()) or bool(
            snapshot.values.graph.whole.varied.any()
        )
        if due := exploration.short_of_tries(tries, sum(record.tries for record in records.values()), chance):
            return draw.choice(due)

        scores = dict.fromkeys(valid, -np.inf)
        if (state := snapshot.known(question)) is not None:
            graph = snapshot.values.graph.select(np.array([state]))
            optimistic = snapshot.derived("optimistic", lambda: _optimistic(snapshot, self._offers()))
            hoped = optimistic.q(graph) + snapshot.values.exploring_bonus(graph)
            names = (snapshot.table.actions.items[action] for action in graph.action.tolist())
            scores |= dict(zip(names, hoped.tolist(), strict=True))
        tied = max(scores[action] for action in valid) - TIE * (snapshot.values.scale or 1)
        return _guarded(
            situation, sorted(valid, key=lambda action: (-min(scores[action], tied), tries[action]))
        )


def _optimistic(snapshot: Snapshot, offers: Ints) -> Values:
    """Values that hope the best of untried actions. `offers` is what `Actor._offers` gives."""
    table, offered = snapshot.table, []
    actions_of: dict[int, list[int]] = {}
    for packed in arrays.distinct(offers).tolist():
        state, offer = divmod(packed, 1 << 32)
        if offer not in actions_of:
            names = json.loads(table.offers.items[offer] or "[]")
            actions_of[offer] = [table.actions.numbers.get(name, _NEVER_TRIED) for name in names]
        if snapshot.values.acted_in(state):
            offered += [state << 32 | action for action in actions_of[offer]]
    with timed("backup"):
        return exploration.optimistic_values(snapshot.values, np.array(offered, np.int64))


def _voted(situation: _Situation, actions: list[str]) -> list[str]:
    """Those of the actions that similar states tried, best first."""
    question = replace(situation.question, valid_actions=actions)
    return [choice.action for choice in PLAIN.borrowed(situation.log, question)]


def _guarded(situation: _Situation, preferred: list[str], advised: Sequence[Choice] = ()) -> str:
    """The first of the `preferred` actions, unless the episode would only go round in a loop with it."""
    log, question, records, *_ = situation
    choices = {choice.action: choice for choice in advised}
    first = records.get(preferred[0])
    is_repeat = first and first.in_episode and not first.varied
    if not is_repeat and not _is_spent(situation, preferred[0], choices):
        return preferred[0]
    state = log.known(question)
    own = [] if state is None else Ranker(wary(log.values()), log.names.action_names, None).own(state)
    if others := [action for action in question.valid_actions or () if action not in preferred]:
        borrowed = log.rank(replace(question, valid_actions=others), as_new=True)
        choices |= {choice.action: choice for choice in borrowed}
        preferred = list(dict.fromkeys(preferred + [choice.action for choice in borrowed] + others))
    preferred = [action for action in preferred if not _is_spent(situation, action, choices)] or preferred
    q = {choice.action: choice.value for choice in own}
    return exploration.guard_loop(preferred, records, q, log.settings.discount)


def _is_futile(situation: _Situation, action: str) -> bool | None:
    """Under merits, whether the whole log shows that the action seldom helps. `None` if it shows neither.

    Such an episode searches states that nobody knows, where an action that has not helped yet proves nothing.
    """
    log, number = situation.log, situation.log.names.actions.numbers.get(action)
    if "merits" not in log.model.verdicts or number is None:
        return None
    shares, state = (
        log.derived("helpfulness", lambda: exploration.helpfulness(log.values())),
        log.known(situation.question),
    )
    if number >= len(shares) or np.isnan(shares[number]):
        return None
    is_proven = state is not None and exploration.has_helped(log.values(), np.array([state]), number)
    return bool(shares[number] < exploration.FUTILE and not is_proven)


def _is_spent(situation: _Situation, action: str, choices: dict[str, Choice]) -> bool:
    """Whether this episode has tried it enough, and it never helped in the states that speak for it.

    A retry may go round several states, or change the text each time, so its tries anywhere count.
    """
    log, question, records, taken, _, explores = situation
    if not explores and (is_futile := _is_futile(situation, action)) is not None:
        return is_futile
    # Until an explorer finds the first reward nothing has helped, and chance needs its retries.
    if taken[action] < exploration.PATIENCE or (explores and action in records and records[action].varied):
        return False
    choice, state = choices.get(action), log.known(question)
    voters = list(choice.voters) if choice else [state] * (action in records and state is not None)
    is_first_here = voters == [state] and not (action in records and records[action].in_episode)
    if not voters or is_first_here:
        return False
    chart = log.model.chart(log, None)
    nodes = arrays.distinct(chart.nodes(np.array(voters)))
    return not exploration.has_helped(chart.values, nodes, log.names.actions.numbers[action])
