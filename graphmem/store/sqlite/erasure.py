"""Ridding a file's bytes of erased text. An erasure marks that as due, and the last close does it.

`secure_delete` is not enough: moving rows between pages leaves copies in the pages' unused space.
"""

import sqlite3

from graphmem.store.sqlite import messages, schema

# Format 1 had another name for it, so a process of that format which closes the file last leaves it standing.
_DUE = "scrub"


def mark_due(db: sqlite3.Connection) -> None:
    schema.write_meta(db, _DUE, "1")


def is_due(db: sqlite3.Connection) -> bool:
    return bool(schema.read_meta(db, _DUE))


def scrub(db: sqlite3.Connection) -> None:
    """Rewrite the search index and the file with only what is stored. Call this outside a transaction."""
    messages.purge_index(db)
    db.execute("VACUUM")
    schema.delete_meta(db, _DUE)
