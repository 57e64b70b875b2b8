"""The work behind `/readyz` and `/metrics`, which takes none of the room that other requests need."""

import asyncio
import contextvars
import functools
import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from graphmem.errors import GraphmemError, StoreError, StoreGoneError
from graphmem.server.stores import NO_TENANT, Stores
from graphmem.server.telemetry import journal
from graphmem.server.telemetry.metrics import Metrics, store_sizes

T = TypeVar("T")

_READY_SECONDS = 5
_GONE = "The store's file was deleted, moved or replaced. Restart this server."


class _SharedCalls(Generic[T]):
    """Runs one call for each tenant at a time. Those who ask meanwhile share its answer, so none pile up."""

    def __init__(self, call: Callable[[str], T]) -> None:
        self._call = call
        self._running: dict[str, Future[T]] = {}

    def start(self, tenant: str) -> Future[T]:
        if (running := self._running.get(tenant)) is None or running.done():
            thread = ThreadPoolExecutor(1, "graphmem-probe")
            call = functools.partial(self._call, tenant)
            running = self._running[tenant] = thread.submit(contextvars.copy_context().run, call)
            thread.shutdown(wait=False)
        return running

    async def result(self, tenant: str) -> T:
        return await asyncio.shield(asyncio.wrap_future(self.start(tenant)))


class Probes:
    """Checks readiness and gathers metrics: for one tenant, or with `NO_TENANT` for the whole server."""

    def __init__(self, stores: Stores, metrics: Metrics) -> None:
        self._stores, self._metrics = stores, metrics
        self._checks, self._scrapes = _SharedCalls(self._check), _SharedCalls(self._scrape)
        self._troubles: dict[str, dict[str, str]] = {}
        self._has_stopped = False

    def start(self) -> None:
        """Load the model in the background, so that the first question need not."""
        self._checks.start(NO_TENANT)

    def stop(self) -> None:
        self._has_stopped = True

    async def trouble(self, tenant: str) -> dict[str, str] | None:
        """Why the server or tenant is not ready, or `None`. It names no path or address: anyone may ask."""
        try:
            return await asyncio.wait_for(self._checks.result(tenant), _READY_SECONDS)
        except TimeoutError:
            return {"code": "TIMEOUT"}

    async def figures(self, tenant: str) -> bytes:
        return await self._scrapes.result(tenant)

    def _check(self, tenant: str) -> dict[str, str] | None:
        try:
            if tenant == NO_TENANT:
                self._stores.check_ready()
            else:
                with self._stores.using(tenant) as store:
                    store.memory.check_ready()
        except GraphmemError as error:
            trouble = {"code": error.code} | ({"detail": _GONE} if isinstance(error, StoreGoneError) else {})
            # A check that outlives the server finds the store closed, which is no news.
            if self._troubles.get(tenant) != trouble and not self._has_stopped:
                # No user's text is involved, so the log may have the cure.
                journal.log("not_ready", logging.ERROR, code=error.code, message=str(error))
            self._troubles[tenant] = trouble
            return trouble
        self._troubles.pop(tenant, None)
        return None

    def _scrape(self, tenant: str) -> bytes:
        if tenant not in self._stores.names:  # Asking every tenant's store would keep them all open.
            return self._metrics.text(tenant, [])
        try:
            with self._stores.using(tenant, is_upkeep=True) as store:
                policies = store.memory.list_policies()
        except StoreError:
            policies = None
        return self._metrics.text(tenant, store_sizes(tenant, policies))
