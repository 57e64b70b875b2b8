"""Reads a session of Google's Agent Development Kit: events, some of which hold Gemini's content."""

from collections.abc import Iterator

from graphmem.chats.parts import fields_of, list_of
from graphmem.files.readers.logs.format import Record, at, known, objects_in


def holds(record: Record) -> bool:
    return any(
        "author" in event and at(event, "content", "parts") for event in objects_in(record.get("events"))
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    events = [fields_of("An event", event) for event in list_of("events", record["events"])]
    messages = [
        {"role": "user" if event.get("author") == "user" else "model"} | known(**event["content"])
        for event in events
        # A streamed response comes again, whole.
        if at(event, "content", "parts") and not event.get("partial")
    ]
    own = {
        name: value for name, value in record.items() if name not in ("last_update_time", "lastUpdateTime")
    }
    yield own | known(timestamp=events[0].get("timestamp") or None) | {"messages": messages}
