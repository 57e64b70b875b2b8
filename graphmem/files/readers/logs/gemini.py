"""Reads requests to Gemini, with any responses, as in a batch's results or a data set for tuning."""

from collections.abc import Iterator

from graphmem.files.readers.logs.format import Record, at, known, objects_in


def holds(record: Record) -> bool:
    return "messages" not in record and any(
        "parts" in content for content in objects_in(at(record.get("request") or record, "contents"))
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    candidates = objects_in(at(record.get("response") or record, "candidates"))
    answers = [each["content"] | {"role": "model"} for each in candidates[:1] if at(each, "content", "parts")]
    asked = at(record.get("request") or record, "contents")
    yield known(id=record.get("key")) | record | {"messages": [*asked, *answers]}
