"""Reads Claude Code's sessions and its `stream-json`, which have a line for each block or other event."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from graphmem import checks
from graphmem.chats.parts import first_of
from graphmem.files.containers.rows import Row
from graphmem.files.readers.logs.format import Record, at, known
from graphmem.files.scratch.ledger import Groups, Ledger

_SUBAGENT = "agent-"
_KEPT = ("type", "uuid", "message", "timestamp", "cwd", "gitBranch")
_BOOKKEEPING = ("file-history-snapshot", "queue-operation")
_ADDED = re.compile(r"\s*<(system-reminder|local-command-\w+|ide_\w+|bash-std\w+)>")
_NOTICES = ("Caveat: The messages below", "[Request interrupted")
_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-", re.DOTALL)


def holds(line: Record) -> bool:
    kind = line.get("type")
    if kind in ("user", "assistant"):
        return bool(at(line, "message", "role") == kind)
    return kind in _BOOKKEEPING or (kind == "summary" and "leafUuid" in line)


def read(rows: Iterable[Row], file: str) -> Iterator[Row]:
    """Group a log's lines into a run for each session. A subagent's lines are a run of their own."""
    with closing(Groups[tuple[str, Row]]()) as sessions, closing(Ledger()) as agents:
        session = file
        for place, line in rows:
            if not isinstance(line, dict):
                yield Row(
                    place,
                    line if isinstance(line, Exception) else checks.invalid("A line", "an object", line),
                )
                continue
            session = str(first_of(line, "sessionId", "session_id") or session)
            agent = first_of(line, "parent_tool_use_id")
            if line.get("isSidechain"):
                # Older versions name no agent, so its first line stands for it.
                agent = (
                    line.get("agentId") or agents.get("", ascii(line.get("parentUuid"))) or line.get("uuid")
                )
                agents.add("", ascii(line.get("uuid")), ascii(str(agent))[1:-1])
            if (line.get("type") in ("user", "assistant") or at(line, "message", "role")) and not _is_made_up(
                line
            ):
                id = f"{_SUBAGENT}{agent}" if agent else session
                sessions.add(id, (id, Row(place, {name: line.get(name) for name in _KEPT})))
        for lines in sessions:
            id, (place, first) = lines[0]
            fields = known(
                session_id=id, timestamp=first["timestamp"], cwd=first["cwd"], gitBranch=first["gitBranch"]
            )
            messages = _messages(row.content for _, row in lines)
            yield Row(f"the session that starts in {place}", fields | {"messages": messages})


def is_subagent(run: object) -> bool:
    return str(at(run, "session_id")).startswith(_SUBAGENT)


def _is_made_up(line: Record) -> bool:
    """Whether Claude Code itself wrote a line, so that neither the user nor the model said it."""
    marks = ("isMeta", "isCompactSummary", "isApiErrorMessage")
    return any(map(line.get, marks)) or at(line, "message", "model") == "<synthetic>"


def _messages(lines: Iterable[Record]) -> list[Any]:
    """Join a session's lines into messages.

    The lines of one response share its id, and a tool's result may stand between them.
    """
    messages: list[Any] = []
    seen: set[str] = set()
    response: Record = {}
    for line in lines:
        message, content = line["message"], at(line, "message", "content")
        if line["uuid"] and str(line["uuid"]) in seen:
            continue
        seen.add(str(line["uuid"]))
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not isinstance(blocks, list) or line["type"] not in ("user", "assistant"):
            messages.append(message)
        elif line["type"] == "user":
            if said := [typed for block in blocks if (typed := _as_typed(block)) is not None]:
                messages.append({"role": "user", "content": said})
            if any(at(block, "type") != "tool_result" for block in said):
                response = {}
        elif message.get("id") and message["id"] == response.get("id"):
            response["content"] += [block for block in blocks if block not in response["content"]]
        else:
            messages.append(
                response := {"role": "assistant", "id": message.get("id"), "content": list(blocks)}
            )
    return messages


def _as_typed(block: object) -> object:
    """A block of a user's message without what Claude Code added to it, or `None` if nothing is left."""
    if not isinstance(text := at(block, "text"), str):
        return block
    if text.lstrip().startswith("<command-"):
        return " ".join(part for _, part in _COMMAND.findall(text[:10_000])).strip()
    while (added := _ADDED.match(text)) and f"</{added[1]}>" in text:
        text = text.partition(f"</{added[1]}>")[2].lstrip()
        block = text or None
    return None if text.startswith(_NOTICES) else block
