"""Finds where a run that did not succeed left the way of those that did."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from graphmem.chats.actions import Deed
from graphmem.chats.chat import Chat, Turn
from graphmem.models.chats.precedents import SAME_TOPIC
from graphmem.models.chats.tokens import cosine, topic
from graphmem.records.figures import counted, figure
from graphmem.records.transcripts import Parting
from graphmem.replica.stored_log import StoredLog
from graphmem.report.excerpts import clipped
from graphmem.report.regrets import missteps
from graphmem.report.runs import Runs
from graphmem.store.turns import chat_of_turns, turns_among

_MOST_COMPARED = 30
_MOST_SEARCHED = 3000


class _Call(NamedTuple):
    """A turn with calls, and the `mark` by which it is compared.

    One with no `turn` stands for a run's end.
    """

    step: int
    mark: Hashable
    turn: Turn | None


def parting_of_steps(runs: Runs, log: StoredLog, run: int) -> Parting | None:
    """The costliest choice in a planner's run, or `None` if it succeeded or made no worse choice."""
    every = missteps(runs, log)
    taken = every.where(runs.run[every.places] == run)
    if runs.succeeded[run] or not len(taken.places):
        return None
    at = taken.forgone.argmax()
    best, own = (clipped(runs.table.action_names[column[at]], 100) for column in (taken.best, taken.action))
    doubt = "" if taken.is_sure[at] else ", though that may be luck"
    words = f"“{best}” is worth {figure(taken.forgone[at])} more here than “{own}”{doubt}."
    return Parting(step=int(taken.places[at] - runs.starts[run]), description=words, episode=None)


def parting_of_chat(runs: Runs, run: int, chat: Chat) -> Parting | None:
    """Where a chat that did not succeed left the way of successful ones, or `None` if it cannot be told.

    Chats are compared by the order of their tools. If that agrees, the arguments are compared with those of
    runs of the very same request.
    """
    if runs.succeeded[run]:
        return None
    peers, is_same_task = _peers(runs, run)
    nodes = runs.store.nodes_of_episodes(runs.policy, peers) if peers else []
    turns = {peer: turns_among([node for node in nodes if node.episode == peer]) for peer in peers}
    chats = {peer: chat_of_turns(own) for peer, own in turns.items() if own}
    kind = "this task" if is_same_task else "similar requests"
    if chats and (found := _fork(chat, chats, Deed.of)):
        own, usual, went = found
        did = "made no more calls" if usual.turn is None else Deed.of(usual.turn)
        it = "made no more calls" if own.turn is None else Deed.of(own.turn)
        if own.turn is None and not runs.is_rated[run]:
            return None  # It may yet go on.
        words = f"Of successful runs of {kind} that came this way, {len(went):,} next {did}. This one {it}."
        return Parting(step=own.step, description=words, episode=went[0])
    twins = {peer: other for peer, other in chats.items() if other.request == chat.request}
    if twins and (found := _fork(chat, twins, _with_arguments)) and found[0].turn:
        theirs = counted(len(twins), "successful run")
        words = f"It {Deed.of(found[0].turn)} with other arguments than {theirs} of this request gave here."
        return Parting(step=found[0].step, description=words, episode=found[2][0])
    return None


def _peers(runs: Runs, run: int) -> tuple[list[str], bool]:
    """The ids of successful runs to compare `run` with, and whether they are of its own task.

    If its task has none, they are the runs with the most similar requests.
    """
    better = runs.newest_first[(runs.succeeded & runs.is_chat)[runs.newest_first]]
    peers = better[runs.tasks[better] == runs.tasks[run]].tolist()
    if not (is_same_task := bool(peers)):
        own = topic(runs.opening(run))
        likeness = {each: cosine(own, topic(runs.opening(each))) for each in better[:_MOST_SEARCHED].tolist()}
        peers = sorted(
            (each for each in likeness if likeness[each] >= SAME_TOPIC), key=lambda each: -likeness[each]
        )
    return [str(runs.id(peer)) for peer in peers[:_MOST_COMPARED]], is_same_task


def _with_arguments(turn: Turn) -> str:
    return json.dumps([[call.name, call.arguments] for call in turn.calls], sort_keys=True)


def _calls(chat: Chat, mark: Callable[[Turn], Hashable]) -> list[_Call]:
    """A chat's calls as they are compared, and then its end.

    Replies and immediate repeats of a call are left out, because they differ from run to run.
    """
    calls = [_Call(step, mark(turn), turn) for step, turn in enumerate(chat.turns) if turn.calls]
    end = min(calls[-1].step + 1 if calls else 0, len(chat.turns) - 1)
    return [*(next(same) for _, same in groupby(calls, lambda call: call.mark)), _Call(end, None, None)]


def _fork(
    chat: Chat, others: Mapping[str, Chat], mark: Callable[[Turn], Hashable]
) -> tuple[_Call, _Call, Sequence[str]] | None:
    """Find a chat's first call that none of the `others` made after the same earlier calls, if any.

    The result is that call, the usual call of the others at that point, and the ids of those that made it.
    """
    own, theirs = _calls(chat, mark), {peer: _calls(other, mark) for peer, other in others.items()}
    shared = {
        peer: len(list(takewhile(lambda pair: pair[0].mark == pair[1].mark, zip(own, calls, strict=False))))
        for peer, calls in theirs.items()
    }
    if (longest := max(shared.values())) == len(own):
        return None
    onward = {peer: theirs[peer][longest] for peer in theirs if shared[peer] == longest}
    ((usual, _),) = Counter(call.mark for call in onward.values()).most_common(1)
    went = [peer for peer, call in onward.items() if call.mark == usual]
    return own[longest], onward[went[0]], went
