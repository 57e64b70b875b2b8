"""What the calls that look after a store take and give."""

import graphmem
from graphmem.server.graphql.schema.mirrors import mirror_of


@mirror_of(graphmem.Forgotten)
class Forgotten:
    """What was erased or, in a dry run, would be erased."""


@mirror_of(graphmem.CacheInfo)
class CacheInfo:
    """The policies that a process has cached in RAM."""

    bytes: float


@mirror_of(graphmem.TraceReport)
class TraceReport:
    """What became of the spans of one request."""
