"""The parts of OpenTelemetry's GenAI messages. Azure's evaluations spell a call in the same way."""

from graphmem.chats import parts
from graphmem.chats.dialects.openai import tool_call
from graphmem.chats.parts import Fields, Part, first_of


def block(item: Fields) -> list[Part] | None:
    if item.get("type") == "tool_call":
        return [tool_call(item.get("tool_call", item))]
    if item.get("type") == "tool_call_response":
        return [parts.result(first_of(item, "response", "result"))]
    return None
