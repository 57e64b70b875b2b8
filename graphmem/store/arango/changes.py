"""Catching up with a policy: new nodes by position, new edges by revision, and the rest from the log."""

from collections.abc import Iterable
from typing import Any

from graphmem.store.arango import layout
from graphmem.store.arango.codec import READERS, expecting_damage, key_of, read_head
from graphmem.store.arango.layout import HEAD
from graphmem.store.arango.server import Session
from graphmem.store.documents import Changes, Head, Row
from graphmem.store.soundness import sound_changes

# More new nodes than this are read in pages.
PAGE = 20_000

_START = f"""
    LET head = {HEAD}
    FILTER head != null
    LET behind = head.revision - @revision
    LET reset = head.epoch != @epoch OR behind < 0 OR behind > @log_length
    LET revision = reset ? 0 : @revision
    LET written = reset ? 0 : @written
    LET touched = UNIQUE(
        FILTER NOT reset
        FOR entry IN change_log FILTER entry.policy_key == @policy_key AND entry.revision > revision
            FOR position IN entry.touched FILTER position < written RETURN position)
"""
_ROW = "[" + ", ".join("n.turn != null" if name == "is_turn" else f"n.{name}" for name in Row._fields) + "]"
_ROW_READERS = [(name, read) for name, read in READERS.items() if name in Row._fields]
_UPDATED = f"""
    FOR position IN touched FOR n IN reward_nodes
        FILTER n.policy_key == @policy_key AND n.position == position RETURN {_ROW}"""
_ADDED = f"FOR n IN reward_nodes FILTER n.policy_key == @policy_key AND n.position >= written RETURN {_ROW}"
_LINKS = """
    FOR e IN memory_relations FILTER e.policy_key == @policy_key AND e.revision > revision
        FOR a IN reward_nodes FILTER a._id == e._from
        FOR b IN reward_nodes FILTER b._id == e._to
        RETURN [a.position, b.position]"""
_AT_ONCE = f"""{_START}
    LET few = head.written - written <= @page
    LET updated = ({_UPDATED})
    LET added = (FILTER few {_ADDED})
    LET links = (FILTER few {_LINKS})
    RETURN {{head, reset, revision, written, touched, few, updated, added, links}}"""
_SCOPE = "LET revision = @revision LET written = @written"


def read_changes(session: Session, policy: str, since: Head | None) -> Changes | None:
    """What `Store.changes` gives: in one request, or in pages of one snapshot if many nodes are new."""
    values = {
        "policy_key": key_of(policy),
        "epoch": since and since.epoch,
        "revision": since.revision if since else 0,
        "written": since.written if since else 0,
        "log_length": layout.LOG_LENGTH,
        "page": PAGE,
    }
    found = session.first(_AT_ONCE, **values)
    if found is None or found["few"]:
        return found and _changes(found, found["added"], found["links"])
    with session.transaction(
        read=["policy_heads", "change_log", "reward_nodes", "memory_relations"]
    ) as inside:
        found = inside.first(_AT_ONCE, **values | {"page": -1})
        if found is None:
            return None
        values |= {"revision": found["revision"], "written": found["written"]}
        added, links = (inside.rows(f"{_SCOPE} {query}", PAGE, **values) for query in (_ADDED, _LINKS))
        return _changes(found, added, links)


@expecting_damage("reward_nodes")
def _changes(found: dict[str, Any], added: Iterable[list[Any]], links: Iterable[list[int]]) -> Changes:
    updated = [_row(values) for values in found["updated"]]
    changes = Changes(
        head=read_head(found["head"]),
        reset=found["reset"],
        rows=sorted([*updated, *(_row(values) for values in added)]),
        links=[(source, target) for source, target in links],
        removed=sorted(set(found["touched"]) - {row.position for row in updated}),
    )
    return sound_changes(changes)


def _row(values: list[Any]) -> Row:
    stored = dict(zip(Row._fields, values, strict=True))
    for name, read in _ROW_READERS:
        if stored[name] is not None:
            stored[name] = read(stored[name])
    return Row(**stored)
