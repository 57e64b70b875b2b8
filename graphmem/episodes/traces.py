"""Storing spans as they come. Nothing waits in memory, so any process may take any batch.

A conversation's id is often only on a trace's outermost span, which ends last. Until it comes, the trace's
turns are an episode named after the trace. Then they move, and a note in the store says where to.
"""

from collections.abc import Sequence
from typing import NamedTuple

from graphmem.chats.traces.losses import Loss, SpanBatch
from graphmem.episodes.ratings import revise
from graphmem.episodes.spans import Arrival, woven
from graphmem.episodes.steps import record_notes
from graphmem.errors import ConflictError, InvalidInputError
from graphmem.records.reports import TraceReport
from graphmem.replica.core import Core
from graphmem.store.documents import Node
from graphmem.store.turns import trace_note

MUTE = (
    "Model calls with no messages in their spans were left out: {:,}. Turn on your instrumentation's capture "
    "of content, such as OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, and raise "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
)
_WARNINGS = {
    Loss.NO_MESSAGES: MUTE,
    Loss.NO_MODEL_CALL: "Spans of tools that answer no stored model call were left out: {:,}.",
    Loss.ATTRIBUTE_LIMIT: "Model calls were stored without the attributes that their SDK had dropped: {:,}. "
    "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT.",
}


class Conversation(NamedTuple):
    """Some spans of one episode. `traces` are those that are known to belong to it as a whole."""

    policy: str
    episode: str
    traces: list[str]
    arrivals: list[Arrival]

    @property
    def episodes(self) -> list[str]:
        """Where its turns may be stored now."""
        return list(dict.fromkeys([self.episode, *self.traces]))

    @property
    def notes(self) -> dict[str, str]:
        return {trace_note(trace): self.episode for trace in self.traces}

    def revised(self, stored: list[Node]) -> list[Node]:
        return woven(stored, self.arrivals, self.episode)


def conversations_of(trace: Sequence[Arrival], noted: str | None = None) -> list[Conversation]:
    """Of one trace's spans. One with no id of a conversation belongs to the first that the trace named."""
    policy, id = trace[0].policy, trace[0].trace
    session = noted or next((arrival.session for arrival in trace if arrival.session), None)
    found = {session: Conversation(policy, session, [id], [])} if session else {}
    for arrival in trace:
        if arrival.turn or arrival.run:
            episode = arrival.session or session or id
            found.setdefault(episode, Conversation(policy, episode, [], [])).arrivals.append(arrival)
    return list(found.values())


def record_spans(core: Core, batch: SpanBatch, policy: str | None) -> TraceReport:
    """Store what can be stored, and count the rest in the batch's losses."""
    traces: dict[tuple[str, str], list[Arrival]] = {}
    losses, turns = batch.losses, 0
    for span in batch.spans:
        try:
            arrival = Arrival.of(span, policy)
        except (InvalidInputError, RecursionError) as error:
            losses.reject(Loss.UNREADABLE, f"Span {span.id[:16]}: {error}")
            continue
        losses.counts[Loss.NO_MESSAGES] += arrival.is_mute
        losses.counts[Loss.ATTRIBUTE_LIMIT] += bool(arrival.turn and span.lacks_attributes)
        if arrival.turn or arrival.run or arrival.session:
            traces.setdefault((arrival.policy, arrival.trace), []).append(arrival)
    for trace in traces.values():
        try:
            losses.counts[Loss.NO_MODEL_CALL] += _record_trace(core, trace)
        except ConflictError as error:
            losses.reject(Loss.CONFLICT, str(error), len(trace))
        except InvalidInputError as error:
            losses.reject(Loss.UNREADABLE, f"Trace {trace[0].trace}: {error}", len(trace))
        else:
            turns += sum(arrival.turn is not None for arrival in trace)
    warnings = [text.format(count) for cause, text in _WARNINGS.items() if (count := losses.counts[cause])]
    return TraceReport(turns=turns, rejected=losses.rejected, notes=[*losses.rejections.values(), *warnings])


def _record_trace(core: Core, trace: list[Arrival]) -> int:
    """Store one trace's spans, and give the number of its tools' spans that answer no model call.

    Two writers may have the turns and their conversation's id, so each looks after it has written.
    """
    policy, id = trace[0].policy, trace[0].trace
    noted = core.store.note(policy, trace_note(id))
    conversations, strays = conversations_of(trace, noted), 0
    for conversation in conversations:
        if noted is None:
            record_notes(core, policy, conversation.notes)
        strays += _record_conversation(core, conversation)
    if not conversations[0].traces and (late := core.store.note(policy, trace_note(id))):
        _record_conversation(core, Conversation(policy, late, [id], []))
    return strays


def _record_conversation(core: Core, conversation: Conversation) -> int:
    """Store its spans, and give the number of its tools' spans that found no place in a turn."""
    stored: list[Node] = []

    def change(nodes: list[Node]) -> list[Node]:
        stored[:] = conversation.revised(nodes)
        return list(stored)

    revise(core, conversation.policy, conversation.episodes, change)
    runs = {arrival.run.span for arrival in conversation.arrivals if arrival.run}
    contexts = "".join(node.context for node in stored) if runs else ""
    return sum(f'"{run}"' not in contexts for run in runs)
