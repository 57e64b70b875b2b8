"""The answers to OTLP's requests, as its specification has them."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping
from typing import IO, Any

from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from graphmem.errors import EmbedderError, InvalidInputError, StoreError
from graphmem.server import bodies
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, Refusal, formatted, past_limit, stopped
from graphmem.server.reply import Reply
from graphmem.server.stores import OpenStore
from graphmem.server.telemetry import journal
from graphmem.server.telemetry.metrics import Metrics
from graphmem.server.traces.batches import json_batch, protobuf_batch
from graphmem.server.traces.drops import CURES, Drops

PROTOBUF, JSON = "application/x-protobuf", "application/json"
POLICY = "x-graphmem-policy"
# The other signals, which an SDK sends to the same endpoint.
DISCARDED = {"logs": ExportLogsServiceResponse, "metrics": ExportMetricsServiceResponse}

# An exporter sends its batch again after a 503, and drops it after any other error.
_STATUSES = {InvalidInputError: 400, LimitError: 413, StoreError: 503, EmbedderError: 503}
# How many large requests are read at once, each of another tenant.
_LANES = 2
# The messages of these refusals are the server's own. Others may quote the request, and stay out of the log.
_PLAIN_STATUSES = (401, 403, 408, 413, 415)


class Receiver:
    """Stores the spans of a request, and answers it in the request's own encoding."""

    def __init__(self, config: ServerConfig, metrics: Metrics) -> None:
        self._config, self._metrics, self._drops = config, metrics, Drops(metrics)
        self._lanes = threading.Semaphore(_LANES)
        self._queues: dict[str, threading.Lock] = {}

    def answer(self, store: OpenStore, body: IO[bytes], media: str, headers: Mapping[str, str]) -> Reply:
        # Headers arrive as Latin-1.
        policy = headers.get(POLICY, "").encode("latin-1").decode(errors="replace")
        coding = headers.get("content-encoding", "").strip().lower()
        try:
            # With no header, the spans name their policies, and share one policy's room.
            with store.policies.taking(key=policy or POLICY), self._unpacked(body, coding) as file:
                batch = (json_batch if media == JSON else protobuf_batch)(file, self._config)
                report = store.memory.record_traces(batch, policy=policy or None)
        except Exception as error:
            if body.closed:  # The request was cancelled and answered meanwhile, so this is no bug to log.
                raise stopped() from None
            shown = formatted(error, hidden=store.hidden)
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
            retry = {"Retry-After": "1"} if status == 503 else {}
            raise Refusal(status, shown["extensions"]["code"], shown["message"], headers=retry) from None
        response = ExportTraceServiceResponse()
        if report.notes:
            response.partial_success.rejected_spans = report.rejected
            response.partial_success.error_message = _valid(" ".join(report.notes))
        dropped = {cause.value: count for cause, count in batch.losses.counts.items() if count}
        for cause, count in dropped.items():
            self._drops.note("span", cause, count)
        self._metrics.count_turns(report.turns)
        codes = [InvalidInputError.code] * bool(report.rejected)
        return Reply(200, _encoded(response, media), codes=codes, fields=["traces"], dropped=dropped)

    def discarded(self, signal: str, media: str) -> Reply:
        """Answer logs or metrics, which are not stored, with a success, since an SDK logs each failure.

        Some SDKs also log each warning, so the answer has one only rarely.
        """
        response = DISCARDED[signal]()
        if self._drops.note("request", signal):
            response.partial_success.error_message = CURES[signal]
        return Reply(200, _encoded(response, media))

    def refused(self, refusal: Refusal, media: str, signal: str) -> Reply:
        if signal not in DISCARDED:
            fate = "may send it again" if refusal.status == 503 else "will not send it again"
            why = f" {refusal}" if refusal.status in _PLAIN_STATUSES else ""
            message = f"A batch of spans got HTTP {refusal.status}, and its exporter {fate}.{why}"
            self._drops.note("request", refusal.code.lower(), message=message)
        body = _encoded(Status(message=_valid(str(refusal))), media)
        return Reply(refusal.status, body, refusal.headers, [refusal.code])

    @contextlib.contextmanager
    def _unpacked(self, body: IO[bytes], coding: str) -> Iterator[IO[bytes]]:
        """The body as a plain file. A large one first waits for its turn, which bounds the memory in use.

        It is not refused for that, since an SDK gives a batch up after ten seconds of retries.
        """
        with contextlib.ExitStack() as held:
            if coding in ("", "identity"):
                if body.seek(0, os.SEEK_END) > bodies.SMALL:
                    held.enter_context(self._lane())
                yield body
                return
            file, limit = held.enter_context(bodies.spool()), self._config.max_trace_bytes
            for block in bodies.unpacked_blocks(body, coding):
                if file.tell() + len(block) > limit:
                    raise past_limit("The request's unpacked size in bytes", limit, "max_trace_bytes")
                if file.tell() <= bodies.SMALL < file.tell() + len(block):
                    held.enter_context(self._lane())
                bodies.append(file, block)
            yield file

    @contextlib.contextmanager
    def _lane(self) -> Iterator[None]:
        with self._queues.setdefault(journal.tenant.get(), threading.Lock()), self._lanes:
            yield


def _valid(text: str) -> str:
    """The text as valid Unicode. An error may quote a lone surrogate, which protobuf refuses."""
    return text.encode(errors="replace").decode()


def _encoded(message: Any, media: str) -> bytes:
    return (
        json_format.MessageToJson(message, indent=None).encode()
        if media == JSON
        else bytes(message.SerializeToString())
    )
