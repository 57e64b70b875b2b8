"""The log as one question sees it: only the steps `where` it asks, its project's first, and its barriers."""

from dataclasses import replace
from functools import partial

import numpy as np

from graphmem.errors import InvalidInputError
from graphmem.models.index import Changed, Index, Rows
from graphmem.models.model import recorded_state
from graphmem.models.rule_scopes import messages_of
from graphmem.records.question import Question, chat_of
from graphmem.records.steps import PolicySettings
from graphmem.replica.context_index import ContextIndex
from graphmem.replica.rules_in_force import Bans
from graphmem.replica.snapshot import Selection, Snapshot
from graphmem.replica.state_finder import states_near
from graphmem.replica.stored_log import StoredLog
from graphmem.store.context_items import Items
from graphmem.timers import timed
from graphmem.values import arrays, wary
from graphmem.values.arrays import Ints
from graphmem.values.backup import Values, back_up
from graphmem.values.barriers import Barriers
from graphmem.values.graph import build_graph
from graphmem.values.lookahead import nothing_ahead

_CARRIED = 4
_MOST_SOUGHT = 500
# The digests of a question's `where` items, and of its project if it names one.
_Key = tuple[frozenset[int], frozenset[int]]


class _Latest(Index):
    """The values of the last few selections, each with its revision, from which later ones are updated."""

    def __init__(self) -> None:
        self.values: dict[_Key, tuple[int, PolicySettings, Values]] = {}

    def update(self, rows: Rows, changed: Changed) -> None:
        """Each catches up when it is next asked for."""

    @property
    def nbytes(self) -> int:
        return sum(wary.nbytes(values) for *_, values in self.values.values())


def narrowed(log: StoredLog, question: Question, *, obeys_bans: bool = True) -> StoredLog:
    """The log for that question. A revision keeps its last few, so a repeated question costs little."""
    whole, key = log, None
    project = None if chat_of(question) or not question.context else log.project(question)
    if question.where or project is not None:
        name = log.settings.project_key
        own = {} if project is None or not question.context else {name: question.context[name]}
        key = frozenset(Items(question.where or {}).all_digests()), frozenset(Items(own).all_digests())
        log = whole.of(whole.snapshot.view(key, partial(_selected, whole, key)) or whole.snapshot)
    bans = Bans.of(log.snapshot.head, question.context) if obeys_bans else None
    if bans and messages_of(log, question) is not None:
        bans = bans.of_chat(log, question)
    if question.avoid or question.avoid_states or bans:
        barring = key, frozenset(question.avoid or ()), frozenset(question.avoid_states or ()), bans
        log = log.of(whole.snapshot.view(barring, partial(_barred, log, question, bans)) or log.snapshot)
    return log


def _selected(log: StoredLog, key: _Key) -> Snapshot | None:
    """The snapshot with only those steps, and the project's favoured. `None` if that changes nothing."""
    snapshot, (where, project) = log.snapshot, key
    live = snapshot.revision.live
    with log.index(ContextIndex) as index:
        counted, favoured = (index.having(digests, len(live)) for digests in key)
    if not where and (favoured[live].all() or not (favoured & live & ~snapshot.revision.turns).any()):
        return None
    selected = replace(snapshot, selection=Selection(counted, favoured if project else None))
    return replace(selected, values=_values(log.of(selected), key))


def _values(log: StoredLog, key: _Key) -> Values:
    """The values of a selection's steps. Those of `log` itself are still the whole policy's."""
    head, settings, size = log.snapshot.head, log.settings, len(log.snapshot.values.ahead)
    with log.index(_Latest) as latest, timed("backup"):
        revision, earlier_settings, values = latest.values.get(key, (-1, None, None))
        if values and head and revision <= head.revision and earlier_settings == settings:
            states = log.touched_since(revision)
            rows, steps = log.steps_of(states)
            values = wary.updated(values, states, build_graph(steps, rows, settings.half_life), size)
        else:
            every = log.steps()
            graph = build_graph(every.log, np.flatnonzero(every.counted), settings.half_life)
            values = back_up(graph, nothing_ahead(size), settings.discount, start=log.snapshot.values.ahead)
        if head and revision <= head.revision:
            others = [each for each in latest.values.items() if each[0] != key][1 - _CARRIED :]
            latest.values = dict([*others, (key, (head.revision, settings, values))])
    return values


def _barred(log: StoredLog, question: Question, bans: Bans | None) -> Snapshot:
    numbers = log.names.actions.numbers
    avoided = {*(question.avoid or ()), *(bans.everywhere() if bans else ())}
    actions = np.array(sorted(numbers[action] for action in avoided if action in numbers), np.int64)
    recorded = {text: recorded_state(log, text) for text in question.avoid_states or ()}
    if len(new := [text for text, state in recorded.items() if state is None]) > _MOST_SOUGHT:
        raise InvalidInputError(
            f"avoid_states has {len(new):,} texts that were never recorded, and at most {_MOST_SOUGHT} are "
            "searched for. Give the states' recorded texts, or their keys.",
            field="avoid_states",
        )
    found = [np.array([state for state in recorded.values() if state is not None], np.int64)]
    found += [states_near(log, Question(text)).states for text in new]
    states = arrays.distinct(np.concatenate(found))
    pairs = _ending_in(log, states)
    pairs = arrays.distinct(np.append(pairs, bans.pairs(log, numbers))) if bans else pairs
    return replace(log.snapshot, barriers=Barriers(actions, states, pairs), bans=bans)


def _ending_in(log: StoredLog, states: Ints) -> Ints:
    """The keys of the pairs that have ended an episode in one of those states."""
    rows = log.snapshot.rows_ending_in(states)
    with log.snapshot.past.held() as table:
        return arrays.distinct(table.rows["state"][rows] << 32 | table.rows["action"][rows])
