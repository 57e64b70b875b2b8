"""The endpoint for MCP over Streamable HTTP. No session is kept, so any worker or replica can answer."""

import functools
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from anyio import to_thread
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import Message

from graphmem.api.memory import AgentMemory
from graphmem.errors import GraphmemError, InvalidInputError, StoreError
from graphmem.server import limits
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, Refusal, bad_request, formatted, store_internals
from graphmem.server.reply import Reply
from graphmem.server.stores import OpenStore

if TYPE_CHECKING:
    from mcp.server.mcpserver import MCPServer

HEADERS = ["Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name"]
# So many servers are kept, of half a megabyte each, and one more for each store that may be open.
_KEPT_SERVERS = 32

# A tool runs deep inside the SDK, and notes its name and its error here, for the metrics and the log.
_reply = ContextVar[Reply]("reply")


class McpEndpoint:
    """Answers requests to `/mcp`, with one of the SDK's servers for each store, policy and kind of token."""

    def __init__(self, config: ServerConfig, stores: int) -> None:
        self._config = config
        # The memory is part of the key, so no tenant gets a server that was built for another.
        self._server_for = functools.lru_cache(_KEPT_SERVERS + stores)(self._build)

    async def answer(self, store: OpenStore, request: Request, body: bytes, *, may_write: bool) -> Reply:
        # The SDK runs tools in anyio's threads. Its default of 40 would let a slow store hold up all others.
        threads = to_thread.current_default_thread_limiter()
        threads.total_tokens = max(threads.total_tokens, 2 * self._config.max_requests)
        asked = request.query_params
        policies = asked.get("policy") or "default", asked.get("experience_policy") or "experience"
        try:
            await to_thread.run_sync(limits.check_json, body, self._config)
            server = await to_thread.run_sync(self._server_for, store.memory, *policies, may_write)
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
        with store.policies.taking(key=policies[0]):
            async with manager.run():
                await manager.handle_request(request.scope, receive, send)
        return reply

    def _build(self, memory: AgentMemory, policy: str, lessons: str, may_write: bool) -> "MCPServer[None]":
        from graphmem.mcp.server import build_server  # The SDK takes a second to load.

        # It logs users' texts.
        sdk = logging.getLogger("mcp")
        sdk.handlers, sdk.propagate = [logging.NullHandler()], False
        guard = functools.partial(self._guard, store_internals(memory.config))
        return build_server(memory, policy, lessons, may_write=may_write, guard=guard)

    @contextmanager
    def _guard(self, hidden: re.Pattern[str], tool: str, arguments: dict[str, Any]) -> Iterator[None]:
        """Hold a tool's call to GraphQL's limits, and take the store's internals out of its errors."""
        reply = _reply.get()
        reply.fields = [f"mcp:{tool}"]
        try:
            limits.check_tool_arguments(arguments, self._config)
            yield
        except Exception as error:
            shown = formatted(error, hidden=hidden)
            reply.codes = [shown["extensions"]["code"]]
            if isinstance(error, GraphmemError) and not isinstance(error, StoreError):
                raise
            public = GraphmemError(shown["message"])
            public.code = shown["extensions"]["code"]
            raise public from None
