import contextlib
import os
import sqlite3
import uuid
from dataclasses import replace

from graphmem import ArangoConfig, MemoryConfig
from graphmem.config import store_file

ARANGO_URL = os.environ.get("GRAPHMEM_TEST_ARANGO_URL")
STORES = ["sqlite", "arango"] if ARANGO_URL else ["sqlite"]
_filled = {}


@contextlib.contextmanager
def fresh_config(kind, folder):
    """The settings for an empty store of that kind, which is removed afterwards."""
    if kind == "sqlite":
        yield MemoryConfig(path=folder / f"{uuid.uuid4().hex}.db")
        return
    username = os.environ.get("GRAPHMEM_TEST_ARANGO_USERNAME", "root")
    with fresh_database(ARANGO_URL, username, os.environ.get("GRAPHMEM_TEST_ARANGO_PASSWORD", "")) as config:
        yield config


@contextlib.contextmanager
def fresh_database(url, username="root", password=""):
    """The settings for a database that does not exist yet on that server, and is dropped afterwards."""
    arango = ArangoConfig(url=url, username=username, password=password, database=f"test_{uuid.uuid4().hex}")
    try:
        yield MemoryConfig(arango=arango)
    finally:
        with driver(arango, "_system") as system:
            system.delete_database(arango.database, ignore_missing=True)


@contextlib.contextmanager
def driver(arango, database=None):
    """The database as the driver gives it, for looking behind the store's back."""
    from arango import ArangoClient

    with contextlib.closing(ArangoClient(arango.url)) as client:
        yield client.db(database or arango.database, arango.username, arango.password)


def as_user(config, level):
    """The same settings for a new user, who has that level of access to the database: "rw" or "ro"."""
    arango = replace(config.arango, username=uuid.uuid4().hex, password="pässwörd 密码")
    with driver(config.arango, "_system") as system:
        system.create_user(arango.username, arango.password)
        system.update_permission(arango.username, level, arango.database)
    return replace(config, arango=arango)


def dump_of(db):
    """A database's collections and graphs, as JSON."""
    collections = {
        each["name"]: {
            "type": each["type"],
            "persistent_indexes": [i["fields"] for i in stored.indexes() if i["type"] == "persistent"],
            "documents": [{n: v for n, v in row.items() if n not in ("_id", "_rev")} for row in stored.all()],
        }
        for each in db.collections()
        if not each["system"]
        for stored in [db.collection(each["name"])]
    }
    graphs = {
        graph["name"]: {"vertices": ends["from_vertex_collections"][0], "edges": ends["edge_collection"]}
        for graph in db.graphs()
        for ends in graph["edge_definitions"]
    }
    return {"collections": collections, "graphs": graphs}


def load_dump(arango, dump):
    """Create the database with what `dump_of` gave."""
    with driver(arango, "_system") as system:
        system.create_database(arango.database)
    with driver(arango) as db:
        for name, stored in dump["collections"].items():
            collection = db.create_collection(name, edge=stored["type"] == "edge")
            for fields in stored["persistent_indexes"]:
                collection.add_index({"type": "persistent", "fields": fields})
            if stored["documents"]:
                collection.insert_many(stored["documents"], raise_on_document_error=True)
        for name, graph in dump["graphs"].items():
            ends = {f"{end}_vertex_collections": [graph["vertices"]] for end in ("from", "to")}
            db.create_graph(name, [{"edge_collection": graph["edges"], **ends}])


def fill_once(memory, fill):
    """Run `fill(policy)` on an empty memory, and give its result. On SQLite, later calls copy the first."""
    if memory.config.arango:
        return fill(memory.policy())
    with contextlib.closing(sqlite3.connect(memory.config.path)) as db:
        if fill not in _filled:
            _filled[fill] = sqlite3.connect(":memory:"), fill(memory.policy())
            db.backup(_filled[fill][0])
        else:
            _filled[fill][0].backup(db)
    return _filled[fill][1]


def environment(config):
    """The variables that lead another process to this store."""
    if not config.arango:
        return {"GRAPHMEM_DB": str(store_file(config))}
    names = ("url", "username", "password", "database", "ca_file")
    given = {f"GRAPHMEM_ARANGO_{name.upper()}": getattr(config.arango, name) for name in names}
    return {variable: str(value) for variable, value in given.items() if value is not None}
