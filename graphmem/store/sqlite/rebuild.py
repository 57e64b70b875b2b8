"""A new file from the remains of a damaged one, with new indexes and an empty change log."""

import contextlib
import itertools
import json
import sqlite3
from collections import Counter
from dataclasses import replace
from pathlib import Path

from graphmem.config import MemoryConfig
from graphmem.errors import StoreError, StoreUnavailableError
from graphmem.records.steps import EpisodeKind
from graphmem.store.documents import EpisodeRecord, Head, Node
from graphmem.store.drafts import draft_beside
from graphmem.store.episode_records import extended, new_version
from graphmem.store.sqlite import episode_rows, messages, schema
from graphmem.store.sqlite.backups import install, require_unused
from graphmem.store.sqlite.database import Database
from graphmem.store.sqlite.remains import SqliteRemains
from graphmem.store.sqlite.salvage import open_remains
from graphmem.store.sqlite.schema import NODE_COLUMNS, node_values

_NODES_AT_ONCE = 1000


def rebuild(path: Path) -> Path | None:
    """Replace a file that nobody has open by one made from its remains. Gives where the old one is kept."""
    require_unused(path := path.resolve())
    try:
        with draft_beside(path, like=path) as draft:
            with (
                open_remains(path) as remains,
                contextlib.closing(Database(MemoryConfig(path=draft))) as new,
                new.writing() as db,
            ):
                _fill(db, remains)
                if not remains.is_unchanged():
                    raise StoreUnavailableError(
                        f"Something wrote to {path} meanwhile. Stop it, and try again."
                    )
            return install(draft, path)
    except OSError as error:
        raise StoreError(f"{path} cannot be rebuilt in its folder: {error.strerror or error}.") from None


def _fill(db: sqlite3.Connection, remains: SqliteRemains) -> None:
    for name in remains.meta.keys() & {"space", "space_id"}:
        schema.write_meta(db, name, remains.meta[name])
    db.executemany("INSERT OR IGNORE INTO request_digests VALUES (?, ?)", remains.request_digests())
    db.executemany("INSERT INTO vectors (policy, kind, key, data) VALUES (?, ?, ?, ?)", remains.vectors())
    for head in remains.heads():
        _fill_policy(db, remains, head)


def _fill_policy(db: sqlite3.Connection, remains: SqliteRemains, head: Head) -> None:
    policy, first = schema.policy_id(head), schema.numbers(head)[0]
    # So far ahead that nobody looks for earlier changes in the log.
    revision = head.revision + schema.LOG_LENGTH + 1
    counts = revision, head.written, head.removals, head.analyzed
    db.execute(
        "INSERT INTO policies VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
        (policy, head.policy, head.kind, json.dumps(head.settings), *counts),
    )
    nodes, sizes = remains.nodes(head), Counter[str]()
    while some := list(itertools.islice(nodes, _NODES_AT_ONCE)):
        rows = [(first + node.position, *node_values(node)) for node in some]
        schema.insert(db, f"INTO nodes (number, {NODE_COLUMNS})", rows)
        messages.add(db, {first + node.position: remains.messages(node) for node in some})
        sizes.update(node.episode for node in some if node.episode is not None)
    records = {
        record.id: record for record in remains.episodes(head) if record.id in sizes or not record.size
    }
    for id, size in sizes.items():
        if id not in records or records[id].size != size:
            records[id] = _record_for(episode_rows.nodes_of(db, head, [id]), id, records.get(id))
    episode_rows.put_records(db, policy, records.values())
    episode_rows.put_traces(
        db, policy, {trace: id for trace, id in remains.traces(head).items() if id in records}
    )
    episode_rows.put_tombstones(db, policy, remains.tombstones(head))
    db.executemany(
        """INSERT INTO transitions SELECT a.number, b.number, ?3, 1 FROM nodes AS a, nodes AS b
           WHERE a.id = ?1 AND b.id = ?2""",
        remains.edges(head),
    )
    if (analysis := remains.analysis(head)) is not None:
        db.execute("INSERT INTO analyses VALUES (?, ?)", (policy, analysis))


def _record_for(nodes: list[Node], id: str, unfit: EpisodeRecord | None) -> EpisodeRecord:
    """A record that fits all the nodes of an episode, with what else its unfit one knew."""
    kind: EpisodeKind = "chat" if any(node.turn for node in nodes) else "steps"
    record = unfit or EpisodeRecord(policy=nodes[0].policy, id=id, name=id, kind=kind)
    return extended(replace(record, size=0, version=new_version()), sorted(nodes, key=lambda n: n.index or 0))
