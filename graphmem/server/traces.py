"""Answering OTLP over HTTP, as its specification says."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from graphmem.api.memory import AgentMemory
from graphmem.chats.traces.otlp import request_of
from graphmem.errors import EmbedderError, InvalidInputError, StoreUnavailableError
from graphmem.server.bodies import parsed, unpacked
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, Refusal, formatted, store_internals
from graphmem.server.limits import check_spans
from graphmem.server.reply import Reply

PROTOBUF, JSON = "application/x-protobuf", "application/json"
POLICY = "x-graphmem-policy"

# An exporter sends its batch again after a 503, and drops it after any other error.
_STATUSES = {InvalidInputError: 400, LimitError: 413, StoreUnavailableError: 503, EmbedderError: 503}


class Receiver:
    def __init__(self, memory: AgentMemory, config: ServerConfig) -> None:
        self._memory, self._config, self._hidden = memory, config, store_internals(memory.config)

    def answer(self, body: bytes, media: str, headers: Mapping[str, str]) -> Reply:
        try:
            coding = headers.get("content-encoding", "").strip().lower()
            body = unpacked(body, coding, self._config.max_request_bytes)
            request = request_of(parsed(body or "{}") if media == JSON else body)
            check_spans(request, self._config)
            # Headers arrive as Latin-1.
            policy = headers.get(POLICY, "").encode("latin-1").decode(errors="replace")
            report = self._memory.record_traces(request, policy=policy or None)
        except Exception as error:
            shown = formatted(error, hidden=self._hidden)
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
            retry = {"Retry-After": "1"} if status == 503 else {}
            raise Refusal(status, shown["extensions"]["code"], shown["message"], headers=retry) from None
        response = ExportTraceServiceResponse()
        if report.notes:
            response.partial_success.rejected_spans = report.rejected
            response.partial_success.error_message = " ".join(report.notes)
        return Reply(200, _encoded(response, media), codes=[InvalidInputError.code] * bool(report.rejected))


def refused(refusal: Refusal, media: str) -> Reply:
    body = _encoded(Status(message=str(refusal).encode(errors="replace").decode()), media)
    return Reply(refusal.status, body, refusal.headers, [refusal.code])


def _encoded(message: Any, media: str) -> bytes:
    return (
        json_format.MessageToJson(message, indent=None).encode()
        if media == JSON
        else bytes(message.SerializeToString())
    )
