"""The background job that analyses again the policies that have outgrown their analysis."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator

from graphmem.api.memory import AgentMemory
from graphmem.errors import StoreUnavailableError
from graphmem.server.stores import Stores
from graphmem.server.telemetry import journal


class _Stopped(BaseException):
    pass


class Reanalysis:
    """Analyses the policies that are due, one at a time. An interrupted analysis leaves the last in force."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._stop = threading.Event()
        self._examined: dict[str, dict[str, str]] = {}

    @contextlib.contextmanager
    def every(self, seconds: float) -> Iterator[None]:
        """Call `run_once` in a thread at that interval until the block ends, or never if `seconds` is 0."""
        thread = threading.Thread(target=self._repeat, args=[seconds], name="graphmem-analysis")
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()

    def run_once(self) -> None:
        """Look at each tenant's store in turn. One that fails stops no other."""
        for tenant in self._stores.names:
            self._check_stop()
            contextvars.copy_context().run(self._examine_tenant, tenant)

    def _examine_tenant(self, tenant: str) -> None:
        journal.tenant.set(tenant)
        try:
            with self._stores.using(tenant, is_upkeep=True) as store:
                self._examine(store.memory, tenant)
        except Exception as error:
            journal.log_failure("analysis_failed", error)

    def _examine(self, memory: AgentMemory, tenant: str) -> None:
        """Analyse those of a store's policies that have changed since they were last looked at, if due.

        A failure that would recur is thus not repeated until the policy changes.
        """
        revisions = {each.name: each.revision for each in memory.list_policies() if each.kind == "steps"}
        examined = self._examined[tenant] = dict(self._examined.get(tenant, {}).items() & revisions.items())
        for name in sorted(revisions.keys() - examined.keys()):
            try:
                self._analyze_if_due(memory, name)
            except StoreUnavailableError:
                raise
            except Exception as error:
                journal.log_failure("analysis_failed", error)
            examined[name] = revisions[name]

    def _repeat(self, seconds: float) -> None:
        with contextlib.suppress(_Stopped):
            while seconds and not self._stop.wait(seconds):
                self.run_once()

    def _analyze_if_due(self, memory: AgentMemory, policy: str) -> None:
        self._check_stop()
        started = time.perf_counter()
        if analysis := memory.policy(policy).analyze_if_due(progress=self._check_stop):
            journal.log("analysis", steps=analysis.steps, ms=round((time.perf_counter() - started) * 1000))

    def _check_stop(self, *progress: object) -> None:
        if self._stop.is_set():
            raise _Stopped
