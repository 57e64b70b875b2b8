"""Reads mini-swe-agent's trajectories. Version 1 writes commands and results as talk, and 2 also as calls."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from graphmem.chats.exit_codes import exit_in
from graphmem.chats.parts import fields_of, first_of, list_of
from graphmem.files.containers.rows import Row, UnknownKindError
from graphmem.files.readers.logs import unknown
from graphmem.files.readers.logs.format import Record, at, known, objects_in, text_of
from graphmem.files.readers.logs.origins import issue_in, repository_of
from graphmem.files.readers.logs.transcript import Transcript

_VERSIONS = ("mini-swe-agent-1", "mini-swe-agent-1.1")
_MESSAGE_FIELDS = {"role", "content", "extra", "timestamp"}
# A trajectory has its own pattern too, but one from a file could run for ever.
_COMMAND_MARKS = (
    (re.compile(r"```(?:bash|mswea_bash_command)[ \t\r]*\n"), "\n```"),
    *((re.compile(f"<{tag}>"), f"</{tag}>") for tag in ("mswea_bash_command", "bash_code", "command")),
)
_RETURN_CODE = re.compile(r"\s*<returncode>(-?\d{1,9})</returncode>")
_FORMAT_ERRORS = ("Please always provide EXACTLY ONE", "Format error", "Tool call error")
_INTERRUPTION = re.compile(
    r"(?:Commands? not executed\.(?: The user rejected your commands? with the following message: (.*))?"
    r"|Interrupted by user: (?:Temporary interruption caught\.|(.*))|The user added a new task: (.*))",
    re.DOTALL,
)
_NOT_RUN = "The command was not run."
_TASK = re.compile(r"\{\{ ?task ?\}\}")
_JINJA = re.compile(r"\{[{%]|[%}]\}")
_USUAL_TEMPLATE = "Please solve this issue: {{task}}\n\nYou can execute bash commands"


def holds(record: Record) -> bool:
    """Whether it is a trajectory of any version. The first declared none, and wrote only the messages."""
    if "trajectory_format" in record:
        return str(record["trajectory_format"]).startswith("mini-swe-agent")
    messages = [record] if _is_message(record) else objects_in(record.get("messages"))
    return not any(each.get("tool_calls") for each in messages) and any(
        each.get("role") == "user" and _RETURN_CODE.match(text_of(each.get("content"))) for each in messages
    )


def _is_message(row: object) -> bool:
    return isinstance(row, dict) and "role" in row and row.keys() <= _MESSAGE_FIELDS


def with_messages_joined(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows, of which those that are bare messages become one trajectory."""
    messages = []
    for row in rows:
        if _is_message(row.content):
            messages.append(row.content)
        else:
            yield row
    if messages:
        yield Row("row 1", {"messages": messages})


def runs(record: Record, file: str) -> Iterator[Record]:
    if record.get("trajectory_format", _VERSIONS[0]) not in _VERSIONS:
        raise unknown.format_error(record["trajectory_format"])
    given = [dict(fields_of("A message", each)) for each in list_of("messages", record.get("messages"))]
    messages = [each for each in given if each.get("role") not in ("system", "exit")]
    transcript, waiting = Transcript(), list[object]()
    for place, message in enumerate(messages):
        text, following = _text(message), messages[place + 1 : place + 2]
        if _is_models(message):
            waiting = _add_turn(transcript, message, following[0] if following else {})
        elif place == 0:
            transcript.user(_task(text, at(record, "info", "config", "agent", "instance_template")))
        elif not following and at(record, "info", "exit_status") == "Submitted" and _is_bare(message):
            # What the last command printed is the submission, with no template around it.
            _add_result(transcript, waiting.pop(0) if waiting else "", message, otherwise=False)
        elif _is_bare(message) and (found := _INTERRUPTION.match(text)):
            while waiting:
                transcript.stopped(waiting.pop(), _NOT_RUN)
            transcript.user("".join(found.groups("")))
        elif waiting and not at(message, "extra", "interrupt_type"):
            named = first_of(message, "tool_call_id", "call_id")
            _add_result(transcript, waiting.pop(waiting.index(named) if named in waiting else 0), message)
    id = record.get("instance_id") or record.get("id") or file.removesuffix(".traj") or None
    yield known(project=repository_of(id)) | record | known(id=id) | {"messages": transcript.messages()}


def _is_models(message: Record) -> bool:
    return message.get("role") == "assistant" or message.get("object") == "response"


def _is_bare(message: Record) -> bool:
    """Whether a message is in the user's role, and is not marked as a command's result."""
    return message.get("role") == "user" and at(message, "extra", "returncode") is None


def _text(message: Record) -> str:
    if message.get("object") == "response":
        items = (item for item in objects_in(message.get("output")) if item.get("type") == "message")
        return text_of([text_of(item.get("content")) for item in items])
    return text_of(first_of(message, "content", "output"))


def _task(prompt: str, template: object) -> str:
    """The first message, less the text that its template has around the task."""
    for each in (template, _USUAL_TEMPLATE):
        if isinstance(each, str) and len(around := _TASK.split(each, 1)) == 2:
            before, after = _JINJA.split(around[0])[-1].strip(), _JINJA.split(around[1])[0].strip()
            if before in prompt and after in (rest := prompt.partition(before)[2] if before else prompt):
                return rest.rpartition(after)[0] if after else rest
    return issue_in(prompt) or prompt.removeprefix("Please solve this issue: ")


def _add_turn(transcript: Transcript, message: Record, following: Record) -> list[object]:
    """Add a turn and give its calls' ids. One that broke the format ran nothing, and is left out."""
    text, actions = _text(message), objects_in(at(message, "extra", "actions"))
    calls: list[tuple[Any, Any, Any]] = [
        (each.get("tool_call_id") or place, "bash", {"command": each.get("command")})
        for place, each in enumerate(actions)
    ] or [
        (each.get("id") or place, at(each, "function", "name"), at(each, "function", "arguments"))
        for place, each in enumerate(objects_in(message.get("tool_calls")))
    ]
    if not message.get("tool_calls") and (written := _written_command(text)):
        text, calls = written[0], calls or [(0, "bash", {"command": written[1]})]
    if not calls and _RETURN_CODE.match(_text(following)):
        raise UnknownKindError("It looks like mini-swe-agent's log, but with commands in an unknown form.")
    if not actions and following and (not calls or _text(following).startswith(_FORMAT_ERRORS)):
        return []
    transcript.turn(text)
    for call in calls:
        transcript.call(*call)
    return [id for id, _, _ in calls]


def _written_command(text: str) -> tuple[str, str] | None:
    """Split a response into its talk and its command, if it has exactly one."""
    for opening, closing in _COMMAND_MARKS:
        before, *rest = opening.split(text, 1)
        command, is_closed, after = "".join(rest).partition(closing)
        if is_closed and closing not in "".join(opening.split(after, 1)[1:]):
            return before + after, command.strip()
    return None


def _add_result(transcript: Transcript, id: object, message: Record, otherwise: bool | None = None) -> None:
    if at(message, "extra", "exception_info") == "action was not executed":
        transcript.stopped(id, _NOT_RUN)
    else:
        transcript.result(id, *_outcome(message, otherwise))


def _outcome(message: Record, otherwise: bool | None) -> tuple[str, bool | None, object]:
    """A result's text, whether it failed, and its exit code."""
    text, extra = _text(message), message.get("extra")
    if isinstance(output := at(extra, "raw_output"), str):
        return text_of([output, at(extra, "exception_info") or None]), None, at(extra, "returncode")
    if code := _RETURN_CODE.match(text):
        return _printed(text[code.end() :].strip()), None, int(code[1])
    if text.startswith("The last command <command>"):
        return f"The command timed out.\n{_inside('output', text)}", True, None
    if text.startswith("Observation: {"):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError):
            fields = ast.literal_eval(text.removeprefix("Observation: "))
            return text_of(at(fields, "output")), None, at(fields, "returncode")
    ended = exit_in(text)
    return ended.output, otherwise, at(extra, "returncode") if ended.code is None else ended.code


def _printed(text: str) -> str:
    if text.startswith("<warning>") and "<output_head>" in text:
        return f"{_inside('output_head', text)}\n…\n{_inside('output_tail', text)}"
    return _inside("output", text) if text.startswith("<output>") else text


def _inside(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rsplit(f"</{tag}>", 1)[0].strip("\n")
