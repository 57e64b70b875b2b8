"""The types of the judge's answers."""

import graphmem
from graphmem.server.graphql.schema.mirrors import mirror_of


@mirror_of(graphmem.RatedEpisode)
class RatedEpisode:
    """A stored chat, and its rating."""

    episode = "Its episode's id."
    rating = "Its rating."


@mirror_of(graphmem.Judgement)
class Judgement:
    """How an attempt is likely to be rated, on the policy's own scale."""

    value = "The rating to expect."
    usual = "The rating to expect for this request, before any turn."
    reasons = "What raises and lowers it most, in words."
    similar = "The stored chats that are most like it, the nearest first."
    reliable = "Whether the judge beat chance on this policy's held-out tasks."
