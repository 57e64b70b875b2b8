"""The file's formats, each as the way to it from the last. A release appends one, and never edits one."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from graphmem.errors import StoreError
from graphmem.store.sqlite import format_1, schema
from graphmem.store.sqlite.connections import damaged
from graphmem.store.sqlite.messages import INDEX_OPTIONS
from graphmem.store.sqlite.schema import NODE_SEGMENT, PAGE_SIZE, VECTOR_SEGMENT

APPLICATION_ID = 0x676D656D  # "gmem"

# In `meta` while a migration has data left to carry: JSON of its bookmark, and of the share that is done.
UNFINISHED = "upgrade"
# In `meta` after a migration: JSON of `roots`. A salvage has no other way to them if the first page is lost.
ROOTS = "roots"


class Migration(NamedTuple):
    """What turns the format before into this one.

    The `statements` run in one transaction. Then `carry` is called in one transaction after another, with the
    bookmark that it last gave, or at first `None`. It gives the next bookmark and the share that is done, or
    `None` at the end.
    """

    statements: list[str]
    carry: Callable[[sqlite3.Connection, Any], tuple[Any, float] | None] | None = None


_FORMAT_1 = [
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    """CREATE TABLE policies (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, kind TEXT,
        settings TEXT NOT NULL DEFAULT '{}', revision INTEGER NOT NULL DEFAULT 0,
        written INTEGER NOT NULL DEFAULT 0, removals INTEGER NOT NULL DEFAULT 0,
        analyzed INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE nodes (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, version INTEGER NOT NULL,
        fingerprint TEXT NOT NULL, state TEXT NOT NULL, state_key TEXT, state_id INTEGER NOT NULL,
        action TEXT NOT NULL, reward REAL NOT NULL, final_reward REAL, next_state TEXT,
        next_state_key TEXT, next_state_id INTEGER, terminated INTEGER NOT NULL,
        truncated INTEGER NOT NULL, episode TEXT, "index" INTEGER, valid_actions TEXT,
        outcome TEXT NOT NULL, observation_id INTEGER NOT NULL, context TEXT NOT NULL,
        created_at INTEGER NOT NULL, initial_q REAL, uses INTEGER NOT NULL, rated_at INTEGER)""",
    f"CREATE INDEX nodes_by_state ON nodes ({NODE_SEGMENT}, state_id)",
    f"CREATE INDEX nodes_by_observation ON nodes ({NODE_SEGMENT}, observation_id)",
    """CREATE UNIQUE INDEX nodes_by_episode ON nodes (number >> 36, episode, "index")
        WHERE episode IS NOT NULL""",
    """CREATE TABLE transitions (
        source INTEGER NOT NULL, target INTEGER NOT NULL, action TEXT NOT NULL, revision INTEGER NOT NULL,
        PRIMARY KEY (source, target, action)) WITHOUT ROWID""",
    "CREATE INDEX transitions_by_target ON transitions (target)",
    "CREATE INDEX transitions_by_revision ON transitions (source >> 36, revision)",
    """CREATE TABLE vectors (
        id INTEGER PRIMARY KEY AUTOINCREMENT, policy INTEGER NOT NULL, kind INTEGER NOT NULL,
        key INTEGER NOT NULL, data BLOB NOT NULL)""",
    f"CREATE INDEX vectors_by_key ON vectors ({VECTOR_SEGMENT}, kind, key)",
    "CREATE INDEX vectors_by_policy ON vectors (policy, kind)",
    # Only updated and deleted nodes: new ones are found by their positions.
    """CREATE TABLE change_log (
        policy INTEGER NOT NULL, revision INTEGER NOT NULL, number INTEGER NOT NULL,
        PRIMARY KEY (policy, revision, number)) WITHOUT ROWID""",
    "CREATE TABLE requests (id TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE analyses (policy INTEGER PRIMARY KEY, data BLOB NOT NULL)",
]

_FORMAT_2 = [
    # A process of an earlier release that still has the file open then fails, whatever it tries.
    "ALTER TABLE policies RENAME COLUMN analyzed TO analyzed_revision",
    "CREATE TABLE request_digests (digest BLOB PRIMARY KEY, policy INTEGER NOT NULL) WITHOUT ROWID",
    """INSERT OR IGNORE INTO request_digests
        SELECT request_digest(id), 0 FROM requests WHERE typeof(id) = 'text'""",
    "DROP TABLE requests",
    # Counts the batches that deleted vectors of the policy.
    "ALTER TABLE policies ADD COLUMN releases INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE nodes ADD COLUMN turn TEXT",
    "ALTER TABLE nodes ADD COLUMN lesson TEXT",
    """CREATE TABLE episodes (
        policy INTEGER NOT NULL, id TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL,
        version INTEGER NOT NULL, size INTEGER NOT NULL, context TEXT NOT NULL, rating REAL,
        started_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, opening INTEGER NOT NULL,
        ending INTEGER NOT NULL, held_out INTEGER, holdout REAL, assigned_at INTEGER,
        lessons TEXT NOT NULL, origin TEXT, forked_from TEXT, PRIMARY KEY (policy, id)) WITHOUT ROWID""",
    "CREATE INDEX episodes_by_name ON episodes (policy, name) WHERE name != id",
    """CREATE TABLE traces (
        policy INTEGER NOT NULL, trace TEXT NOT NULL, episode TEXT NOT NULL,
        PRIMARY KEY (policy, trace)) WITHOUT ROWID""",
    "CREATE INDEX traces_by_episode ON traces (policy, episode)",
    """CREATE TABLE tombstones (
        policy INTEGER NOT NULL, name INTEGER NOT NULL, opening INTEGER NOT NULL,
        PRIMARY KEY (policy, name, opening)) WITHOUT ROWID""",
    # A node's messages are in the order of their ids. For `words`, see `messages`.
    """CREATE TABLE messages (
        id INTEGER PRIMARY KEY, node INTEGER NOT NULL, role TEXT NOT NULL, words TEXT,
        text TEXT NOT NULL)""",
    "CREATE INDEX messages_by_node ON messages (node)",
    "CREATE VIEW message_words AS SELECT id, coalesce(words, text) AS words FROM messages",
    f"CREATE VIRTUAL TABLE message_index USING fts5 (words, content = message_words, {INDEX_OPTIONS})",
    """CREATE TABLE extracts (
        policy INTEGER NOT NULL, episode TEXT NOT NULL, kind TEXT NOT NULL, recipe INTEGER NOT NULL,
        checksum INTEGER NOT NULL, data BLOB NOT NULL)""",
    "CREATE INDEX extracts_by_episode ON extracts (policy, episode, kind, recipe)",
]

MIGRATIONS = [Migration(_FORMAT_1), Migration(_FORMAT_2, format_1.carry)]


def read_version(db: sqlite3.Connection, path: Path) -> int:
    """The number of the file's format, or 0 if it is empty. Another program's, or a newer one, is refused."""
    application, version, tables = db.execute(
        """SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
           FROM pragma_application_id, pragma_user_version"""
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise StoreError(f"{path} is a database, but not a graphmem store. Choose another path.")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} has format version {version}, from a newer graphmem; this one reads up to "
            f"{len(MIGRATIONS)}. Upgrade graphmem."
        )
    if tables and version < 1:
        raise damaged(path)
    return int(version)


def create(db: sqlite3.Connection, path: Path) -> None:
    """Give an empty file the newest format. Call this outside a transaction."""
    db.execute(f"PRAGMA page_size = {PAGE_SIZE}")
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("BEGIN IMMEDIATE")
    with db:
        if not read_version(db, path):
            _define(db, MIGRATIONS)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def share_upgraded(db: sqlite3.Connection, path: Path) -> float | None:
    """How much of the migration under way is done, from 0 to 1. `None` if the file needs no upgrade."""
    if unfinished := schema.read_meta(db, UNFINISHED):
        return float(json.loads(unfinished)[1])
    return 0.0 if read_version(db, path) < len(MIGRATIONS) else None


def advance(db: sqlite3.Connection, path: Path) -> None:
    """Do the next piece of the file's upgrade, if one is left. Call this inside a write.

    A migration's first piece raises the file's version, so that earlier releases refuse it from then on.
    """
    version = read_version(db, path)
    if unfinished := schema.read_meta(db, UNFINISHED):
        carry = MIGRATIONS[version - 1].carry
        if carry and (reached := carry(db, json.loads(unfinished)[0])):
            schema.write_meta(db, UNFINISHED, json.dumps(reached))
        else:
            schema.delete_meta(db, UNFINISHED)
    elif version < len(MIGRATIONS):
        _define(db, [MIGRATIONS[version]])
        db.execute(f"PRAGMA user_version = {version + 1}")
        schema.write_meta(db, ROOTS, json.dumps(roots(db)))
        schema.write_meta(db, UNFINISHED, json.dumps([None, 0]))


@contextlib.contextmanager
def blank(version: int) -> Iterator[sqlite3.Connection]:
    """An empty store of that format in memory, to compare a file with."""
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.execute(f"PRAGMA page_size = {PAGE_SIZE}")
        _define(db, MIGRATIONS[:version])
        yield db


def roots(db: sqlite3.Connection) -> dict[str, int]:
    """The first page of each table and index, by its name."""
    return dict(db.execute("SELECT name, rootpage FROM sqlite_master WHERE rootpage > 0"))


def _define(db: sqlite3.Connection, migrations: Iterable[Migration]) -> None:
    db.create_function("request_digest", 1, schema.request_digest)
    for migration in migrations:
        for statement in migration.statements:
            db.execute(statement)
