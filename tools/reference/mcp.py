"""The page of the MCP tools, as a client gets them from the server."""

import asyncio
import json
from collections.abc import Iterator
from typing import Any

from graphmem import AgentMemory, MemoryConfig
from graphmem.mcp.server import build_server
from tools.reference.markdown import anchor, item, listed


def page() -> Iterator[str]:
    with AgentMemory(MemoryConfig(path=":memory:")) as memory:
        server = build_server(memory)
        tools = asyncio.run(server.list_tools())
    yield "# MCP tools"
    yield "An MCP client gets these texts. [The guide to MCP](../mcp.md) shows how to connect one."
    yield "The fields of a result mean the same as in [Python's records](records.md)."
    rows = (f"| [`{tool.name}`](#{anchor(tool.name)}) | {_effect(tool.annotations)} |" for tool in tools)
    yield "\n".join(["| Tool | What it does to the store |", "|---|---|", *rows])
    yield "## The server's instructions"
    yield "\n".join(f"> {line}".rstrip() for line in (server.instructions or "").splitlines())
    for tool in tools:
        yield f"## `{tool.name}`"
        yield tool.description or ""
        yield from listed("Arguments", _fields(tool.input_schema, is_input=True))
        if tool.output_schema:
            yield from listed("Result", _fields(tool.output_schema, is_input=False))
        else:
            yield "**Result:** a text."


def _effect(hints: Any) -> str:
    if hints.read_only_hint:
        return "Only reads"
    return "Adds, and can replace what is stored" if hints.destructive_hint else "Only adds"


def _fields(schema: dict[str, Any], *, is_input: bool) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        element = field.get("items", {})
        kind = f"array of {element['type']}s" if "type" in element else field.get("type", "may be null")
        facts = [
            " or ".join(f"`{each}`" for each in field.get("enum", ())) or kind,
            "required" if is_input and name in schema.get("required", ()) else None,
            f"default `{json.dumps(field['default'])}`" if is_input and "default" in field else None,
        ]
        # Whether a part of a result has a description depends on the version of pydantic.
        yield item(name, facts, field.get("description") if is_input else None)
        yield from (f"    {line}" for line in _fields(element or field, is_input=is_input))
