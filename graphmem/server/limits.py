"""The server's limits on what a request brings. What a value may be at all is the API's to say."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, cast

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message
from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtobufSpan
from strawberry.utils.str_converters import to_camel_case

from graphmem.api.memory import AgentMemory
from graphmem.chats.parts import Fields
from graphmem.chats.reader import read_chat
from graphmem.chats.traces import otlp
from graphmem.chats.traces.losses import Loss, Losses, SpanBatch
from graphmem.chats.traces.otlp import Request
from graphmem.chats.traces.reader import answer_of
from graphmem.errors import InvalidInputError
from graphmem.records.reports import TraceReport
from graphmem.server.body_size import has_more_json_values, has_more_protobuf_fields
from graphmem.server.config import ServerConfig
from graphmem.server.errors import LimitError, past_limit

# An argument has one meaning throughout the schema, so its name says which limit it has.
_SETTING_OF = {
    "first": "max_page_size",
    "limit": "max_page_size",
    "topK": "max_top_k",
    "topKSemantic": "max_top_k",
    "topKQ": "max_top_k",
    "horizon": "max_horizon",
    "depth": "max_depth",
    "maxSteps": "max_steps",
}


def check_variables(variables: dict[str, Any], config: ServerConfig) -> None:
    """Refuse variables that are too long or deep. Call it before graphql-core's slow conversion of them."""
    for value in variables.values():
        if isinstance(value, list) and len(value) > config.max_batch:
            raise past_limit(f"A list of {len(value):,} items", config.max_batch, "max_batch")
    for depth, _ in enumerate(_layers(variables)):
        if depth > config.max_json_depth:
            raise past_limit("The nesting of the variables", config.max_json_depth, "max_json_depth")


def check_arguments(arguments: Mapping[str, Any], config: ServerConfig) -> None:
    """Refuse a field's arguments if a number, a list or a text in them is past its limit."""
    for name, value in arguments.items():
        if isinstance(value, int) and (setting := _SETTING_OF.get(name)):
            if value > (limit := getattr(config, setting)):
                raise past_limit(name, limit, setting, field=name)
        elif isinstance(value, list) and len(value) > config.max_batch:
            raise past_limit(f"{name}, with {len(value):,} items,", config.max_batch, "max_batch", field=name)
        elif name not in ("messages", "request"):  # They may carry whole documents, of which little is kept.
            check_texts(name, value, config)


def check_json(body: bytes, config: ServerConfig) -> None:
    """Refuse a JSON body that has too many values, before it is parsed."""
    if has_more_json_values(body, config.max_request_values):
        raise _too_many_values(config)


def check_tool_arguments(arguments: Mapping[str, Any], config: ServerConfig) -> None:
    """Apply GraphQL's limits to the arguments of an MCP tool, which have Python's names."""
    check_variables(dict(arguments), config)
    check_arguments({to_camel_case(name): value for name, value in arguments.items()}, config)
    if "episode" in arguments:  # The tool stores.
        check_chat(arguments.get("messages") or [], config)


def check_protobuf(data: bytes, kind: type[Message], config: ServerConfig) -> None:
    """Refuse a protobuf message that has too many fields, before it is parsed."""
    # A field is as much work as two of JSON's values.
    if has_more_protobuf_fields(data, cast(Descriptor, kind.DESCRIPTOR), config.max_request_values // 2):
        raise _too_many_values(config)


def record_traces(
    memory: AgentMemory, given: object, policy: str | None, config: ServerConfig
) -> TraceReport:
    """`AgentMemory.record_traces`, within GraphQL's limits. A span with too long a text is rejected alone."""
    if isinstance(given, bytes):
        check_protobuf(given, Request, config)
    _check_spans(otlp.count_spans(given) if isinstance(given, dict) else 0, config)
    resources, losses = otlp.request_of(given).resource_spans, Losses()
    _check_spans(sum(len(scope.spans) for each in resources for scope in each.scope_spans), config)

    def spans() -> Iterator[otlp.Span]:
        for each in resources:
            resource = otlp.attributes_of(each.resource.attributes)
            for span in (span for scope in each.scope_spans for span in scope.spans):
                try:
                    yield checked_span(span, resource, config)
                except LimitError as error:
                    losses.reject(Loss.TOO_LARGE, str(error))

    return memory.record_traces(SpanBatch(spans(), losses), policy=policy)


def _check_spans(spans: int, config: ServerConfig) -> None:
    if spans > config.max_batch:
        raise past_limit(f"A batch of {spans:,} spans", config.max_batch, "max_batch")


def checked_span(message: ProtobufSpan, resource: Fields, config: ServerConfig) -> otlp.Span:
    """The span in its plain form. Raises `LimitError` if a text of its model's answer is too long."""
    span = otlp.span_of(message, resource)
    if message.ByteSize() > config.max_text_bytes:
        try:
            check_texts("a model's answer", turn.context if (turn := answer_of(span)) else {}, config)
        except LimitError as error:
            raise LimitError(f"Span {span.id[:16]}: {error}") from None
        except (InvalidInputError, RecursionError):
            pass  # Recording rejects it, and says why.
    return span


def _too_many_values(config: ServerConfig) -> LimitError:
    return past_limit("The number of values in the request", config.max_request_values, "max_request_values")


def check_chat(messages: object, config: ServerConfig) -> None:
    """Refuse a chat in which a call's arguments or a reply has too long a text."""
    if len(json.dumps(messages)) > config.max_text_bytes:  # Far quicker than reading it.
        check_texts("messages", [turn.context for turn in read_chat(messages).turns], config)


def check_texts(name: str, value: object, config: ServerConfig) -> None:
    """Refuse a value that holds too long a text, at any depth. The error calls it `name`."""
    limit = config.max_text_bytes
    for layer in _layers(value):
        for text in layer:
            # A character takes four bytes at most, so nearly no text needs encoding.
            if type(text) is str and len(text) * 4 > limit and len(text.encode(errors="replace")) > limit:
                raise past_limit(
                    f"The size in bytes of a text in {name}", limit, "max_text_bytes", field=name
                )


def _layers(value: object) -> Iterator[list[Any]]:
    """Yield a JSON value level by level: itself, then all that it holds, then all that those hold."""
    layer: list[Any] = [value]
    while layer:
        yield layer
        inner: list[Any] = []
        for item in layer:
            if type(item) is dict:
                inner += item.values()
            elif type(item) is list:
                inner += item
        layer = inner
