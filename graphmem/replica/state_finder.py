"""Finds the recorded states that a goal, or a state to avoid, stands for."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.index import Changed, Index, Rows
from graphmem.models.model import recorded_state
from graphmem.models.negation import Stance
from graphmem.models.ranker import Neighbour
from graphmem.records.identity import PLACE_NUMBER, shape_of
from graphmem.records.question import Question
from graphmem.replica.stored_log import StoredLog
from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.graph import FIRST_STATE

_AT_ONCE = 256
# Texts that differ only in their numbers are this close in cosine, if not closer.
_COPIES_WITHIN = 0.25
_MOST_COPIES = 20_000
_DIGITS = re.compile(r"\d+")


class Found(NamedTuple):
    """Some states, the nearest first. They are `exact` if the very text or key was recorded."""

    states: Ints
    exact: bool


class _LastStates(Index):
    """The vectors of states that were only reached. The store has none that it could search."""

    def __init__(self) -> None:
        self._vectors: dict[int, Vectors] = {}

    def update(self, rows: Rows, changed: Changed) -> None:
        """A state is embedded when a question first needs it."""

    @property
    def nbytes(self) -> int:
        return len(self._vectors) * (200 + next(iter(self._vectors.values()), np.empty(0)).nbytes)

    def of(self, states: list[int], embed: Callable[[list[int]], list[Vectors]]) -> Vectors:
        new = [state for state in states if state not in self._vectors]
        for start in range(0, len(new), _AT_ONCE):
            part = new[start : start + _AT_ONCE]
            self._vectors.update(zip(part, embed(part), strict=True))
        return np.array([self._vectors[state] for state in states])


def states_like(log: StoredLog, text: str) -> Found:
    """The state with that text or key, or else the most similar ones. It may find none."""
    state = recorded_state(log, text)
    return states_near(log, Question(text)) if state is None else Found(np.array([state]), True)


def states_near(log: StoredLog, question: Question) -> Found:
    """The most similar state, with those that differ from it only in numbers which the question lacks."""
    nothing, plain = Found(np.empty(0, np.int64), False), log.of_plain_steps()
    if (text := log.text(question)) is None or log.snapshot.head is None:
        return nothing
    acted_in: list[Neighbour] = plain.neighbours(question)
    last = _last_states_like(log, text)
    if acted_in and not (last and last[0].similarity > acted_in[0].similarity):
        state = log.model.place(plain, question)
        if state is not None and len(log.model.chart(log, None).fellows(state)) > 1:
            return Found(np.array([state]), False)
        is_crowded = acted_in[0].similarity - acted_in[-1].similarity < _COPIES_WITHIN
        if is_crowded and _DIGITS.search(log.names.label(acted_in[0].state)):
            acted_in = plain.neighbours(question, _MOST_COPIES)
    places, label = set(PLACE_NUMBER.findall(text)), log.names.label
    near = sorted(acted_in + last, key=lambda each: -each.similarity)
    near = [each for each in near if each.similarity >= near[0].similarity - _COPIES_WITHIN]
    if places and any(PLACE_NUMBER.search(label(each.state)) for each in near[:1]):
        in_order = PLACE_NUMBER.findall(text)
        near = [each for each in near if places.issubset(_DIGITS.findall(label(each.state)))]
        near = [each for each in near if PLACE_NUMBER.findall(label(each.state)) == in_order] or near
    if not near:
        return nothing
    shape = shape_of(label(near[0].state))
    return Found(np.array([each.state for each in near if shape_of(label(each.state)) == shape]), False)


def _last_states_like(log: StoredLog, text: str) -> list[Neighbour]:
    """The dead ends and the states where episodes ended that are similar enough, nearest first."""
    states, vectors = log.derived(_LastStates, lambda: _last_states(log))
    if not len(states):
        return []
    cosines, stance = (vectors @ log.text_vector(text)).astype(float).round(5), Stance(text)
    order = np.argsort(-cosines, kind="stable")
    order = order[cosines[order] >= log.settings.min_similarity]
    near = map(Neighbour, states[order].tolist(), cosines[order].tolist())
    return [each for each in near if not stance.is_reversed_by(log.names.label(each.state))]


def _last_states(log: StoredLog) -> tuple[Ints, Vectors]:
    steps, table = log.steps(), log.names
    rows = steps.counted & ~log.snapshot.revision.turns
    named = arrays.distinct(np.append(steps.log.next[rows], log.snapshot.revision.endings[rows]))
    named = named[(named >= FIRST_STATE) & np.isnan(log.snapshot.values.ahead[named])]
    states = sorted((state for state in named.tolist() if table.text(state)), key=table.label)
    with log.index(_LastStates) as index:
        return np.array(states, np.int64), index.of(states, log.embed_states)
