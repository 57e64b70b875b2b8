"""The runner of the application on uvicorn, in this process or in several."""

import contextlib
import functools
import multiprocessing
import os
import signal
import socket
import tempfile
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from graphmem.api.memory import AgentMemory
from graphmem.config import MemoryConfig
from graphmem.errors import InvalidInputError
from graphmem.server import resources
from graphmem.server.config import ServerConfig
from graphmem.server.http.app import create_app
from graphmem.server.reanalysis import Reanalysis
from graphmem.server.stores import Served, TenantStores, stores_of
from graphmem.server.telemetry import journal
from graphmem.server.telemetry.metrics import SHARED_FOLDER
from graphmem.server.tenants import Tenant

# A worker that loads a large policy holds the interpreter for seconds, and is not hung.
_HUNG_SECONDS = 120


def open_memory(config: MemoryConfig) -> AgentMemory:
    """Open a memory to serve. The progress of its upgrade, and of its late vectors, goes to the log."""
    journal.write_to_stderr()
    return AgentMemory(config, progress=journal.ProgressLog())


def serve_memory(
    memory: AgentMemory, config: ServerConfig, on_listening: Callable[[str], None] = lambda url: None
) -> None:
    """Serve until Ctrl-C or SIGTERM, finish the requests in flight, and return. Call it in the main thread.

    With several workers, each opens the memory's store by its settings, with the model that they name.
    """
    if config.workers > 1 and memory.config.path == ":memory:":
        raise InvalidInputError("Workers cannot share a temporary store. Name a file.", field="workers")
    in_worker = functools.partial(open_memory, memory.config)
    _serve(memory, in_worker, config, on_listening)


def serve_tenants(
    tenants: Sequence[Tenant], config: ServerConfig, on_listening: Callable[[str], None] = lambda url: None
) -> None:
    """As `serve_memory`, with a store for each of those tenants."""
    in_worker = functools.partial(_tenant_stores, tenants, config)
    with in_worker() as stores:
        _serve(stores, in_worker, config, on_listening)


def _serve(
    served: Served, in_worker: Callable[[], Served], config: ServerConfig, on_listening: Callable[[str], None]
) -> None:
    """Listen, and serve until stopped. `in_worker` opens the same as `served` in another process."""
    journal.write_to_stderr()
    with _listening(config) as listener, contextlib.ExitStack() as stack:
        run: Callable[[], None]
        if config.workers == 1:
            server = uvicorn.Server(_uvicorn_config(create_app(served, config), config))
            # uvicorn raises the signal again once it has stopped, which would leave the store unclosed.
            stack.enter_context(_on_signals(server.handle_exit))
            run = functools.partial(server.run, [listener])
        else:
            factory = functools.partial(_worker_app, in_worker, config)
            stack.enter_context(_shared_metrics())
            run = Multiprocess(_uvicorn_config(factory, config, factory=True), [listener]).run
        # Here and not in the workers, so that there is one analysis at a time.
        stack.enter_context(Reanalysis(stores_of(served, config)).every(config.analysis_interval))
        host = f"[{config.host}]" if ":" in config.host else config.host
        on_listening(f"http://{host}:{listener.getsockname()[1]}")
        run()


def _worker_app(opening: Callable[[], Served], config: ServerConfig) -> Starlette:
    journal.write_to_stderr()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    served = opening()
    app = create_app(served, config)
    serving = app.router.lifespan_context

    @contextlib.asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with served:
            async with serving(app):
                yield

    app.router.lifespan_context = lifespan
    return app


def _tenant_stores(tenants: Sequence[Tenant], config: ServerConfig) -> TenantStores:
    resources.raise_file_limit()
    resources.return_freed_memory()
    return TenantStores(tenants, config)


def _stop_with_parent() -> None:
    """Stop this worker once its parent is gone, or it would keep the port from the next server."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


def _uvicorn_config(app: Any, config: ServerConfig, *, factory: bool = False) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        factory=factory,
        workers=config.workers,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # It would show the query of a GET.
        proxy_headers=False,
        server_header=False,
        # Longer than clients and balancers keep an idle connection, or they would send into a closing one.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=round(config.shutdown_timeout),
        timeout_worker_healthcheck=_HUNG_SECONDS,
    )


def _listening(config: ServerConfig) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        listener = socket.create_server((config.host, config.port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise InvalidInputError(
            f"Cannot listen on port {config.port} of {config.host}: {error}. "
            "Choose another --port or --host.",
            field="port",
        ) from None
    # Connections inherit it. Without it, a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def _on_signals(handler: Callable[..., None]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextlib.contextmanager
def _shared_metrics() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="graphmem-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        try:
            yield
        finally:
            del os.environ[SHARED_FOLDER]
