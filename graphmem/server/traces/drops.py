"""Counts and warnings of the spans that were not stored, since most exporters never read the answer."""

import logging
import math
import threading
import time
from collections import Counter
from typing import Literal

from graphmem.chats.traces.losses import Loss
from graphmem.server.telemetry import journal
from graphmem.server.telemetry.metrics import Metrics

Unit = Literal["span", "request"]

# An exporter repeats its mistake every few seconds. The metrics count each time.
_QUIET_SECONDS = 600

CURES: dict[str, str] = {
    Loss.UNREADABLE: "Spans could not be read. If their texts were cut short, raise "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT. The answer's partial_success names the first.",
    Loss.TOO_LARGE: "Spans were past GRAPHMEM_MAX_TEXT_BYTES, GRAPHMEM_MAX_REQUEST_VALUES, or a quarter of "
    "GRAPHMEM_MAX_TRACE_BYTES. The answer's partial_success says which.",
    Loss.CONFLICT: "Spans named an episode or a policy that holds no chats. Send them to another policy.",
    Loss.NO_MESSAGES: "Model calls had no messages in their spans. Turn on your instrumentation's capture of "
    "content in spans, and raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT.",
    Loss.NO_MODEL_CALL: "Spans of tools answered no stored model call. That call was left out or came later, "
    "or two instrumentations reported the tool.",
    Loss.ATTRIBUTE_LIMIT: "Model calls were stored without the attributes that their SDK had dropped. Raise "
    "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT.",
    "logs": "graphmem stores traces only, and discards logs, also those with a model's messages. Set "
    "OTEL_LOGS_EXPORTER=none, or give graphmem's address as OTEL_EXPORTER_OTLP_TRACES_ENDPOINT.",
    "metrics": "graphmem stores traces only, and discards metrics. Set OTEL_METRICS_EXPORTER=none, or give "
    "graphmem's address as OTEL_EXPORTER_OTLP_TRACES_ENDPOINT.",
}


class Drops:
    """Shows dropped spans in the metrics, and now and then in the log."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics, self._lock = metrics, threading.Lock()
        self._totals: Counter[tuple[str, str]] = Counter()
        self._warned_at: dict[tuple[str, str], float] = {}

    def note(self, unit: Unit, cause: str, count: int = 1, message: str = "") -> bool:
        """Count dropped spans, and warn unless this cause had a warning lately. Gives whether it warned.

        `message` takes the place of the cause's cure, and must hold no user's text.
        """
        self._metrics.count_dropped(unit, cause, count)
        key, now = (journal.tenant.get(), cause), time.monotonic()
        with self._lock:
            self._totals[key] += count
            if now - self._warned_at.get(key, -math.inf) < _QUIET_SECONDS:
                return False
            self._warned_at[key], total = now, self._totals[key]
        facts = {"unit": unit, "cause": cause, "total": total, "message": message or CURES[cause]}
        journal.log("otlp_dropped", logging.WARNING, **facts)
        return True
