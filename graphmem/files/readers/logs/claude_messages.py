"""Joins the lines of a Claude Code session into messages, in which the user says only what was typed."""

import re
from collections.abc import Sequence
from typing import Any

from graphmem.chats.harnesses import is_stop_notice, typed_in_claude_code
from graphmem.chats.results import as_stopped
from graphmem.files.readers.logs.format import Record, at, objects_in

# Any of these says that neither the user nor the model wrote a line.
_MADE_UP = (
    *("isMeta", "isSynthetic", "isCompactSummary", "isVisibleInTranscriptOnly", "isApiErrorMessage"),
    *("sourceToolUseID", "scheduledTaskId", "planContent"),
)
_KEPT = ("type", "uuid", "message", "timestamp", "cwd", "gitBranch", "version", "forkedFrom")
_OF_A_DENIAL = ("toolDenialKind", "userFeedback")
_THOUGHTS = ("thinking", "redacted_thinking")
# A command that the program handles by itself is no request. It is known by the output that follows it.
_LOCAL_OUTPUT, _LOCAL_COMMANDS = "<local-command-std", ("/clear", "/compact")
# These are local, and yet set the model to work.
_LOCAL_REQUESTS = ("/goal ", "/plan ")

_REJECTION = re.compile(r"The user doesn't want to proceed with this tool use\.[^\n]*? the user said:\s*")
_AFTER_FEEDBACK = "\n\nNote: The user's next message"
_NO_FEEDBACK = "The user wants to clarify these questions"
# In these versions a failed command's result may start with what the command printed.
_BARE_OUTPUT_VERSIONS = ("0.", "1.", "2.0.")


def essentials(line: Record) -> Record | None:
    """What the messages need of a line, or `None` if it is no part of the conversation."""
    if at(line, "attachment", "type") == "queued_command":
        line = _as_prompt(line, line["attachment"])
    elif line.get("type") == "system" and str(line.get("content")).startswith(_LOCAL_OUTPUT):
        line = line | {"type": "user", "isMeta": True, "message": {"content": _LOCAL_OUTPUT}}
    if line.get("type") not in ("user", "assistant") or at(line, "message", "model") == "<synthetic>":
        return None
    return {name: line.get(name) for name in (*_KEPT, *_OF_A_DENIAL, "is_queued")} | {
        "is_made_up": any(map(line.get, _MADE_UP)),
        "is_typed": _is_typed(line),
        "has_run": isinstance(line.get("toolUseResult", line.get("tool_use_result")), dict | list),
    }


def messages_of(lines: Sequence[Record], *, is_subagent: bool) -> list[Any]:
    session = _Session(is_subagent=is_subagent)
    for line, following in zip(lines, [*lines[1:], {}], strict=True):
        session.take(line, is_local=_text_in(at(following, "message", "content")).startswith(_LOCAL_OUTPUT))
    return session.messages


class _Session:
    def __init__(self, *, is_subagent: bool) -> None:
        self.messages: list[Any] = []
        self._is_subagent, self._response = is_subagent, Record()
        # A rewind or a compaction may write lines again, under the same `uuid` or under a new one.
        self._lines, self._blocks = set[str](), set[tuple[str, str]]()
        self._tools, self._unanswered = dict[str, str](), set[str]()

    def take(self, line: Record, *, is_local: bool) -> None:
        if line["uuid"] and str(line["uuid"]) in self._lines:
            return
        self._lines.add(str(line["uuid"]))
        content = at(line, "message", "content")
        given = content if isinstance(content, list) else [content]
        blocks = objects_in([{"type": "text", "text": b} if isinstance(b, str) else b for b in given])
        if line["type"] == "assistant":
            self._respond(line, [] if line["is_made_up"] else blocks)
        elif results := [block for block in blocks if block.get("type") == "tool_result"]:
            # A text beside a result may be a hook's or the tool's.
            for block in results:
                self._answer(line, block)
        elif not line["is_made_up"]:
            self._hear(line, blocks, is_local=is_local)

    def _respond(self, line: Record, blocks: list[Record]) -> None:
        """The lines of one response share its id, and results and queued messages may stand between them."""
        id = at(line, "message", "id")
        for block in blocks:
            key = str(id), str(at(block, "id") or block)
            if at(block, "type") in _THOUGHTS or (id and key in self._blocks):
                continue
            self._blocks.add(key)
            if not self._response or id != self._response["id"]:
                self._response = {
                    "role": "assistant",
                    "id": id,
                    "timestamp": line["timestamp"],
                    "content": [],
                }
                self.messages.append(self._response)
            self._response["content"].append(block)
            if at(block, "type") == "tool_use":
                self._tools[call := str(block.get("id"))] = str(block.get("name"))
                self._unanswered.add(call)
        if not id:
            self._response = {}

    def _answer(self, line: Record, block: Record) -> None:
        call, text = str(block.get("tool_use_id")), _text_in(block.get("content"))
        if call in self._tools and call not in self._unanswered:
            return
        self._unanswered.discard(call)
        is_error, feedback = bool(block.get("is_error")), ""
        if is_error and (rejection := _REJECTION.match(text)) and self._is_users_rejection(line, call):
            said = line["userFeedback"] if isinstance(line["userFeedback"], str) else text[rejection.end() :]
            feedback = typed_in_claude_code(said.partition(_AFTER_FEEDBACK)[0])
            text = rejection[0].rstrip()
        if is_error and (line["toolDenialKind"] or is_stop_notice(text)):
            block, is_error = block | {"content": as_stopped(text)}, False
        self.messages.append({"role": "user", "content": [block | {"is_error": is_error}]})
        if feedback and not feedback.startswith(_NO_FEEDBACK):
            self.messages.append({"role": "user", "content": feedback})

    def _is_users_rejection(self, line: Record, call: str) -> bool:
        """Whether Claude Code wrote a result that reads like a rejection, and no tool or hook did."""
        if line["toolDenialKind"]:
            return bool(line["toolDenialKind"] == "user-rejected")
        tool = self._tools.get(call)
        if tool is None or tool.startswith("mcp__") or line["has_run"]:
            return False
        return tool != "Bash" or not str(line["version"]).startswith(_BARE_OUTPUT_VERSIONS)

    def _hear(self, line: Record, blocks: list[Record], *, is_local: bool) -> None:
        texts = [text for block in blocks if (text := _text_in([block]))]
        if self._is_subagent and not self.messages:  # Its task, in whichever form.
            said = "\n".join(texts)
        else:
            said = "\n".join(filter(None, map(typed_in_claude_code, texts))) if line["is_typed"] else ""
        is_local = (is_local and said.startswith("/")) or said.partition(" ")[0] in _LOCAL_COMMANDS
        if said and (not is_local or said.startswith(_LOCAL_REQUESTS)):
            self.messages.append({"role": "user", "content": said})
            if not line["is_queued"]:
                self._response = {}


def _as_prompt(line: Record, queued: Record) -> Record:
    """A message that came while the model was busy, as the line that it would be otherwise."""
    is_prompt = queued.get("commandMode") in (None, "prompt") and isinstance(queued.get("prompt"), str | list)
    return line | {
        "type": "user" if is_prompt else "attachment",
        "uuid": queued.get("source_uuid") or line.get("uuid"),
        "message": {"role": "user", "content": queued.get("prompt")},
        "origin": queued.get("origin"),
        "isMeta": queued.get("isMeta"),
        "is_queued": True,
    }


def _is_typed(line: Record) -> bool:
    """Whether each mark that a line has of its source names a person. Older versions have none."""
    origin = at(line, "origin", "kind") or line.get("origin")
    return (
        origin in (None, "human")
        and line.get("promptSource") != "system"
        and line.get("turnOrigin") in (None, "human", "sdk")
    )


def _text_in(content: object) -> str:
    blocks = content if isinstance(content, list) else [content]
    texts = (at(block, "text") if at(block, "type") == "text" else block for block in blocks)
    return "\n".join(text for text in texts if isinstance(text, str))
