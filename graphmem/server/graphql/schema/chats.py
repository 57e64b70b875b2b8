"""The judge's answers."""

from strawberry import ID

from graphmem.server.graphql.schema.descriptions import doc, output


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
