"""Prometheus metrics. Every label's values come from a fixed set, never from a user's text."""

import os
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead
from prometheus_client.process_collector import ProcessCollector
from prometheus_client.registry import Collector

from graphmem.api.memory import AgentMemory
from graphmem.errors import StoreError
from graphmem.timing import Work

# prometheus-client's own: where several processes keep their figures, for any of them to add up.
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_BYTES = tuple(4**power for power in range(4, 14))


class _StoreSizes(Collector):
    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory

    def collect(self) -> Iterator[Metric]:
        try:
            policies = self._memory.list_policies()
        except StoreError:
            policies = None
        yield GaugeMetricFamily("graphmem_store_up", "Whether the store answers.", int(policies is not None))
        if policies is not None:
            written = sum(policy.written for policy in policies)
            yield GaugeMetricFamily("graphmem_policies", "Policies in the store.", len(policies))
            yield GaugeMetricFamily("graphmem_nodes_written", "Nodes in them, deleted ones too.", written)


class Metrics:
    def __init__(self, memory: AgentMemory) -> None:
        self._memory = memory
        own = CollectorRegistry()

        def counter(name: str, help: str, *labels: str) -> Counter:
            return Counter(f"graphmem_{name}", help, labels, registry=own)

        def histogram(name: str, help: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"graphmem_{name}", help, labels, buckets=buckets, registry=own)

        def gauge(name: str, help: str) -> Gauge:
            return Gauge(f"graphmem_{name}", help, registry=own, multiprocess_mode="livesum")

        self._requests = counter("requests", "HTTP requests.", "route", "status")
        self._errors = counter("errors", "Errors in responses.", "code")
        self._seconds = histogram(
            "request_seconds", "Time to answer GraphQL, MCP and traces.", _SECONDS, "field"
        )
        self._bytes = histogram("response_bytes", "Size of those answers.", _BYTES)
        self._work = {
            "embedding": histogram("embedding_seconds", "Time of each call to the embedder.", _SECONDS),
            "backup": histogram("backup_seconds", "Time of each value backup.", _SECONDS),
        }
        self.in_flight = gauge("requests_in_flight", "Requests being answered.")
        self._cached_policies = gauge("cached_policies", "Policies whose tables are in memory.")
        self._cached_bytes = gauge(
            "cached_bytes", "Estimated size of those tables, with their values and models."
        )

        self._is_shared = SHARED_FOLDER in os.environ
        self._shown = CollectorRegistry() if self._is_shared else own
        if self._is_shared:
            MultiProcessCollector(self._shown)  # type: ignore[no-untyped-call]
        else:
            ProcessCollector(registry=own)
        self._shown.register(_StoreSizes(memory))

    def count_request(self, route: str, status: int, codes: list[str]) -> None:
        self._requests.labels(route, status).inc()
        for code in codes:
            self._errors.labels(code).inc()

    def time_query(self, fields: list[str], seconds: float, size: int) -> None:
        self._seconds.labels("several" if len(fields) > 1 else fields[0] if fields else "none").observe(
            seconds
        )
        self._bytes.observe(size)
        cache = self._memory.cache_info()
        self._cached_policies.set(cache.policies)
        self._cached_bytes.set(cache.bytes)

    def time_work(self, work: Work, seconds: float) -> None:
        self._work[work].observe(seconds)

    def text(self) -> bytes:
        """It asks the store, so call it off the event loop."""
        return generate_latest(self._shown)

    def close(self) -> None:
        if self._is_shared:
            mark_process_dead(os.getpid())  # type: ignore[no-untyped-call]
