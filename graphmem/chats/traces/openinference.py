"""Reads spans in the OpenInference convention, which flattens each message into attributes."""

from typing import Any

from graphmem.chats.parts import Fields, first_of
from graphmem.chats.traces.otlp import Span, numbered

_KIND = "openinference.span.kind"


def exchange(span: Span) -> tuple[list[Any], list[Any]] | None:
    """The messages that a model got and gave, or `None` if the span is no model call."""
    if span.word(_KIND) != "llm":
        return None
    # An SDK drops attributes past its limit, so a message may have lost its role.
    asked = [each for each in numbered(span.attributes, "llm.input_messages.") if "message.role" in each]
    return list(map(_message, asked)), list(map(_message, numbered(span.attributes, "llm.output_messages.")))


def tool_run(span: Span) -> tuple[object, object, object] | None:
    """A tool's name, its call's id and its result, or `None` if the span is no tool run."""
    given = span.attributes
    if span.word(_KIND) != "tool":
        return None
    return given.get("tool.name"), first_of(given, "tool_call.id", "tool.id"), given.get("output.value")


def _message(given: Fields) -> Fields:
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in numbered(given, "message.tool_calls.")
    ]
    if name := given.get("message.function_call_name"):
        calls.append({"name": name, "arguments": given.get("message.function_call_arguments_json")})
    texts = [
        str(block["message_content.text"])
        for block in numbered(given, "message.contents.")
        if "message_content.text" in block and block.get("message_content.type") != "reasoning"
    ]
    return {
        "role": "tool" if "message.tool_call_id" in given else given.get("message.role", "assistant"),
        "content": given.get("message.content") or "\n".join(texts),
        "tool_calls": calls,
    }
