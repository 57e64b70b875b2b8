"""What can still be read of a damaged file. Where a table has lost rows, its indexes may have them."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from graphmem import checks
from graphmem.records.identity import state_id
from graphmem.store.documents import Edge, EpisodeRecord, Head, Message, Node, Tombstone
from graphmem.store.soundness import require, sound_message, with_sound_context
from graphmem.store.sqlite import episode_rows, schema
from graphmem.store.sqlite.custody import sight
from graphmem.store.sqlite.pages import UNREADABLE, Place
from graphmem.store.sqlite.schema import NODE_FIELDS, POSITION_BITS, POSITION_MASK
from graphmem.store.sqlite.trees import Trees

# SQLite stores a whole number in such a column as an integer.
_REALS = {"reward", "final_reward", "initial_q", "rating", "holdout"}
# The trees that have every edge, and where in their entries its source, target and action are.
_EDGE_COPIES = {
    "transitions": (0, 1, 2),
    "transitions_by_target": (1, 0, 2),
    "transitions_by_revision": (2, 3, 4),
}
_NODES_SAMPLED = 20


class SqliteRemains:
    """The `Remains` of a file in the newest format. `seen` is its `Sighting` from before it was read."""

    def __init__(self, path: Path, trees: Trees, seen: object) -> None:
        self.path, self._trees, self._pages, self._seen = path, trees, trees.pages, seen
        self._losses: list[str] = []
        self._indexed = {row[1]: row[0] for row in trees.typed_rows("sqlite_autoindex_nodes_1", str, int)}
        self._places: dict[int, dict[int, Place]] = defaultdict(dict)  # Of nodes, by policy and number.
        for number, place in trees.places_by_id("nodes", self._indexed, self._node_at).items():
            if POSITION_MASK < number < 2**63:
                self._places[number >> POSITION_BITS][number] = place
            else:
                trees["nodes"].flaws += 1
        self._read: dict[int, str] = {}
        self._heads, self._records = self._find_heads(), self._find_records()
        self._policy_ids = {head.policy: schema.policy_id(head) for head in self._heads}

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

    def episodes(self, head: Head) -> Iterator[EpisodeRecord]:
        return (replace(record, policy=head.policy) for record in self._records[schema.policy_id(head)])

    def messages(self, node: Node) -> list[Message]:
        number = (self._policy_ids[node.policy] << POSITION_BITS) + node.position
        return [self._message_at(place)[1] for place in self._message_places.get(number, ())]

    def tombstones(self, head: Head) -> set[Tombstone]:
        rows = self._trees.typed_rows("tombstones", int, int, int)
        return {
            Tombstone(name, opening) for policy, name, opening in rows if policy == schema.policy_id(head)
        }

    def traces(self, head: Head) -> dict[str, str]:
        """The episode of each trace, from whichever of the table and its index still has it."""
        rows = [(p, trace, id) for p, id, trace in self._trees.typed_rows("traces_by_episode", int, str, str)]
        rows += map(tuple, self._trees.typed_rows("traces", int, str, str))
        return {trace: id for policy, trace, id in rows if policy == schema.policy_id(head)}

    def analysis(self, head: Head) -> bytes | None:
        for place in self._trees["analyses"].places:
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
        if self._trees["nodes"].flaws and self._trees["sqlite_autoindex_nodes_1"].flaws:
            losses.append("More nodes may be lost: the index that names them is damaged too.")
        if sum(bool(self._trees[name].flaws) for name in _EDGE_COPIES) == len(_EDGE_COPIES):
            losses.append("Some edges may be lost.")
        return losses + self._losses_of_episodes(heads)

    def is_unchanged(self) -> bool:
        return sight(self.path) == self._seen

    @property
    def meta(self) -> dict[str, str]:
        return self._trees.meta

    def request_digests(self) -> Iterator[list[Any]]:
        """The rows of that table."""
        return self._trees.typed_rows("request_digests", bytes, int)

    def vectors(self) -> Iterator[list[Any]]:
        """Each vector's policy, kind, key and data."""
        return (row[1:] for row in self._trees.typed_rows("vectors", type(None), int, int, int, bytes))

    def _losses_of_episodes(self, heads: list[Head]) -> list[str]:
        losses, policies = [], set(map(schema.policy_id, heads))
        found = Counter({number: len(places) for number, places in self._message_places.items()})
        missing = Counter(self._indexed_messages.values()) - found
        lacking = [
            self._read[n] for n in sorted(missing) if n in self._read and n >> POSITION_BITS in policies
        ]
        if lacking:
            losses.append(
                f"Turns with messages that could not be read: {len(lacking):,}. "
                f"Their ids: {checks.some_quoted(lacking)}."
            )
        if self._trees["messages"].flaws and self._trees["messages_by_node"].flaws:
            losses.append("More messages may be lost: the index that names them is damaged too.")
        if self._trees["episodes"].flaws:
            losses.append(
                "Records of episodes may be lost: which were held out, which lessons they were shown, and "
                "where they came from."
            )
        list(self._trees.typed_rows("tombstones", int, int, int))  # Reading them counts their flaws.
        if self._trees["tombstones"].flaws:
            losses.append("The marks of forgotten episodes may be lost, so those could be stored again.")
        return losses

    def _node(self, policy: str, place: Place) -> Node | None:
        try:
            return self._node_at(place, policy)
        except UNREADABLE:
            return None

    def _node_at(self, place: Place, policy: str = "") -> Node:
        number, (_, *values) = self._pages.row(place)
        if len(values) == NODE_FIELDS.index("turn"):  # A row is not rewritten when its table gains columns.
            values += [None] * (len(NODE_FIELDS) - len(values))
        return with_sound_context(
            schema.node_of(policy, number & POSITION_MASK, _with_reals(NODE_FIELDS, values))
        )

    def _message_at(self, place: Place) -> tuple[int, Message]:
        """The message there, after the number of its node."""
        _, (_, number, role, _, text) = self._pages.row(place)
        require(type(number) is int)
        return number, sound_message(role, text)

    def _record_at(self, place: Place) -> tuple[int, EpisodeRecord]:
        """The record there, after the id of its policy."""
        _, (policy, *values) = self._pages.row(place)
        require(type(policy) is int)
        return policy, episode_rows.record_of("", _with_reals(episode_rows.FIELDS, values))

    @cached_property
    def _indexed_messages(self) -> dict[int, int]:
        """The number of each message's node, by the message's id, as the index has them."""
        return {id: number for number, id in self._trees.typed_rows("messages_by_node", int, int)}

    @cached_property
    def _message_places(self) -> dict[int, list[Place]]:
        """Where each node's readable messages are, in order, by the node's number."""
        places = defaultdict(list)
        for _, place in sorted(
            self._trees.places_by_id("messages", self._indexed_messages, self._message_at).items()
        ):
            try:
                places[self._message_at(place)[0]].append(place)
            except UNREADABLE:
                self._trees["messages"].flaws += 1
        return places

    def _find_records(self) -> dict[int, list[EpisodeRecord]]:
        """The readable records, by their policies' ids."""
        tree, records = self._trees["episodes"], defaultdict(list)
        for place in [*tree.places, *(self._trees.strays("episodes") if tree.flaws else ())]:
            try:
                policy, record = self._record_at(place)
                records[policy].append(record)
            except UNREADABLE:
                tree.flaws += 1
        return records

    def _find_heads(self) -> list[Head]:
        stored: dict[int, Head] = {}
        for id, row in self._pages.rows(tree := self._trees["policies"]):
            try:
                stored[id] = schema.head_of([id, *row[1:8]])
            except UNREADABLE:
                tree.flaws += 1
        indexed = {id: name for name, id in self._trees.typed_rows("sqlite_autoindex_policies_1", str, int)}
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
        """The edges, by their policies' ids. Two of the three copies outvote a flipped bit."""
        votes = Counter[tuple[int, int, str]]()
        for name, columns in _EDGE_COPIES.items():
            for _, row in self._pages.rows(self._trees[name]):
                with contextlib.suppress(*UNREADABLE):
                    source, target, action = (row[column] for column in columns)
                    require(type(source) is type(target) is int and type(action) is str)
                    votes[source, target, action] += 1
        needed = 2 if sum(bool(self._trees[name].flaws) for name in _EDGE_COPIES) < 2 else 1
        edges = defaultdict(list)
        for edge in sorted(edge for edge, count in votes.items() if count >= needed):
            edges[edge[0] >> POSITION_BITS].append(edge)
        return edges


def _with_reals(names: list[str], values: list[Any]) -> list[Any]:
    pairs = zip(names, values, strict=True)
    return [float(value) if name in _REALS and type(value) is int else value for name, value in pairs]


def _is_name(name: str | None, taken: dict[str, Head]) -> bool:
    try:
        return checks.name("policy", name) not in taken
    except ValueError:
        return False


def _fit(policy: str | None, nodes: list[Node]) -> int:
    return sum(node.state_id == state_id(policy or "", node.state, node.state_key) for node in nodes)
