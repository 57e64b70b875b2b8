"""The middleware that gives each request an id, a line in the log and a place in the metrics."""

import logging
import os
import re
import time

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmem.server.reply import Reply
from graphmem.server.telemetry import journal
from graphmem.server.telemetry.metrics import Metrics

# The key in a request's scope under which its endpoint leaves the reply.
REPLY = "graphmem.reply"

_TIMED = {"/graphql", "/mcp", "/v1/traces"}
# These come by the clock, so only their failures are logged.
_QUIET = {"/healthz", "/readyz", "/metrics", "/v1/logs", "/v1/metrics"}
_ROUTES = {"/", *_TIMED, *_QUIET}
# A caller's own id is kept if it looks like one: a UUID or a trace id, and so not a user's text.
_ID = re.compile(r"[0-9A-Fa-f-]{8,64}")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"referrer-policy", b"no-referrer")]


class RequestObserver:
    """ASGI middleware that counts and times each request, and logs it unless told not to."""

    def __init__(self, app: ASGIApp, metrics: Metrics, log_requests: bool) -> None:
        self._app, self._metrics, self._log_requests = app, metrics, log_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        id = given if _ID.fullmatch(given) else os.urandom(8).hex()
        status, started = 500, time.perf_counter()

        async def stamp(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", id.encode()), *_HEADERS]
            await send(message)

        journal.request_id.set(id)
        journal.tenant.set("")  # Until a token says whose request it is.
        try:
            return await self._app(scope, receive, stamp)
        finally:
            self._note(scope, status, time.perf_counter() - started)

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        route = scope["path"] if scope["path"] in _ROUTES else "other"
        reply = scope.get(REPLY) or Reply(status, b"")
        self._metrics.count_request(route, status, reply.codes)
        if route in _TIMED:
            self._metrics.time_query(reply.fields, seconds, len(reply.body))
        if status >= 400 or reply.codes or reply.dropped or (self._log_requests and route not in _QUIET):
            facts = {"route": route, "status": status, "ms": round(seconds * 1000, 1)}
            facts |= {"dropped": reply.dropped} if reply.dropped else {}
            journal.log("request", logging.INFO, **facts, fields=reply.fields, codes=reply.codes)
