"""Chats: what may be stored of one, and the judge's answers."""

from typing import Any

from strawberry import ID

from graphmem.chats.reading import read_chat
from graphmem.server.graphql import limits
from graphmem.server.graphql.schema.describing import Info, doc, output


@output
class RatedEpisode:
    """A stored chat, and its rating."""

    episode: ID = doc("Its episode's id.")
    rating: float = doc("Its rating.")


@output
class Judgement:
    """How an attempt is likely to be rated, on the policy's own scale."""

    value: float = doc("The rating to expect.")
    usual: float = doc("The rating to expect for this request, before any turn.")
    reasons: list[str] = doc("What raises and lowers it most, in words.")
    similar: list[RatedEpisode] = doc("The stored chats that are most like it, the nearest first.")
    reliable: bool = doc("Whether the judge beat chance on this policy's held-out tasks.")


def storable(info: Info, messages: object) -> Any:
    """Only arguments and replies are stored whole, so only they have a limit."""
    limits.check_texts("messages", [turn.context for turn in read_chat(messages).turns], info.context.config)
    return messages
