"""A small reader for each dialect of chat messages. Each gives `None` for an item of another dialect.

Messages and blocks have separate readers, because frameworks put a vendor's blocks into their own messages.
"""

from collections.abc import Callable

from graphmem.chats.dialects import (
    anthropic,
    bedrock,
    gemini,
    langchain,
    openai,
    otel,
    pydantic_ai,
    responses,
    vercel,
)
from graphmem.chats.parts import Fields, Message, Part

MESSAGE_READERS: list[Callable[[Fields], list[Message] | None]] = [
    pydantic_ai.message,
    langchain.message,
    responses.message,
    vercel.message,
    gemini.message,
    openai.message,
]

BLOCK_READERS: list[Callable[[Fields], list[Part] | None]] = [
    openai.block,
    anthropic.block,
    vercel.block,
    langchain.block,
    otel.block,
    responses.block,
    gemini.block,
    bedrock.block,
]
