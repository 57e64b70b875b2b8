"""The types of the judge's answers."""

import graphmem
from graphmem.server.graphql.schema.mirrors import mirror_of


@mirror_of(graphmem.RatedEpisode)
class RatedEpisode:
    """A stored chat and its rating."""


@mirror_of(graphmem.Judgement)
class Judgement:
    """The judge's prediction of a chat's rating, on the policy's own scale."""
