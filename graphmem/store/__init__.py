"""One Store protocol, and the databases behind it."""

from graphmem.config import MemoryConfig
from graphmem.extras import needing
from graphmem.store.protocol import Store


def open_store(config: MemoryConfig) -> Store:
    # Imported here, so that the embedded store does not wait for the ArangoDB driver to load.
    if config.arango:
        with needing("arango", "ArangoDB"):
            from graphmem.store.arango import ArangoStore

        return ArangoStore(config.arango, create=config.create, timeout=config.timeout)

    from graphmem.store.sqlite import SqliteStore

    return SqliteStore(config)
