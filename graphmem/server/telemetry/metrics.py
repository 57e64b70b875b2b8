"""Prometheus metrics. Every label's values come from a fixed set, never from a user's text."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector

from graphmem.records.reports import PolicyInfo
from graphmem.server.telemetry import journal
from graphmem.timers import Work

F = TypeVar("F", Counter, Gauge, Histogram)

# prometheus-client's own: where several processes keep their figures, for any of them to add up.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_BYTES = tuple(4**power for power in range(4, 14))


def store_sizes(tenant: str, policies: Sequence[PolicyInfo] | None) -> Iterator[Metric]:
    """The gauges of one store. `policies` is `None` if it does not answer."""
    gauges = [("store_up", "Whether the store answers.", int(policies is not None))]
    if policies is not None:
        gauges += [
            ("policies", "Policies in the store.", len(policies)),
            ("nodes_written", "Nodes in them, deleted ones too.", sum(each.written for each in policies)),
        ]
    for name, help, value in gauges:
        family = GaugeMetricFamily(f"graphmem_{name}", help, labels=["tenant"] * bool(tenant))
        family.add_metric([tenant] * bool(tenant), value)
        yield family


class _Page(Collector):
    """A collector of some families of metrics: whole, or only the samples that have one tenant's label."""

    def __init__(self, families: Iterable[Metric], tenant: str) -> None:
        self._families, self._tenant = families, tenant

    def collect(self) -> Iterator[Metric]:
        for family in self._families:
            if self._tenant:
                family.samples = [s for s in family.samples if s.labels.get("tenant") == self._tenant]
            if family.samples or not self._tenant:
                yield family


class Metrics:
    """A worker's counters, gauges and histograms.

    With tenants, each figure of a request has the label of the tenant in `journal.tenant`. `usage` gives the
    numbers of open stores, of cached policies and of cached bytes.
    """

    def __init__(self, *, has_tenants: bool, usage: Callable[[], tuple[int, int, int]]) -> None:
        self._has_tenants, self._usage = has_tenants, usage
        own, first = CollectorRegistry(), ["tenant"] * has_tenants

        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"graphmem_{name}", help, [*first, *labels], registry=own)

        def histogram(name: str, help: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"graphmem_{name}", help, [*first, *labels], buckets=buckets, registry=own)

        def gauge(name: str, help: str, *labels: str) -> Gauge:
            return Gauge(f"graphmem_{name}", help, labels, registry=own, multiprocess_mode="livesum")

        self._requests = counter("requests", "HTTP requests.", "route", "status")
        self._errors = counter("errors", "Errors in responses.", "code")
        self._turns = counter("otlp_turns", "Model calls that were stored from traces, new or not.")
        self._dropped = counter("otlp_dropped", "Spans and requests that were not stored.", "unit", "cause")
        self._seconds = histogram(
            "request_seconds", "Time to answer GraphQL, MCP and traces.", _SECONDS, "field"
        )
        self._bytes = histogram("response_bytes", "Size of those answers.", _BYTES)
        self._work = {
            "embedding": histogram("embedding_seconds", "Time of each call to the embedder.", _SECONDS),
            "backup": histogram("backup_seconds", "Time of each value backup.", _SECONDS),
        }
        self._in_flight = gauge("requests_in_flight", "Requests being answered.", *first)
        self._usage_gauges = (
            gauge("open_stores", "Stores that are open."),
            gauge("cached_policies", "Policies whose tables are in memory."),
            gauge("cached_bytes", "Estimated size of those tables, with their values and models."),
        )

        self._is_shared = SHARED_FOLDER in os.environ
        self._shown = CollectorRegistry() if self._is_shared else own
        if self._is_shared:
            MultiProcessCollector(self._shown)  # type: ignore[no-untyped-call]
        else:
            ProcessCollector(registry=own)

    def in_flight(self) -> AbstractContextManager[None]:
        return self._series(self._in_flight).track_inprogress()

    def count_request(self, route: str, status: int, codes: list[str]) -> None:
        self._series(self._requests, route, status).inc()
        for code in codes:
            self._series(self._errors, code).inc()

    def count_turns(self, turns: int) -> None:
        self._series(self._turns).inc(turns)

    def count_dropped(self, unit: str, cause: str, count: int) -> None:
        self._series(self._dropped, unit, cause).inc(count)

    def time_query(self, fields: list[str], seconds: float, size: int) -> None:
        field = "several" if len(fields) > 1 else fields[0] if fields else "none"
        self._series(self._seconds, field).observe(seconds)
        self._series(self._bytes).observe(size)
        self.note_usage()

    def time_work(self, work: Work, seconds: float) -> None:
        self._series(self._work[work]).observe(seconds)

    def note_usage(self) -> None:
        for gauge, value in zip(self._usage_gauges, self._usage(), strict=True):
            gauge.set(value)

    def text(self, tenant: str, more: Iterable[Metric]) -> bytes:
        """Prometheus' text of one tenant's figures, or of all if `tenant` is empty."""
        self.note_usage()
        page = CollectorRegistry()
        page.register(_Page([*self._shown.collect(), *more], tenant))
        return generate_latest(page)

    def close(self) -> None:
        if self._is_shared:
            mark_process_dead(os.getpid())  # type: ignore[no-untyped-call]

    def _series(self, family: F, *labels: object) -> F:
        labels = (journal.tenant.get(), *labels) if self._has_tenants else labels
        return family.labels(*labels) if labels else family
