"""Reads pydantic-ai's requests and responses, as its objects or as `all_messages_json` writes them."""

import json
from collections.abc import Mapping
from typing import Any

from graphmem.chats import parts
from graphmem.chats.parts import Fields, Message, Part
from graphmem.chats.results import stopped

_MEDIA = ("binary", "image-url", "audio-url", "video-url", "document-url", "uploaded-file")
_TEXTS = ("text", "user-prompt", "speech")
_NO_ACTIONS = ("thinking", "compaction", "file")
_NOT_RUN = ("denied", "interrupted", "skipped")


def message(item: Fields) -> list[Message] | None:
    if item.get("kind") not in ("request", "response") or "parts" not in item:
        return None
    given = [parts.fields_of("A part", part) for part in parts.list_of("parts", item["parts"])]
    if item["kind"] == "response":
        return [Message("assistant", [found for part in given for found in _read(part)])]
    # The other parts of a request are the framework's own: instructions, and notes on tools and settings.
    return [
        Message("user", _read(part))
        for part in given
        if part.get("part_kind") in ("user-prompt", "speech") or _is_result(part)
    ]


def _is_result(part: Fields) -> bool:
    return str(part.get("part_kind")).endswith(("-return", "retry-prompt", "retry-feedback"))


def _read(part: Fields) -> list[Part | Fields]:
    kind, content = str(part.get("part_kind")), part.get("content", part.get("transcript"))
    if kind.endswith("-call"):
        return [parts.call(part.get("tool_name"), part.get("args"), part.get("tool_call_id"))]
    if _is_result(part):
        # The outcome "success" is the default, whatever a tool returns.
        failed = kind.startswith("retry-") or part.get("outcome") in ("failed", "retried")
        data = content if isinstance(content, str) else _as_data(content)
        # A retry of the model's own answer has an id too, which is no call's.
        result = parts.result(data, failed or None, part.get("tool_name") and part.get("tool_call_id"))
        return [stopped(result) if part.get("outcome") in _NOT_RUN else result]
    if kind not in _TEXTS:
        return [] if kind in _NO_ACTIONS else [parts.opaque(kind)]
    items = map(parts.plain, parts.blocks_of(content))
    texts = (each.get("content") if isinstance(each, Mapping) else each for each in items)
    return [text if isinstance(text, str) else {"type": "file"} for text in texts]


def _as_data(content: object) -> Any:
    """A tool's result as the JSON data that the model sees, with a placeholder for each file in it."""

    def data(value: object) -> object:
        return str(value) if (fields := parts.plain(value)) is value else fields

    def without_file(fields: dict[str, Any]) -> object:
        is_file = fields.get("kind") in _MEDIA and fields.keys() & {"data", "url", "file_id"}
        return {"type": "document"} if is_file else fields

    try:
        return json.loads(json.dumps(content, default=data), object_hook=without_file)
    except (TypeError, ValueError, RecursionError):
        return str(content)
