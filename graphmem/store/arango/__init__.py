"""The production store: ArangoDB, shared by any number of processes."""

from graphmem.store.arango.remains import open_remains
from graphmem.store.arango.store import ArangoStore

__all__ = ["ArangoStore", "open_remains"]
