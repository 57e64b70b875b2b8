"""The table of chats' messages, and the FTS5 index of their words. Call these functions inside a transaction.

The index reads most messages as they are. SQLite's tokenizer knows Unicode 6.1 and only Latin accents, so a
message with other characters also has `words`, from `terms.spaced_words`, and the index reads those instead.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from graphmem.store.documents import Head, Message
from graphmem.store.soundness import require, sound_message
from graphmem.store.sqlite import schema
from graphmem.store.sqlite.connections import code_of
from graphmem.store.sqlite.schema import LISTED, POSITION_MASK, listed
from graphmem.store.terms import Term, spaced_words

# Part of the format. Phrases need the words' positions, which is the default `detail`. Nothing is ranked, so
# no `columnsize` is kept.
INDEX_OPTIONS = """content_rowid = id, columnsize = 0,
    tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'" """

# All but the characters that the tokenizer treats as `spaced_words` does: ASCII, most Latin letters, common
# punctuation, arrows, box drawing, dingbats and Chinese. Stored rows rest on it, so it may only grow.
_UNUSUAL = re.compile(
    "[^\0-\u00b4\u00b6-\u017e\u2000-\u2064\u20a0-\u20b9\u2190-\u23f3\u2500-\u26ff\u2701-\u27ff"
    "\u3000-\u3020\u4e00-\u9fcc]"
)
# In `meta` while the index may still hold the words of deleted messages.
_HAS_DELETED = "deleted words"


def of_nodes(db: sqlite3.Connection, ids: Collection[str]) -> dict[str, list[Message]]:
    """The messages of those nodes, by the id of each that has any."""
    found = defaultdict(list)
    for id, _, role, text in sorted(
        db.execute(
            f"""SELECT nodes.id, messages.id, role, text FROM nodes JOIN messages ON node = number
                WHERE nodes.id IN {LISTED}""",
            (listed(ids),),
        )
    ):
        found[id].append(sound_message(role, text))
    require(found.keys() <= set(ids))
    return dict(found)


def positions_with(db: sqlite3.Connection, head: Head, term: Term) -> list[int]:
    """The positions of the policy's nodes that have the term in a message."""
    if term.is_literal:
        rows = db.execute("SELECT node, text FROM messages WHERE node BETWEEN ? AND ?", schema.numbers(head))
        return list({node & POSITION_MASK for node, text in rows if term.is_in(text)})
    # Only letters, digits and spaces are left of the term, so nothing in it can end the quotes.
    phrase = f'"{term.spaced}"' + ("" if term.is_quoted else " *")
    # The tokenizer takes a few unusual letters for the same that `Term` tells apart, such as "ſ" and "s".
    rows = db.execute(
        f"""SELECT DISTINCT node & {POSITION_MASK} FROM messages NOT INDEXED
            WHERE id IN (SELECT rowid FROM message_index(?)) AND node BETWEEN ? AND ?
            AND CASE WHEN words IS NULL THEN ? ELSE instr(words, ?) END""",
        (phrase, *schema.numbers(head), _is_usual(term.spaced), term.spaced),
    )
    return [position for (position,) in rows]


def add(db: sqlite3.Connection, messages: Mapping[int, Sequence[Message]]) -> None:
    """Store and index messages, by the numbers of nodes that have none."""
    rows = [
        (number, role, None if _is_usual(text) else spaced_words(text), text)
        for number, some in messages.items()
        for role, text in some
    ]
    if rows:
        (newest,) = db.execute("SELECT coalesce(max(id), 0) FROM messages").fetchone()
        schema.insert(db, "OR FAIL INTO messages (node, role, words, text)", rows)
        db.execute(
            "INSERT INTO message_index (rowid, words) SELECT id, words FROM message_words WHERE id > ?",
            (newest,),
        )


def remove_of_nodes(db: sqlite3.Connection, numbers: Collection[int]) -> None:
    if numbers:
        _remove(db, f"node IN {LISTED}", listed(numbers))


def remove_of_policy(db: sqlite3.Connection, head: Head) -> None:
    _remove(db, "node BETWEEN ? AND ?", *schema.numbers(head))


def purge_index(db: sqlite3.Connection) -> None:
    """Rid the index of the words of deleted messages, which FTS5 only marks as deleted.

    Each mark spells its word until FTS5 merges it away. An index that is built anew never held the word.
    """
    if schema.read_meta(db, _HAS_DELETED):
        db.execute("INSERT INTO message_index (message_index) VALUES ('rebuild')")
        schema.delete_meta(db, _HAS_DELETED)


def is_index_sound(db: sqlite3.Connection) -> bool:
    """Whether the index has exactly the messages' words. Roll the transaction back afterwards.

    FTS5's own check counts as a write. So it runs on a temporary copy, which needs no right to write.
    """
    db.execute("CREATE TEMP VIEW checked_words AS SELECT * FROM main.message_words")
    db.execute(
        f"CREATE VIRTUAL TABLE temp.checked USING fts5 (words, content = checked_words, {INDEX_OPTIONS})"
    )
    try:
        for part in ("data", "idx", "config"):
            db.execute(f"INSERT OR REPLACE INTO temp.checked_{part} SELECT * FROM main.message_index_{part}")
        db.execute("SELECT 1 FROM main.message_index('a') LIMIT 1").fetchall()  # It reads the settings.
        db.execute("INSERT INTO temp.checked (checked, rank) VALUES ('integrity-check', 1)")
    except sqlite3.DatabaseError as error:
        if "may not be modified" in str(error):  # Apple's build of SQLite allows no such copy.
            return True
        if code_of(error) not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_ERROR):
            raise
        return False
    return True


def _remove(db: sqlite3.Connection, condition: str, *parameters: str | int) -> None:
    if db.execute(f"SELECT 1 FROM messages WHERE {condition} LIMIT 1", parameters).fetchone():
        # By ascending id, since FTS5 writes a new segment each time that ids fall.
        db.execute(
            f"""INSERT INTO message_index (message_index, rowid, words)
                SELECT 'delete', id, words FROM message_words
                WHERE id IN (SELECT id FROM messages WHERE {condition}) ORDER BY id""",
            parameters,
        )
        db.execute(f"DELETE FROM messages WHERE {condition}", parameters)
        schema.write_meta(db, _HAS_DELETED, "1")


def _is_usual(text: str) -> bool:
    return text.isascii() or not _UNUSUAL.search(text)
