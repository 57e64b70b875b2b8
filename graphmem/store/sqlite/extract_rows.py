"""The extracts of chats, which only save time. Call these functions inside a transaction.

Any write to an episode removes its extracts, so none outlives what it was made from.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterable

from graphmem.store.documents import Extract, Head, Recipe
from graphmem.store.sqlite.schema import LISTED, listed, policy_id


def read(db: sqlite3.Connection, head: Head, recipe: Recipe, episodes: Collection[str]) -> dict[str, bytes]:
    """The data of those episodes' extracts, less any that is damaged or was made by another recipe."""
    rows = db.execute(
        f"""SELECT episode, checksum, CAST(data AS BLOB) FROM extracts
            WHERE policy = ? AND episode IN {LISTED} AND kind = ? AND recipe = ?""",
        (policy_id(head), listed(episodes), *recipe),
    )
    return {episode: data for episode, checksum, data in rows if checksum == _checksum(recipe, episode, data)}


def lacking(db: sqlite3.Connection, head: Head, recipe: Recipe) -> list[str]:
    """The ids of the chats that have turns, and no extract by that recipe."""
    rows = db.execute(
        """SELECT id FROM episodes WHERE policy = ?1 AND kind = 'chat' AND size > 0 AND id NOT IN (
            SELECT episode FROM extracts WHERE policy = ?1 AND kind = ?2 AND recipe = ?3)""",
        (policy_id(head), *recipe),
    )
    return [str(id) for (id,) in rows]


def put(db: sqlite3.Connection, head: Head, extracts: Iterable[Extract]) -> None:
    """Store those of the extracts whose episodes still have the versions that they were made from."""
    policy = policy_id(head)
    # Each kind gets pages of its own, so that loading one reads nothing of another.
    for recipe, episode, version, data in sorted(extracts, key=lambda each: each.recipe):
        db.execute(
            "DELETE FROM extracts WHERE (policy, episode, kind) = (?, ?, ?)", (policy, episode, recipe.kind)
        )
        db.execute(
            """INSERT INTO extracts SELECT policy, id, ?, ?, ?, ? FROM episodes
               WHERE (policy, id, version) = (?, ?, ?)""",
            (*recipe, _checksum(recipe, episode, data), data, policy, episode, version),
        )


def remove(db: sqlite3.Connection, policy: int, episodes: Collection[str]) -> None:
    if episodes:
        db.execute(
            f"DELETE FROM extracts WHERE policy = ? AND episode IN {LISTED}", (policy, listed(episodes))
        )


def _checksum(recipe: Recipe, episode: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{recipe.kind} {episode}".encode(), recipe.number))
