"""Reads spans of the Vercel AI SDK and Google's ADK, which keep messages in attributes of their own."""

from typing import Any

from graphmem.chats.parts import fields_of, list_of
from graphmem.chats.traces.otlp import Span, structured


def vercel_exchange(span: Span) -> tuple[list[Any], list[Any]] | None:
    given = span.attributes
    if "ai.prompt.messages" not in given:
        return None
    asked, calls = (
        list_of(name, structured(name, given.get(name)))
        for name in ("ai.prompt.messages", "ai.response.toolCalls")
    )
    content: list[Any] = [{**fields_of("A tool call", call), "type": "tool-call"} for call in calls]
    content += filter(None, [given.get("ai.response.text") or given.get("ai.response.object")])
    return asked, [{"role": "assistant", "content": content}] * bool(content)


def adk_exchange(span: Span) -> tuple[list[Any], list[Any]] | None:
    asked, answered = (
        fields_of(name, structured(name, span.attributes.get(name)) or {})
        for name in ("gcp.vertex.agent.llm_request", "gcp.vertex.agent.llm_response")
    )
    if not answered.get("content"):
        return None
    return list_of("contents", asked.get("contents")), [
        {**fields_of("content", answered["content"]), "role": "model"}
    ]
