"""The tools as a server of the Model Context Protocol, which is lenient with empty arguments only."""

import difflib
import functools
import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations

from graphmem import checks
from graphmem.errors import GraphmemError, InvalidInputError
from graphmem.extras import installed
from graphmem.mcp import schemas
from graphmem.mcp.tools import INSTRUCTIONS, READING_INSTRUCTIONS, Tools

if TYPE_CHECKING:
    from graphmem import AgentMemory, RemoteMemory

Guard = Callable[[str, dict[str, Any]], AbstractContextManager[object]]


class _Server(MCPServer[None]):
    """The SDK's server, with plain schemas, and clear errors for arguments that a tool does not have."""

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = schemas.for_input(tool.input_schema)
            tool.output_schema = tool.output_schema and schemas.for_output(tool.output_schema)
        return tools

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for tool in await super().list_tools():
            if tool.name == name:
                arguments = _meant(arguments, tool)
        return await super().call_tool(name, arguments, context)


def build_server(
    memory: "AgentMemory | RemoteMemory",
    policy: str = "default",
    lessons: str = "experience",
    *,
    may_write: bool = True,
    guard: Guard | None = None,
) -> MCPServer[None]:
    """An MCP server with the memory's tools, or unless it `may_write` only those that read.

    `policy` and `lessons` are the policies for calls that name none. Over HTTP, a `guard` is entered with
    each call's tool and arguments. With none, the server is for stdio.
    """
    tools = Tools(memory, checks.name("policy", policy), checks.name("experience_policy", lessons))
    server = _Server(
        "graphmem",
        instructions=INSTRUCTIONS if may_write else READING_INSTRUCTIONS,
        version=installed()[1],
        log_level=None if guard else "WARNING",
        lifespan=None if guard else _printing_to_stderr,
        subscriptions=False,
    )
    reading: list[Callable[..., Any]] = [
        tools.get_advice,
        tools.explain,
        tools.plan,
        tools.predecessors,
        tools.judge,
        tools.recall_lessons,
    ]
    writing: list[Callable[..., Any]] = [
        tools.advise,
        tools.record_chat,
        tools.record_step,
        tools.finish_episode,
        tools.write_lesson,
        tools.give_feedback,
    ]
    # The other writers can replace turns, a reward or a lesson's utility.
    adding: list[Callable[..., Any]] = [tools.record_step, tools.write_lesson]
    for tool in reading + writing if may_write else reading:
        hints = ToolAnnotations(
            read_only_hint=tool in reading,
            destructive_hint=tool not in reading + adding,
            open_world_hint=False,
        )
        server.add_tool(
            _reporting_errors(tool, guard),
            description=inspect.getdoc(tool),
            annotations=hints,
            structured_output=tool not in (tools.explain, tools.advise),
        )
    return server


def _meant(arguments: dict[str, Any], tool: Tool) -> dict[str, Any]:
    """The arguments without the empty optional ones that clients fill in. Raises for an unknown name."""
    known, required = tool.input_schema["properties"], tool.input_schema.get("required", ())
    if unknown := [name for name in arguments if name not in known]:
        hints = [
            checks.quoted(name)
            + "".join(f" (did you mean {near}?)" for near in difflib.get_close_matches(name, known, 1))
            for name in unknown[:10]
        ]
        raise ToolError(
            f"{InvalidInputError.code}: {tool.name} has no argument {', '.join(hints)}. Nothing was done. "
            f"It takes: {', '.join(known)}."
        )
    return {
        name: value
        for name, value in arguments.items()
        if name in required or not _is_empty(value, known[name])
    }


def _is_empty(value: object, schema: schemas.Schema) -> bool:
    if not isinstance(value, str):
        return value in (None, [], {})
    # Some clients send every value as a text.
    is_text = schemas.for_input(schema)["type"] == "string"
    return value.strip() in (("",) if is_text else ("", "null", "[]", "{}"))


@asynccontextmanager
async def _printing_to_stderr(_: MCPServer[None]) -> AsyncIterator[None]:
    """Send stray prints to standard error while the server runs.

    The SDK diverts the descriptor, but a print could wait in Python's buffer until it is back.
    """
    with redirect_stdout(sys.stderr):
        yield


def _reporting_errors(tool: Callable[..., Any], guard: Guard | None) -> Callable[..., Any]:
    """Wrap a tool so that the model sees graphmem's errors. The SDK hides the message of any but its own."""

    @functools.wraps(tool, updated=())  # A method's own `__signature__` would bring back `self`.
    def reporting(**arguments: Any) -> Any:
        try:
            with guard(tool.__name__, arguments) if guard else nullcontext():
                return tool(**arguments)
        except GraphmemError as error:
            raise ToolError(f"{error.code}: {error}") from None

    return reporting
