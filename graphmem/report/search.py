"""Finding the episodes behind a figure, or with some text in them."""

import json
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from graphmem.chats.chat import Heard, tools_of
from graphmem.chats.credentials import fields_in
from graphmem.records.question import Question
from graphmem.records.selection import Selection
from graphmem.records.transcripts import EpisodeSummary, FoundEpisodes, RunVerdict
from graphmem.replica.stored_log import StoredLog
from graphmem.report.excerpts import clipped
from graphmem.report.key_steps import places_having
from graphmem.report.keys import Key
from graphmem.report.runs import NODES_AT_ONCE, Runs
from graphmem.store.documents import Node
from graphmem.store.nodes import context_of, to_datetime
from graphmem.store.turns import StoredTurn
from graphmem.values.arrays import Ints

_ACTIONS_SHOWN = 12


@dataclass(frozen=True, kw_only=True)
class Search:
    """With a `question`, the episodes are those behind the advice on it: all of that, or on the `action`."""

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
        wanted = search.text.casefold()
        marked.append(_with_text(runs, np.flatnonzero(chosen[runs.run]), wanted))
        by_id = np.array([wanted in (runs.id(run) or "").casefold() for run in range(runs.size)], bool)
        chosen &= runs.having(marked[-1]) | by_id
    steps = {int(runs.run[place]): place for places in marked[::-1] for place in runs.firsts(places).tolist()}
    page = runs.newest_first[chosen[runs.newest_first]][offset : offset + limit].tolist()
    runs.contexts(page)  # In one read, and not one for each summary.
    return FoundEpisodes(
        total=int(chosen.sum()), episodes=[summary(runs, run, steps.get(run)) for run in page]
    )


def summary(runs: Runs, run: int, place: int | None = None) -> EpisodeSummary:
    own = runs.places(run)
    actions = runs.steps.log.action[runs.rows[own[:_ACTIONS_SHOWN]]]
    return EpisodeSummary(
        id=runs.id(run),
        is_chat=bool(runs.is_chat[run]),
        started_at=to_datetime(int(runs.time[run])),
        rating=float(runs.rating[run]) if runs.is_rated[run] else None,
        verdict=runs.verdict(run),
        steps=len(own),
        opening=clipped(runs.opening(run), 300),
        actions=[clipped(runs.table.action_names[action]) for action in actions.tolist()],
        context=deepcopy(runs.contexts([run])[0]),
        step=None if place is None else place - int(own[0]),
    )


def _behind(runs: Runs, log: StoredLog, question: Question | None, action: str | None) -> Ints:
    states, actions = runs.steps.log.state[runs.rows], runs.steps.log.action[runs.rows]
    names = list(runs.table.action_names)
    if question is None:
        is_it = np.array([action == name or action in tools_of(name) for name in names], bool)
        return np.flatnonzero(
            is_it[actions] & (runs.is_turn | (actions == runs.table.actions.numbers.get(str(action), -1)))
        )
    is_behind = np.zeros(len(states), bool)
    for choice in log.rank(question):
        if action in (None, choice.action):
            is_behind |= (actions == runs.table.actions.numbers.get(choice.action, -1)) & np.isin(
                states, choice.voters
            )
    return np.flatnonzero(is_behind)


def _with_text(runs: Runs, places: Ints, wanted: str) -> Ints:
    """It reads them all from the store, which alone has replies and arguments."""
    as_json, found = json.dumps(wanted, ensure_ascii=False)[1:-1], []
    for at in range(0, len(places), NODES_AT_ONCE):
        for place, node in runs.nodes(places[at : at + NODES_AT_ONCE].tolist()).items():
            plain = "\n".join(
                filter(None, [node.state, node.state_key, node.action, node.outcome, node.next_state])
            )
            if wanted in plain.casefold() or (
                as_json in node.context.casefold() and _in_context(node, wanted)
            ):
                found.append(place)
    return np.array(found, np.int64)


def _in_context(node: Node, wanted: str) -> bool:
    """Among its values, and not the names or checksums around them."""
    after = StoredTurn.of(node).after or Heard()
    values = [value for _, value in fields_in(context_of(node))] + [
        after.user,
        *(r.text for r in after.results),
    ]
    return any(wanted in str(value).casefold() for value in values if value is not None)
