"""Storing spans as they come. Nothing waits between requests, so any process may take any batch.

A conversation's id is often only on a trace's outermost span, which ends last. Until it comes, the trace's
turns are an episode named after the trace. Then they move, and the store notes where to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphmem.chats.chat import Chat, Heard, said_in, texts_of
from graphmem.chats.chat_credentials import credentials_in
from graphmem.chats.credentials import Credentials
from graphmem.chats.traces import reader
from graphmem.chats.traces.losses import Loss, SpanBatch
from graphmem.chats.traces.otlp import Span
from graphmem.embedders.protocol import Vectors
from graphmem.episodes import spans
from graphmem.episodes.drafts import Draft, not_a_chat
from graphmem.episodes.merge import Merge, commit_chats
from graphmem.episodes.namesakes import Namesakes
from graphmem.episodes.redaction import redacted_heard
from graphmem.episodes.sendings import Sending
from graphmem.episodes.spans import ToolRun
from graphmem.episodes.tombstones import ForgottenError, mark_of_trace
from graphmem.errors import ConflictError, InvalidInputError
from graphmem.records.reports import TraceReport
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, Node
from graphmem.store.episode_records import tombstone
from graphmem.store.turns import SpanFacts, require_storable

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
# A large request is stored in parts of about so many characters, so that it is never in memory whole.
_CHARACTERS_AT_ONCE = 2**23


class Arrival(NamedTuple):
    """What is kept of a span: a model's `call`, a tool's `run`, and the id of its `session`.

    It `is_mute` if it is a model call with no answer.
    """

    policy: str
    trace: str
    session: str | None
    call: Sending | None
    run: ToolRun | None
    is_mute: bool

    @classmethod
    def of(cls, span: Span, policy: str | None) -> "Arrival":
        if not (span.trace.strip("0") and span.id.strip("0")) or len(span.trace + span.id) > 48:
            raise InvalidInputError("A span needs a trace id of 16 bytes, and its own of 8.")
        policy = policy or reader.policy_of(span) or "default"
        chat, run, call = reader.chat_of(span), None, None
        if tool := reader.tool_run_of(span):
            heard = Heard(None, (tool.result,))
            credentials = credentials_in(Chat([heard], []), 0, span.attributes)
            (result,) = redacted_heard(heard, credentials).results
            run = ToolRun(span.trace, span.id, span.start, tool.name, tool.call, result, credentials.known)
        if chat and chat.turns:
            require_storable((chat := spans.with_whole_responses(chat)).turns)
            ids = [call.id for call in chat.turns[-1].calls]
            facts = SpanFacts(
                span.trace, span.id, span.start, span.end, len(chat.turns) - 1, ids, [None] * len(ids)
            )
            moment, origin = span.start // 1000 or None, f"trace {span.trace}"
            call = Sending(
                policy=policy, name=span.trace, chat=chat, moment=moment, origin=origin, span=facts
            )
        is_mute = chat is not None and call is None and span.error is None
        return cls(policy, span.trace, reader.session_of(span), call, run, is_mute)


class TraceLink(NamedTuple):
    """Says that a whole trace belongs to a conversation."""

    trace: str


Delivery = Sending | ToolRun | TraceLink


def deliveries_of(trace: Sequence[Arrival], noted: str | None) -> Iterator[tuple[str, int, Delivery]]:
    """For one trace's spans: each one's episode, a rank to sort them by, and what it brings.

    A span with no id of a conversation belongs to the one that is `noted`, or the first that the trace names.
    """
    id = trace[0].trace
    session = noted or next((arrival.session for arrival in trace if arrival.session), None)
    if session and session != id:
        yield session, -1, TraceLink(id)
    for arrival in trace:
        episode = arrival.session or session or id
        if arrival.call:
            yield episode, 2 * (arrival.call.moment or 0), replace(arrival.call, name=episode)
        if arrival.run:
            yield episode, 2 * (arrival.run.start // 1000) + 1, arrival.run


def deliver(merge: Merge, delivery: Delivery) -> Draft | None:
    """Merge it, and give the chat that has it.

    `None` for a tool's span that answers no call, and for a link.
    """
    namesakes = merge.namesakes
    if isinstance(delivery, Sending):
        return merge.take(delivery)[0]
    holder = namesakes.holder
    if holder and holder.size and holder.record.kind != "chat":
        raise not_a_chat(namesakes.name)
    if isinstance(delivery, TraceLink):
        _link(namesakes, delivery.trace)
    elif holder and spans.take_run(holder, delivery):
        holder.hide(Credentials(known=delivery.secrets))
        return holder
    return None


def record_spans(core: Core, batch: SpanBatch, policy: str | None) -> TraceReport:
    """Store what can be stored, and count the rest in the batch's losses."""
    losses, turns = batch.losses, 0
    for trace in _traces_in(batch, policy):
        try:
            losses.counts[Loss.NO_MODEL_CALL] += _record_trace(core, trace)
        except ConflictError as error:
            losses.reject(Loss.CONFLICT, str(error), len(trace))
        except InvalidInputError as error:
            losses.reject(Loss.UNREADABLE, f"Trace {trace[0].trace}: {error}", len(trace))
        else:
            turns += sum(arrival.call is not None for arrival in trace)
    warnings = [text.format(count) for cause, text in _WARNINGS.items() if (count := losses.counts[cause])]
    return TraceReport(turns=turns, rejected=losses.rejected, notes=[*losses.rejections.values(), *warnings])


def _traces_in(batch: SpanBatch, policy: str | None) -> Iterator[list[Arrival]]:
    """The batch's spans, trace by trace and the earliest first. A trace may come in parts."""
    traces: dict[tuple[str, str], list[Arrival]] = {}
    latest: dict[str, Chat] = {}
    characters = 0
    for span in batch.spans:
        try:
            arrival = Arrival.of(span, policy)
        except (InvalidInputError, RecursionError) as error:
            batch.losses.reject(Loss.UNREADABLE, f"Span {span.id[:16]}: {error}")
            continue
        batch.losses.counts[Loss.NO_MESSAGES] += arrival.is_mute
        batch.losses.counts[Loss.ATTRIBUTE_LIMIT] += bool(arrival.call and span.lacks_attributes)
        if call := arrival.call:
            earlier = latest.get(arrival.trace, Chat([], []))
            chat = latest[arrival.trace] = spans.sharing_texts(call.chat, earlier)
            arrival = arrival._replace(call=replace(call, chat=chat))
            characters += _size_beside(chat, earlier)
        if arrival.call or arrival.run or arrival.session:
            traces.setdefault((arrival.policy, arrival.trace), []).append(arrival)
            characters += len(arrival.run.result.text) if arrival.run else 0
        if characters > _CHARACTERS_AT_ONCE:
            yield from sorted(traces.values(), key=_start_of)
            traces, latest, characters = {}, {}, 0
    yield from sorted(traces.values(), key=_start_of)


def _size_beside(chat: Chat, earlier: Chat) -> int:
    """The characters of the chat that it does not share with the earlier one."""
    shared = set(map(id, (*earlier.heard, *earlier.turns)))
    own = texts_of([each for each in chat.heard if id(each) not in shared])
    return sum(map(len, own)) + len(str(said_in([each for each in chat.turns if id(each) not in shared])))


def _start_of(trace: list[Arrival]) -> int:
    return min((arrival.call.moment or 0 for arrival in trace if arrival.call), default=0)


def _record_trace(core: Core, trace: list[Arrival]) -> int:
    """Store one trace's spans, and give the number of its tools' spans that answer no model call.

    Two writers may have the turns and their conversation's id, so each looks after it has written.
    """
    policy, id = trace[0].policy, trace[0].trace
    by_episode: dict[str, list[Delivery]] = {}
    noted = core.store.episode_of_trace(policy, id)
    for episode, _, delivery in sorted(deliveries_of(trace, noted), key=lambda each: each[1]):
        by_episode.setdefault(episode, []).append(delivery)
    strays = sum(_record(core, policy, episode, some) for episode, some in by_episode.items())
    is_linked = any(isinstance(some[0], TraceLink) for some in by_episode.values())
    late = core.store.episode_of_trace(policy, id)
    if late and (not is_linked or core.store.survey(policy, episodes=[id]).episodes):
        _record(core, policy, late, [TraceLink(id)])
    return strays


def _record(core: Core, policy: str, episode: str, deliveries: list[Delivery]) -> int:
    """Store them in one write, and give the number of tools' spans that found no call."""
    embedded: dict[str, Vectors] = {}

    def attempt() -> int:
        merge, strays, refusal = Merge(Namesakes(core.store, policy, episode)), 0, None
        for delivery in deliveries:
            try:
                strays += deliver(merge, delivery) is None and isinstance(delivery, ToolRun)
            except ForgottenError as error:
                refusal = error
        if refusal:
            merge.namesakes.unlink()
        batch, requests = Batch(policy=policy, base=merge.namesakes.head, kind="steps"), list[Node]()
        merge.namesakes.fill(batch, requests)
        commit_chats(core, batch, requests, embedded)
        if refusal:
            raise refusal
        return strays

    return core.retrying(attempt)


def _link(namesakes: Namesakes, trace: str) -> None:
    """Note the trace's conversation, and move there any turns that are stored under the trace's own id."""
    own = namesakes.draft(trace)
    if own and (own.record.kind != "chat" or not own.size):
        own = None
    marks = [mark_of_trace(namesakes.policy, trace), *([own.record.opening] if own else ())]
    if any(tombstone(namesakes.policy, namesakes.name, mark) in namesakes.tombstones() for mark in marks):
        if own:
            namesakes.drop(own, is_erasure=True)
        raise ForgottenError(namesakes.name)
    holder = namesakes.link(trace)
    if own:
        spans.absorb(holder, own)
        holder.record = replace(holder.record, origin=holder.record.origin or own.record.origin)
        namesakes.drop(own)
        namesakes.file(holder)
