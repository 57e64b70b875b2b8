"""What the calls that look after a store take and give."""

import graphmem
from graphmem.server.graphql.schema.descriptions import doc
from graphmem.server.graphql.schema.mirrors import mirror_of


@mirror_of(graphmem.Forgotten)
class Forgotten:
    """What was erased, or in a dry run would be."""

    episodes = "The number of episodes."
    nodes = "The number of their nodes, and of those in no episode."
    lessons = "The number of lessons in other policies that went too, or were written again without them."
    rules = "The number of the forgotten user's own rules."


@mirror_of(graphmem.CacheInfo)
class CacheInfo:
    """What the process that answers holds in memory."""

    policies = "The number of policies."
    bytes: float = doc("Their estimated size.")


@mirror_of(graphmem.TraceReport)
class TraceReport:
    """What became of a request's spans."""

    turns = "How many were model calls, new or not."
    rejected = "How many could not be read or stored."
    notes = "Why, and what else was left out."
