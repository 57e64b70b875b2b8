"""What can still be read of a damaged file. Where a table has lost rows, its indexes may have them."""

import contextlib
import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from graphmem import checks
from graphmem.errors import NotFoundError, StoreError
from graphmem.records.identity import state_id
from graphmem.store.documents import Edge, Head, Node
from graphmem.store.soundness import require, with_sound_context
from graphmem.store.sqlite import schema, wal_guard
from graphmem.store.sqlite.custody import sight
from graphmem.store.sqlite.pages import INDEX, TABLE, UNREADABLE, Pages, Place, Tree
from graphmem.store.sqlite.schema import MIGRATIONS, NODE_FIELDS, POSITION_BITS, POSITION_MASK

_WITH_ROW_IDS = ("policies", "sqlite_sequence", "nodes", "vectors", "analyses")
# SQLite stores a whole number in such a column as an integer.
_REALS = [NODE_FIELDS.index(name) for name in ("reward", "final_reward", "initial_q")]
# The trees that have every edge, and where in their entries its source, target and action are.
_EDGE_COPIES = {
    "transitions": (0, 1, 2),
    "transitions_by_target": (1, 0, 2),
    "transitions_by_revision": (2, 3, 4),
}
_NODES_SAMPLED = 20


@contextlib.contextmanager
def open_remains(path: Path) -> Iterator["SqliteRemains"]:
    if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on an unreadable folder.
        raise NotFoundError(f"There is no store at {path}. Check the path.", field="path")
    path = path.resolve()
    with contextlib.ExitStack() as stack:
        try:
            seen, file = sight(path), stack.enter_context(path.open("rb"))
            has_own_log = wal_guard.has_log(path) and not wal_guard.is_mismatched(path)
            log = wal_guard.beside(path, wal_guard.LOG).read_bytes() if has_own_log else b""
        except OSError as error:
            raise StoreError(f"The store at {path} cannot be read: {error.strerror}.") from None
        yield SqliteRemains(path, Pages(file, log), seen)


class SqliteRemains:
    def __init__(self, path: Path, pages: Pages, seen: object) -> None:
        self.path, self._pages, self._seen = path, pages, seen
        self._roots = max(_layouts(pages), key=self._plausibility)
        if self._plausibility(self._roots) < 2:
            raise StoreError(f"Nothing of a graphmem store can be found in {path}. Check the path.")
        self._trees: dict[str, Tree] = {}
        self._losses: list[str] = []
        self._indexed = {row[1]: row[0] for row in self._typed("sqlite_autoindex_nodes_1", str, int)}
        self._places = self._places_of_nodes()
        self._read: dict[int, str] = {}
        self._heads = self._find_heads()

    def heads(self) -> list[Head]:
        return self._heads

    def nodes(self, head: Head) -> Iterator[Node]:
        for number, place in sorted(self._places[schema.policy_id(head)].items()):
            if node := self._node(head.policy, place):
                self._read[number] = node.id
                yield node

    def edges(self, head: Head) -> Iterator[Edge]:
        for source, target, action in self._edges[schema.policy_id(head)]:
            if source in self._read and target in self._read:
                yield Edge(self._read[source], self._read[target], action)

    def notes(self, head: Head, prefix: str) -> dict[str, str]:
        start = schema.note_name(schema.policy_id(head), "")
        return {n.removeprefix(start): note for n, note in self.meta.items() if n.startswith(start + prefix)}

    def analysis(self, head: Head) -> bytes | None:
        for place in self._tree("analyses").places:
            with contextlib.suppress(*UNREADABLE):
                if self._pages.row_id(place) == schema.policy_id(head):
                    data = self._pages.row(place)[1][1]
                    return data if type(data) is bytes else None
        return None

    def losses(self, heads: list[Head]) -> list[str]:
        losses, ids = list(self._losses), set(self._read.values())
        lost: dict[int, list[int]] = defaultdict(list)
        for number in sorted({*self._indexed, *(n for some in self._places.values() for n in some)}):
            if number not in self._read and self._indexed.get(number) not in ids:
                lost[number >> POSITION_BITS].append(number)
        others = {schema.policy_id(head) for head in self._heads if head not in heads}
        names = {schema.policy_id(head): checks.quoted(head.policy) for head in heads}
        for policy in sorted(lost.keys() - others):
            known = [self._indexed[number] for number in lost[policy] if number in self._indexed]
            losses.append(
                f"Nodes of {names.get(policy, 'an unknown policy')} that could not be read: "
                f"{len(lost[policy]):,}." + f" Their ids: {checks.some_quoted(known)}." * bool(known)
            )
        if self._tree("nodes").flaws and self._tree("sqlite_autoindex_nodes_1").flaws:
            losses.append("More nodes may be lost: the index that names them is damaged too.")
        if sum(bool(self._tree(name).flaws) for name in _EDGE_COPIES) == len(_EDGE_COPIES):
            losses.append("Some edges may be lost.")
        if self._tree("meta").flaws:
            losses.append(
                "Notes may be lost: which episodes were held out, and which lessons they were shown."
            )
        return losses

    def is_unchanged(self) -> bool:
        return sight(self.path) == self._seen

    @cached_property
    def meta(self) -> dict[str, str]:
        return dict(map(tuple, self._typed("meta", str, str)))

    def requests(self) -> list[list[str]]:
        return list(self._typed("requests", str))

    def vectors(self) -> Iterator[list[Any]]:
        return (row[1:] for row in self._typed("vectors", type(None), int, int, int, bytes))

    def _plausibility(self, roots: dict[str, int]) -> int:
        return sum(self._pages.kind(root) in _kinds(name) for name, root in roots.items())

    def _tree(self, name: str) -> Tree:
        if name not in self._trees:
            self._trees[name] = self._pages.tree(self._roots[name], _kinds(name))
        return self._trees[name]

    def _typed(self, name: str, *types: type) -> Iterator[list[Any]]:
        for _, row in self._pages.rows(tree := self._tree(name)):
            if tuple(map(type, row)) == types:
                yield row
            else:
                tree.flaws += 1

    def _places_of_nodes(self) -> dict[int, dict[int, Place]]:
        """By policy and number. Leaves that a bad page cut off from their tree are looked for everywhere."""
        pages, tree = self._pages, self._tree("nodes")
        found = dict(self._numbered(tree.places))
        tree.flaws += len(tree.places) - len(found)
        if tree.flaws or self._indexed.keys() - found.keys():
            free = pages.free()
            for page in set(range(2, pages.count + 1)) - tree.pages - (free or set()):
                for number, place in self._numbered(
                    pages.places(page) if pages.kind(page) == TABLE[1] else []
                ):
                    # A page that is not known to be in use may have nodes that were erased.
                    if (free is not None or number in self._indexed) and self._node("", place):
                        found.setdefault(number, place)
        by_policy: dict[int, dict[int, Place]] = defaultdict(dict)
        for number, place in found.items():
            by_policy[number >> POSITION_BITS][number] = place
        return by_policy

    def _numbered(self, places: list[Place]) -> Iterator[tuple[int, Place]]:
        for place in places:
            with contextlib.suppress(*UNREADABLE):
                if POSITION_MASK < (number := self._pages.row_id(place)) < 2**63:
                    yield number, place

    def _node(self, policy: str, place: Place) -> Node | None:
        try:
            number, (_, *values) = self._pages.row(place)
            for column in _REALS:
                if type(values[column]) is int:
                    values[column] = float(values[column])
            return with_sound_context(schema.node_of(policy, number & POSITION_MASK, values))
        except UNREADABLE:
            return None

    def _find_heads(self) -> list[Head]:
        stored: dict[int, Head] = {}
        for id, row in self._pages.rows(tree := self._tree("policies")):
            try:
                stored[id] = schema.head_of([id, *row[1:]])
            except UNREADABLE:
                tree.flaws += 1
        indexed = {id: name for name, id in self._typed("sqlite_autoindex_policies_1", str, int)}
        with_nodes = {id for id, places in self._places.items() if places}
        heads: dict[str, Head] = {}
        for id in sorted(stored.keys() | with_nodes | (indexed.keys() if tree.flaws else set())):
            places = sorted(self._places[id].items())
            sample = [node for _, place in places[:_NODES_SAMPLED] if (node := self._node("", place))]
            head = stored.get(id)
            names = [
                name for name in (head.policy if head else None, indexed.get(id)) if _is_name(name, heads)
            ]
            # A node's ids are digests of its policy's name, so they tell which copy of that is right.
            name = max(names, key=lambda name: _fit(name, sample), default=None) or f"salvaged-{id}"
            if head is None:
                self._losses.append(
                    f"The settings of {checks.quoted(name)} are lost, and are now the defaults."
                )
                head = schema.head_of([id, name, None, "{}", 0, 0, 0, 0])
            if sample:
                head = replace(head, kind="steps" if sample[0].initial_q is None else "experience")
            written = max(head.written, (places[-1][0] & POSITION_MASK) + 1 if places else 0)
            heads[name] = replace(head, policy=name, written=written)
        return sorted(heads.values(), key=lambda head: head.policy)

    @cached_property
    def _edges(self) -> dict[int, list[tuple[int, int, str]]]:
        """By policy. Two of the three copies outvote a flipped bit."""
        votes = Counter[tuple[int, int, str]]()
        for name, columns in _EDGE_COPIES.items():
            for _, row in self._pages.rows(self._tree(name)):
                with contextlib.suppress(*UNREADABLE):
                    source, target, action = (row[column] for column in columns)
                    require(type(source) is type(target) is int and type(action) is str)
                    votes[source, target, action] += 1
        needed = 2 if sum(bool(self._tree(name).flaws) for name in _EDGE_COPIES) < 2 else 1
        edges = defaultdict(list)
        for edge in sorted(edge for edge, count in votes.items() if count >= needed):
            edges[edge[0] >> POSITION_BITS].append(edge)
        return edges


def _kinds(name: str) -> tuple[int, int]:
    return TABLE if name in _WITH_ROW_IDS else INDEX


def _layouts(pages: Pages) -> Iterator[dict[str, int]]:
    """Where each tree may start: as the first page says, as in a new file, and as after `VACUUM`."""
    with contextlib.closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
        db.executescript(";".join(statement for migration in MIGRATIONS for statement in migration))
        new = dict(db.execute("SELECT name, rootpage FROM sqlite_master"))
        db.execute("VACUUM")
        rewritten = dict(db.execute("SELECT name, rootpage FROM sqlite_master"))
    rows = (row for _, row in pages.rows(pages.tree(1, TABLE)))
    said = {row[1]: row[3] for row in rows if len(row) == 5 and row[1] in new and type(row[3]) is int}
    if len(set(said.values())) == len(new):
        yield said
    yield from (new, rewritten)


def _is_name(name: str | None, taken: dict[str, Head]) -> bool:
    try:
        return checks.name("policy", name) not in taken
    except ValueError:
        return False


def _fit(policy: str | None, nodes: list[Node]) -> int:
    return sum(node.state_id == state_id(policy or "", node.state, node.state_key) for node in nodes)
