"""Carrying the data of a format 1 file into format 2's tables, a piece at a time.

Format 1 had no episode records. It kept notes in `meta`, each named "note", its policy's id and its own name.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from graphmem.store.documents import Head
from graphmem.store.migrations import Notes, upgraded_episode
from graphmem.store.soundness import require
from graphmem.store.sqlite import episode_rows, erasure, messages, schema
from graphmem.store.sqlite.schema import LISTED, POSITION_BITS, listed, policy_id

# So many nodes or notes make a piece. It is longer where that would cut an episode.
PIECE = 2000


def carry(db: sqlite3.Connection, bookmark: Any) -> tuple[Any, float] | None:
    """Upgrade the next episodes, or else the next notes, as `migrations.Migration` describes.

    The bookmark has the policy's id, the last episode that is done, and how many of how many nodes are.
    """
    if bookmark is None:
        (total,) = db.execute("SELECT count(*) FROM nodes WHERE episode IS NOT NULL").fetchone()
        bookmark = 0, "", 0, total
    policy, after, done, total = bookmark
    for head in schema.select_heads(db, "WHERE id >= ? ORDER BY id", policy):
        if policy_id(head) > policy:
            policy, after = policy_id(head), ""
        if ids := _episodes_after(db, head, after):
            after, done = ids[-1], done + _carry_episodes(db, head, ids)
        elif not _carry_notes(db, head):
            continue
        return (policy, after, done, total), done / (total + 1)
    db.execute("DELETE FROM meta WHERE name GLOB 'note *' OR name GLOB 'snapshot *' OR name = 'erased'")
    erasure.mark_due(db)  # Free space still has the turns' old checksums, and the requests' ids.
    return None


def notes_among(meta: Mapping[str, str], head: Head) -> Notes:
    """The policy's notes among those rows of `meta`."""
    start = _note_name(head, "")
    return Notes.read(
        {name.removeprefix(start): note for name, note in meta.items() if name.startswith(start)}
    )


def _episodes_after(db: sqlite3.Connection, head: Head, after: str) -> list[str]:
    rows = db.execute(
        f"""SELECT episode FROM nodes INDEXED BY nodes_by_episode
            WHERE number >> {POSITION_BITS} = ? AND episode > ? ORDER BY episode LIMIT ?""",
        (policy_id(head), after, PIECE),
    )
    ids = list(dict.fromkeys(id for (id,) in rows))
    require(not ids or ids[-1] > after)  # Or the upgrade would never end.
    return ids


def _carry_episodes(db: sqlite3.Connection, head: Head, ids: Collection[str]) -> int:
    """Give those episodes their records, turns and messages, and count their nodes."""
    nodes, first = defaultdict(list), schema.numbers(head)[0]
    for node in sorted(episode_rows.nodes_of(db, head, ids), key=lambda node: node.index or 0):
        nodes[node.episode].append(node)
    names = listed(_note_name(head, name) for id in ids for name in Notes.names_for(id))
    notes = notes_among(dict(db.execute(f"SELECT * FROM meta WHERE name IN {LISTED}", (names,))), head)
    upgraded = [upgraded_episode(head.policy, id, nodes[id], notes) for id in ids]
    turns = {
        first + turn.position: (turn, each.messages[turn.id]) for each in upgraded for turn in each.nodes
    }
    db.executemany(
        "UPDATE nodes SET context = ?, turn = ? WHERE number = ?",
        ((turn.context, turn.turn, number) for number, (turn, _) in turns.items()),
    )
    messages.add(db, {number: texts for number, (_, texts) in turns.items()})
    episode_rows.put_records(db, policy_id(head), (each.record for each in upgraded))
    db.execute(f"DELETE FROM meta WHERE name IN {LISTED}", (names,))
    return sum(map(len, nodes.values()))


def _carry_notes(db: sqlite3.Connection, head: Head) -> bool:
    """Carry the next of the notes that no episode with nodes took, and tell whether there were any."""
    start = _note_name(head, "")
    select = "SELECT * FROM meta WHERE name >= ? AND name < ? ORDER BY name LIMIT ?"
    rows = dict(db.execute(select, (start, f"{start[:-1]}!", PIECE)))  # "!" follows the space.
    notes = notes_among(rows, head)
    versions = episode_rows.versions(db, policy_id(head), notes.episodes)
    _carry_episodes(db, head, [id for id, version in versions.items() if version is None])
    episode_rows.put_traces(db, policy_id(head), notes.traces)
    db.executemany("DELETE FROM meta WHERE name = ?", ((name,) for name in rows))
    return bool(rows)


def _note_name(head: Head, name: str) -> str:
    return f"note {policy_id(head)} {name}"
