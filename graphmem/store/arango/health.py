"""What `graphmem doctor` asks of the server."""

from typing import cast

from arango.exceptions import TransactionInitError

from graphmem.config import ArangoConfig
from graphmem.records.reports import Finding
from graphmem.store.arango import vector_indexes
from graphmem.store.arango.codec import Document
from graphmem.store.arango.layout import COLLECTIONS, GRAPHS
from graphmem.store.arango.model_switch import STAGING
from graphmem.store.arango.server import Session
from graphmem.store.arango.vector_indexes import FIRST_VERSION, SEARCHED, USUAL_VERSION

DANGLING = """FOR e IN memory_relations
    LET ends = UNIQUE([e._from, e._to])
    FILTER LENGTH(FOR n IN reward_nodes FILTER n._id IN ends RETURN 1) < LENGTH(ends)"""

_UPGRADE = "Upgrade the server to ArangoDB 3.12.9 or later."


def examine(session: Session, config: ArangoConfig) -> list[Finding]:
    """The findings on the server, the user's rights, the layout, the vector indexes and the edges."""
    version = vector_indexes.server_version(session)
    findings = [
        Finding("connection", "ok", f"logged in to {config.database} at {config.url} as {config.username}"),
        _version(version),
    ]
    present = {collection["name"] for collection in cast(list[Document], session.db.collections())}
    if lost := sorted(COLLECTIONS.keys() - present):
        detail = f"collections are missing: {', '.join(lost)}"
        return [*findings, Finding("layout", "failure", detail, "Restore a backup with arangorestore.")]
    return [
        *findings,
        _rights(session, config),
        _layout(session),
        *_cluster(session),
        *(_vector_index(session, collection, version or USUAL_VERSION) for collection in SEARCHED),
        *_staging(session),
        _edges(session),
    ]


def _version(version: tuple[int, ...] | None) -> Finding:
    if version is None:
        return Finding("server version", "ok", "a hardened server does not tell it; 3.12.9 or later is best")
    name = "ArangoDB " + ".".join(map(str, version))
    if version < (3, 12):
        return Finding("server version", "failure", f"{name} is older than 3.12", _UPGRADE)
    if version < FIRST_VERSION:
        detail = f"{name} cannot filter in a vector index, so every search is exact"
        return Finding("server version", "warning", detail, _UPGRADE)
    return Finding("server version", "ok", name)


def _rights(session: Session, config: ArangoConfig) -> Finding:
    # Only an administrator can read permissions, but anyone can try.
    try:
        with session.transaction(write=COLLECTIONS.keys()):
            return Finding("rights", "ok", f"{config.username} may write")
    except TransactionInitError as error:
        if error.http_code != 403:
            raise
        cure = (
            f"Grant {config.username} Administrate on {config.database}, and Read/Write on its collections."
        )
        return Finding("rights", "failure", f"{config.username} may not write ({error.error_message})", cure)


def _layout(session: Session) -> Finding:
    graphs = {graph["name"] for graph in cast(list[Document], session.db.graphs())}
    lost = [f"the graph {name}" for name in GRAPHS if name not in graphs]
    for name, collection in COLLECTIONS.items():
        indexes = {
            tuple(index["fields"]) for index in cast(list[Document], session.db.collection(name).indexes())
        }
        lost += [f"the index of {name} on {', '.join(on)}" for on in collection.indexes if on not in indexes]
    if lost:
        cure = "Delete the document store_meta/format and start graphmem, which then creates what is missing."
        return Finding("layout", "failure", f"missing: {'; '.join(lost)}", cure)
    return Finding("layout", "ok", "all collections, indexes and graphs are there")


def _cluster(session: Session) -> list[Finding]:
    properties = cast(Document, session.db.properties())
    if "replication_factor" not in properties:
        return []
    if properties.get("sharding") == "single":
        return [Finding("cluster", "ok", f"OneShard, replication factor {properties['replication_factor']}")]
    detail = "the database is not OneShard, so a server that fails during a write may leave a part of it"
    return [Finding("cluster", "warning", detail, "Dump it, and restore it into a OneShard database.")]


def _vector_index(session: Session, collection: str, version: tuple[int, ...]) -> Finding:
    found, indexes = (
        vector_indexes.survey(session, collection),
        vector_indexes.list_indexes(session, collection),
    )
    holds = f"{collection} holds {found['size']:,} vectors"
    if vector_indexes.best_index(indexes, found["field"]):
        return Finding("vector index", "ok", f"{holds}, and its index is ready")
    if found["size"] < vector_indexes.FIRST_TIER:
        return Finding("vector index", "ok", f"{holds}, and needs none below {vector_indexes.FIRST_TIER:,}")
    if any(index.field == found["field"] for index in indexes):
        cure = "Wait for it. If it stays so, drop it in the web UI, and graphmem builds another."
        return Finding("vector index", "warning", f"{holds}, and its index is not trained yet", cure)
    cure = "Start arangod with --vector-index=true. The next write or search then builds the index."
    detail = f"{holds} and has no index, so searches are exact and slow"
    return Finding("vector index", "warning", detail, _UPGRADE if version < FIRST_VERSION else cure)


def _staging(session: Session) -> list[Finding]:
    if session.first(f"RETURN {STAGING}") is None:
        return []
    cure = "If none is running, run `graphmem reembed` again."
    return [Finding("re-embedding", "warning", "one is under way, or was cut short", cure)]


def _edges(session: Session) -> Finding:
    if dangling := session.first(f"RETURN LENGTH({DANGLING} RETURN 1)"):
        cure = f"Run this query in the web UI: {' '.join(DANGLING.split())} REMOVE e IN memory_relations"
        return Finding("edges", "failure", f"{dangling} edges lead to or from a missing node", cure)
    return Finding("edges", "ok", "every edge joins two nodes")
