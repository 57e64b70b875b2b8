"""Creating the database, and whatever it lacks of the layout. Several processes may do so at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from arango.exceptions import ArangoServerError

from graphmem.config import ArangoConfig
from graphmem.errors import StoreError
from graphmem.store.arango.codec import Document
from graphmem.store.arango.layout import COLLECTIONS, FORMAT_VERSION, GRAPHS
from graphmem.store.arango.server import NO_COLLECTION, NO_DATABASE, RefusedError, Server, Session
from graphmem.store.arango.transport import OutageError

_DUPLICATE_NAME, _DUPLICATE_GRAPH = 1207, 1925
_STAMP = 'INSERT {_key: "format", version: @version} INTO store_meta OPTIONS {overwriteMode: "ignore"}'


@contextmanager
def _unless_there() -> Iterator[None]:
    try:
        yield
    except ArangoServerError as error:
        if error.error_code not in (_DUPLICATE_NAME, _DUPLICATE_GRAPH):
            raise


@contextmanager
def _patiently() -> Iterator[None]:
    """Treat a missing database or collection as an outage, since another process may still be creating it."""
    try:
        yield
    except ArangoServerError as error:
        if error.error_code not in (NO_DATABASE, NO_COLLECTION):
            raise
        raise OutageError(error.message) from None


def create_database(server: Server) -> None:
    config = server.config

    def create(session: Session) -> None:
        with _unless_there():
            session.db.create_database(
                config.database,
                replication_factor=config.replication_factor,
                write_concern=config.write_concern,
                sharding="single" if config.one_shard else None,
            )

    try:
        server.run(create, database="_system")
    except RefusedError as error:
        if not error.is_about_rights:
            raise
        raise StoreError(
            f"The database {config.database!r} does not exist, and {config.username!r} may not create it. "
            "Create it, and grant that user Administrate on it."
        ) from None


@_patiently()
def create_store(session: Session, config: ArangoConfig) -> None:
    """Create the layout in a database that has no format's version, and then write that version."""
    db = session.db
    present = {collection["name"] for collection in cast(list[Document], db.collections())}
    if "store_meta" not in present and (foreign := sorted(present & COLLECTIONS.keys())):
        raise StoreError(
            f"The database {config.database!r} has a collection {foreign[0]!r} that graphmem did not create. "
            "Use another database."
        )
    if "policy_heads" in present and "episode_records" not in present and db["policy_heads"].count():
        # An earlier release's store whose version was deleted by hand. The migrations start from the first.
        session.all(_STAMP, version=1)
        return
    create_layout(session, config)
    # Last, so that an interrupted creation is taken up again.
    session.all(_STAMP, version=FORMAT_VERSION)


@_patiently()
def create_layout(session: Session, config: ArangoConfig) -> None:
    """Create each collection, index and graph that is missing."""
    db = session.db
    # Under OneShard, collections follow their database.
    copies: Document = {
        "replication_factor": config.replication_factor,
        "write_concern": config.write_concern,
    }
    if cast(Document, db.properties()).get("sharding") == "single":
        copies = {}
    for name, collection in COLLECTIONS.items():
        with _unless_there():
            db.create_collection(name, sync=True, edge=collection.edges, **copies)
        for fields in collection.indexes:
            index = {"type": "persistent", "name": "by_" + "_".join(fields), "fields": list(fields)}
            with _unless_there():
                db.collection(name).add_index(index)
    for name, (vertices, edges) in GRAPHS.items():
        ends = {"from_vertex_collections": [vertices], "to_vertex_collections": [vertices]}
        with _unless_there():
            db.create_graph(name, [{"edge_collection": edges, **ends}])
