"""Reads requests to OpenAI's Responses API with their responses: NeMo Gym's rollouts, and logs like them."""

from collections.abc import Iterator
from typing import Any

from graphmem.chats.parts import list_of
from graphmem.files.readers.logs.format import Record, at, known, objects_in


def holds(record: Record) -> bool:
    return (
        "messages" not in record
        and _input(record) is not None
        and any("type" in item for item in objects_in(_output(record)))
    )


def runs(record: Record, file: str) -> Iterator[Record]:
    given = _input(record)
    asked = [{"role": "user", "content": given}] if isinstance(given, str) else list_of("input", given)
    own = {name: value for name, value in record.items() if name not in ("input", "instructions")}
    found = known(id=at(record, "response", "id"), created_at=at(record, "response", "created_at"))
    yield found | own | {"messages": [*asked, *_output(record)]}


def _input(record: Record) -> Any:
    return at(record.get("responses_create_params") or record.get("request") or record, "input")


def _output(record: Record) -> Any:
    return at(record.get("response") or record, "output")
