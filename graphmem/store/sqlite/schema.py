"""How nodes, heads and settings lie in the newest format's tables, which `migrations` defines."""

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

PAGE_SIZE = 8192  # Five of the default model's vectors fill a page.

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

# In `meta`: the id of the policy that last got new steps.
LAST_WRITTEN = "last_written"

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
_POLICIES_CHECKED = 1000
_MOST_PARAMETERS = 999  # The limit before SQLite 3.32.


def request_digest(request_id: str) -> bytes:
    """All that is stored of a request's id, which is the caller's text."""
    return hashlib.blake2b(request_id.encode(), digest_size=16).digest()


def listed(values: Iterable[str | int]) -> str:
    """The parameter for `LISTED`."""
    return json.dumps(list(values), ensure_ascii=False)


def policy_id(head: Head) -> int:
    return int(head.epoch)


def numbers(head: Head, start: int = 0) -> tuple[int, int]:
    """The lowest and highest number that the policy's nodes can have, from position `start` on."""
    first = policy_id(head) << POSITION_BITS
    return first + start, first + POSITION_MASK


def node_of(policy: str, position: int, values: Sequence[Any]) -> Node:
    """The node with those values of `NODE_FIELDS`. Raises one of `UNSOUND` if they are damaged."""
    node = Node(policy=policy, position=position, **dict(zip(NODE_FIELDS, values, strict=True)))
    node.terminated, node.truncated = bool(node.terminated), bool(node.truncated)
    return sound_node(node)


def head_of(row: Sequence[Any]) -> Head:
    """The head in the first eight columns of `policies`. Raises one of `UNSOUND` if they are damaged."""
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
    if heads := select_heads(db, "WHERE name = ?", policy):
        return heads[0]
    # A damaged index would make a policy look empty. The bound keeps a store of very many policies quick.
    require(not select_heads(db, f"WHERE id <= {_POLICIES_CHECKED} AND +name = ?", policy))
    return None


def read_meta(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
    return str(row[0]) if row else None


def write_meta(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))


def delete_meta(db: sqlite3.Connection, name: str) -> None:
    db.execute("DELETE FROM meta WHERE name = ?", (name,))


def given_columns(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, tuple[Any, ...]]:
    """The rows' cells by their columns' quoted names, less columns of `None` alone, which is slow to bind."""
    columns = zip(names, zip(*rows, strict=True), strict=True)
    return {f'"{name}"': cells for name, cells in columns if cells.count(None) < len(cells)}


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
