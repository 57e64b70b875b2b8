"""One episode to read: its lines, what to expect along it, and where it left the way of successful runs."""

import json
from collections.abc import Iterator
from typing import Literal

import numpy as np

from graphmem.chats.chat import CUT, Chat
from graphmem.chats.commands import command_of
from graphmem.chats.results import is_error
from graphmem.models.chats import judge
from graphmem.models.chats.features import Run, run_of
from graphmem.records.transcripts import Transcript, TranscriptLine
from graphmem.replica.stored_log import StoredLog
from graphmem.report.divergence import parting_of_chat, parting_of_steps
from graphmem.report.key_steps import places_having
from graphmem.report.keys import Key
from graphmem.report.runs import Runs
from graphmem.report.search import summary
from graphmem.store.assignments import assignment_of
from graphmem.store.documents import Node
from graphmem.store.turns import TurnFacts, chat_of_turns, turns_among, whole_chat
from graphmem.values.wary import wary

# Each takes a fit of its own.
_MOST_JUDGED = 16


def transcript(
    runs: Runs, log: StoredLog, episode: str, having: Key | None, *, judged: bool
) -> Transcript | None:
    (found,), (exists,) = runs.find([episode])
    run = int(found)
    nodes = runs.nodes(runs.places(run).tolist()) if exists else {}
    if not nodes or runs.head is None:
        return None
    values: list[float | None] = [None] * (len(nodes) + 1)
    reliable, assignment = None, assignment_of(runs.store, runs.head, episode)
    if len(turns := turns_among(list(nodes.values()))) == len(nodes):
        chat = chat_of_turns(turns)
        own = list(nodes.values())
        whole = whole_chat(own, runs.store.messages([node.id for node in own]))
        lines = _of_chat(whole, has_cut_texts=any(TurnFacts.of(node).is_partial for node in own))
        parting = parting_of_chat(runs, run, chat)
        if judged:
            reliable = _judge_along(log, chat, int(runs.episode[run]), values)
    else:
        lines, parting = _of_steps(runs, nodes), parting_of_steps(runs, log, run)
        chart = log.model.chart(log, None)
        states = chart.nodes(runs.steps.log.state[runs.rows[list(nodes)]])
        best = chart.values.tidied(wary(chart.values).summary.best[states])
        values[:-1] = [None if np.isnan(value) else value for value in best.tolist()]
    marked = places_having(runs, log, having) if having else runs.starts[:0]
    return Transcript(
        episode=summary(runs, run, *marked[runs.run[marked] == run][:1].tolist()),
        held_out=assignment.held_out if assignment else None,
        lines=list(lines),
        values=values,
        reliable=reliable,
        parting=parting,
    )


def _judge_along(log: StoredLog, chat: Chat, episode: int, values: list[float | None]) -> bool | None:
    """Fill `values` with the judge's, who is not shown this episode. Gives whether the judge is reliable."""
    chats, head = log.chats(), log.snapshot.head
    if chats is None or head is None or not chats.ratings.are_enough_to_judge:
        return None

    def others(asked: Run, limit: int) -> dict[int, Run]:
        return {number: run for number, run in chats.nearest_runs(asked, limit).items() if number != episode}

    for turn in np.unique(np.linspace(0, len(chat.turns), _MOST_JUDGED).round().astype(int)).tolist():
        values[turn] = judge.value_of(chats.ratings, run_of(chat.before(turn)), others)
    return chats.judge_trial(log.snapshot.models.group_by(head)).reliable


def _of_chat(chat: Chat, *, has_cut_texts: bool) -> Iterator[TranscriptLine]:
    """If it `has_cut_texts`, as an older store or a chat that came as steps does, those are marked."""

    def heard_lines(place: int) -> Iterator[TranscriptLine]:
        heard, tools = chat.heard[place], [call.name for call in chat.turns[place - 1].calls] if place else []
        names = iter(tools if len(tools) == len(heard.results) else ())
        for part in heard.parts:
            text = part if isinstance(part, str) else part.text
            text += "…" * (has_cut_texts and len(text) == CUT)
            if not isinstance(part, str):
                kind: Literal["error", "result"] = "error" if is_error(part) else "result"
                yield TranscriptLine(step=max(place - 1, 0), kind=kind, name=next(names, None), text=text)
            elif text:
                yield TranscriptLine(step=min(place, len(chat.turns) - 1), kind="user", name=None, text=text)

    yield from heard_lines(0)
    for step, turn in enumerate(chat.turns):
        if turn.reply or not turn.calls:
            yield TranscriptLine(step=step, kind="reply", name=None, text=turn.reply)
        for call in turn.calls:
            is_bare = isinstance(call.arguments, str) or (
                isinstance(call.arguments, dict) and len(call.arguments) == 1
            )
            text = (is_bare and command_of(call)) or json.dumps(call.arguments, ensure_ascii=False)
            yield TranscriptLine(step=step, kind="call", name=call.name, text=text)
        yield from heard_lines(step + 1)


def _of_steps(runs: Runs, nodes: dict[int, Node]) -> Iterator[TranscriptLine]:
    for step, (place, node) in enumerate(nodes.items()):
        yield TranscriptLine(step=step, kind="state", name=None, text=node.state or runs.state(place))
        yield TranscriptLine(
            step=step, kind="action", name=node.action, text=f"reward {node.total_reward:+g}"
        )
        if node.outcome:
            yield TranscriptLine(step=step, kind="result", name=None, text=node.outcome)
    if node.next_state:
        yield TranscriptLine(step=step, kind="state", name=None, text=node.next_state)
