"""Reads what `opencode export` writes: a session's `info`, and its messages as lists of parts."""

import re
from collections.abc import Iterator

from graphmem.chats.parts import Fields, fields_of, list_of
from graphmem.files.containers.rows import UnknownKindError
from graphmem.files.readers.logs.format import Record, at, known, objects_in, text_of
from graphmem.files.readers.logs.origins import of_session
from graphmem.files.readers.logs.transcript import Transcript

_USERS_COMMAND = "The following tool was executed by the user"
# Plugins write in the user's role too, and do not always mark it.
_NOT_TYPED = re.compile(r"\s*(<system-reminder>|\[SYSTEM |<!-- )")
_STOPPED = (
    "The user rejected permission",
    "The user dismissed",
    "Tool execution aborted",
    "The user has specified a rule which prevents",
)
_FEEDBACK = "The user rejected permission to use this specific tool call with the following feedback: "
# Any other tool's error may be a stranger's text, which could pose as the user's feedback.
_OWN_TOOLS = ("bash", "edit", "write", "patch", "apply_patch", "read")


def holds(record: Record) -> bool:
    return ("messages" in record and str(at(record, "info", "id")).startswith("ses_")) or any(
        at(each, "info", "role") and "parts" in each for each in objects_in(record.get("messages"))
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    session, transcript, is_users_command = record.get("info"), Transcript(), False
    created = at(session, "time", "created")
    for given in list_of("messages", record["messages"]):
        message = fields_of("A message", given)
        if not at(info := message.get("info"), "role"):
            raise UnknownKindError("It looks like OpenCode's export, but its messages have an unknown form.")
        parts = [fields_of("A part", part) for part in list_of("parts", message.get("parts"))]
        if _is_before(at(info, "time", "created"), created):
            continue  # A fork starts with copies, which keep their times.
        if at(info, "role") == "user":
            is_users_command = any(p.get("synthetic") and p.get("text") == _USERS_COMMAND for p in parts)
            transcript.user("\n".join(text for text in map(_own_text, parts) if not _NOT_TYPED.match(text)))
        elif at(info, "summary") is not True and not (is_users_command and _is_one_command(parts)):
            _add_turns(transcript, parts)
    yield of_session(at(session, "directory")) | known(
        session_id=at(session, "id"),
        timestamp=created,
        parent_session=at(session, "parentID"),
        messages=transcript.messages(),
    )


def _is_before(time: object, other: object) -> bool:
    return isinstance(time, int | float) and isinstance(other, int | float) and time < other


def _is_one_command(parts: list[Fields]) -> bool:
    return [part.get("tool") for part in parts] == ["bash"]


def _own_text(part: Fields) -> str:
    is_own = part.get("type") == "text" and not (part.get("synthetic") or part.get("ignored"))
    return text_of(part.get("text")) if is_own else ""


def _add_turns(transcript: Transcript, parts: list[Fields]) -> None:
    """Add a message of the model, which has a turn for each of its steps."""
    transcript.turn()
    feedback = []
    for place, part in enumerate(parts):
        if part.get("type") == "step-start":
            transcript.turn()
        transcript.say(_own_text(part))
        if part.get("type") != "tool":
            continue
        id, state = part.get("callID") or place, fields_of("state", part.get("state"))
        transcript.call(id, part.get("tool"), state.get("input"))
        if _was_aborted(part):
            transcript.stopped(id, text_of(state.get("output")))
        elif state.get("status") == "completed":
            transcript.result(id, state.get("output"), _has_failed(part), at(state, "metadata", "exit"))
        elif state.get("status") == "error":
            if (error := text_of(state.get("error"))).startswith(_STOPPED):
                transcript.stopped(id, error)
            else:
                transcript.result(id, error, True)
            if error.startswith(_FEEDBACK) and part.get("tool") in _OWN_TOOLS:
                feedback.append(error.removeprefix(_FEEDBACK))
    transcript.user("\n".join(feedback))


def _was_aborted(part: Fields) -> bool:
    """Whether the user ended a command. Its call then counts as completed, with no exit code."""
    has_no_code = part.get("tool") == "bash" and at(part, "state", "metadata", "exit") is None
    return has_no_code and "User aborted the command" in _end_of_output(part)


def _has_failed(part: Fields) -> bool | None:
    """Whether a completed call failed, if it has no exit code. A command that was killed has none."""
    if part.get("tool") != "bash":
        return part.get("tool") == "invalid"
    return "after exceeding timeout" in _end_of_output(part) or None


def _end_of_output(part: Fields) -> str:
    return text_of(at(part, "state", "output"))[-500:]
