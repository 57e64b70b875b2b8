"""The background job that analyses the policies that have outgrown their analysis, and learns lessons."""

import contextlib
import contextvars
import threading
import time
from collections.abc import Iterator

from graphmem.api.memory import AgentMemory
from graphmem.errors import StoreUnavailableError
from graphmem.server.stores import Stores
from graphmem.server.telemetry import journal

# Learning from one policy takes at most this fraction of the time, unless it takes only so many seconds.
_RESTS, _QUICK = 20, 2.0


class _Stopped(BaseException):
    pass


class Reanalysis:
    """Takes the policies that have changed, one at a time. Work that is interrupted leaves all as it was."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._stop = threading.Event()
        self._examined: dict[str, dict[str, str]] = {}
        self._learned: dict[str, dict[str, str]] = {}
        self._rests_until: dict[tuple[str, str], float] = {}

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
        """Analyse and learn from the store's policies that have changed since they were last looked at.

        A failure that would recur is thus not repeated until the policy changes.
        """
        revisions = {each.name: each.revision for each in memory.list_policies() if each.kind == "steps"}
        jobs = ("analysis", self._examined, self._analyze_if_due), ("learning", self._learned, self._learn)
        for job, by_tenant, work in jobs:
            done = by_tenant[tenant] = dict(by_tenant.get(tenant, {}).items() & revisions.items())
            for name in sorted(revisions.keys() - done.keys()):
                self._check_stop()
                try:
                    if not work(memory, tenant, name):
                        continue
                except StoreUnavailableError:
                    raise
                except Exception as error:
                    journal.log_failure(f"{job}_failed", error)
                done[name] = revisions[name]

    def _repeat(self, seconds: float) -> None:
        with contextlib.suppress(_Stopped):
            while seconds and not self._stop.wait(seconds):
                self.run_once()

    def _analyze_if_due(self, memory: AgentMemory, tenant: str, policy: str) -> bool:
        started = time.perf_counter()
        if analysis := memory.policy(policy).analyze_if_due(progress=self._check_stop):
            journal.log("analysis", steps=analysis.steps, ms=round((time.perf_counter() - started) * 1000))
        return True

    def _learn(self, memory: AgentMemory, tenant: str, policy: str) -> bool:
        """False if it is too soon. A busy policy always has new ratings, and each search reads them all."""
        if (started := time.perf_counter()) < self._rests_until.get((tenant, policy), 0):
            return False
        written = memory.policy(policy).learn(progress=self._check_stop)
        seconds = time.perf_counter() - started
        self._rests_until[tenant, policy] = started + _RESTS * seconds * (seconds > _QUICK)
        if written:
            journal.log("learning", lessons=len(written), ms=round(seconds * 1000))
        return True

    def _check_stop(self, *progress: object) -> None:
        if self._stop.is_set():
            raise _Stopped
