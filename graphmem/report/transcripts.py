"""One episode to read: its lines, what to expect along it, and where it left the way of successful runs."""

import json
from collections.abc import Iterator

import numpy as np

from graphmem.chats.chat import CUT, Chat, Heard
from graphmem.chats.commands import command_of
from graphmem.chats.pairing import MISSING
from graphmem.chats.parts import Call, Result
from graphmem.chats.results import did_not_run, is_error
from graphmem.models.chats import judge
from graphmem.models.chats.features import Run, run_of
from graphmem.records.transcripts import LineKind, Transcript, TranscriptLine
from graphmem.replica.stored_log import StoredLog
from graphmem.report.divergence import parting_of_chat, parting_of_steps
from graphmem.report.key_steps import places_having
from graphmem.report.keys import Key
from graphmem.report.runs import Runs
from graphmem.report.search import summaries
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
        lines = lines_of_chat(whole, has_cut_texts=any(TurnFacts.of(node).is_partial for node in own))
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
        episode=summaries(runs, [(run, next(iter(marked[runs.run[marked] == run].tolist()), None))])[0],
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


def lines_of_chat(chat: Chat, *, has_cut_texts: bool = False) -> Iterator[TranscriptLine]:
    """If it `has_cut_texts`, as an older store or a chat that came as steps does, those are marked."""

    def shown(text: str) -> str:
        return text + "…" * (has_cut_texts and len(text) == CUT)

    def of_result(step: int, result: Result, name: str | None) -> TranscriptLine:
        kind: LineKind = "stopped" if did_not_run(result) else "error" if is_error(result) else "result"
        return TranscriptLine(step=step, kind=kind, name=name, text=shown(result.text))

    def of_user(step: int, heard: Heard) -> Iterator[TranscriptLine]:
        step = max(min(step, len(chat.turns) - 1), 0)
        return (TranscriptLine(step=step, kind="user", name=None, text=shown(t)) for t in heard.messages if t)

    yield from (of_result(0, result, None) for result in chat.heard[0].results)
    yield from of_user(0, chat.heard[0])
    for step, (turn, heard) in enumerate(zip(chat.turns, chat.heard[1:], strict=True)):
        if turn.reply or not turn.calls:
            yield TranscriptLine(step=step, kind="reply", name=None, text=turn.reply)
        # A state has only the last of a turn's results, so there a result may be any call's.
        are_paired = not has_cut_texts or len(heard.results) == len(turn.calls)
        results = iter(heard.results)
        for call in turn.calls:
            yield TranscriptLine(step=step, kind="call", name=call.name, text=_arguments_of(call))
            if are_paired and (result := next(results, MISSING)) != MISSING:
                yield of_result(step, result, call.name)
        yield from (of_result(step, result, None) for result in results)
        yield from of_user(step + 1, heard)


def _arguments_of(call: Call) -> str:
    given = call.arguments
    is_bare = isinstance(given, str) or (isinstance(given, dict) and len(given) == 1)
    return (is_bare and command_of(call)) or json.dumps(given, ensure_ascii=False)


def _of_steps(runs: Runs, nodes: dict[int, Node]) -> Iterator[TranscriptLine]:
    for step, (place, node) in enumerate(nodes.items()):
        yield TranscriptLine(
            step=step, kind="state", name=node.state_key, text=node.state or runs.state(place)
        )
        yield TranscriptLine(
            step=step, kind="action", name=node.action, text=f"reward {node.total_reward:+g}"
        )
        if node.outcome:
            yield TranscriptLine(step=step, kind="result", name=None, text=node.outcome)
    if node.next_state:
        yield TranscriptLine(step=step, kind="state", name=node.next_state_key, text=node.next_state)
