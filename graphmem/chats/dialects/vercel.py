"""Reads the Vercel AI SDK's model messages, and its UI messages, each of which may hold many turns."""

from itertools import groupby

from graphmem.chats import parts
from graphmem.chats.parts import Fields, Message, Part, first_of
from graphmem.chats.results import stopped


def message(item: Fields) -> list[Message] | None:
    given = item.get("parts")
    if item.get("role") != "assistant" or not isinstance(given, list) or not given:
        return None
    steps = groupby(given, lambda part: isinstance(part, dict) and part.get("type") == "step-start")
    return [Message("assistant", list(step)) for is_start, step in steps if not is_start]


def block(item: Fields) -> list[Part] | None:
    kind = str(item.get("type"))
    if kind == "tool-call":
        return [parts.call(item.get("toolName"), first_of(item, "input", "args"), item.get("toolCallId"))]
    if kind == "tool-result":
        output, id = first_of(item, "output", "result"), item.get("toolCallId")
        if isinstance(output, dict) and "result" not in item and "type" in output:
            failed = output["type"] in ("error-text", "error-json")
            result = parts.result(first_of(output, "value", "reason"), failed or None, id)
            return [stopped(result) if output["type"] == "execution-denied" else result]
        return [parts.result(output, item.get("isError"), id, item)]
    if kind == "tool-invocation":
        return _invocation(parts.fields_of("toolInvocation", item.get("toolInvocation")), None)
    if kind.startswith(("tool-approval-", "source", "data-")):
        return []
    if (kind == "dynamic-tool" or kind.startswith("tool-")) and "state" in item:
        return _invocation(item, kind.removeprefix("tool-"))
    return None


def _invocation(item: Fields, name: str | None) -> list[Part]:
    called = parts.call(item.get("toolName", name), first_of(item, "input", "args"), item.get("toolCallId"))
    if (state := item.get("state")) not in ("output-available", "result", "output-error", "output-denied"):
        return [called]
    output = first_of(item, "errorText", "output", "result")
    result = parts.result(output, state == "output-error" or None, called.id)
    return [called, stopped(result) if state == "output-denied" else result]
