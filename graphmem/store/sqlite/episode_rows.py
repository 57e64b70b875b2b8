"""Episodes' records, nodes, traces and tombstones. Call these functions inside a transaction."""

import itertools
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

from graphmem.store.documents import Batch, EpisodeRecord, Head, Node, Tombstone
from graphmem.store.soundness import as_asked, require, sound_episode
from graphmem.store.sqlite import extract_rows
from graphmem.store.sqlite.schema import (
    LISTED,
    POSITION_BITS,
    given_columns,
    insert,
    listed,
    policy_id,
    select_nodes,
)

# The columns of `episodes` after `policy`, in order.
FIELDS = [field.name for field in fields(EpisodeRecord) if field.name != "policy"]
_COLUMNS = ", ".join(FIELDS)
_OF_POLICY = f"number >> {POSITION_BITS} = ?1"  # As `nodes_by_episode` spells it.
_values = attrgetter(*FIELDS)


def record_of(policy: str, values: Sequence[Any]) -> EpisodeRecord:
    """The record with those values of `FIELDS`. Raises one of `UNSOUND` if they are damaged."""
    record = sound_episode(EpisodeRecord(policy=policy, **dict(zip(FIELDS, values, strict=True))))
    if record.held_out is not None:
        record.held_out = bool(record.held_out)
    return record


def with_ids(db: sqlite3.Connection, head: Head, ids: Collection[str]) -> list[EpisodeRecord]:
    return as_asked(_select(db, head, f"AND id IN {LISTED}", listed(ids)), "id", ids) if ids else []


def named(db: sqlite3.Connection, head: Head, names: Collection[str]) -> list[EpisodeRecord]:
    clauses = f"AND name != id AND name IN {LISTED}"
    derived = _select(db, head, clauses, listed(names), source="episodes INDEXED BY episodes_by_name")
    return [
        *(record for record in with_ids(db, head, names) if record.name == record.id),
        *as_asked(derived, "name", names),
    ]


def page(db: sqlite3.Connection, head: Head, after: str | None, limit: int) -> list[EpisodeRecord]:
    """The first `limit` records by id, past the id `after`."""
    if after is None:
        return _select(db, head, "ORDER BY id LIMIT ?", limit)
    records = _select(db, head, "AND id > ? ORDER BY id LIMIT ?", after, limit)
    require(not records or records[-1].id > after)  # Or paging would never end.
    return records


def nodes_of(db: sqlite3.Connection, head: Head, ids: Collection[str]) -> list[Node]:
    """The nodes of those episodes, by position."""
    clauses = f"INDEXED BY nodes_by_episode WHERE {_OF_POLICY} AND episode IN {LISTED} ORDER BY number"
    return as_asked(select_nodes(db, clauses, policy_id(head), listed(ids)), "episode", ids)


def tails(db: sqlite3.Connection, head: Head, ids: Collection[str]) -> dict[str, Node]:
    """The node with the highest index in each of those episodes that has any."""
    clauses = f"""WHERE number IN (SELECT (
        SELECT number FROM nodes WHERE {_OF_POLICY} AND episode = value ORDER BY "index" DESC LIMIT 1
    ) FROM json_each(?2))"""
    nodes = select_nodes(db, clauses, policy_id(head), listed(ids)) if ids else []
    return {str(node.episode): node for node in as_asked(nodes, "episode", ids)}


def window(db: sqlite3.Connection, head: Head, id: str, last: int | None) -> list[Node]:
    """An episode's nodes by index: all, or else the first and the `last` few."""
    in_order = f'SELECT number FROM nodes WHERE {_OF_POLICY} AND episode = ?2 ORDER BY "index"'
    clauses = f"""WHERE number IN (
        SELECT ({in_order} LIMIT 1) UNION SELECT * FROM ({in_order} DESC LIMIT ?3)) ORDER BY "index" """
    nodes = select_nodes(db, clauses, policy_id(head), id, -1 if last is None else last)
    return as_asked(nodes, "episode", [id])


def versions(db: sqlite3.Connection, policy: int, ids: Collection[str]) -> dict[str, int | None]:
    """The version of each of those episodes, or `None` if it has no record."""
    select = f"SELECT id, version FROM episodes WHERE policy = ? AND id IN {LISTED}"
    return dict.fromkeys(ids) | dict(db.execute(select, (policy, listed(ids)))) if ids else {}


def of_trace(db: sqlite3.Connection, head: Head, trace: str) -> str | None:
    select = "SELECT episode FROM traces WHERE policy = ? AND trace = ?"
    (episode,) = db.execute(select, (policy_id(head), trace)).fetchone() or (None,)
    require(isinstance(episode, str | None))
    return None if episode is None else str(episode)


def tombstones(db: sqlite3.Connection, head: Head, names: Collection[int] | None) -> set[Tombstone]:
    select = "SELECT name, opening FROM tombstones WHERE policy = ?"
    if names is None:
        rows = db.execute(select, (policy_id(head),)).fetchall()
    else:
        rows = db.execute(f"{select} AND name IN {LISTED}", (policy_id(head), listed(names))).fetchall()
    require(all(type(name) is type(opening) is int for name, opening in rows))
    return set(map(Tombstone._make, rows))


def apply(db: sqlite3.Connection, policy: int, batch: Batch) -> None:
    """Write the batch's records, traces and tombstones. Its removals come first."""
    # An episode that is expected to be new has no extracts.
    known = [each.id for each in batch.episodes if batch.expected_episodes.get(each.id, 0) is not None]
    extract_rows.remove(db, policy, [*batch.dropped_episodes, *known])
    if batch.dropped_episodes:
        dropped = policy, listed(batch.dropped_episodes)
        db.execute(f"DELETE FROM episodes WHERE policy = ? AND id IN {LISTED}", dropped)
        db.execute(
            f"DELETE FROM traces INDEXED BY traces_by_episode WHERE policy = ? AND episode IN {LISTED}",
            dropped,
        )
    if batch.unforgotten:
        names = listed(batch.unforgotten)
        db.execute(f"DELETE FROM tombstones WHERE policy = ? AND name IN {LISTED}", (policy, names))
    put_records(db, policy, batch.episodes)
    put_traces(db, policy, batch.traces)
    put_tombstones(db, policy, batch.tombstones)


def put_records(db: sqlite3.Connection, policy: int, records: Iterable[EpisodeRecord]) -> None:
    if rows := list(map(_values, records)):
        given = given_columns(FIELDS, rows)
        target = f"OR REPLACE INTO episodes (policy, {', '.join(given)})"
        insert(db, target, list(zip(itertools.repeat(policy), *given.values())))


def put_traces(db: sqlite3.Connection, policy: int, episodes: Mapping[str, str]) -> None:
    insert(db, "OR REPLACE INTO traces", [(policy, *pair) for pair in episodes.items()])


def put_tombstones(db: sqlite3.Connection, policy: int, stones: Iterable[Tombstone]) -> None:
    insert(db, "OR IGNORE INTO tombstones", [(policy, *stone) for stone in stones])


def _select(
    db: sqlite3.Connection, head: Head, clauses: str, *parameters: Any, source: str = "episodes"
) -> list[EpisodeRecord]:
    select = f"SELECT {_COLUMNS} FROM {source} WHERE policy = ? {clauses}"
    return [record_of(head.policy, row) for row in db.execute(select, (policy_id(head), *parameters))]
