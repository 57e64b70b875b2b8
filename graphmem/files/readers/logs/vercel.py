"""Reads the Vercel AI SDK's messages, with the response of `generateText` if the record has it."""

from collections.abc import Iterator

from graphmem.chats.parts import first_of, list_of
from graphmem.files.readers.logs.format import Record, at, blocks_in, objects_in


def holds(record: Record) -> bool:
    if objects_in(at(record, "response", "messages")):
        return first_of(record, "messages", "prompt") is not None
    parts = (
        part for message in objects_in(record.get("messages")) for part in objects_in(message.get("parts"))
    )
    return any("toolCallId" in part for part in (*parts, *blocks_in(record.get("messages"))))


def runs(record: Record, file: str) -> Iterator[Record]:
    given = first_of(record, "messages", "prompt")
    asked = [{"role": "user", "content": given}] if isinstance(given, str) else list_of("messages", given)
    answers = list_of("response.messages", at(record, "response", "messages"))
    is_included = asked[len(asked) - len(answers) :] == answers
    yield record | {"prompt": None, "messages": asked if is_included else [*asked, *answers]}
