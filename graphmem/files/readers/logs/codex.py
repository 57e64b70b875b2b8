"""Reads Codex's rollouts: a line for each item of the Responses API, among events that repeat them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from graphmem import checks
from graphmem.files.containers.json_values import parsed
from graphmem.files.containers.rows import Row
from graphmem.files.readers.logs.format import Record, at, known, objects_in

_LINES = ("session_meta", "response_item", "turn_context", "event_msg")
_NO_ACTIONS = ("ghost_snapshot", "compaction_summary", "context_compaction", "other")
_NOT_TYPED = re.compile(
    r"\s*(<(environment_context|user_instructions|permissions instructions|turn_context|turn_aborted|skill"
    r"|subagent_notification)>|# AGENTS\.md instructions)"
)
_EXIT = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)


def holds(line: Record) -> bool:
    """Whether a line is from a Codex rollout. The first versions wrote bare items after a `state` line."""
    return (line.get("type") in _LINES and "payload" in line) or line.get("record_type") == "state"


def read(rows: Iterable[Row], file: str) -> Iterator[Row]:
    start, fields, items = "row 1", Record(), list[Any]()
    for place, line in rows:
        if not isinstance(line, dict):
            yield Row(
                place, line if isinstance(line, Exception) else checks.invalid("A line", "an object", line)
            )
            continue
        item = line.get("payload", line)
        if line.get("type") == "session_meta" or ("type" not in line and "id" in line):
            if items:
                yield Row(f"the session that starts in {start}", fields | {"messages": items})
            # A fork repeats its parent's line after its own.
            if items or not fields:
                fields = known(
                    session_id=at(item, "id"), timestamp=at(item, "timestamp"), cwd=at(item, "cwd")
                )
                start, items = place, []
        elif line.get("type") == "response_item" or ("type" in line and "payload" not in line):
            items += _as_sent(item)
    yield Row(f"the session that starts in {start}", fields | {"messages": items})


def _as_sent(item: Any) -> list[Any]:
    """An item without what Codex added to it, as a list that is empty if nothing is left."""
    if at(item, "type") in _NO_ACTIONS:
        return []
    if at(item, "role") == "user" and (blocks := objects_in(item.get("content"))):
        typed = [block for block in blocks if not _NOT_TYPED.match(str(block.get("text")))]
        return [item | {"content": typed}] if typed else []
    output = at(item, "output")
    if isinstance(output, str) and output.startswith('{"output"') and at(parsed(output), "metadata"):
        output = parsed(output)
    if at(output, "metadata") or at(output, "success") is not None:
        failed = at(output, "metadata", "exit_code") or output.get("success") is False
        return [item | {"output": output.get("output", output.get("content")), "error": bool(failed)}]
    if isinstance(output, str) and (code := _EXIT.search(head := output[:300].partition("Output:\n")[0])):
        # Its first lines have a time and a random id, which would make every state new.
        return [item | {"output": output.removeprefix(f"{head}Output:\n"), "error": bool(int(code[1]))}]
    return [item]
