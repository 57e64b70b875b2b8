"""Analysing again, in the background, the policies that have outgrown their analysis."""

import contextlib
import threading
import time
from collections.abc import Iterator

from graphmem.api.memory import AgentMemory
from graphmem.errors import StoreUnavailableError
from graphmem.server.telemetry import journal


class _Stopped(BaseException):
    pass


class Reanalysis:
    """One policy at a time. An analysis that is interrupted leaves the one before it in force."""

    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory
        self._stop = threading.Event()
        self._examined: dict[str, str] = {}

    @contextlib.contextmanager
    def every(self, seconds: float) -> Iterator[None]:
        """Never, if `seconds` is 0."""
        thread = threading.Thread(target=self._repeat, args=[seconds], name="graphmem-analysis")
        thread.start()
        try:
            yield
        finally:
            self._stop.set()
            thread.join()

    def run_once(self) -> None:
        """A policy is looked at again only once it has changed, also after a failure that would recur."""
        revisions = {
            each.name: each.revision for each in self._memory.list_policies() if each.kind == "steps"
        }
        self._examined = dict(self._examined.items() & revisions.items())
        for name in sorted(revisions.keys() - self._examined.keys()):
            try:
                self._analyze_if_due(name)
            except StoreUnavailableError:
                raise
            except Exception as error:
                journal.log_failure("analysis_failed", error)
            self._examined[name] = revisions[name]

    def _repeat(self, seconds: float) -> None:
        with contextlib.suppress(_Stopped):
            while seconds and not self._stop.wait(seconds):
                try:
                    self.run_once()
                except Exception as error:
                    journal.log_failure("analysis_failed", error)

    def _analyze_if_due(self, policy: str) -> None:
        self._check_stop()
        started = time.perf_counter()
        if analysis := self._memory.policy(policy).analyze_if_due(progress=self._check_stop):
            journal.log("analysis", steps=analysis.steps, ms=round((time.perf_counter() - started) * 1000))

    def _check_stop(self, *progress: object) -> None:
        if self._stop.is_set():
            raise _Stopped
