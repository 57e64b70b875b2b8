"""Moves for a caller who says who asks. Other users' states are masked, as they are in `explain`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from graphmem.chats.credentials import Credentials
from graphmem.chats.masks import GAP
from graphmem.records.question import Question, chat_of
from graphmem.records.steps import Move
from graphmem.replica.audience import Audience
from graphmem.replica.stored_log import StoredLog
from graphmem.replica.vocabulary import MOST_LIKE_STEPS
from graphmem.store.context_items import Items

# A state's text and key.
_State = tuple[str, str | None]


def masked_moves(log: StoredLog, question: Question, moves: Sequence[Move]) -> list[Move]:
    """The moves as the question's `context` may see them. With no `context`, the owner asks, and sees all.

    A planner's state whose steps name no user loses only its credentials, so that it can be found again.
    """
    if question.context is None:
        return list(moves)
    snapshot, asked = log.snapshot, chat_of(question) or question.text or ""
    audience = Audience(snapshot.revision, snapshot.models, Items(question.context), asked)
    rows = _rows_by_state(log, moves)
    firsts = audience.sources([own[0] for own in rows.values() if own])

    def shown(state: _State) -> str:
        text, own = state[0], rows[state]
        if text == question.text:
            return text
        if not own or not (first := firsts.get(own[0])):
            return GAP
        if not first.users and not snapshot.revision.turns[own[0]]:
            return Credentials().text(text)
        sources = audience.sources(own).values()
        source = next((each for each in sources if each.users == {audience.user}), first)
        return audience.mask([source.step], audience.vocabulary.beside(own), source.users).state(text)

    texts = {state: shown(state) for state in rows}
    return [
        replace(
            move,
            state=texts[move.state, move.state_key],
            next_state=move.next_state and texts[move.next_state, move.next_state_key],
        )
        for move in moves
    ]


def _rows_by_state(log: StoredLog, moves: Sequence[Move]) -> dict[_State, list[int]]:
    """For each state of the moves, a few steps that were taken there, or else that led there."""
    found: dict[_State, list[int]] = {}
    for move in moves:
        ends = [(move.state, move.state_key)]
        ends += [(move.next_state, move.next_state_key)] if move.next_state else []
        for text, key in (each for each in ends if not found.get(each)):
            state = log.snapshot.number(Question(text, state_key=key))
            found[text, key] = [] if state is None else _rows_of(log, state)
    return found


def _rows_of(log: StoredLog, state: int) -> list[int]:
    states = np.array([state])
    rows = log.steps_of(states)[0]
    if not len(rows):
        earlier, steps = log.steps_of(np.unique(log.recorded().graph.sources(states)))
        rows = np.append(earlier[steps.next[earlier] == state], log.snapshot.rows_ending_in(states))
    return list(rows[:MOST_LIKE_STEPS].tolist())
