"""The places of the spans in a file with a protobuf request, so that they can be parsed one at a time."""

import os
from collections.abc import Iterator
from typing import IO, NamedTuple

from graphmem.errors import InvalidInputError
from graphmem.server.body_size import FIXED_SIZES, LENGTH, VARINT, varint
from graphmem.server.errors import past_limit

# The fields' numbers in trace.proto.
_RESOURCE_SPANS, _RESOURCE, _SCOPE_SPANS, _SPANS = 1, 1, 2, 2
# A tag and a length.
_HEADER_BYTES = 20
# Each span may come with a resource and a scope of its own.
_FIELDS_PER_SPAN = 8


class Extent(NamedTuple):
    """A run of bytes in the file."""

    start: int
    size: int


class Frame(NamedTuple):
    """Where a resource's spans are, and the resource itself, which protobuf allows to come in pieces."""

    resource: list[Extent]
    spans: list[Extent]


def frames_in(file: IO[bytes], max_spans: int) -> list[Frame]:
    """Find where each resource and its spans lie in the file.

    Raises `InvalidInputError` unless the file is a request, and `LimitError` if it has too many spans.
    """
    fields = spans = 0

    def messages_in(extent: Extent) -> Iterator[tuple[int, Extent]]:
        nonlocal fields
        for number, content in _fields_in(file, extent):
            fields += 1
            if spans >= max_spans + 1 or fields > _FIELDS_PER_SPAN * (max_spans + 1):
                break
            if content:
                yield number, content

    frames = []
    for number, resource in messages_in(Extent(0, file.seek(0, os.SEEK_END))):
        if number != _RESOURCE_SPANS:
            continue
        frames.append(frame := Frame([], []))
        for number, part in messages_in(resource):
            if number == _RESOURCE:
                frame.resource.append(part)
            for inner, span in messages_in(part) if number == _SCOPE_SPANS else ():
                if inner == _SPANS:
                    frame.spans.append(span)
                    spans += 1
    if spans > max_spans or fields > _FIELDS_PER_SPAN * (max_spans + 1):
        raise past_limit("The number of spans in the request", max_spans, "max_spans")
    return frames


def read(file: IO[bytes], extent: Extent) -> bytes:
    file.seek(extent.start)
    return file.read(extent.size)


def _fields_in(file: IO[bytes], message: Extent) -> Iterator[tuple[int, Extent | None]]:
    """Each field's number, and where its content is if it has a length."""
    at, end = message.start, message.start + message.size
    while at < end:
        header, content = read(file, Extent(at, _HEADER_BYTES)), None
        try:
            tag, used = varint(header, 0)
            if tag & 7 == LENGTH:
                size, used = varint(header, used)
                content, used = Extent(at + used, size), used + size
            else:
                used = varint(header, used)[1] if tag & 7 == VARINT else used + FIXED_SIZES[tag & 7]
        except LookupError:
            raise _damaged() from None
        at += used
        if at > end or not tag >> 3:
            raise _damaged()
        yield tag >> 3, content


def _damaged() -> InvalidInputError:
    return InvalidInputError("This is no OTLP request of traces: its protobuf is damaged or cut off.")
