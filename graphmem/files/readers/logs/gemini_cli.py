"""Reads Gemini CLI's sessions: one JSON object, or a header and then a line for each change to a message."""

import hashlib
import re
from collections.abc import Iterator

from graphmem import checks
from graphmem.chats.parts import fields_of, first_of, list_of, whole
from graphmem.files.readers.logs.format import Record, at, known, objects_in, text_of
from graphmem.files.readers.logs.origins import UNNAMED_PARENT, of_session
from graphmem.files.readers.logs.transcript import Transcript

_NOT_TYPED = re.compile(
    r"\s*(<(session_context|state_snapshot|scratchpad|background_output)>|\[?System: |Please continue\.\Z"
    r"|This is the Gemini CLI\. |I ran the following shell command:|Background execution update"
    r"|Here is (the user's editor context|a summary of changes in the user's editor))"
)
_ADDED = re.compile(r"--- Content from referenced |<hook_context>|\n\[System: ")
_STEERING = "User steering update:\n<user_input>"
_WORKSPACE = re.compile(r"(?:Workspace Directories:\*\*\n  - |working in the directory: )(.+)")
_PATHS = ("file_path", "absolute_path", "dir_path", "path", "directory", "filePath")
_TRAILER = re.compile(
    r"(Exit Code|Signal|Background PIDs|Process Group PGID): (.*)|(Error|Stderr): \((?:none|empty)\)"
)
# Besides the status "cancelled", these errors are of calls that the user, a policy or a hook stopped.
_STOPPED = re.compile(
    r"\[Operation Cancelled\]|Tool execution (blocked: |denied by policy"
    r'|for "[^\n]{1,200}" (denied by policy|requires user confirmation))'
)
_OUTPUT = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): (?:\(empty\))?", re.DOTALL)


def holds(record: Record) -> bool:
    is_whole = any(each.get("type") == "gemini" for each in objects_in(record.get("messages")))
    return "sessionId" in record and ("projectHash" in record or is_whole)


def runs(lines: list[Record], file: str) -> Iterator[Record]:
    header, messages = _session(lines)
    is_subagent, transcript = header.get("kind") == "subagent", Transcript()
    for message in _without_copies(messages):
        if message.get("type") == "gemini":
            _add_turn(transcript, message)
        elif not (is_subagent and transcript):
            transcript.user(_typed(message))
    yield of_session(_folder(header, messages)) | known(
        session_id=header.get("sessionId"),
        timestamp=header.get("startTime"),
        parent_session=header.get("parentSessionId") or UNNAMED_PARENT if is_subagent else None,
        messages=transcript.messages(),
    )


def _session(lines: list[Record]) -> tuple[Record, list[Record]]:
    """The header, and the latest form of each message. A rewind or a checkpoint takes nothing away."""
    header, messages = Record(), dict[object, Record]()
    for line in lines:
        if "$set" in line:
            header |= fields_of("$set", line["$set"])
            continue
        if "sessionId" in line:
            header |= line
        for each in list_of("messages", line.get("messages")) if "sessionId" in line else [line]:
            message = dict(fields_of("A message", each))
            if message.get("toolCalls") and message.get("type") != "gemini":
                raise checks.invalid("The type of a message with calls", "'gemini'", message.get("type"))
            messages[str(message["id"]) if message.get("id") else len(messages)] = message
    return header, [each for each in messages.values() if each.get("type") in ("user", "gemini")]


def _without_copies(messages: list[Record]) -> Iterator[Record]:
    """Leave out the history that is written again, under new ids, when a session is compressed.

    A copied response has only parts, and no model. What stands before it is a copy too.
    """
    asked = list[Record]()
    for message in messages:
        content = message.get("content")
        if message["type"] == "user":
            asked.append(message)
        elif message.get("toolCalls") or message.get("model") or not isinstance(content, list):
            yield from (*asked, message)
            asked = []
        elif not all(at(part, "thought") for part in content):
            asked = []
    yield from asked


def _typed(message: Record) -> str:
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    if (first := text_of(parts[:1])).startswith(_STEERING):
        return first.removeprefix(_STEERING).partition("</user_input>")[0]
    text = text_of(parts)
    if text.startswith("<hook_context>"):
        text = text.partition("</hook_context>")[2]
    if _NOT_TYPED.match(text) or any("functionResponse" in part for part in objects_in(parts)):
        return ""
    # This is what the user saw, before commands and `@` files were filled in.
    return _ADDED.split(text_of(message.get("displayContent")) or text, 1)[0]


def _add_turn(transcript: Transcript, message: Record) -> None:
    content = message.get("content")
    spoken = [part for part in content if not at(part, "thought")] if isinstance(content, list) else content
    transcript.turn(text_of(spoken))
    for place, given in enumerate(list_of("toolCalls", message.get("toolCalls"))):
        call = fields_of("A tool call", given)
        id, status = call.get("id") or place, call.get("status")
        transcript.call(id, call.get("name"), call.get("args"))
        text = _result_text(call.get("result"), id) or text_of(call.get("resultDisplay"))
        is_command = status == "success" and call.get("name") == "run_shell_command"
        is_interrupted = is_command and text.startswith("Command was cancelled by user")
        if status == "cancelled" or is_interrupted or (status == "error" and _STOPPED.match(text)):
            transcript.stopped(id, text)
        elif is_command:
            transcript.result(id, *_shell_outcome(text))
        elif status in ("success", "error"):
            transcript.result(id, text, status == "error")
        elif text:
            transcript.result(id, text)


def _result_text(result: object, id: object) -> str:
    """A call's own response. After a checkpoint, each call of a turn has those of all."""
    responses = [part["functionResponse"] for part in objects_in(result) if "functionResponse" in part]
    own = next((each for each in responses if at(each, "id") == id), responses[0] if responses else None)
    response = at(own, "response")
    text = text_of(first_of(response, "error", "output", "content") if isinstance(response, dict) else result)
    return text.removeprefix("<untrusted_context>\n").rsplit("\n</untrusted_context>", 1)[0]


def _shell_outcome(text: str) -> tuple[str, bool | None, int | None]:
    """A command's output, whether it failed, and its exit code. Newer versions do not write a code of 0."""
    lines, facts = text.rstrip("\n").split("\n"), dict[str, str]()
    while lines and (fact := _TRAILER.fullmatch(lines[-1])) and (fact[1] or fact[3]) not in facts:
        facts[fact[1] or fact[3]] = fact[2] or ""
        lines.pop()
    start = _OUTPUT.match(output := "\n".join(lines))
    output = output[start.end() :] if start else output
    if re.fullmatch(r"-?\d{1,9}", code := facts.get("Exit Code", "")):
        return output, None, int(code)
    if facts.get("Signal", "(none)") != "(none)" or text.startswith("Command was automatically cancelled"):
        return output, True, None
    return output, False if start else None, None


def _folder(header: Record, messages: list[Record]) -> str | None:
    """The session's folder. The header has its hash, which finds it among the paths that the tools got."""
    opening = text_of(
        [text_of(at(each, "content")) for each in objects_in(header.get("messages"))[:1] + messages[:1]]
    )
    stated = _WORKSPACE.findall(opening) if _NOT_TYPED.match(opening) else []
    stated += map(str, list_of("directories", header.get("directories")))
    calls = (call for message in messages for call in objects_in(message.get("toolCalls")))
    given = (at(call, part, name) for call in calls for part in ("args", "resultDisplay") for name in _PATHS)
    for path in dict.fromkeys([*stated, *(each[:1000] for each in given if isinstance(each, str))]):
        for end in re.finditer(r"[/\\]|\Z", path):
            if hashlib.sha256(whole(path[: end.start()]).encode()).hexdigest() == header.get("projectHash"):
                return path[: end.start()]
    return stated[0] if stated else None
