"""The production store: ArangoDB, shared by any number of processes."""

from graphmem.store.arango.store import ArangoStore

__all__ = ["ArangoStore"]
