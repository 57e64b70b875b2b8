"""Finding the episodes behind a figure, or with some text in them."""

import json
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np

from graphmem.advice.narrator import deed_of
from graphmem.chats.chat import tools_of
from graphmem.chats.credentials import fields_in
from graphmem.records.question import Question
from graphmem.records.selection import Selection
from graphmem.records.transcripts import EpisodeSummary, FoundEpisodes, RunVerdict
from graphmem.replica.stored_log import StoredLog
from graphmem.report.excerpts import clipped, turns_at
from graphmem.report.key_steps import places_having
from graphmem.report.keys import Key
from graphmem.report.runs import NODES_AT_ONCE, Runs
from graphmem.report.titles import titles_of
from graphmem.store.nodes import to_datetime
from graphmem.store.terms import Term, terms_in
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask

_ACTIONS_SHOWN = 12


@dataclass(frozen=True, kw_only=True)
class Search:
    """What to find. With a `question`, it is the episodes behind the advice on it, or on its `action`."""

    selection: Selection
    question: Question | None
    action: str | None
    having: Key | None
    text: str | None
    verdict: RunVerdict | None


def find_episodes(runs: Runs, log: StoredLog, search: Search, limit: int, offset: int) -> FoundEpisodes:
    chosen, marked = runs.selected(search.selection), []
    if search.verdict:
        chosen &= {"succeeded": runs.succeeded, "failed": runs.failed, "unrated": ~runs.is_rated}[
            search.verdict
        ]
    if search.having:
        marked.append(places_having(runs, log, search.having))
    if search.question or search.action is not None:
        marked.append(_behind(runs, log, search.question, search.action))
    for places in marked:
        chosen &= runs.having(places)
    if search.text:
        chosen, places = _with_terms(runs, chosen, terms_in(search.text))
        marked.append(places)
    steps = {int(runs.run[place]): place for places in marked[::-1] for place in runs.firsts(places).tolist()}
    page = runs.newest_first[chosen[runs.newest_first]][offset : offset + limit].tolist()
    return FoundEpisodes(
        total=int(chosen.sum()), episodes=summaries(runs, [(run, steps.get(run)) for run in page])
    )


def summaries(runs: Runs, marked: Sequence[tuple[int, int | None]]) -> list[EpisodeSummary]:
    """A summary for each run, which comes with the place of its marked step, if it has one."""
    wanted = list(dict.fromkeys(run for run, _ in marked))
    titles = titles_of(runs, wanted)
    runs.items(wanted)  # In one read, and not one for each summary.
    deeds = _deed_names(runs, [place for run in wanted for place in runs.places(run)[:_ACTIONS_SHOWN]])
    return [_summary(runs, run, place, titles[run], deeds) for run, place in marked]


def _deed_names(runs: Runs, places: list[int]) -> dict[int, str]:
    """By a deed's checksum, its tools or its shell's programs. One turn at `places` is read for each."""
    examples = {int(runs.deed[place]): int(place) for place in places if runs.is_turn[place]}
    deeds = {place: deed_of(stored.turn) for place, stored in turns_at(runs, examples.values()).items()}
    return {int(runs.deed[place]): clipped(deed.action) for place, deed in deeds.items() if deed.names}


def _summary(runs: Runs, run: int, place: int | None, title: str, deeds: dict[int, str]) -> EpisodeSummary:
    own, names = runs.places(run), runs.table.action_names
    first = own[:_ACTIONS_SHOWN]
    actions = [clipped(names[action]) for action in runs.steps.log.action[runs.rows[first]].tolist()]
    return EpisodeSummary(
        id=runs.id(run),
        is_chat=bool(runs.is_chat[run]),
        started_at=to_datetime(int(runs.time[run])),
        rating=float(runs.rating[run]) if runs.is_rated[run] else None,
        verdict=runs.verdict(run),
        steps=len(own),
        opening=clipped(runs.opening(run), 300),
        actions=actions,
        context=deepcopy(runs.contexts([run])[0]),
        step=None if place is None else place - int(own[0]),
        title=title,
        path=list(map(deeds.get, runs.deed[first].tolist(), actions)),
    )


def _behind(runs: Runs, log: StoredLog, question: Question | None, action: str | None) -> Ints:
    """The places of the steps behind the advice on the question or, with none, that took the action."""
    states, actions = runs.steps.log.state[runs.rows], runs.steps.log.action[runs.rows]
    names = list(runs.table.action_names)
    if question is None:
        is_it = np.array([action == name or action in tools_of(name) for name in names], bool)
        return np.flatnonzero(
            is_it[actions] & (runs.is_turn | (actions == runs.table.actions.numbers.get(str(action), -1)))
        )
    is_behind = np.zeros(len(states), bool)
    for choice in log.rank(question):
        if action in (None, choice.action) and choice.turns is not None:
            is_behind |= np.isin(runs.rows, choice.turns)
        elif action in (None, choice.action):
            is_behind |= (actions == runs.table.actions.numbers.get(choice.action, -1)) & np.isin(
                states, choice.voters
            )
    return np.flatnonzero(is_behind)


def _with_terms(runs: Runs, chosen: Mask, terms: list[Term]) -> tuple[Mask, Ints]:
    """Those of the chosen runs that have every term, and the places of the steps that have any.

    The store's index has the chats' messages. Other steps, ids and the chats' `context` items are read
    through.
    """
    found, marked = np.zeros((len(terms), runs.size), bool), np.zeros(len(runs.rows), bool)
    positions, chats = runs.steps.position[runs.rows], np.flatnonzero(chosen & runs.is_chat).tolist()
    plain = np.flatnonzero(chosen[runs.run] & ~runs.is_turn)
    in_steps = _steps_with(runs, positions[plain].tolist(), terms)
    values = [_values_of(items.stored) for items in runs.items(chats)]
    for has_it, term, steps in zip(found, terms, in_steps, strict=True):
        turns = runs.store.turns_with(runs.policy, term) if chats else []
        places = np.flatnonzero(arrays.among(positions, np.array([*steps, *turns], np.int64)))
        has_it[runs.run[places]] = marked[places] = True
        has_it[list(compress(chats, _have(values, term)))] = True
    ids = [(runs.id(run) or "").casefold() for run in range(runs.size)]
    found |= np.array([[term.text.casefold() in id for id in ids] for term in terms], bool).reshape(
        found.shape
    )
    return chosen & found.all(axis=0), np.flatnonzero(marked)


def _steps_with(runs: Runs, positions: list[int], terms: list[Term]) -> list[list[int]]:
    """For each term, those of the steps' `positions` at which a text or a `context` item has it."""
    found = [list[int]() for _ in terms]
    for at in range(0, len(positions), NODES_AT_ONCE):
        steps = runs.store.step_texts(runs.policy, positions[at : at + NODES_AT_ONCE])
        values = {context: _values_of(json.loads(context)) for context in {step.context for step in steps}}
        texts = [(*step.texts, *values[step.context]) for step in steps]
        for own, term in zip(found, terms, strict=True):
            own += (step.position for step in compress(steps, _have(texts, term)))
    return found


def _have(groups: Sequence[Sequence[str | None]], term: Term) -> list[bool]:
    """Whether each group of texts has the term. States and items recur, so each text is searched once."""
    having = {text for text in set(chain.from_iterable(groups)) if text and term.is_in(text)}
    return [not having.isdisjoint(texts) for texts in groups]


def _values_of(context: Mapping[str, Any]) -> list[str]:
    return [str(value) for _, value in fields_in(context) if value is not None]
