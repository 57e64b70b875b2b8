"""Modifications, and how they are packed into as few queries as AQL allows."""

import uuid
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.errors import InvalidInputError
from graphmem.store.arango.codec import Document, vector_document
from graphmem.store.arango.layout import FORMAT_VERSION, VECTORS
from graphmem.store.arango.server import Session
from graphmem.store.documents import VectorKey

# Far below the size at which the server commits a lone query partway.
QUERY_BYTES = 16 * 2**20
TRANSACTION_BYTES = 512 * 2**20
_PURGE_PAGE = 20_000


class Statement(NamedTuple):
    """A modification of `collection`. Its AQL `body` runs for each `row` of `rows`, and may read `reads`."""

    collection: str
    body: str
    rows: list[Any]
    reads: str | None = None


class Query(NamedTuple):
    """Statements as AQL without a beginning or a RETURN. They do nothing unless the variable `go` holds."""

    text: str
    values: Document


def insert(collection: str, rows: list[Any], mode: str = "conflict", document: str = "row") -> Statement:
    """A statement that inserts the AQL expression `document` for each row. `mode` is the `overwriteMode`."""
    return Statement(
        collection, f'INSERT {document} INTO {collection} OPTIONS {{overwriteMode: "{mode}"}}', rows
    )


def remove(collection: str, condition: str, rows: list[Any]) -> Statement:
    """A statement that removes each document `d` which meets the AQL `condition` for some `row`."""
    return Statement(collection, f"FOR d IN {collection} FILTER {condition} REMOVE d IN {collection}", rows)


def insert_vectors(policy_key: str, tag: str, vectors: dict[VectorKey, Vectors]) -> Iterator[Statement]:
    """Statements that store those of the vectors that are missing in the space `tag`."""
    for wanted, collection in VECTORS.items():
        of_kind = ((digest, vector) for (kind, digest), vector in vectors.items() if kind == wanted)
        yield insert(collection, [vector_document(policy_key, tag, *item) for item in of_kind], "ignore")


def fence(policy_key: str) -> Statement:
    """A statement that writes the policy's fence. Of two overlapping transactions that do so, one fails.

    A snapshot alone would let a copy of a policy's data land just after the erasure that should remove it.
    """
    document = {"_key": policy_key, "operation": uuid.uuid4().hex, "format": FORMAT_VERSION}
    return insert("fences", [document], "replace")


def pack(statements: Iterable[Statement]) -> list[Query]:
    """The statements in order, in the fewest queries.

    A query may modify a collection once, and not read it afterwards.
    Raises `InvalidInputError` if they are too large for one transaction.
    """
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
    """Run the queries unconditionally, with `variables` in scope."""
    scope = "".join(f"LET {name} = @{name}\n" for name in variables)
    for query in queries:
        session.all(f"LET go = true\n{scope}{query.text}\nRETURN null", **query.values, **variables)


class GuardedWrite:
    """Statements that are applied atomically if a guard lets them, in one request where AQL allows.

    The `guard` is AQL that reads the collections `reads`, and sets `verdict`, which must be "go". It also
    sets the variables `shared`, which the statements may use.
    """

    def __init__(
        self,
        guard: str,
        statements: Iterable[Statement],
        *,
        reads: Collection[str] = (),
        shared: Collection[str] = (),
    ) -> None:
        needed = [statement for statement in statements if statement.rows]
        self._written = {statement.collection for statement in needed}
        self._read = {*reads, *(each.reads for each in needed if each.reads)} - self._written
        first, *self._others = pack(needed)
        self._values = first.values
        self._text = f"""{guard}
            LET go = verdict == "go"
            {first.text}
            RETURN [verdict, {{{", ".join(shared)}}}]"""

    def run(self, session: Session, values: Document, *, may_be_lone: bool = True) -> str:
        """Try the write with those bind `values`, and give the verdict.

        The server commits a lone query partway if it is huge. Clear `may_be_lone` if the rows set no bound.
        """
        if may_be_lone and not self._others:
            return str(session.first(self._text, **values, **self._values)[0])
        with session.transaction(read=self._read, write=self._written) as inside:
            verdict, variables = inside.first(self._text, **values, **self._values)
            if verdict == "go":
                execute(inside, self._others, **variables)
        return str(verdict)


def purge(session: Session, collection: str, policy_key: str) -> None:
    """Remove a policy's documents, in pages so that no request is long."""
    query = f"""RETURN LENGTH(
        FOR d IN {collection} FILTER d.policy_key == @policy_key LIMIT @page
            REMOVE d IN {collection} RETURN 1)"""
    while session.first(query, policy_key=policy_key, page=_PURGE_PAGE) == _PURGE_PAGE:
        pass


def _parts(statement: Statement) -> Iterator[tuple[Statement, int]]:
    """The statement cut into ones that each fit a query, with their sizes in bytes."""
    start = filled = 0
    for end, row in enumerate(statement.rows, 1):
        filled += _stored_bytes(row)
        if filled >= QUERY_BYTES or end == len(statement.rows):
            yield statement._replace(rows=statement.rows[start:end]), filled
            start, filled = end, 0


def _stored_bytes(row: Any) -> int:
    """About how much of a transaction the row takes, with names and index entries."""
    return sum(32 + _value_bytes(value) for value in row.values()) if isinstance(row, dict) else 200


def _value_bytes(value: Any) -> int:
    if isinstance(value, str):
        return len(value) if value.isascii() else 3 * len(value)
    if isinstance(value, list):
        return sum(_stored_bytes(item) for item in value if isinstance(item, dict))
    return 9 * len(value) if isinstance(value, np.ndarray) else 0
