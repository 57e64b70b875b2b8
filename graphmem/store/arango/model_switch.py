"""Moving to another embedding space: stage its vectors beside the old ones, switch, and sweep those away."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from graphmem.embedders.protocol import Vectors
from graphmem.errors import StoreError
from graphmem.store.arango import codec
from graphmem.store.arango.copies import write_copy
from graphmem.store.arango.layout import SPACE, VECTORS
from graphmem.store.arango.server import Server, Session
from graphmem.store.arango.statements import insert_vectors
from graphmem.store.arango.vector_indexes import SEARCHED, drop_index, list_indexes
from graphmem.store.documents import Head, Space, VectorKey
from graphmem.store.protocol import StaleError

STAGING = 'FIRST(FOR m IN store_meta FILTER m._key == "staging" RETURN m.tag)'

_SWEEP_PAGE = 10_000
_BEGIN = 'INSERT {_key: "staging", tag: @tag} INTO store_meta OPTIONS {overwriteMode: "replace"}'
_END = """
    FOR m IN store_meta FILTER m._key == "staging" AND (@tag == null OR m.tag == @tag)
        REMOVE m IN store_meta"""
_SWITCH = """
    LET advanced = (
        FOR h IN policy_heads
            UPDATE h WITH {revision: h.revision + 1, removals: h.removals + 1, analyzed: 0} IN policy_heads)
    LET forgotten = (FOR a IN analyses REMOVE a IN analyses)
    INSERT @space INTO store_meta OPTIONS {overwriteMode: "replace"}"""


def replace_vectors(
    server: Server,
    space: Space,
    heads: Sequence[Head],
    parts: Iterable[tuple[Head, dict[VectorKey, Vectors]]],
) -> None:
    """Do what `Store.replace_vectors` promises."""
    tag = codec.space_tag(space.id)
    # This takes over from any other re-embedding, which then fails at its switch.
    _sweep(server, None)
    try:
        server.all(_BEGIN, tag=tag)
        for head, vectors in parts:
            if vectors:
                statements = list(insert_vectors(codec.key_of(head.policy), tag, vectors))
                server.run(partial(write_copy, base=head, statements=statements))
        server.run(lambda session: _switch(session, space, heads))
    finally:
        # What is left does no harm: the next re-embedding removes it, and so does an erasure.
        with suppress(StoreError):
            _sweep(server, tag)


def _switch(session: Session, space: Space, heads: Sequence[Head]) -> None:
    """Put the staged space in force, or raise `StaleError` if a policy or the staging has changed."""
    # Exclusive, so that no policy is created in the old space meanwhile.
    with session.transaction(exclusive=["policy_heads"], write=["store_meta", "analyses"]) as inside:
        current, staging, stored = inside.first(
            f"RETURN [{SPACE}, {STAGING}, (FOR h IN policy_heads RETURN h)]"
        )
        if current and current["id"] == space.id:
            return
        unchanged = {h["policy"]: codec.read_head(h) for h in stored} == {h.policy: h for h in heads}
        if staging != codec.space_tag(space.id) or not unchanged:
            raise StaleError
        # Ending it here makes a takeover at this very moment a conflict.
        inside.all(_END, tag=staging)
        inside.all(_SWITCH, space=codec.space_document(space))


def _sweep(server: Server, tag: str | None) -> None:
    """End the staging of `tag`, or any, and remove the vectors and indexes that are of no use then."""
    server.all(_END, tag=tag)
    server.run(_drop_other_indexes)
    for collection in VECTORS.values():
        leftovers = f"""
            LET kept = [{SPACE}.tag, {STAGING}]
            FOR v IN {collection} FILTER v.space NOT IN kept"""
        keys = server.run(partial(_read_keys, query=f"{leftovers} RETURN v._key"))
        removal = f"{leftovers} AND v._key IN @keys REMOVE v IN {collection}"
        for start in range(0, len(keys), _SWEEP_PAGE):
            server.all(removal, keys=keys[start : start + _SWEEP_PAGE])


def _read_keys(session: Session, query: str) -> list[str]:
    return list(session.rows(query, _SWEEP_PAGE))


def _drop_other_indexes(session: Session) -> None:
    """Drop the vector indexes of all spaces but the one in force."""
    # Listed first, so that an index of a space that is newer than the answer below cannot be among them.
    indexes = [(collection, index) for collection in SEARCHED for index in list_indexes(session, collection)]
    field = session.first(f"RETURN {SPACE}.field")
    for collection, index in indexes:
        if index.field != field:
            drop_index(session, collection, index)
