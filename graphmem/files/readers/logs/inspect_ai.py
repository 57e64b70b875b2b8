"""Reads Inspect's logs. A sample's first score is its rating, on Inspect's own scale."""

import contextlib
from collections.abc import Iterator
from typing import Any

from graphmem.chats.credentials import map_fields
from graphmem.chats.parts import Fields, fields_of, list_of
from graphmem.errors import InvalidInputError
from graphmem.files.containers import cells
from graphmem.files.readers.logs.format import Record, at, known, objects_in

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_ATTACHED = "attachment://"


def holds(record: Record) -> bool:
    marks = ("scores", "epoch", "target")
    samples = objects_in(record.get("samples"))
    return any("messages" in each and not each.keys().isdisjoint(marks) for each in samples) or (
        isinstance(record.get("eval"), dict) and not record.keys().isdisjoint(("samples", "plan"))
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    if record.get("samples") is None:
        raise InvalidInputError("this Inspect log was written with no samples.")
    for given in list_of("samples", record["samples"]):
        sample = fields_of("A sample", given)
        id, epoch = sample.get("id"), cells.whole_number(sample.get("epoch")) or 1
        scores = {
            name: {"value": _value(at(score, "value"))}
            for name, score in fields_of("scores", sample.get("scores") or {}).items()
        }
        first = next(iter(scores.values()), {}).get("value")
        yield known(
            id=id if epoch == 1 or id is None else f"{id}_epoch_{epoch}",
            sample_id=id,
            epoch=sample.get("epoch"),
            uuid=sample.get("uuid"),
            timestamp=sample.get("started_at"),
            reward=next(iter(first.values()), None) if isinstance(first, dict) else first,
            scores=scores,
            metadata=sample.get("metadata"),
            messages=[_message(fields_of("A message", message)) for message in _with_attachments(sample)],
        )


def _with_attachments(sample: Fields) -> Any:
    def resolved(name: str, value: object) -> object:
        is_attached = isinstance(value, str) and value.startswith(_ATTACHED)
        return (is_attached and at(sample, "attachments", str(value).removeprefix(_ATTACHED))) or value

    return map_fields(list_of("messages", sample.get("messages")), resolved)


def _value(score: Any) -> Any:
    """A score as a number, or several as a dict of numbers. One that is no grade or number becomes `None`."""
    if isinstance(score, dict):
        return {name: _value(each) for name, each in score.items()}
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        return float(_GRADES.get(str(score).lower(), score))
    return None


def _message(message: Fields) -> Fields:
    calls = [fields_of("A tool call", call) for call in list_of("tool_calls", message.get("tool_calls"))]
    content = message.get("content")
    if message.get("role") == "tool" and message.get("error") and not content:
        content = at(message["error"], "message")
    if isinstance(content, list):
        content = [part for block in content for part in _blocks(block)]
    named = [{"id": c.get("id"), "name": c.get("function"), "arguments": c.get("arguments")} for c in calls]
    return {**message, "content": content, "tool_calls": named}


def _blocks(block: Any) -> list[Any]:
    """Convert one of Inspect's blocks to Anthropic's form.

    A tool that the model's provider ran has its call and its result in one block, which becomes two.
    """
    if at(block, "type") == "tool_use":
        result = {"type": "tool_result", "content": block.get("result"), "is_error": block.get("error")}
        return [block | {"input": block.get("arguments")}, result]
    return [] if at(block, "type") == "data" else [block]
