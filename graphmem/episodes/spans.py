"""Spans into an episode's turns, whatever their order and however often they come.

A model call is a turn. Beside it, the item `span` keeps all that is needed to put another turn before it:
its `id` and `times`, the number of turns that the model had `seen`, its own `state`, the `news` that led to
it, its `calls`, and what their tools' spans said (`runs`).
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

from graphmem import checks
from graphmem.chats.chat import Chat, Heard
from graphmem.chats.chat_credentials import credentials_in
from graphmem.chats.credentials import Credentials
from graphmem.chats.traces import reader
from graphmem.chats.traces.otlp import Span
from graphmem.episodes.node_credentials import without_known
from graphmem.episodes.ratings import move_ending
from graphmem.errors import ConflictError, InvalidInputError
from graphmem.records.identity import digest
from graphmem.records.steps import Step
from graphmem.store import turns
from graphmem.store.documents import Node
from graphmem.store.nodes import BESIDE, node_from_step, to_datetime
from graphmem.store.soundness import UNSOUND
from graphmem.store.turns import TRACE, Checksums, StoredTurn


class Run(NamedTuple):
    """Of a tool. `result` has its text and whether it failed."""

    span: str
    start: int
    name: str
    call: str | None
    result: list[Any]


class Arrival(NamedTuple):
    """What is kept of a span. `is_mute` is a model call with no answer.

    Its `credentials` are not stored: they are there to be hidden in the episode's other turns.
    """

    policy: str
    trace: str
    session: str | None
    turn: Node | None
    run: Run | None
    is_mute: bool
    credentials: list[str]

    @classmethod
    def of(cls, span: Span, policy: str | None) -> "Arrival":
        if not (span.trace.strip("0") and span.id.strip("0")) or len(span.trace + span.id) > 48:
            raise InvalidInputError("A span needs a trace id of 16 bytes, and its own of 8.")
        policy = policy or reader.policy_of(span) or "default"
        chat, run, turn, known = reader.chat_of(span), None, None, list[str]()
        if tool := reader.tool_run_of(span):
            heard = Heard(None, (tool.result,))
            credentials = credentials_in(Chat([heard], []), 0, span.attributes)
            run = Run(
                span.id, span.start, tool.name, tool.call, *turns.as_kept(heard, credentials)["results"]
            )
            known += credentials.known
        if chat and chat.turns:
            turns.require_storable(chat.turns[-1:])
            credentials = credentials_in(chat, len(chat.turns) - 1)
            turn = _turn(span, chat, policy, credentials)
            known += credentials.known
        is_mute = chat is not None and turn is None and span.error is None
        return cls(policy, span.trace, reader.session_of(span), turn, run, is_mute, known)


def _turn(span: Span, chat: Chat, policy: str, credentials: Credentials) -> Node:
    turn, news, seen = chat.turns[-1], chat.heard[-2], len(chat.turns) - 1
    state = turns.hidden(reduce(Heard.then, chat.heard), credentials).state()
    kept = {
        "id": span.id,
        "times": [span.start, span.end],
        "seen": seen,
        "state": state,
        "news": turns.as_kept(news, credentials) | {"checksums": turns.checksums_of(news)},
        "calls": [[call.name, call.id] for call in turn.calls],
        "runs": [None] * len(turn.calls),
    }
    beside: dict[str, Any] = {
        "user": None,
        "results": [],
        "checksums": Checksums.of(turn, Heard()),
        "span": kept,
    }
    context = credentials.data(turn.context) | {TRACE: span.trace, BESIDE: beside}
    moment = to_datetime(span.start // 1000) if span.start else None
    return node_from_step(Step(state, turn.action, context=context, created_at=moment), policy)


@dataclass(slots=True)
class _Turn:
    """`span` is empty for a turn that came another way."""

    node: Node
    context: dict[str, Any]
    checksum: int
    span: dict[str, Any]

    @classmethod
    def of(cls, node: Node) -> "_Turn":
        context = json.loads(node.context)
        if not _is_as_woven(context.get(BESIDE, {}), context.get(TRACE)):
            del context[BESIDE]
        return cls(node, context, StoredTurn.of(node).checksums.turn, context.get(BESIDE, {}).get("span", {}))

    @property
    def order(self) -> tuple[int, int, str]:
        if not self.span:
            return self.node.created_at, 0, ""
        return self.span["times"][0] // 1000, self.span["seen"], self.span["id"]

    def repeats(self, other: "_Turn") -> bool:
        """A framework and its model's client may each report the call, one span inside the other."""
        if self.context.get(TRACE) != other.context.get(TRACE) or not other.span:
            return False
        (start, end), (other_start, other_end) = self.span["times"], other.span["times"]
        is_nested = max(start, other_start) < min(end, other_end) and self.span["seen"] == other.span["seen"]
        return bool(is_nested or self.span["id"] == other.span["id"])


def _is_as_woven(beside: Any, trace: object) -> bool:
    """Damage, or a caller's own item of that name, may have left something else there."""
    try:
        if "span" not in beside.keys():  # noqa: SIM118  It may be no dict.
            return True
        span, news = beside["span"], beside["span"]["news"]
        parts = [trace, span["id"], span["state"], span["seen"], *span["times"], news["checksums"]]
        widths = [(span["calls"], 2), (news["results"], 2), ([run for run in span["runs"] if run], 3)]
        return (
            list(map(type, parts)) == [str, str, str, int, int, int, list]
            and all(type(row) is list and len(row) == width for rows, width in widths for row in rows)
            and (len(beside["checksums"]), len(span["runs"])) == (3, len(span["calls"]))
            and "user" in news
        )
    except UNSOUND:
        return False


def woven(stored: Sequence[Node], arrivals: Sequence[Arrival], episode: str) -> list[Node]:
    """The episode, with those spans in it. `stored` may also have turns that are to move into it."""
    if not all(map(turns.has_chat_state, stored)):
        raise ConflictError(
            f"The episode {checks.quoted(episode)} has steps that are no chat's turns. Use another policy.",
            field="episode",
        )
    own = [node for node in stored if node.episode == episode]
    coming = [node for node in stored if node.episode != episode]
    coming += [arrival.turn for arrival in arrivals if arrival.turn]
    chat = _joined(list(map(_Turn.of, own)), map(_Turn.of, coming))
    for arrival in arrivals:
        if arrival.run:
            _note_run([turn for turn in chat if turn.context.get(TRACE) == arrival.trace], arrival.run)

    nodes, latest, kept = list[Node](), Heard(), 0
    for place, (turn, following) in enumerate(zip(chat, [*chat[1:], None], strict=False)):
        if turn.span:
            turn.context[BESIDE] |= _what_followed(turn, following)
        # An agent that is not sent its history has still heard it.
        latest = latest.then(Heard.in_state(turn.span.get("state", turn.node.state)))
        node = replace(turn.node, context=checks.context_json(turn.context))
        if kept == place < len(own) and own[place] is turn.node:
            kept += 1
        else:
            id = digest("span", node.policy, f"{nodes[-1].id if nodes else episode} {turn.order}")
            step = Step(latest.state(), node.action, episode=episode, context=turn.context)
            step.id, step.created_at = f"{id % 2**64:016x}-{place}", to_datetime(node.created_at)
            was, node = node, node_from_step(step, node.policy)
            move_ending(was, node)
        if nodes and not node.is_end:
            move_ending(nodes[-1], node)
        elif nodes:
            move_ending(nodes[-1], replace(node))  # Of two ratings, the later one stays.
        nodes.append(node)
    credentials = Credentials(known=(secret for arrival in arrivals for secret in arrival.credentials))
    return [without_known(node, credentials) for node in nodes]


def _joined(chat: list[_Turn], coming: Iterable[_Turn]) -> list[_Turn]:
    alike: dict[int, list[_Turn]] = {}
    for turn in chat:
        alike.setdefault(turn.checksum, []).append(turn)
    for turn in sorted(coming, key=lambda turn: turn.order):
        others = alike.setdefault(turn.checksum, [])
        if turn.span and any(map(turn.repeats, others)):
            continue
        # The agent may also record its chats itself.
        twin = next((each for each in others if not each.span and each.node.state == turn.node.state), None)
        if twin and turn.span:
            twin.span = turn.span
            beside = turn.context[BESIDE] | twin.context.get(BESIDE, {}) | {"span": turn.span}
            twin.context |= {TRACE: turn.context[TRACE], BESIDE: beside}
        else:
            others.append(turn)
            later = (place for place, each in enumerate(chat) if each.order > turn.order)
            chat.insert(next(later) if chat and chat[-1].order > turn.order else len(chat), turn)
    return chat


def _note_run(of_trace: list[_Turn], run: Run) -> None:
    """It answers the call of its id; or else the first open one of its name, in the latest turn before it."""
    spans = [turn.span for turn in reversed(of_trace) if turn.span]
    if any(held and held[0] == run.span for span in spans for held in span["runs"]):
        return
    calls = [
        (id is None or id != run.call, span, place)
        for span in spans
        for place, (name, id) in enumerate(span["calls"])
        if name == run.name and span["times"][0] <= run.start and not span["runs"][place]
        if None in (id, run.call) or id == run.call
    ]
    if calls:
        _, span, place = min(calls, key=lambda call: call[0])
        span["runs"][place] = [run.span, *run.result]


def _what_followed(turn: _Turn, following: _Turn | None) -> dict[str, Any]:
    """The next call has the results as the model got them. A tool's own span knows whether it failed."""
    held, runs = turn.context[BESIDE], turn.span["runs"]
    own = [run[1:] for run in runs if run]
    if following is None or not following.span:
        return {"results": own} if own and not held["checksums"][2] else {}
    news = following.span["news"]
    results = news["results"] or own
    if news["results"] and len(results) == len(runs):
        results = [
            [text, failed or bool(run and run[2])] for (text, failed), run in zip(results, runs, strict=True)
        ]
        for run in filter(None, runs):
            run[1] = ""
    return {
        "user": news["user"],
        "results": results,
        "checksums": [*held["checksums"][:2], news["checksums"]],
    }
