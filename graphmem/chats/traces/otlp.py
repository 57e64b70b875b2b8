"""Decodes OTLP, in protobuf or in JSON, into plain spans."""

import base64
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans, Status
from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtobufSpan

from graphmem import checks
from graphmem.chats.parts import Fields, fields_of, first_of, list_of, whole
from graphmem.errors import InvalidInputError

Request = ExportTraceServiceRequest
M = TypeVar("M", bound=Message)


class Span(NamedTuple):
    """An OpenTelemetry span as plain data, with ids in hex and times in nanoseconds.

    `error` is `None` unless the span failed. `lacks_attributes` says that its SDK dropped some attributes, to
    keep within a limit on their number.
    """

    trace: str
    id: str
    start: int
    end: int
    error: str | None
    attributes: Fields
    events: list[tuple[str, Fields]]
    resource: Fields
    lacks_attributes: bool = False

    def word(self, attribute: str) -> str:
        """An attribute's value as trimmed text in lower case.

        It is empty if the span has no such attribute.
        """
        return str(self.attributes.get(attribute) or "").strip().lower()


def request_of(export: object) -> Request:
    """Decode a request to export traces, from protobuf's bytes or from parsed OTLP/JSON."""
    if isinstance(export, Request):
        return export
    if not isinstance(export, bytes | Mapping):
        raise checks.invalid("traces", "an OTLP request, as protobuf's bytes or as parsed JSON", export)
    return message_of(Request, export)


def message_of(kind: type[M], given: bytes | Fields) -> M:
    """Decode a protobuf message of that `kind`, from its bytes or from parsed OTLP/JSON."""
    try:
        if isinstance(given, bytes):
            return kind.FromString(given)
        # JavaScript cuts texts anywhere, also inside a character.
        copy = json.loads(whole(json.dumps(given, ensure_ascii=False)))
        for span in [copy] if kind is ProtobufSpan else (span for _, span in json_spans(copy)):
            _encode_ids(span)
        return json_format.ParseDict(copy, kind(), ignore_unknown_fields=True)
    except (
        DecodeError,
        json_format.ParseError,
        ValueError,
        TypeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise InvalidInputError(f"This is no OTLP request of traces: {str(error)[:200]}") from None


def spans_of(resources: Iterable[ResourceSpans]) -> Iterator[Span]:
    for each in resources:
        resource = attributes_of(each.resource.attributes)
        yield from (span_of(span, resource) for scope in each.scope_spans for span in scope.spans)


def span_of(span: ProtobufSpan, resource: Fields) -> Span:
    return Span(
        span.trace_id.hex(),
        span.span_id.hex(),
        span.start_time_unix_nano,
        span.end_time_unix_nano,
        span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
        attributes_of(span.attributes),
        [(event.name, attributes_of(event.attributes)) for event in span.events],
        resource,
        span.dropped_attributes_count > 0,
    )


def count_spans(export: Fields) -> int:
    """Count the spans in parsed OTLP/JSON. This is far quicker than decoding them."""
    return sum(len(list_of("spans", scope.get("spans"))) for scope in _scopes(export))


def json_spans(export: Fields) -> Iterator[tuple[Any, Any]]:
    """Yield a (resource, span) pair for each span in parsed OTLP/JSON, without decoding either."""
    for each in _under(export, "resourceSpans", "resource_spans"):
        for scope in _under(each, "scopeSpans", "scope_spans"):
            yield from ((each.get("resource"), span) for span in _under(scope, "spans"))


def attributes_of(attributes: Iterable[KeyValue]) -> dict[str, Any]:
    return {each.key: _value(each.value) for each in attributes}


def structured(name: str, value: object) -> Any:
    """Parse an attribute's value if it is a text, since most SDKs send lists and objects only as JSON."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise InvalidInputError(
            f"{name} is not JSON. If it was cut short, raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT."
        ) from None


def numbered(attributes: Fields, prefix: str) -> list[dict[str, Any]]:
    """Rebuild a list of objects that was flattened into attributes named `prefix` + `<index>.<field>`.

    >>> numbered({"calls.10.name": "b", "calls.2.name": "a"}, "calls.")
    [{'name': 'a'}, {'name': 'b'}]
    """
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        number, _, rest = key[len(prefix) :].partition(".")
        if key.startswith(prefix) and number.isdecimal() and len(number) < 10:
            items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _encode_ids(span: dict[str, Any]) -> None:
    """Rewrite a span's ids in place from OTLP/JSON's hex to the base64 that protobuf's own JSON has."""
    for name in span.keys() & {"traceId", "spanId", "trace_id", "span_id"}:
        if isinstance(id := span[name], str) and not id.endswith("="):
            span[name] = base64.b64encode(bytes.fromhex(id)).decode()


def _scopes(export: Fields) -> Iterator[Any]:
    for resource in _under(export, "resourceSpans", "resource_spans"):
        yield from _under(resource, "scopeSpans", "scope_spans")


def _under(fields: Fields, *names: str) -> list[Any]:
    return [fields_of(names[0], item) for item in list_of(names[0], first_of(fields, *names))]


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return list(map(_value, value.array_value.values))
    if kind == "kvlist_value":
        return attributes_of(value.kvlist_value.values)
    return None if kind in (None, "bytes_value") else getattr(value, str(kind))
