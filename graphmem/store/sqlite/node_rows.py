"""Reading nodes, their edges and their changes. Call these functions inside a transaction."""

import contextlib
import itertools
import json
import sqlite3
from collections.abc import Collection
from typing import Any

from graphmem.store.documents import ActionTotals, Changes, Edge, Head, Node, StepTexts, VectorKind
from graphmem.store.protocol import Direction
from graphmem.store.soundness import as_asked, require, sound_changes, sound_edge, sound_texts, sound_totals
from graphmem.store.sqlite import schema
from graphmem.store.sqlite.schema import (
    KEY_COLUMNS,
    LISTED,
    NODE_SEGMENT,
    POSITION_BITS,
    POSITION_MASK,
    TOTAL_REWARD,
    VECTOR_KINDS,
    listed,
    numbers,
    policy_id,
    select_nodes,
)
from graphmem.store.sqlite.segments import ALL_NODES, ALL_VECTORS

_SELECT_ROWS = f"""
    SELECT number & {POSITION_MASK}, id, state_id, state, state_key, action, {TOTAL_REWARD}, next_state_id,
           next_state, next_state_key, terminated, truncated, episode, created_at, valid_actions,
           turn NOT NULL FROM nodes"""


def with_ids(db: sqlite3.Connection, ids: Collection[str]) -> dict[str, Node]:
    nodes = select_nodes(db, f"WHERE id IN {LISTED}", listed(ids)) if ids else []
    return {node.id: node for node in as_asked(nodes, "id", ids)}


def step_texts(db: sqlite3.Connection, head: Head, positions: Collection[int]) -> list[StepTexts]:
    rows = db.execute(
        """SELECT value, context, state, state_key, action, outcome, next_state
            FROM json_each(?) CROSS JOIN nodes ON number = ? + value WHERE turn IS NULL""",
        (listed(positions), numbers(head)[0]),
    )
    return sound_texts(rows.fetchall())


def page(db: sqlite3.Connection, head: Head, after: int, limit: int) -> list[Node]:
    """The policy's first `limit` nodes past the position `after`."""
    return _page(db, head, after, limit, "1")


def page_without_vectors(
    db: sqlite3.Connection, head: Head, kind: VectorKind, after: int, limit: int
) -> list[Node]:
    """The first `limit` turns past the position `after` that lack their vector of that kind."""
    # Only turns have messages, and their index answers at once for a planner's policy of any size.
    if not db.execute("SELECT 1 FROM messages WHERE node BETWEEN ? AND ? LIMIT 1", numbers(head)).fetchall():
        return []
    is_its = f"kind = {VECTOR_KINDS[kind]} AND key = {KEY_COLUMNS[kind]}"
    condition = f"turn NOT NULL AND NOT EXISTS (SELECT 1 FROM vectors WHERE {ALL_VECTORS} AND {is_its})"
    return _page(db, head, after, limit, condition)


def page_by_reward(
    db: sqlite3.Connection, head: Head, after: tuple[float, int] | None, limit: int
) -> list[Node]:
    """The first `limit` nodes by falling reward and then by position, past the node that had those two."""
    order = f"ORDER BY {TOTAL_REWARD} DESC, number"
    clauses = f"""WHERE number IN (
        SELECT number FROM nodes WHERE number BETWEEN ? AND ?
        AND (-{TOTAL_REWARD}, number & {POSITION_MASK}) > (?, ?) {order} LIMIT ?) {order}"""
    reward, position = after or (float("inf"), -1)
    return select_nodes(db, clauses, *numbers(head), -reward, position, limit)


def of_states(db: sqlite3.Connection, state_ids: Collection[int]) -> list[Node]:
    nodes = select_nodes(db, f"WHERE {ALL_NODES} AND state_id IN {LISTED}", listed(state_ids))
    return as_asked(nodes, "state_id", state_ids)


def of_observations(db: sqlite3.Connection, observation_ids: Collection[int], limit: int) -> list[Node]:
    """In any order, the first `limit` nodes, observation by observation. One may have very many."""
    rows = db.execute(
        f"""SELECT (SELECT json_group_array(number) FROM (
                SELECT number FROM nodes WHERE {ALL_NODES} AND observation_id = value
                ORDER BY {NODE_SEGMENT}, number LIMIT ?
            )) FROM json_each(?)""",
        (limit, listed(observation_ids)),
    )
    with contextlib.closing(rows):
        first = listed(itertools.islice((number for (some,) in rows for number in json.loads(some)), limit))
    return as_asked(select_nodes(db, f"WHERE number IN {LISTED}", first), "observation_id", observation_ids)


def edges_from(db: sqlite3.Connection, ids: Collection[str]) -> list[Edge]:
    rows = db.execute(
        f"""SELECT a.id, b.id, transitions.action FROM nodes AS a
            JOIN transitions ON source = a.number JOIN nodes AS b ON b.number = target
            WHERE a.id IN {LISTED}""",
        (listed(ids),),
    )
    return as_asked(list(map(sound_edge, rows)), "source", ids)


def walk(db: sqlite3.Connection, id: str, direction: Direction, depth: int, limit: int) -> list[Node]:
    """The first `limit` nodes within `depth` edges of that one, by distance and then position."""
    near, far = ("source", "target") if direction == "successors" else ("target", "source")
    level = [number for (number,) in db.execute("SELECT number FROM nodes WHERE id = ?", (id,))]
    start, seen = list(level), set[int]()
    found: list[Node] = []
    for _ in range(depth):
        rows = db.execute(f"SELECT {far} FROM transitions WHERE {near} IN {LISTED}", (listed(level),))
        level = sorted({number for (number,) in rows} - seen)[: limit - len(found)]
        if not level:
            break
        seen.update(level, start)
        found += select_nodes(db, f"WHERE number IN {LISTED} ORDER BY number", listed(level))
    return found


def totals_of_policy(db: sqlite3.Connection, head: Head) -> list[ActionTotals]:
    return _action_totals(db, "number BETWEEN ? AND ?", *numbers(head))


def totals_of_states(db: sqlite3.Connection, state_ids: Collection[int]) -> list[ActionTotals]:
    return _action_totals(db, f"{ALL_NODES} AND state_id IN {LISTED}", listed(state_ids))


def changes(db: sqlite3.Connection, head: Head, since: Head | None) -> Changes:
    """What leads from `since` to `head`. It is a reset where the change log does not reach back so far."""
    if head == since:
        return Changes(head=head, reset=False, rows=[], links=[], removed=[])
    if since and since.epoch == head.epoch and 0 <= head.revision - since.revision <= schema.LOG_LENGTH:
        return _changes(db, head, since.revision, since.written)
    return _changes(db, head, 0, 0)


def _page(db: sqlite3.Connection, head: Head, after: int, limit: int, condition: str) -> list[Node]:
    clauses = f"WHERE number BETWEEN ? AND ? AND {condition} ORDER BY number LIMIT ?"
    nodes = select_nodes(db, clauses, *numbers(head, after + 1), limit)
    require(not nodes or nodes[-1].position > after)  # Or paging would never end.
    return nodes


def _changes(db: sqlite3.Connection, head: Head, revision: int, written: int) -> Changes:
    policy, new = policy_id(head), numbers(head, written)
    logged = {
        number
        for (number,) in db.execute(
            "SELECT number FROM change_log WHERE policy = ? AND revision > ? AND number < ?",
            (policy, revision, new[0]),
        )
    }
    rows = db.execute(
        f"{_SELECT_ROWS} WHERE number IN {LISTED} ORDER BY number", (listed(logged),)
    ).fetchall()
    removed = {number & POSITION_MASK for number in logged} - {row[0] for row in rows}
    rows += db.execute(f"{_SELECT_ROWS} WHERE number BETWEEN ? AND ? ORDER BY number", new)
    links = db.execute(
        f"""SELECT source & {POSITION_MASK}, target & {POSITION_MASK} FROM transitions
            WHERE source >> {POSITION_BITS} = ? AND revision > ?""",
        (policy, revision),
    ).fetchall()
    return sound_changes(
        Changes(head=head, reset=not revision, rows=rows, links=links, removed=sorted(removed))
    )


def _action_totals(db: sqlite3.Connection, condition: str, *parameters: Any) -> list[ActionTotals]:
    rows = db.execute(
        f"""SELECT action, count(*), sum({TOTAL_REWARD}), min({TOTAL_REWARD}), max({TOTAL_REWARD})
            FROM nodes WHERE {condition} GROUP BY action""",
        parameters,
    )
    return [sound_totals(ActionTotals(*row)) for row in rows]
