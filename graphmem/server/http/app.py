"""The HTTP application. The event loop only guards and moves bytes; all work is done in threads."""

import asyncio
import contextlib
import contextvars
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Generic, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles
from strawberry.http.ides import get_graphql_ide_html

from graphmem import timing
from graphmem.api.memory import AgentMemory
from graphmem.errors import GraphmemError, StoreGoneError
from graphmem.server import mcp, traces
from graphmem.server.admission import Allowance
from graphmem.server.config import ServerConfig
from graphmem.server.errors import Refusal, bad_request, past_limit
from graphmem.server.graphql.execution import Api, refused
from graphmem.server.http.access import Access
from graphmem.server.http.observing import REPLY, Observing
from graphmem.server.reply import Reply
from graphmem.server.telemetry import journal
from graphmem.server.telemetry.metrics import Metrics

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]

EXPLORER = Path(__file__).parents[1] / "web"
_EXPLORER_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
# How many requests of the largest size may be in memory at once.
_LARGEST_BODIES = 8
# The share of `max_requests` that one policy may hold, so that a slow one leaves room for the others.
_ONE_POLICY = 0.75
_READY_SECONDS = 5
_GONE = "The store's file was deleted, moved or replaced. Restart this server."


def create_app(memory: AgentMemory, config: ServerConfig | None = None) -> Starlette:
    """The ASGI application on that memory, which stays the caller's to close."""
    config = config or ServerConfig.from_env()
    service = _Service(memory, config)
    middleware = [Middleware(Observing, service.metrics, config.log_requests)]
    if config.allowed_origins:
        middleware.append(
            Middleware(
                CORSMiddleware,
                allow_origins=config.allowed_origins,
                allow_methods=["GET", "POST"],
                allow_headers=[
                    "Authorization",
                    "Content-Encoding",
                    "X-Request-ID",
                    traces.POLICY,
                    *mcp.HEADERS,
                ],
                expose_headers=["Retry-After", "X-Request-ID"],
            )
        )
    routes = [
        Route("/graphql", service.guarded(service.graphql), methods=["GET", "POST"]),
        Route("/mcp", service.guarded(service.answer_mcp), methods=["GET", "POST", "DELETE"]),
        Route("/v1/traces", service.receive_traces, methods=["POST"]),
        Route("/healthz", service.healthz),
        Route("/readyz", service.readyz),
        Route("/metrics", service.guarded(service.scrape)),
        Route("/", service.guarded(service.explorer)),
        Route("/explorer/{name:path}", service.guarded(service.explorer)),
    ]
    return Starlette(routes=routes, middleware=middleware, lifespan=service.lifespan)


class _SharedCall(Generic[T]):
    """A call with a thread of its own. Those who ask while it runs share its answer, so none pile up."""

    def __init__(self, call: Callable[[], T]) -> None:
        self._call, self._thread = call, ThreadPoolExecutor(1, "graphmem-probe")
        self._running: Future[T] | None = None

    def start(self) -> Future[T]:
        if self._running is None or self._running.done():
            self._running = self._thread.submit(self._call)
        return self._running

    def close(self) -> None:
        """Its thread ends with the call that is running."""
        self._thread.shutdown(wait=False)

    async def result(self) -> T:
        return await asyncio.shield(asyncio.wrap_future(self.start()))


class _Service:
    def __init__(self, memory: AgentMemory, config: ServerConfig) -> None:
        self._memory, self._config = memory, config
        policies = Allowance(max(1, int(config.max_requests * _ONE_POLICY)))
        self._api, self._access = Api(memory, config, policies), Access(config)
        self._receiver = traces.Receiver(memory, config, policies)
        self._mcp = mcp.McpEndpoint(memory, config, policies)
        self.metrics = Metrics(memory)
        # As many threads as requests, started as they are needed: none waits behind a slow one.
        self._threads = ThreadPoolExecutor(config.max_requests, "graphmem-request")
        self._requests = Allowance(config.max_requests)
        self._bodies = Allowance(_LARGEST_BODIES * config.max_request_bytes)
        self._readiness, self._figures = _SharedCall(self._why_not_ready), _SharedCall(self.metrics.text)
        self._trouble: dict[str, str] | None = None
        self._has_stopped = False
        self._files = StaticFiles(directory=EXPLORER, check_dir=False)

    @contextlib.asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        timing.listeners.append(self.metrics.time_work)
        self._readiness.start()  # It loads the model, so that the first question need not.
        try:
            yield
        finally:
            self._has_stopped = True
            self._readiness.close()
            timing.listeners.remove(self.metrics.time_work)
            self.metrics.close()

    def guarded(self, endpoint: Endpoint) -> Endpoint:
        async def respond(request: Request) -> Response:
            try:
                self._access.check_site(request.headers)
                return await endpoint(request)
            except Refusal as refusal:
                return _response(request, refused(refusal))

        return respond

    async def graphql(self, request: Request) -> Response:
        is_post, headers = request.method == "POST", request.headers
        if not is_post and "query" not in request.query_params and "text/html" in headers.get("accept", ""):
            page = get_graphql_ide_html(graphql_ide="graphiql")
            return HTMLResponse(page, headers={"Content-Security-Policy": "frame-ancestors 'none'"})
        no_mutation = None
        if not self._access.may_write(headers):
            no_mutation = Refusal(403, "FORBIDDEN", "This token can query, but not mutate.")
        elif not is_post:
            no_mutation = Refusal(405, "BAD_REQUEST", "Send a mutation by POST.", headers={"Allow": "POST"})
        with contextlib.ExitStack() as held:
            asked: bytes | Mapping[str, str] = (
                await self._body(request, held, [traces.JSON]) if is_post else request.query_params
            )
            return _response(request, await self._in_thread(lambda: self._api.answer(asked, no_mutation)))

    async def answer_mcp(self, request: Request) -> Response:
        may_write = self._access.may_write(request.headers)
        if request.method != "POST":
            message = "MCP is spoken here by POST alone, with no session and no stream."
            raise Refusal(405, "BAD_REQUEST", message, headers={"Allow": "POST"})
        with contextlib.ExitStack() as held:
            body = await self._body(request, held, [traces.JSON])
            with self._admitted():
                return _response(request, await self._mcp.answer(request, body, may_write=may_write))

    async def receive_traces(self, request: Request) -> Response:
        headers = request.headers
        media = traces.JSON if _media_of(request) == traces.JSON else traces.PROTOBUF
        try:
            self._access.check_site(headers)
            if not self._access.may_write(headers):
                raise Refusal(403, "FORBIDDEN", "This token can query, but not send traces.")
            with contextlib.ExitStack() as held:
                body = await self._body(request, held, [traces.PROTOBUF, traces.JSON])
                if "content-encoding" in headers:  # It may unpack to the largest size.
                    held.enter_context(self._bodies.taking(self._config.max_request_bytes - len(body)))
                reply = await self._in_thread(lambda: self._receiver.answer(body, media, headers))
        except Refusal as refusal:
            reply = traces.refused(refusal, media)
        return _response(request, reply, media)

    async def healthz(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readyz(self, request: Request) -> Response:
        try:
            trouble = await asyncio.wait_for(self._readiness.result(), _READY_SECONDS)
        except TimeoutError:
            trouble = {"code": "TIMEOUT"}
        if trouble is None:
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "unavailable", **trouble}, 503, {"Retry-After": "1"})

    async def scrape(self, request: Request) -> Response:
        self._access.may_write(request.headers)
        return Response(await self._figures.result(), media_type=CONTENT_TYPE_LATEST)

    async def explorer(self, request: Request) -> Response:
        response = await self._files.get_response(
            request.path_params.get("name", "index.html"), request.scope
        )
        response.headers.update(_EXPLORER_HEADERS)
        return response

    @contextlib.contextmanager
    def _admitted(self) -> Iterator[None]:
        with self._requests.taking(), self.metrics.in_flight.track_inprogress():
            yield

    async def _in_thread(self, answer: Callable[[], Reply]) -> Reply:
        with self._admitted():
            return await asyncio.get_running_loop().run_in_executor(
                self._threads, contextvars.copy_context().run, answer
            )

    async def _body(self, request: Request, held: contextlib.ExitStack, media: list[str]) -> bytes:
        # A page of another site can post a form or plain text without asking first, but not JSON.
        if _media_of(request) not in media:
            allowed = " or ".join(f"`Content-Type: {each}`" for each in media)
            raise Refusal(415, "BAD_REQUEST", f"Post it with the header {allowed}.")
        declared = request.headers.get("content-length", "")
        self._check_size(int(declared) if declared.isdecimal() else 0)
        chunks, size = [], 0
        try:
            async with asyncio.timeout(self._config.body_timeout):
                async for chunk in request.stream():
                    size += len(chunk)
                    self._check_size(size)
                    held.enter_context(self._bodies.taking(len(chunk)))
                    chunks.append(chunk)
        except TimeoutError:
            raise Refusal(408, "BAD_REQUEST", "The request's body took too long to arrive.") from None
        except ClientDisconnect:
            raise bad_request("The request was cut off.") from None
        return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > (limit := self._config.max_request_bytes):
            error = past_limit("The request's size in bytes", limit, "max_request_bytes")
            raise Refusal(413, error.code, str(error))

    def _why_not_ready(self) -> dict[str, str] | None:
        """No path or address, since anyone may ask."""
        try:
            self._memory.check_ready()
        except GraphmemError as error:
            trouble = {"code": error.code} | ({"detail": _GONE} if isinstance(error, StoreGoneError) else {})
            # A check that outlives the server finds the store closed, which is no news.
            if self._trouble != trouble and not self._has_stopped:
                # No user's text is involved, so the log may have the cure.
                journal.log("not_ready", logging.ERROR, code=error.code, message=str(error))
            self._trouble = trouble
        else:
            self._trouble = None
        return self._trouble


def _media_of(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _response(request: Request, reply: Reply, media: str = traces.JSON) -> Response:
    request.scope[REPLY] = reply
    return Response(reply.body, reply.status, {"Cache-Control": "no-store", **reply.headers}, media)
