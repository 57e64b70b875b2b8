"""The server's limits on what a request brings. What a value may be at all is the API's to say."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from strawberry.utils.str_converters import to_camel_case

from graphmem.chats.reading import read_chat
from graphmem.chats.traces.otlp import Request
from graphmem.server.config import ServerConfig
from graphmem.server.errors import past_limit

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


def check_tool_arguments(arguments: Mapping[str, Any], config: ServerConfig) -> None:
    """Those of an MCP tool, which has Python's names."""
    check_arguments({to_camel_case(name): value for name, value in arguments.items()}, config)
    if "episode" in arguments:  # The tool stores.
        check_chat(arguments.get("messages") or [], config)


def check_spans(request: Request, config: ServerConfig) -> None:
    spans = sum(len(scope.spans) for each in request.resource_spans for scope in each.scope_spans)
    if spans > config.max_batch:
        raise past_limit(f"A batch of {spans:,} spans", config.max_batch, "max_batch")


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
