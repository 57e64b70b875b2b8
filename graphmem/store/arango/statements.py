"""Modifications, and how they are packed into as few queries as AQL allows."""

import uuid
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.errors import InvalidInputError
from graphmem.store.arango.codec import Document, vector_document
from graphmem.store.arango.layout import VECTORS
from graphmem.store.arango.server import Session
from graphmem.store.documents import VectorKey

# Far below the size at which the server commits a lone query partway.
QUERY_BYTES = 16 * 2**20
TRANSACTION_BYTES = 512 * 2**20
_PURGE_PAGE = 20_000


class Statement(NamedTuple):
    """`body` runs for each `row` of `rows`. It modifies `collection`, and may read it and `reads`."""

    collection: str
    body: str
    rows: list[Any]
    reads: str | None = None


class Query(NamedTuple):
    """Statements as AQL that is yet to be given a beginning and a RETURN. They do nothing unless `go`."""

    text: str
    values: Document


def insert(collection: str, rows: list[Any], mode: str = "conflict", document: str = "row") -> Statement:
    return Statement(
        collection, f'INSERT {document} INTO {collection} OPTIONS {{overwriteMode: "{mode}"}}', rows
    )


def remove(collection: str, condition: str, rows: list[Any]) -> Statement:
    return Statement(collection, f"FOR d IN {collection} FILTER {condition} REMOVE d IN {collection}", rows)


def insert_vectors(policy_key: str, tag: str, vectors: dict[VectorKey, Vectors]) -> Iterator[Statement]:
    for wanted, collection in VECTORS.items():
        of_kind = ((digest, vector) for (kind, digest), vector in vectors.items() if kind == wanted)
        yield insert(collection, [vector_document(policy_key, tag, *item) for item in of_kind], "ignore")


def fence(policy_key: str) -> Statement:
    """Of two transactions that overlap and both write this, one fails.

    A snapshot alone would let a copy of a policy's data land just after the erasure that should remove it.
    """
    return insert("fences", [{"_key": policy_key, "operation": uuid.uuid4().hex}], "replace")


def pack(statements: Iterable[Statement]) -> list[Query]:
    """In order. A query may modify a collection once, and not read it afterwards."""
    groups: list[list[Statement]] = [[]]
    filled = total = 0
    for statement in statements:
        for part, size in _parts(statement):
            written = {earlier.collection for earlier in groups[-1]}
            if written and (written & {part.collection, part.reads} or filled + size > QUERY_BYTES):
                groups.append([])
                filled = 0
            groups[-1].append(part)
            filled, total = filled + size, total + size
    if total > TRANSACTION_BYTES:
        raise InvalidInputError(
            f"This write takes about {total >> 20} MiB, and an ArangoDB transaction holds "
            f"{TRANSACTION_BYTES >> 20} MiB. Write it in smaller batches."
        )
    return [
        Query(
            "\n".join(
                f"LET done{i} = (FOR row IN (go ? @rows{i} : []) {part.body})" for i, part in enumerate(group)
            ),
            {f"rows{i}": part.rows for i, part in enumerate(group)},
        )
        for group in groups
    ]


def execute(session: Session, queries: Iterable[Query], **variables: Any) -> None:
    """Run them unconditionally, with `variables` in scope."""
    scope = "".join(f"LET {name} = @{name}\n" for name in variables)
    for query in queries:
        session.all(f"LET go = true\n{scope}{query.text}\nRETURN null", **query.values, **variables)


def purge(session: Session, collection: str, policy_key: str) -> None:
    """Remove a policy's documents, in pages so that no request is long."""
    query = f"""RETURN LENGTH(
        FOR d IN {collection} FILTER d.policy_key == @policy_key LIMIT @page
            REMOVE d IN {collection} RETURN 1)"""
    while session.first(query, policy_key=policy_key, page=_PURGE_PAGE) == _PURGE_PAGE:
        pass


def _parts(statement: Statement) -> Iterator[tuple[Statement, int]]:
    start = filled = 0
    for end, row in enumerate(statement.rows, 1):
        filled += _stored_bytes(row)
        if filled >= QUERY_BYTES or end == len(statement.rows):
            yield statement._replace(rows=statement.rows[start:end]), filled
            start, filled = end, 0


def _stored_bytes(row: Any) -> int:
    """Roughly, with names and index entries."""
    if not isinstance(row, dict):
        return 200
    return sum(
        32
        + (len(value) if isinstance(value, str) else 9 * len(value) if isinstance(value, np.ndarray) else 0)
        for value in row.values()
    )
