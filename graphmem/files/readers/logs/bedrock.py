"""Reads requests to Bedrock's Converse API, with any responses, and Bedrock's logs of model invocations."""

from collections.abc import Iterator
from typing import Any

from graphmem.chats.parts import list_of
from graphmem.files.readers.logs.format import SNAPSHOT, Record, at, blocks_in, known


def holds(record: Record) -> bool:
    blocks = blocks_in(at(record.get("request") or record, "messages"))
    return bool(at(record, "input", "inputBodyJson", "messages")) or any(
        "type" not in block and not block.keys().isdisjoint(("text", "toolUse")) for block in blocks
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    if logged := at(record, "input", "inputBodyJson", "messages"):
        messages = [*list_of("messages", logged), *_answer(at(record, "output", "outputBodyJson"))]
        yield known(timestamp=record.get("timestamp"), model=record.get("modelId")) | {
            "messages": messages,
            SNAPSHOT: True,
        }
    else:
        asked = at(record.get("request") or record, "messages")
        yield record | {"messages": [*asked, *_answer(record.get("response") or record)]}


def _answer(response: object) -> list[Any]:
    """The model's message in a response, as a list of one or none. `InvokeModel` gives the message bare."""
    message = at(response, "output", "message") or (at(response, "role") and response)
    return [message] if message else []
