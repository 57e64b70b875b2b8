"""Answering OTLP over HTTP, as its specification says."""

from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from graphmem.api.memory import AgentMemory
from graphmem.errors import EmbedderError, InvalidInputError, StoreUnavailableError
from graphmem.server import limits
from graphmem.server.admission import Allowance
from graphmem.server.bodies import parsed, unpacked
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, Refusal, formatted, store_internals
from graphmem.server.reply import Reply

PROTOBUF, JSON = "application/x-protobuf", "application/json"
POLICY = "x-graphmem-policy"

# An exporter sends its batch again after a 503, and drops it after any other error.
_STATUSES = {InvalidInputError: 400, LimitError: 413, StoreUnavailableError: 503, EmbedderError: 503}


class Receiver:
    def __init__(self, memory: AgentMemory, config: ServerConfig, policies: Allowance) -> None:
        self._policies = policies
        self._memory, self._config, self._hidden = memory, config, store_internals(memory.config)

    def answer(self, body: bytes, media: str, headers: Mapping[str, str]) -> Reply:
        try:
            coding = headers.get("content-encoding", "").strip().lower()
            body = unpacked(body, coding, self._config.max_request_bytes)
            if media == JSON:
                limits.check_json(body, self._config)
            # Headers arrive as Latin-1.
            policy = headers.get(POLICY, "").encode("latin-1").decode(errors="replace")
            # With no header, the spans name their policies, and share one policy's room.
            with self._policies.taking(key=policy or POLICY):
                request = parsed(body or "{}") if media == JSON else body
                report = limits.record_traces(self._memory, request, policy or None, self._config)
        except Exception as error:
            shown = formatted(error, hidden=self._hidden)
            status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)
            retry = {"Retry-After": "1"} if status == 503 else {}
            raise Refusal(status, shown["extensions"]["code"], shown["message"], headers=retry) from None
        response = ExportTraceServiceResponse()
        if report.notes:
            response.partial_success.rejected_spans = report.rejected
            response.partial_success.error_message = " ".join(report.notes)
        codes = [InvalidInputError.code] * bool(report.rejected)
        return Reply(200, _encoded(response, media), codes=codes, fields=["traces"])


def refused(refusal: Refusal, media: str) -> Reply:
    body = _encoded(Status(message=str(refusal).encode(errors="replace").decode()), media)
    return Reply(refusal.status, body, refusal.headers, [refusal.code])


def _encoded(message: Any, media: str) -> bytes:
    return (
        json_format.MessageToJson(message, indent=None).encode()
        if media == JSON
        else bytes(message.SerializeToString())
    )
