"""The file format. A release never edits a migration: it appends one."""

import hashlib
import itertools
import json
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from graphmem.store.documents import Head, Node, VectorKind
from graphmem.store.soundness import require, sound_head, sound_node

APPLICATION_ID = 0x676D656D  # "gmem"

# A node's `number` is its policy's id in the high bits and its position in the low ones, so that a policy's
# nodes lie together and in order.
POSITION_BITS = 36
POSITION_MASK = (1 << POSITION_BITS) - 1

# What the indexes on digests start with: see `segments`. They are part of the format.
NODE_SEGMENT = f"(number & {POSITION_MASK}) >> 17"
VECTOR_SEGMENT = "id >> 18"

VECTOR_KINDS: dict[VectorKind, int] = {"state": 0, "observation": 1, "action": 2, "dead_end": 3}
# The column of `nodes` that has the key of a node's vector of each kind.
KEY_COLUMNS: dict[VectorKind, str] = {"state": "state_id", "observation": "observation_id"}

MIGRATIONS: list[list[str]] = [
    [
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
    ],
    [
        # A process of an earlier release that still has the file open then fails, whatever it tries.
        "ALTER TABLE policies RENAME COLUMN analyzed TO analyzed_revision",
        "CREATE TABLE request_digests (digest BLOB PRIMARY KEY, policy INTEGER NOT NULL) WITHOUT ROWID",
        """INSERT OR IGNORE INTO request_digests
            SELECT request_digest(id), 0 FROM requests WHERE typeof(id) = 'text'""",
        "DROP TABLE requests",
        # Counts the batches that deleted vectors of the policy.
        "ALTER TABLE policies ADD COLUMN releases INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE nodes ADD COLUMN turn TEXT",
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
        # Phrases need the words' positions, which is the default `detail`. Only ranking needs `columnsize`.
        """CREATE VIRTUAL TABLE message_index USING fts5 (
            words, content = message_words, content_rowid = id, columnsize = 0,
            tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'")""",
    ],
]

# How many revisions the change log covers. A reader further behind reloads.
LOG_LENGTH = 10_000

NODE_FIELDS = [field.name for field in fields(Node) if field.name not in ("policy", "position")]
node_values = attrgetter(*NODE_FIELDS)
NODE_COLUMNS = ", ".join(f'"{name}"' for name in NODE_FIELDS)
NODE_MARKS = ", ".join("?" * len(NODE_FIELDS))
TOTAL_REWARD = "(reward + coalesce(final_reward, 0.0))"
# For `IN`, with a JSON array as its parameter: there is no limit on its length.
LISTED = "(SELECT value FROM json_each(?))"

_SELECT_NODES = f"""
    SELECT (SELECT name FROM policies WHERE policies.id = number >> {POSITION_BITS}),
           number & {POSITION_MASK}, json_valid(context) AND substr(context, 1, 1) = '{{', {NODE_COLUMNS}
    FROM nodes"""
_SELECT_HEADS = """
    SELECT id, name, kind, settings, revision, written, removals, analyzed_revision FROM policies"""
_MOST_PARAMETERS = 999  # The limit before SQLite 3.32.


def define(db: sqlite3.Connection, migrations: Iterable[list[str]]) -> None:
    db.create_function("request_digest", 1, request_digest)
    for statement in itertools.chain.from_iterable(migrations):
        db.execute(statement)


def request_digest(request_id: str) -> bytes:
    """All that is stored of a request's id, which is the caller's text."""
    return hashlib.blake2b(request_id.encode(), digest_size=16).digest()


def listed(values: Iterable[str | int]) -> str:
    return json.dumps(list(values), ensure_ascii=False)


def policy_id(head: Head) -> int:
    return int(head.epoch)


def numbers(head: Head, start: int = 0) -> tuple[int, int]:
    """The lowest and highest number that the policy's nodes can have, from position `start` on."""
    first = policy_id(head) << POSITION_BITS
    return first + start, first + POSITION_MASK


def node_of(policy: str, position: int, values: Sequence[Any]) -> Node:
    node = Node(policy=policy, position=position, **dict(zip(NODE_FIELDS, values, strict=True)))
    node.terminated, node.truncated = bool(node.terminated), bool(node.truncated)
    return sound_node(node)


def head_of(row: Sequence[Any]) -> Head:
    id, name, kind, settings, revision, written, removals, analyzed = row
    require(0 < id < 2 ** (63 - POSITION_BITS) and written <= POSITION_MASK)
    return sound_head(
        Head(
            policy=name,
            kind=kind,
            settings=json.loads(settings),
            epoch=str(id),
            revision=revision,
            written=written,
            removals=removals,
            analyzed=analyzed,
        )
    )


def select_nodes(db: sqlite3.Connection, clauses: str, *parameters: Any) -> list[Node]:
    nodes = []
    for policy, position, has_sound_context, *values in db.execute(f"{_SELECT_NODES} {clauses}", parameters):
        require(has_sound_context)
        nodes.append(node_of(policy, position, values))
    return nodes


def select_heads(db: sqlite3.Connection, clauses: str = "", *parameters: Any) -> list[Head]:
    return list(map(head_of, db.execute(f"{_SELECT_HEADS} {clauses}", parameters)))


def select_head(db: sqlite3.Connection, policy: str) -> Head | None:
    return next(iter(select_heads(db, "WHERE name = ?", policy)), None)


def read_meta(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else None


def write_meta(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))


def delete_meta(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM meta WHERE name = ?", (name,))


def insert(db: sqlite3.Connection, target: str, rows: list[tuple[Any, ...]]) -> None:
    """Run `INSERT {target}` for the rows, many to a statement, which halves their cost.

    `OR FAIL` in `target` spares SQLite a journal for each statement: the transaction is undone whole anyway.
    """
    if rows:
        marks, at_once = f"({', '.join('?' * len(rows[0]))})", _MOST_PARAMETERS // len(rows[0])
        whole = len(rows) - len(rows) % at_once
        for start in range(0, whole, at_once):
            cells = list(itertools.chain.from_iterable(rows[start : start + at_once]))
            db.execute(f"INSERT {target} VALUES {', '.join([marks] * at_once)}", cells)
        db.executemany(f"INSERT {target} VALUES {marks}", rows[whole:])
