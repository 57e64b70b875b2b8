"""The owner's preview of advice on a chat: its text, and the like runs behind each next action."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graphmem.advice import chat_advice
from graphmem.advice.narrator import deed_of
from graphmem.chats.chat import Turn
from graphmem.episodes.sendings import Sending
from graphmem.models.chats.calls import short_hash
from graphmem.models.chats.model import LEAST_WEIGHT
from graphmem.models.chats.outcomes.assessment import Assessment
from graphmem.models.chats.ratings import Ratings
from graphmem.models.chats.traits import FAILED
from graphmem.records.previews import LikeRun, NextAction, Preview, TurnOutcome
from graphmem.replica.core import Core
from graphmem.report.excerpts import clipped, turns_at
from graphmem.report.runs import Runs, runs_of
from graphmem.report.search import summaries
from graphmem.report.transcripts import lines_of_chat
from graphmem.values import arrays
from graphmem.values.arrays import Ints, Mask

_MOST_ACTIONS, _MOST_RUNS = 20, 50


class _Move(NamedTuple):
    """The `rows` of like turns that did one thing, one for each run. The rest is as in `Option`."""

    rows: Ints
    erred: Mask
    argument: int = 0


def preview(core: Core, sending: Sending, valid_actions: Collection[str] | None) -> Preview:
    text, log, found = chat_advice.rehearse(core, sending, valid_actions)
    lines, chats = list(lines_of_chat(sending.chat)), log.chats()
    if not (found and chats):
        return Preview(text=text, lines=lines, succeeded=0, failed=0, unrated=0, actions=[])
    ratings = chats.ratings
    runs = runs_of(core, log.snapshot)
    moves = _options(found, log.names.action_names) or _voters(found, runs)
    like = arrays.distinct(ratings.steps.episode[[row for move in moves for row in move.rows.tolist()]])
    succeeded, failed = int(ratings.succeeded[like].sum()), int(ratings.failed[like].sum())
    return Preview(
        text=text,
        lines=lines,
        succeeded=succeeded,
        failed=failed,
        unrated=len(like) - succeeded - failed,
        actions=list(_actions(runs, chats.ratings, moves[:_MOST_ACTIONS])),
    )


def _options(found: Assessment, names: Sequence[str]) -> list[_Move]:
    """The moves of rated like runs, in the order of the advice."""
    ranks = {each.action: rank for rank, each in enumerate(found.candidates)}
    rank_of = [ranks.get(name, 0) for name in names]
    options = sorted(found.options, key=lambda option: rank_of[option.action])
    return [_Move(option.rows, option.erred, option.argument) for option in options]


def _voters(found: Assessment, runs: Runs) -> list[_Move]:
    """The moves of the nearest turns, the commonest first. They serve where no rated run is alike."""
    rows, _, weights = found.habit.cast
    rows = rows[weights >= LEAST_WEIGHT * weights.max(initial=0)]
    places = runs.place_of_row[rows]

    def move(own: Ints) -> _Move:
        own = own[np.sort(np.unique(runs.run[own], return_index=True)[1])]
        return _Move(runs.rows[own], runs.status[own] == FAILED)

    moves = [move(places[runs.deed[places] == deed]) for deed in dict.fromkeys(runs.deed[places].tolist())]
    return sorted(moves, key=lambda each: -len(each.rows))


def _actions(runs: Runs, ratings: Ratings, moves: list[_Move]) -> Iterator[NextAction]:
    place_of, outcomes = runs.place_of_row, [_outcomes(ratings, move) for move in moves]
    sides = [["worked"], ["failed", "erred"], ["unrated"]]
    by_side = [[np.flatnonzero(np.isin(own, side)).tolist() for side in sides] for own in outcomes]
    shown = [[at for side in own for at in side[:_MOST_RUNS]] for own in by_side]
    places = [place for move, own in zip(moves, shown, strict=True) for place in place_of[move.rows[own]]]
    episodes = iter(summaries(runs, [(int(runs.run[place]), int(place)) for place in places]))
    turns = turns_at(runs, [int(place_of[move.rows[0]]) for move in moves])
    for move, own, (worked, failed, unrated), ats in zip(moves, outcomes, by_side, shown, strict=True):
        like = [LikeRun(episode=next(episodes), outcome=own[at]) for at in ats]
        if stored := turns.get(place_of[move.rows[0]]):
            deed = deed_of(stored.turn)
            yield NextAction(
                action=deed.action,
                is_command=deed.is_command,
                setting=_setting(stored.turn, move.argument),
                worked=len(worked),
                failed=len(failed),
                unrated=len(unrated),
                runs=like,
            )


def _outcomes(ratings: Ratings, move: _Move) -> list[TurnOutcome]:
    episodes = ratings.steps.episode[move.rows]
    cases = [move.erred, ratings.succeeded[episodes], ratings.failed[episodes]]
    return list(np.select(cases, ["erred", "worked", "failed"], "unrated").tolist())


def _setting(turn: Turn, argument: int) -> str | None:
    """The argument whose name has that hash, with its value."""
    given = turn.calls[0].arguments if turn.calls and isinstance(turn.calls[0].arguments, dict) else {}
    named = (name for name in given if short_hash(name) == argument)
    return next((clipped(f"{name}: {json.dumps(given[name], ensure_ascii=False)}") for name in named), None)
