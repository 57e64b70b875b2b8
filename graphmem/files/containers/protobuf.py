"""Reads a file of OTLP protobuf requests: end to end, or each after its length, as the Collector writes."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import BinaryIO

from google.protobuf import proto
from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from graphmem.errors import InvalidInputError
from graphmem.files.containers.rows import Row
from graphmem.files.containers.source import Source

# A request has one field, which repeats, so its resources can be read one by one.
_FIELD = b"\x0a"
_LENGTH_BYTES = 4


def may_be_traces(source: Source) -> bool:
    """Whether a file begins with OTLP spans. Its first byte cannot tell, as it is also a newline."""
    try:
        with closing(rows_of(source)) as rows:
            return any(scope.spans for scope in next(rows).content.scope_spans)
    except (InvalidInputError, StopIteration):
        return False


def rows_of(source: Source) -> Generator[Row, None, None]:
    with source.bytes() as data:
        try:
            requests = [data] if source.start.startswith(_FIELD) else _framed(data, source.size)
            resources = (resource for request in requests for resource in _resources(request))
            for number, resource in enumerate(resources, 1):
                yield Row(f"batch {number}", resource)
        except (DecodeError, ValueError, OverflowError, MemoryError) as error:
            raise InvalidInputError(f"The OTLP file is damaged or cut off: {error}", field="file") from None


def _framed(data: BinaryIO, size: int) -> Iterator[BinaryIO]:
    while prefix := data.read(_LENGTH_BYTES):
        if data.tell() + (length := int.from_bytes(prefix)) > size or not length:
            raise ValueError("a request's length is wrong")
        yield io.BytesIO(data.read(length))


def _resources(request: BinaryIO) -> Iterator[ResourceSpans]:
    while field := request.read(1):
        if field != _FIELD or (resource := proto.parse_length_prefixed(ResourceSpans, request)) is None:  # type: ignore[arg-type]
            raise ValueError("this is no request to export traces")
        yield resource
