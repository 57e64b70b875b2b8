"""What the calls that look after a store give."""

from graphmem.server.graphql.schema.describing import doc, output


@output
class CacheInfo:
    """What the process that answers holds in memory."""

    policies: int = doc("The number of policies.")
    bytes: float = doc("Their estimated size.")


@output
class TraceReport:
    """What became of a request's spans."""

    turns: int = doc("How many were model calls, new or not.")
    rejected: int = doc("How many could not be read or stored.")
    notes: list[str] = doc("Why, and what else was left out.")
