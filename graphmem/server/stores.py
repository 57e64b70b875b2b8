"""The stores behind a server: its one store, or its tenants', which are open only while they are in use."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from graphmem import Embedder
from graphmem.api.memory import AgentMemory
from graphmem.api.memory_group import MemoryGroup
from graphmem.errors import GraphmemError, InvalidInputError, StoreUnavailableError
from graphmem.server.admission import Allowance
from graphmem.server.config import ServerConfig
from graphmem.server.errors import store_internals
from graphmem.server.resources import file_limit
from graphmem.server.snapshots import Snapshots
from graphmem.server.telemetry import journal
from graphmem.server.tenants import Tenant

# The name under which a server without tenants knows its store.
NO_TENANT = ""
# The share of its store's requests that one policy may hold, so that a slow one leaves room for the others.
_ONE_POLICY = 0.75
# The most descriptors that an idle store keeps, and that a request needs.
_FILES_OF_A_STORE, _FILES_OF_A_REQUEST = 32, 4


class Usage(NamedTuple):
    """How many stores are open, and how many policies and bytes their caches hold."""

    stores: int
    cached_policies: int
    cached_bytes: int


class OpenStore:
    """A memory, with all that the server keeps of it between requests."""

    def __init__(self, memory: AgentMemory, max_requests: int, tenant: str = NO_TENANT) -> None:
        self.memory, self.tenant = memory, tenant
        self.hidden = store_internals(memory.config)
        self.snapshots = Snapshots(memory)
        self.policies = Allowance(max(1, int(max_requests * _ONE_POLICY)))


class OneStore:
    """The store of a server without tenants. Its memory stays the caller's to close."""

    tenants: Sequence[Tenant] = ()
    names: Sequence[str] = (NO_TENANT,)
    most_open = 1

    def __init__(self, memory: AgentMemory, config: ServerConfig) -> None:
        self._store = OpenStore(memory, config.max_requests)

    def using(self, name: str, *, is_upkeep: bool = False) -> contextlib.AbstractContextManager[OpenStore]:
        return contextlib.nullcontext(self._store)

    def check_ready(self) -> None:
        self._store.memory.check_ready()

    def usage(self) -> Usage:
        cache = self._store.memory.cache_info()
        return Usage(1, cache.policies, cache.bytes)


@dataclass(eq=False)
class _Slot:
    """A tenant's place in the pool. Its `lock` is held while its store is opened or closed."""

    tenant: Tenant
    lock: threading.Lock = field(default_factory=threading.Lock)
    store: OpenStore | None = None
    users: int = 0
    used_at: float = -math.inf
    was_opened: bool = False
    failures: int = 0
    trouble: str | None = None


class TenantStores:
    """Opens a tenant's store when it is needed. Use it in a `with` block, which closes them all at its end.

    A store is closed once it has been idle for `config.idle_timeout`, or sooner if more are open than memory
    or file descriptors allow. A store that is in use is never closed.
    """

    def __init__(
        self, tenants: Sequence[Tenant], config: ServerConfig, embedder: Embedder | None = None
    ) -> None:
        self.tenants, self.names = tenants, [tenant.name for tenant in tenants]
        self.on_close: Callable[[], None] = lambda: None
        self._config = config
        self._group = MemoryGroup(tenants[0].store.cache_mb, embedder)
        spare_files = file_limit() - config.max_requests * _FILES_OF_A_REQUEST
        self.most_open = max(1, min(self._group.most_open, spare_files // _FILES_OF_A_STORE))
        self._slots = {tenant.name: _Slot(tenant) for tenant in tenants}
        self._lock = threading.Lock()
        self._in_service: set[_Slot] = set()
        self._stopped = threading.Event()
        self._has_model = False

    def __enter__(self) -> Self:
        threading.Thread(target=self._close_idle_stores, name="graphmem-idle", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        for slot in self._slots.values():
            self._close(slot)

    @contextlib.contextmanager
    def using(self, name: str, *, is_upkeep: bool = False) -> Iterator[OpenStore]:
        """Hold that tenant's store open. Upkeep does not count as use, and so keeps no store from closing."""
        slot = self._slots[name]
        with self._lock:
            slot.users += 1
            if not is_upkeep:
                self._in_service.add(slot)
        try:
            yield self._opened(slot)
        finally:
            with self._lock:
                slot.users -= 1
                slot.used_at = slot.used_at if is_upkeep else time.monotonic()
                due = self._retire()
            for each in due:  # Closing may take seconds, which no request should wait for.
                threading.Thread(target=self._close, args=[each], name="graphmem-close").start()
            if is_upkeep:
                self._close(slot)

    def check_ready(self) -> None:
        """Load the model. No store is asked, since one tenant's trouble must not stop the others' traffic."""
        if not self._has_model:
            scratch = replace(self.tenants[0].store, path=":memory:", arango=None, create=True)
            with self._group.open(scratch) as memory:
                memory.check_ready()
            self._has_model = True

    def usage(self) -> Usage:
        stores = [store for slot in self._slots.values() if (store := slot.store)]
        policies = sum(store.memory.cache_info().policies for store in stores)
        return Usage(len(stores), policies, self._group.cached_bytes)

    def _opened(self, slot: _Slot) -> OpenStore:
        failures = slot.failures
        with slot.lock:
            # Those who waited for an attempt share its failure, and do not each wait for their own.
            if slot.store is None and slot.failures == failures and not self._stopped.is_set():
                self._open(slot)
            if slot.store is None:
                raise StoreUnavailableError("This tenant's store cannot be opened. See the server's log.")
            return slot.store

    def _open(self, slot: _Slot) -> None:
        config = slot.tenant.store
        if slot.was_opened and not config.arango:  # A file that is gone must not pass for an empty store.
            config = replace(config, create=False)
        try:
            # With half of the requests at most, a tenant leaves room for the others.
            memory = self._group.open(config, progress=journal.ProgressLog())
            slot.store = OpenStore(memory, self._config.max_requests // 2, slot.tenant.name)
        except (GraphmemError, OSError) as error:
            if slot.trouble != str(error):
                journal.log("store_failed", logging.ERROR, tenant=slot.tenant.name, message=str(error))
            slot.failures, slot.trouble = slot.failures + 1, str(error)
        else:
            slot.was_opened, slot.trouble = True, None

    def _retire(self, idle_since: float = -math.inf) -> list[_Slot]:
        """Take the stores that are due to be closed out of service, and give them. Call it under the lock."""
        excess = len(self._in_service) - self.most_open
        if excess <= 0 and idle_since == -math.inf:
            return []
        unused = sorted((slot for slot in self._in_service if not slot.users), key=lambda slot: slot.used_at)
        due = [slot for place, slot in enumerate(unused) if place < excess or slot.used_at < idle_since]
        self._in_service.difference_update(due)
        return due

    def _close_idle_stores(self) -> None:
        while not self._stopped.wait(self._config.idle_timeout / 4):
            with self._lock:
                due = self._retire(time.monotonic() - self._config.idle_timeout)
            for slot in due:
                self._close(slot)

    def _close(self, slot: _Slot) -> None:
        """Close its store, unless a request has come for it meanwhile."""
        with slot.lock:
            with self._lock:
                is_wanted = (slot.users or slot in self._in_service) and not self._stopped.is_set()
                if is_wanted or (store := slot.store) is None:
                    return
                slot.store = None
            try:
                store.memory.close()
            except Exception as error:
                journal.log_failure("store_failed", error, tenant=slot.tenant.name)
        self.on_close()


Stores = OneStore | TenantStores
Served = AgentMemory | TenantStores


def stores_of(served: Served, config: ServerConfig) -> Stores:
    """The stores to serve, for one memory or for tenants."""
    if isinstance(served, TenantStores):
        return served
    if config.tenants:
        raise InvalidInputError("Only `graphmem serve` takes GRAPHMEM_TENANTS. Unset it.", field="tenants")
    return OneStore(served, config)
