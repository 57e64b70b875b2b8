"""The HTTP application. The event loop only guards and moves bytes; all work is done in threads."""

import asyncio
import contextlib
import contextvars
import functools
import io
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from graphmem import timers
from graphmem.api.memory import AgentMemory
from graphmem.errors import StoreUnavailableError
from graphmem.server import bodies, mcp
from graphmem.server.admission import Allowance
from graphmem.server.config import ServerConfig
from graphmem.server.errors import Refusal, bad_request, past_limit, stopped
from graphmem.server.graphql.execution import Api, refused
from graphmem.server.graphql.media import GRAPHQL_RESPONSE, prefers_graphql_response
from graphmem.server.http.access import Access
from graphmem.server.http.probes import Probes
from graphmem.server.http.request_log import REPLY, RequestObserver
from graphmem.server.reply import Reply
from graphmem.server.stores import NO_TENANT, OpenStore, Stores, TenantStores, stores_of
from graphmem.server.telemetry.metrics import Metrics
from graphmem.server.traces.receiver import DISCARDED, JSON, POLICY, PROTOBUF, Receiver

T = TypeVar("T")
Endpoint = Callable[[Request], Awaitable[Response]]

EXPLORER = Path(__file__).parents[1] / "web"
_EXPLORER_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
# How many requests of the largest size may be held at once: in memory, and for traces on disk.
_LARGEST_BODIES = 8
_RETRY = {"Retry-After": "1"}


def create_app(memory: AgentMemory | TenantStores, config: ServerConfig | None = None) -> Starlette:
    """The ASGI application on one memory or on tenants' stores, which stay the caller's to close."""
    config = config or ServerConfig.from_env()
    service = _Service(stores_of(memory, config), config)
    middleware = [Middleware(RequestObserver, service.metrics, config.log_requests)]
    if config.allowed_origins:
        middleware.append(
            Middleware(
                CORSMiddleware,
                allow_origins=config.allowed_origins,
                allow_methods=["GET", "POST"],
                allow_headers=["Authorization", "Content-Encoding", "X-Request-ID", POLICY, *mcp.HEADERS],
                expose_headers=["Retry-After", "X-Request-ID"],
            )
        )
    routes = [
        Route("/graphql", service.graphql, methods=["GET", "POST"]),
        Route("/mcp", service.guarded(service.answer_mcp), methods=["GET", "POST", "DELETE"]),
        *(
            Route(f"/v1/{signal}", functools.partial(service.receive_otlp, signal), methods=["POST"])
            for signal in ("traces", *DISCARDED)
        ),
        Route("/healthz", service.healthz),
        Route("/readyz", service.readyz),
        Route("/metrics", service.guarded(service.scrape)),
        Route("/", service.guarded(service.explorer)),
        Route("/explorer/{name:path}", service.guarded(service.explorer)),
    ]
    return Starlette(routes=routes, middleware=middleware, lifespan=service.lifespan)


class _Service:
    """The endpoints. Each gets a memory only for the tenant that `Access` has named."""

    def __init__(self, stores: Stores, config: ServerConfig) -> None:
        self._stores, self._config = stores, config
        self.metrics = Metrics(has_tenants=bool(stores.tenants), usage=stores.usage)
        if isinstance(stores, TenantStores):
            stores.on_close = self.metrics.note_usage
        self._access, self._probes = Access(config, stores.tenants), Probes(stores, self.metrics)
        self._api, self._mcp = Api(config), mcp.McpEndpoint(config, stores.most_open)
        self._receiver = Receiver(config, self.metrics)
        # As many threads as requests, started as they are needed: none waits behind a slow one.
        self._threads = ThreadPoolExecutor(config.max_requests, "graphmem-request")
        allowance = functools.partial(Allowance, is_shared=len(stores.tenants) > 1)
        self._requests = allowance(config.max_requests)
        self._bodies = allowance(_LARGEST_BODIES * config.max_request_bytes)
        self._spooled = allowance(_LARGEST_BODIES * config.max_trace_bytes)
        self._files = StaticFiles(directory=EXPLORER, check_dir=False)

    @contextlib.asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        timers.listeners.append(self.metrics.time_work)
        self._probes.start()
        try:
            yield
        finally:
            self._probes.stop()
            timers.listeners.remove(self.metrics.time_work)
            self.metrics.close()

    def guarded(self, endpoint: Endpoint) -> Endpoint:
        """Wrap an endpoint so that it checks `Host` and `Origin`, and answers a `Refusal` in JSON."""

        async def respond(request: Request) -> Response:
            try:
                self._access.check_site(request.headers)
                return await endpoint(request)
            except Refusal as refusal:
                return _response(request, refused(refusal))

        return respond

    async def graphql(self, request: Request) -> Response:
        accept = ",".join(request.headers.getlist("accept"))
        is_strict = prefers_graphql_response(accept)
        try:
            self._access.check_site(request.headers)
            if request.method != "POST" and "query" not in request.query_params and "text/html" in accept:
                page = await self._web_file("query/index.html", request)
                page.headers["Vary"] = "Accept"  # The same address answers others in JSON.
                return page
            reply = await self._answer_graphql(request, is_strict)
        except Refusal as refusal:
            reply = refused(refusal, is_strict=is_strict)
        return _response(request, reply, f"{GRAPHQL_RESPONSE}; charset=utf-8" if is_strict else JSON)

    async def _answer_graphql(self, request: Request, is_strict: bool) -> Reply:
        tenant, may_write = self._access.caller(request.headers)
        is_post, no_mutation = request.method == "POST", None
        if not may_write:
            no_mutation = Refusal(403, "FORBIDDEN", "This token can query, but not mutate.")
        elif not is_post:
            no_mutation = Refusal(405, "BAD_REQUEST", "Send a mutation by POST.", headers={"Allow": "POST"})
        with contextlib.ExitStack() as held:
            asked: bytes | Mapping[str, str] = (
                await self._json_body(request, tenant, held) if is_post else request.query_params
            )
            return await self._on_store(
                tenant, lambda store: self._api.answer(store, asked, no_mutation, is_strict=is_strict)
            )

    async def answer_mcp(self, request: Request) -> Response:
        tenant, may_write = self._access.caller(request.headers)
        if request.method != "POST":
            message = "MCP is spoken here by POST alone, with no session and no stream."
            raise Refusal(405, "BAD_REQUEST", message, headers={"Allow": "POST"})
        with contextlib.ExitStack() as held:
            body = await self._json_body(request, tenant, held)
            held.enter_context(self._admitted(tenant))
            store = await self._in_thread(lambda: held.enter_context(self._using(tenant)))
            return _response(request, await self._mcp.answer(store, request, body, may_write=may_write))

    async def receive_otlp(self, signal: str, request: Request) -> Response:
        media = JSON if _media_of(request) == JSON else PROTOBUF
        try:
            self._access.check_site(request.headers)
            tenant, may_write = self._access.caller(request.headers)
            if not may_write:
                raise Refusal(403, "FORBIDDEN", f"This token can query, but not send {signal}.")
            _check_media(request, [PROTOBUF, JSON])
            with contextlib.ExitStack() as held:
                # An exporter that has to break off its sending logs an error, so all signals are read.
                body = None if signal in DISCARDED else held.enter_context(bodies.spool())
                await self._receive(request, body, "max_trace_bytes", self._spooled, tenant, held)
                if body is None:
                    reply = self._receiver.discarded(signal, media)
                else:
                    reply = await self._on_store(
                        tenant, lambda store: self._receiver.answer(store, body, media, request.headers)
                    )
        except Refusal as refusal:
            reply = self._receiver.refused(refusal, media, signal)
        except asyncio.CancelledError:  # The server stops, and its `shutdown_timeout` has passed.
            reply = self._receiver.refused(stopped(), media, signal)
        return _response(request, reply, media)

    async def healthz(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def readyz(self, request: Request) -> Response:
        is_of_tenant = self._stores.tenants and "authorization" in request.headers
        try:
            tenant = self._access.observed_tenant(request.headers) if is_of_tenant else NO_TENANT
        except Refusal as refusal:
            return _response(request, refused(refusal))
        if (trouble := await self._probes.trouble(tenant)) is None:
            return JSONResponse({"status": "ok"}, headers={"Cache-Control": "no-store"})
        return JSONResponse({"status": "unavailable", **trouble}, 503, _RETRY)

    async def scrape(self, request: Request) -> Response:
        figures = await self._probes.figures(self._access.observed_tenant(request.headers))
        return Response(figures, headers={"Cache-Control": "no-store"}, media_type=CONTENT_TYPE_LATEST)

    async def explorer(self, request: Request) -> Response:
        return await self._web_file(request.path_params.get("name", "index.html"), request)

    async def _web_file(self, name: str, request: Request) -> Response:
        response = await self._files.get_response(name, request.scope)
        response.headers.update(_EXPLORER_HEADERS)
        return response

    @contextlib.contextmanager
    def _admitted(self, tenant: str) -> Iterator[None]:
        with self._requests.taking(key=tenant), self.metrics.in_flight():
            yield

    @contextlib.contextmanager
    def _using(self, tenant: str) -> Iterator[OpenStore]:
        with contextlib.ExitStack() as held:
            try:
                store = held.enter_context(self._stores.using(tenant))
            except StoreUnavailableError as error:
                raise Refusal(503, error.code, str(error), headers=_RETRY) from None
            yield store

    async def _on_store(self, tenant: str, answer: Callable[[OpenStore], Reply]) -> Reply:
        def run() -> Reply:
            with self._using(tenant) as store:
                return answer(store)

        with self._admitted(tenant):
            return await self._in_thread(run)

    async def _in_thread(self, call: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, contextvars.copy_context().run, call)

    async def _json_body(self, request: Request, tenant: str, held: contextlib.ExitStack) -> bytes:
        _check_media(request, [JSON])
        await self._receive(request, body := io.BytesIO(), "max_request_bytes", self._bodies, tenant, held)
        return body.getvalue()

    async def _receive(
        self,
        request: Request,
        file: IO[bytes] | None,
        setting: str,
        room: Allowance,
        tenant: str,
        held: contextlib.ExitStack,
    ) -> None:
        """Write the body to `file`, up to the limit that `setting` names. `held` keeps its `room`."""
        declared, size = request.headers.get("content-length", ""), 0
        self._check_size(int(declared) if declared.isdecimal() else 0, setting)
        try:
            async with asyncio.timeout(self._config.body_timeout):
                async for chunk in request.stream():
                    size += len(chunk)
                    self._check_size(size, setting)
                    if file is not None:
                        held.enter_context(room.taking(len(chunk), tenant))
                        bodies.append(file, chunk)
        except TimeoutError:
            raise Refusal(408, "BAD_REQUEST", "The request's body took too long to arrive.") from None
        except ClientDisconnect:
            raise bad_request("The request was cut off.") from None

    def _check_size(self, size: int, setting: str) -> None:
        if size > (limit := getattr(self._config, setting)):
            error = past_limit("The request's size in bytes", limit, setting)
            raise Refusal(413, error.code, str(error))


def _media_of(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _check_media(request: Request, media: list[str]) -> None:
    """Refuse a body of another media type. Another site's page can post a form or text unasked, not JSON."""
    if _media_of(request) not in media:
        allowed = " or ".join(f"`Content-Type: {each}`" for each in media)
        raise Refusal(415, "BAD_REQUEST", f"Post it with the header {allowed}.")


def _response(request: Request, reply: Reply, media: str = JSON) -> Response:
    request.scope[REPLY] = reply
    return Response(reply.body, reply.status, {"Cache-Control": "no-store", **reply.headers}, media)
