"""Reads OpenHands' events: the actions and observations of its releases before 1.0, and those of its SDK."""

import re

from graphmem.chats.parts import first_of
from graphmem.files.readers.logs.format import Record, at, objects_in, text_of
from graphmem.files.readers.logs.transcript import Transcript

_SOURCES = ("user", "agent", "environment", "hook")
_NO_CALLS = ("null", "system", "recall", "change_agent_state", "condensation", "start", "initialize")
_NO_RESULTS = ("null", "recall", "agent_state_changed", "condense")
_NO_ARGUMENTS = {
    *("action", "kind", "thought", "blocking", "hidden", "is_static", "keep_prompt", "kernel_init_code"),
    *("confirmation_state", "is_confirmed", "security_risk", "action_risk", "impl_source"),
}
# OpenHands sends these as the user: nudges, a critic's verdicts, and complaints about a malformed call.
_NOT_TYPED = re.compile(
    r"Please continue (working on the task|on whatever approach)|Your (previous|last) response (was|did)"
    r"|The task appears incomplete \(|The goal is NOT yet complete|Resuming a goal that"
    r"|(Function|Parameter) '[^'\n]*' (not found|is )|Missing required parameters|\[Stop hook feedback\]"
)
_INTERRUPTED = ("Tool call interrupted", "Tool call cancelled")


def is_event(record: Record) -> bool:
    if record.get("source") not in _SOURCES:
        return False
    is_old = {"action", "args"} <= record.keys() or {"observation", "extras"} <= record.keys()
    return is_old or (str(record.get("kind")).endswith("Event") and "timestamp" in record)


def is_users(event: Record) -> bool:
    is_message = event.get("action") == "message" or event.get("kind") == "MessageEvent"
    return is_message and event.get("source") == "user"


def said_in(event: Record) -> str:
    """A message's own text, without what skills added to it."""
    return text_of(at(event.get("llm_message") or event.get("args") or event, "content"))


def transcripts(events: list[Record], task: str | None) -> list[Transcript]:
    """The agent's run, and then each one that it delegated. A benchmark has a `task`, and nobody types."""
    found, running = [root := Transcript()], [root]
    seen, last_call = set[str](), dict[Transcript, object]()
    root.user(task or "")
    for place, event in enumerate(events):
        if (id := str(event.get("id", place))) in seen and id not in ("-1", "None"):
            continue
        seen.add(id)
        if event.get("observation") == "delegate" and len(running) > 1:
            running.pop()
        transcript, action = running[-1], event.get("action")
        if is_users(event):
            is_typed = task is None and transcript is root and not (event.get("sender") and root)
            transcript.user(text if not _NOT_TYPED.match(text := said_in(event)) and is_typed else "")
        elif "kind" in event:
            _add_sdk_event(transcript, event)
        elif action and action not in _NO_CALLS and event.get("source", "agent") == "agent":
            last_call[transcript] = _add_action(transcript, event, event.get("id", place))
            if action == "delegate":
                found.append(inner := Transcript())
                running.append(inner)
                inner.user(text_of(at(event, "args", "inputs", "task")))
        elif event.get("observation") and event["observation"] not in _NO_RESULTS:
            _add_observation(transcript, event, last_call.pop(transcript, None))
    return [root, *(each for each in found[1:] if len(each.messages()) > 1)]


def _add_action(transcript: Transcript, event: Record, id: object) -> object:
    """Add an action of the agent, and give its call's id if it is a call."""
    given, metadata = event.get("args", event), event.get("tool_call_metadata")
    if event["action"] in ("message", "finish"):
        said = (at(given, "content"), at(given, "final_thought"), at(given, "thought"), event.get("message"))
        if "source" in event or given.get("wait_for_response") is not False:
            transcript.turn(text_of(next(filter(None, said), "")))
        return None
    transcript.turn(text_of(at(given, "thought")), at(metadata, "model_response", "id"))
    arguments = (
        {k: v for k, v in given.items() if k not in _NO_ARGUMENTS} if isinstance(given, dict) else given
    )
    for choice in objects_in(at(metadata, "model_response", "choices"))[:1]:
        for call in objects_in(at(choice, "message", "tool_calls")):
            if call.get("id") == at(metadata, "tool_call_id"):
                arguments = at(call, "function", "arguments")
    transcript.call(id, at(metadata, "function_name") or event["action"], arguments)
    return id


def _add_observation(transcript: Transcript, event: Record, last_call: object) -> None:
    kind, extras, text = event["observation"], event.get("extras", event), text_of(event.get("content"))
    # One that names no cause answers the call before it, if that still waits.
    id = last_call if event.get("cause") is None else event["cause"]
    if kind == "user_rejected" or "NOT_EXECUTED" in str(at(extras, "error_id")) or _was_busy(extras):
        transcript.stopped(id, text)
    else:
        failed = kind == "error" or text.startswith("ERROR:") or (False if kind in ("read", "edit") else None)
        transcript.result(id, text or at(extras, "outputs") or "", failed, _exit_code(extras))


def _add_sdk_event(transcript: Transcript, event: Record) -> None:
    kind, id, observation = event["kind"], event.get("tool_call_id"), event.get("observation")
    if kind == "MessageEvent" and event.get("source") == "agent":
        transcript.turn(said_in(event))
    elif kind == "ActionEvent":
        transcript.turn(text_of(event.get("thought")), event.get("llm_response_id"))
        if event.get("tool_name") == "finish":
            transcript.say(text_of(at(event, "action", "message")))
        else:
            call, action = event.get("tool_call"), objects_in([event.get("action")])
            parsed = {k: v for each in action for k, v in each.items() if k != "kind"}
            transcript.call(
                id, event.get("tool_name"), at(at(call, "function") or call, "arguments") or parsed
            )
    elif kind == "ObservationEvent" and isinstance(observation, dict):
        flag, code = first_of(observation, "is_error", "error"), _exit_code(observation)
        # A command that still runs has no error, and no exit code either.
        failed = bool(flag) or (None if flag is None or "exit_code" in observation else False)
        text = text_of(first_of(observation, "content", "output")) or text_of(flag)
        if _was_busy(observation):
            transcript.stopped(id, text)
        else:
            transcript.result(id, text, failed, None if flag and not code else code)
    elif kind == "AgentErrorEvent":
        if (error := text_of(event.get("error"))).startswith(_INTERRUPTED):
            transcript.stopped(id, error)
        else:
            transcript.result(id, event.get("error"), True)
    elif kind == "UserRejectObservation":
        transcript.stopped(id, text_of(event.get("rejection_reason")))


def _was_busy(fields: object) -> bool:
    """Whether the shell refused a command because the one before still ran. The output is that one's."""
    return '" is NOT executed.' in text_of(at(fields, "metadata", "suffix"))


def _exit_code(fields: object) -> object:
    """A command's exit code. OpenHands writes -1 for one that has not ended."""
    codes = (at(fields, "exit_code"), at(fields, "metadata", "exit_code"))
    return next((code for code in codes if code not in (None, -1)), None)
