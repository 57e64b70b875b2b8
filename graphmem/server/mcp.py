"""Answering MCP over Streamable HTTP. No session is kept, so any worker or replica can answer."""

import asyncio
import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message

from graphmem.api.memory import AgentMemory
from graphmem.errors import GraphmemError, InvalidInputError, StoreError
from graphmem.server import limits
from graphmem.server.admission import Allowance
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, Refusal, bad_request, formatted, store_internals
from graphmem.server.reply import Reply

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

HEADERS = ["Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name"]

# A tool runs deep inside the SDK, and notes its name and its error here, for the metrics and the log.
_reply = ContextVar[Reply]("reply")


class McpEndpoint:
    def __init__(self, memory: AgentMemory, config: ServerConfig, policies: Allowance) -> None:
        self._policies = policies
        self._memory, self._config, self._hidden = memory, config, store_internals(memory.config)
        self._server_for = functools.lru_cache(32)(self._build)

    async def answer(self, request: Request, body: bytes, *, may_write: bool) -> Reply:
        asked = request.query_params
        policies = asked.get("policy") or "default", asked.get("experience_policy") or "experience"
        try:
            await asyncio.to_thread(limits.check_json, body, self._config)
            server = await asyncio.to_thread(self._server_for, *policies, may_write)
        except InvalidInputError as error:
            raise bad_request(str(error)) from None
        except LimitError as error:
            raise Refusal(413, error.code, str(error)) from None
        from mcp.server.transport_security import TransportSecuritySettings

        server.streamable_http_app(
            json_response=True,
            stateless_http=True,
            max_request_body_size=self._config.max_request_bytes,
            # The server's own checks of Host and Origin have been passed.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        )
        manager, reply = server.session_manager, Reply(500, b"")
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return unread.pop() if unread else await request.receive()

        async def send(message: Message) -> None:
            if message["type"] == "http.response.start":
                reply.status, reply.headers = message["status"], dict(Headers(raw=list(message["headers"])))
            reply.body += message.get("body", b"")

        _reply.set(reply)
        with self._policies.taking(key=policies[0]):
            async with manager.run():
                await manager.handle_request(request.scope, receive, send)
        return reply

    def _build(self, policy: str, lessons: str, may_write: bool) -> "MCPServer[None]":
        from graphmem.mcp.server import build_server  # The SDK takes a second to load.

        # It logs users' texts.
        sdk = logging.getLogger("mcp")
        sdk.handlers, sdk.propagate = [logging.NullHandler()], False
        return build_server(self._memory, policy, lessons, may_write=may_write, guard=self._guard)

    @contextmanager
    def _guard(self, tool: str, arguments: dict[str, Any]) -> Iterator[None]:
        """The same limits as GraphQL's, and errors with no internals."""
        reply = _reply.get()
        reply.fields = [f"mcp:{tool}"]
        try:
            limits.check_tool_arguments(arguments, self._config)
            yield
        except Exception as error:
            shown = formatted(error, hidden=self._hidden)
            reply.codes = [shown["extensions"]["code"]]
            if isinstance(error, GraphmemError) and not isinstance(error, StoreError):
                raise
            public = GraphmemError(shown["message"])
            public.code = shown["extensions"]["code"]
            raise public from None
