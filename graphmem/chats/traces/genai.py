"""Reads spans in the `gen_ai.*` conventions: today's messages, and the older events and flattened lists."""

from typing import Any

from graphmem.chats.parts import Fields, fields_of, first_of, list_of
from graphmem.chats.traces.otlp import Span, numbered, structured

_OPERATION = "gen_ai.operation.name"
_MODEL_CALLS = ("chat", "text_completion", "generate_content")
_ROLES = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}


def exchange(span: Span) -> tuple[list[Any], list[Any]] | None:
    """The messages that a model got and gave, or `None` if the span is no model call.

    An agent's own span repeats the messages of its model calls, so it does not count as one.
    """
    operation = span.word(_OPERATION)
    if operation not in ("", *_MODEL_CALLS):
        return None
    found = _messages(span) or _events(span) or _flattened(span.attributes)
    return found or (([], []) if operation else None)


def tool_run(span: Span) -> tuple[object, object, object] | None:
    """A tool's name, its call's id and its result, or `None` if the span is no tool run."""
    given = span.attributes
    if span.word(_OPERATION) != "execute_tool":
        return None
    return (
        given.get("gen_ai.tool.name"),
        given.get("gen_ai.tool.call.id"),
        given.get("gen_ai.tool.call.result"),
    )


def _messages(span: Span) -> tuple[list[Any], list[Any]] | None:
    given = {key: value for _, event in span.events for key, value in event.items()} | dict(span.attributes)
    asked, answered = (
        list_of(name, structured(name, given.get(name)))
        for name in ("gen_ai.input.messages", "gen_ai.output.messages")
    )
    return (asked, answered) if answered else None


def _events(span: Span) -> tuple[list[Any], list[Any]] | None:
    asked = [_event(_ROLES[name], event) for name, event in span.events if name in _ROLES]
    answered = [_event("assistant", event) for name, event in span.events if name == "gen_ai.choice"]
    return (asked, answered[:1]) if answered else None


def _event(role: str, event: Fields) -> Fields:
    body = structured("An event", event.get("gen_ai.event.content")) or event
    given = first_of(fields_of("An event", body), "message", "content")
    if isinstance(given, dict):
        return {**given, "role": role}
    if isinstance(given, str) and given.startswith('[{"'):  # Strands sends Bedrock's blocks so.
        given = structured("An event's content", given)
    return {"role": role, "content": given, "tool_calls": structured("tool_calls", body.get("tool_calls"))}


def _flattened(attributes: Fields) -> tuple[list[Any], list[Any]] | None:
    """The input and output messages of a span that has them as numbered attributes, as OpenLLMetry's do."""
    asked = [each for each in numbered(attributes, "gen_ai.prompt.") if "role" in each]
    answered = [each | {"role": "assistant"} for each in numbered(attributes, "gen_ai.completion.")]
    for message in (*asked, *answered):
        message["tool_calls"] = numbered(message, "tool_calls.")
    return (asked, answered) if answered else None
