"""Analysing again, in the background, the policies that have outgrown their analysis."""

import contextlib
import threading
import time
from collections.abc import Iterator

from graphmem.engine.analysis import analyzing
from graphmem.engine.runtime.core import Core
from graphmem.errors import StoreUnavailableError
from graphmem.server.telemetry import journal
from graphmem.store.documents import Head


class _Stopped(BaseException):
    pass


class Reanalysis:
    """One policy at a time. An analysis that is interrupted leaves the one before it in force."""

    def __init__(self, core: Core) -> None:
        self._core = core
        self._stop = threading.Event()
        self._examined: dict[str, Head] = {}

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
        heads = {head.policy: head for head in self._core.store.heads() if head.kind == "steps"}
        self._examined = {name: head for name, head in self._examined.items() if heads.get(name) == head}
        for name in sorted(heads.keys() - self._examined.keys()):
            try:
                self._analyze_if_due(name)
            except StoreUnavailableError:
                raise
            except Exception as error:
                journal.log_failure("analysis_failed", error)
            self._examined[name] = heads[name]

    def _repeat(self, seconds: float) -> None:
        with contextlib.suppress(_Stopped):
            while seconds and not self._stop.wait(seconds):
                try:
                    self.run_once()
                except Exception as error:
                    journal.log_failure("analysis_failed", error)

    def _analyze_if_due(self, policy: str) -> None:
        self._check_stop()
        if analyzing.is_due(self._core, policy):
            last, started = analyzing.stored_analysis(self._core, policy), time.perf_counter()
            group_by = last.group_by if last else None
            analysis = analyzing.analyze_again(self._core, policy, group_by, self._check_stop)
            journal.log("analysis", steps=analysis.steps, ms=round((time.perf_counter() - started) * 1000))

    def _check_stop(self, *progress: object) -> None:
        if self._stop.is_set():
            raise _Stopped
