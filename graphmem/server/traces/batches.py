"""A request's spans, read one at a time. A span that is damaged or too large is left out alone."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple

from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtobufSpan

from graphmem import checks
from graphmem.chats.parts import Fields
from graphmem.chats.traces import otlp
from graphmem.chats.traces.losses import Loss, Losses, SpanBatch
from graphmem.errors import InvalidInputError
from graphmem.server import limits
from graphmem.server.bodies import parsed
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, past_limit
from graphmem.server.traces.frames import Extent, frames_in, read


class _Unread(NamedTuple):
    """The spans of one resource. Each function parses its message when it is called."""

    resource: Callable[[], Resource]
    spans: list[Callable[[], ProtobufSpan]]


def protobuf_batch(file: IO[bytes], config: ServerConfig) -> SpanBatch:
    def message(kind: type[otlp.M], *pieces: Extent) -> otlp.M:
        _check_size("A span's size in bytes", sum(piece.size for piece in pieces), config)
        data = b"".join(read(file, piece) for piece in pieces)
        limits.check_protobuf(data, kind, config)
        return otlp.message_of(kind, data)

    unread = (
        _Unread(
            partial(message, Resource, *frame.resource),
            [partial(message, ProtobufSpan, span) for span in frame.spans],
        )
        for frame in frames_in(file, config.max_spans)
    )
    return _batch_of(unread, config)


def json_batch(file: IO[bytes], config: ServerConfig) -> SpanBatch:
    export = _parsed_json(file, config)
    if otlp.count_spans(export) > config.max_spans:
        raise past_limit("The number of spans in the request", config.max_spans, "max_spans")
    unread: dict[int, _Unread] = {}
    for resource, span in otlp.json_spans(export):
        if id(resource) not in unread:
            unread[id(resource)] = _Unread(partial(_from_json, Resource, resource or {}), [])
        unread[id(resource)].spans.append(partial(_from_json, ProtobufSpan, span))
    return _batch_of(unread.values(), config)


def _parsed_json(file: IO[bytes], config: ServerConfig) -> Fields:
    _check_size("The size in bytes of a request in JSON", file.seek(0, os.SEEK_END), config)
    file.seek(0)
    limits.check_json(body := file.read() or b"{}", config)
    if not isinstance(export := parsed(body), dict):
        raise InvalidInputError("This is no OTLP request of traces: its JSON is not an object.")
    return export


def _from_json(kind: type[otlp.M], given: Any) -> otlp.M:
    if not isinstance(given, dict):
        raise checks.invalid("resource", "an object", given)
    return otlp.message_of(kind, given)


def _check_size(what: str, size: int, config: ServerConfig) -> None:
    """Raise `LimitError` for a piece too large to parse at once, which takes several times its size."""
    if size > (limit := config.max_trace_bytes // 4):
        raise LimitError(
            f"{what} is past this server's limit of {limit:,}, a quarter of GRAPHMEM_MAX_TRACE_BYTES. "
            "Send less at once, or raise that."
        )


def _batch_of(unread: Iterable[_Unread], config: ServerConfig) -> SpanBatch:
    losses = Losses()

    def spans() -> Iterator[otlp.Span]:
        for each in unread:
            try:
                resource = otlp.attributes_of(each.resource().attributes)
            except (InvalidInputError, LimitError) as error:
                losses.reject(_loss_of(error), f"A resource: {error}", len(each.spans))
                continue
            for parse in each.spans:
                try:
                    yield limits.checked_span(parse(), resource, config)
                except (InvalidInputError, LimitError) as error:
                    losses.reject(_loss_of(error), str(error))

    return SpanBatch(spans(), losses)


def _loss_of(error: Exception) -> Loss:
    return Loss.TOO_LARGE if isinstance(error, LimitError) else Loss.UNREADABLE
