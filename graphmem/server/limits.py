"""The server's limits on what a request brings. What a value may be at all is the API's to say."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span as ProtobufSpan
from strawberry.utils.str_converters import to_camel_case

from graphmem.api.memory import AgentMemory
from graphmem.chats.reading import read_chat
from graphmem.chats.traces import otlp
from graphmem.chats.traces.otlp import Request
from graphmem.chats.traces.reading import chat_of
from graphmem.errors import InvalidInputError
from graphmem.reports import TraceReport
from graphmem.server.config import ServerConfig
from graphmem.server.counting import has_more_json_values, has_more_protobuf_fields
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
    """Before graphql-core converts them, which would take long for a huge list."""
    for value in variables.values():
        if isinstance(value, list) and len(value) > config.max_batch:
            raise past_limit(f"A list of {len(value):,} items", config.max_batch, "max_batch")
    for depth, _ in enumerate(_layers(variables)):
        if depth > config.max_json_depth:
            raise past_limit("The nesting of the variables", config.max_json_depth, "max_json_depth")


def check_arguments(arguments: Mapping[str, Any], config: ServerConfig) -> None:
    for name, value in arguments.items():
        if isinstance(value, int) and (setting := _SETTING_OF.get(name)):
            if value > (limit := getattr(config, setting)):
                raise past_limit(name, limit, setting, field=name)
        elif isinstance(value, list) and len(value) > config.max_batch:
            raise past_limit(f"{name}, with {len(value):,} items,", config.max_batch, "max_batch", field=name)
        elif name not in ("messages", "request"):  # They may carry whole documents, of which little is kept.
            check_texts(name, value, config)


def check_json(body: bytes, config: ServerConfig) -> None:
    if has_more_json_values(body, config.max_request_values):
        raise _too_many_values(config)


def check_tool_arguments(arguments: Mapping[str, Any], config: ServerConfig) -> None:
    """Those of an MCP tool, which has Python's names."""
    check_variables(dict(arguments), config)
    check_arguments({to_camel_case(name): value for name, value in arguments.items()}, config)
    if "episode" in arguments:  # The tool stores.
        check_chat(arguments.get("messages") or [], config)


def record_traces(
    memory: AgentMemory, given: object, policy: str | None, config: ServerConfig
) -> TraceReport:
    """`AgentMemory.record_traces`, within the limits. A span with too long a text is rejected alone."""
    # A field is as much work as two of JSON's values.
    if isinstance(given, bytes) and has_more_protobuf_fields(
        given, Request.DESCRIPTOR, config.max_request_values // 2
    ):
        raise _too_many_values(config)
    _check_spans(otlp.count_spans(given) if isinstance(given, dict) else 0, config)
    request = otlp.request_of(given)
    scopes = [scope for each in request.resource_spans for scope in each.scope_spans]
    _check_spans(sum(len(scope.spans) for scope in scopes), config)
    causes = []
    for scope in scopes:
        for place in reversed(range(len(scope.spans))):
            if cause := _why_too_long(scope.spans[place], config):
                causes.append(cause)
                del scope.spans[place]
    report = memory.record_traces(request, policy=policy)
    return replace(report, rejected=report.rejected + len(causes), notes=causes[:1] + report.notes)


def _check_spans(spans: int, config: ServerConfig) -> None:
    if spans > config.max_batch:
        raise past_limit(f"A batch of {spans:,} spans", config.max_batch, "max_batch")


def _why_too_long(span: ProtobufSpan, config: ServerConfig) -> str | None:
    if span.ByteSize() > config.max_text_bytes:
        try:
            chat = chat_of(otlp.span_of(span, {}))
            check_texts(
                "a model's answer", [turn.context for turn in chat.turns[-1:]] if chat else [], config
            )
        except LimitError as error:
            return f"Span {span.span_id.hex()[:16]}: {error}"
        except (InvalidInputError, RecursionError):
            pass  # Recording rejects it, and says why.
    return None


def _too_many_values(config: ServerConfig) -> LimitError:
    return past_limit("The number of values in the request", config.max_request_values, "max_request_values")


def check_chat(messages: object, config: ServerConfig) -> None:
    """Only arguments and replies are stored whole, so only they have a limit."""
    if len(json.dumps(messages)) > config.max_text_bytes:  # Far quicker than reading it.
        check_texts("messages", [turn.context for turn in read_chat(messages).turns], config)


def check_texts(name: str, value: object, config: ServerConfig) -> None:
    limit = config.max_text_bytes
    for layer in _layers(value):
        for text in layer:
            # A character takes four bytes at most, so nearly no text needs encoding.
            if type(text) is str and len(text) * 4 > limit and len(text.encode(errors="replace")) > limit:
                raise past_limit(
                    f"The size in bytes of a text in {name}", limit, "max_text_bytes", field=name
                )


def _layers(value: object) -> Iterator[list[Any]]:
    """The value, then all that it holds, then all that those hold."""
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
