"""Reads GitHub Copilot CLI's `events.jsonl`, where the events of subagents stand among the session's own."""

import re
from collections.abc import Iterator

from graphmem import checks
from graphmem.chats.parts import Fields, fields_of, list_of
from graphmem.files.containers.rows import UnknownKindError
from graphmem.files.readers.logs.format import Record, at, known, objects_in, text_of
from graphmem.files.readers.logs.origins import UNNAMED_PARENT, of_session
from graphmem.files.readers.logs.transcript import Transcript

_EVENTS = ("session.start", "user.message", "assistant.message", "tool.execution_complete")
_NOT_TYPED = re.compile(r"\s*<(system_notification|system_reminder|reminder|skill-context)\b")
_SHELL = re.compile(r"(?:\w+_)?(?:bash|powershell|shell)")
_EXIT = re.compile(
    r"\n?<(?:(?:command with id: \S+ )?exited|shellId: \S+ completed) with exit code (-?\d{1,10})>\s*\Z"
)
_STOPPED = ("rejected", "denied", "cancelled", "aborted")
_REJECTION = "The user rejected this tool call"
_DENIALS = (_REJECTION, "Permission denied and could not request permission from user")


def holds(event: Record) -> bool:
    return event.get("type") in _EVENTS and isinstance(event.get("data"), dict)


def starts(event: Record) -> bool:
    return event.get("type") == "session.start"


def runs(events: list[Record], file: str) -> Iterator[Record]:
    start = events[0].get("data") if starts(events[0]) else None
    if (version := at(start, "version")) not in (None, 1, "1"):
        raise UnknownKindError(
            f"It looks like Copilot CLI's events in version {checks.quoted(version)}, and only 1 is known."
        )
    session = at(start, "sessionId") or (file if file not in ("", "events") else None)
    contexts = (at(event, "data", "context", "cwd") for event in events)
    fields = of_session(next(filter(None, contexts), None))
    for agent, (parent, moment, transcript) in _transcripts(events).items():
        yield fields | known(
            session_id=f"agent-{agent}" if agent else session,
            parent_session=(f"agent-{parent}" if parent else session or UNNAMED_PARENT) if agent else None,
            timestamp=moment,
            messages=transcript.messages(),
        )


def _transcripts(events: list[Record]) -> dict[str, tuple[str, object, Transcript]]:
    """Each agent's parent, first time and run. A subagent goes by the id of its call, the root by ""."""
    agents = {"": ("", events[0].get("timestamp"), Transcript())}
    seen, started_by, callers = set[str](), dict[str, str](), dict[str, str]()
    for event in events:
        kind, id = event.get("type"), str(event.get("id"))
        if kind == "subagent.started" and event.get("agentId"):
            started_by[str(event["agentId"])] = str(at(event, "data", "toolCallId") or event["agentId"])
        if kind not in _EVENTS or (event.get("id") and id in seen):
            continue
        seen.add(id)
        data, named = fields_of("data", event.get("data")), str(event.get("agentId") or "")
        agent = str(data.get("parentToolCallId") or started_by.get(named, named))
        if agent not in agents:
            agents[agent] = (parent := callers.get(agent, ""), event.get("timestamp"), Transcript())
            agents[agent][2].user(text_of(at(agents[parent][2].call_of(agent), "arguments", "prompt")))
        transcript = agents[agent][2]
        if kind == "user.message" and not agent and _is_typed(data):
            transcript.user(text_of(data.get("content")))
        elif kind == "assistant.message":
            transcript.turn(text_of(data.get("content")), data.get("apiCallId"))
            for given in list_of("toolRequests", data.get("toolRequests")):
                call = fields_of("A tool request", given)
                transcript.call(call.get("toolCallId"), call.get("name"), call.get("arguments"))
                callers[str(call.get("toolCallId"))] = agent
        elif kind == "tool.execution_complete":
            _add_result(transcript, data)
    return agents


def _is_typed(data: Fields) -> bool:
    """Whether the user wrote a message, and not a skill, a hook, another agent or the autopilot."""
    is_injected = data.get("source") not in (None, "user") or data.get("isAutopilotContinuation")
    return not (is_injected or _NOT_TYPED.match(text_of(data.get("content"))))


def _add_result(transcript: Transcript, data: Fields) -> None:
    id, result, error = data.get("toolCallId"), data.get("result"), data.get("error")
    text = text_of(at(error, "message") or at(result, "content") or error or result)
    is_stopped, succeeded = at(error, "code") in _STOPPED, data.get("success")
    if succeeded is False and (is_stopped or (text.startswith(_DENIALS) and not at(error, "code"))):
        transcript.stopped(id, text)
        if is_stopped and text.startswith(_REJECTION):
            transcript.user(text.partition(" User feedback: ")[2])
    elif _SHELL.fullmatch(str(at(transcript.call_of(id), "name"))):
        # A shell's call succeeds whatever the command's exit code is, and also while it still runs.
        codes = [each["exitCode"] for each in objects_in(at(result, "contents")) if "exitCode" in each]
        if ended := _EXIT.search(text, max(len(text) - 200, 0)):
            text, codes = text[: ended.start()], [*codes, int(ended[1])]
        transcript.result(id, text, succeeded is False or None, codes[0] if codes else None)
    else:
        transcript.result(id, text, not succeeded if isinstance(succeeded, bool) else None)
