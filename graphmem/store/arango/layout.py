"""The database's format, and its creation on first use. A release that changes it raises the version."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

from arango.exceptions import ArangoServerError

from graphmem.config import ArangoConfig
from graphmem.errors import NotFoundError, StoreError
from graphmem.store.arango.codec import Document
from graphmem.store.arango.server import NO_COLLECTION, NO_DATABASE, RefusedError, Server, Session
from graphmem.store.arango.transport import OutageError
from graphmem.store.documents import VectorKind

FORMAT_VERSION = 3
SITUATIONS, MAP = "situation_graph", "policy_map"
# Later versions only add these graphs. A store gets them when one is first needed, and not before: that takes
# an administrator, and shuts out the releases that would not erase from them.
_ADDED_IN = {SITUATIONS: 2, MAP: 3}

# How many revisions of a policy the change log covers. A reader further behind reloads.
LOG_LENGTH = 10_000

VECTORS: dict[VectorKind, str] = {
    "state": "state_vectors",
    "observation": "observation_vectors",
    "action": "action_vectors",
    "dead_end": "dead_end_vectors",
}


class MayNotUpgradeError(StoreError):
    pass


class Collection(NamedTuple):
    holds: str
    indexes: tuple[tuple[str, ...], ...] = ()
    edges: bool = False


# `store_meta` comes first: its presence tells this store's collections from another program's.
COLLECTIONS = {
    "store_meta": Collection(
        "The format's version, the embedding space, a re-embedding under way, and notes on episodes."
    ),
    "policy_heads": Collection(
        "Each policy's settings and revision. Every write advances its policy's head."
    ),
    "reward_nodes": Collection(
        "One document for each observation.",
        (
            ("policy_key", "position"),
            ("policy_key", "reward_order", "position"),
            ("episode_key", "index"),
            ("state_id",),
            ("observation_id",),
        ),
    ),
    "memory_relations": Collection("Transitions between reward nodes.", (("policy_key", "revision"),), True),
    **{
        name: Collection(
            f"One embedding for each policy and distinct {kind} text.", (("policy_key", "space"),)
        )
        for kind, name in VECTORS.items()
    },
    "change_log": Collection(
        "A ring of each policy's latest writes: their ids, and the positions that they updated or deleted.",
        (("policy_key", "revision"), ("operation",)),
    ),
    "request_ids": Collection("Hashes of the request ids that have been used."),
    "analyses": Collection("Each policy's analysis, in parts of base64.", (("policy_key",),)),
    "fences": Collection(
        "Written by erasures and by whatever copies a policy's data, so that they conflict."
    ),
    "state_nodes": Collection("Published states, with their values and best actions.", (("policy_key",),)),
    "state_moves": Collection("Published moves, with action, probability and Q.", (("policy_key",),), True),
    "situation_nodes": Collection("Published situations, with some of their wordings.", (("policy_key",),)),
    "situation_moves": Collection("Published moves between situations.", (("policy_key",),), True),
    "map_nodes": Collection(
        "The published map's tools or states. Its start has the habits.", (("policy_key",),)
    ),
    "map_moves": Collection("Its edges, with how their episodes ended.", (("policy_key",),), True),
}

# Each graph's vertices and edges.
GRAPHS = {
    "reward_graph": ("reward_nodes", "memory_relations"),
    "state_graph": ("state_nodes", "state_moves"),
    SITUATIONS: ("situation_nodes", "situation_moves"),
    MAP: ("map_nodes", "map_moves"),
}

# Queries look documents up in loops: in a cluster, DOCUMENT() may read outside the query's snapshot.
HEAD = "FIRST(FOR h IN policy_heads FILTER h._key == @policy_key RETURN h)"
SPACE = 'FIRST(FOR m IN store_meta FILTER m._key == "space" RETURN UNSET(m, "probe"))'

_VERSION = 'FOR m IN store_meta FILTER m._key == "format" RETURN m.version'
_DUPLICATE_NAME, _DUPLICATE_GRAPH = 1207, 1925


def describe() -> Document:
    """What schema/arango.json holds."""
    return {
        "format_version": FORMAT_VERSION,
        "collections": {
            name: {"type": "edge" if edges else "document", "holds": holds, "persistent_indexes": indexes}
            for name, (holds, indexes, edges) in COLLECTIONS.items()
        },
        "graphs": {
            name: {"vertices": vertices, "edges": edges} for name, (vertices, edges) in GRAPHS.items()
        },
    }


def prepare(server: Server, *, create: bool) -> int:
    """Make sure that the database holds a store, and give its version. Processes may do so all at once."""
    database, missing = server.config.database, None
    try:
        version = server.run(version_of)
    except RefusedError as error:
        if error.number not in (NO_DATABASE, NO_COLLECTION):
            raise
        version, missing = None, error.number
    if version is None:
        if not create:
            raise NotFoundError(
                f"There is no graphmem store in the database {database!r} at {server.config.url}."
            )
        if missing == NO_DATABASE:
            _create_database(server)
        version = server.run(lambda session: _create_layout(session, server.config))
    if version not in range(1, FORMAT_VERSION + 1):
        raise StoreError(
            f"The database {database!r} has format version {version}, and this graphmem reads up to "
            f"{FORMAT_VERSION}. Upgrade graphmem."
        )
    return int(version)


def version_of(session: Session) -> Any:
    return session.first(_VERSION)


def lacking(version: int) -> set[str]:
    """The names of the graphs and collections that a store of that version does not have."""
    return {name for graph, since in _ADDED_IN.items() if version < since for name in (graph, *GRAPHS[graph])}


def published(version: int) -> list[str]:
    """The collections that hold copies for the web UI."""
    return [
        name
        for graph in ("state_graph", *_ADDED_IN)
        for name in GRAPHS[graph]
        if name not in lacking(version)
    ]


def upgrade(server: Server) -> None:
    """It only adds, and the version changes last, so it can be repeated."""

    def add(session: Session) -> None:
        _create_layout(session, server.config)
        session.all('UPDATE "format" WITH {version: @version} IN store_meta', version=FORMAT_VERSION)

    try:
        server.run(add)
    except RefusedError as error:
        if error.status not in (401, 403):
            raise
        raise MayNotUpgradeError(
            f"The database {server.config.database!r} has no {SITUATIONS} yet, and "
            f"{server.config.username!r} may not create it. Publish once as a user with Administrate."
        ) from None


@contextmanager
def _unless_there() -> Iterator[None]:
    try:
        yield
    except ArangoServerError as error:
        if error.error_code not in (_DUPLICATE_NAME, _DUPLICATE_GRAPH):
            raise


@contextmanager
def _patiently() -> Iterator[None]:
    """What another process is still creating has taken its name, and cannot be found yet."""
    try:
        yield
    except ArangoServerError as error:
        if error.error_code not in (NO_DATABASE, NO_COLLECTION):
            raise
        raise OutageError(error.message) from None


def _create_database(server: Server) -> None:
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
        if error.status not in (401, 403):
            raise
        raise StoreError(
            f"The database {config.database!r} does not exist, and {config.username!r} may not create it. "
            "Create it, and grant that user Administrate on it."
        ) from None


@_patiently()
def _create_layout(session: Session, config: ArangoConfig) -> Any:
    db = session.db
    present = {collection["name"] for collection in cast(list[Document], db.collections())}
    if "store_meta" not in present and (foreign := sorted(present & COLLECTIONS.keys())):
        raise StoreError(
            f"The database {config.database!r} has a collection {foreign[0]!r} that graphmem did not create. "
            "Use another database."
        )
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
    # Last, so that an interrupted creation is taken up again.
    session.all(
        'INSERT {_key: "format", version: @version} INTO store_meta OPTIONS {overwriteMode: "ignore"}',
        version=FORMAT_VERSION,
    )
    return version_of(session)
