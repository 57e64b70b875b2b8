"""What the calls that look after a store take and give."""

from datetime import datetime
from typing import Annotated

from strawberry import argument

from graphmem.server.graphql.schema.descriptions import JSON, doc, output

Before = Annotated[datetime | None, argument("Only episodes that have had no step since then.")]
ItemsToErase = Annotated[JSON | None, argument("A JSON object with the items to match: at least one.")]
DryRun = Annotated[bool, argument("Only count.")]


@output
class Forgotten:
    """What was erased, or in a dry run would be."""

    episodes: int = doc("The number of episodes.")
    nodes: int = doc("The number of their nodes, and of those in no episode.")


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
