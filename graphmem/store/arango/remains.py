"""What can still be read of a database whose documents were edited into something else."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from graphmem import checks
from graphmem.config import ArangoConfig
from graphmem.errors import DamagedStoreError
from graphmem.store.arango import codec, episode_migration, queries
from graphmem.store.arango.analyses import read_analysis
from graphmem.store.arango.codec import Document, key_of, read_head
from graphmem.store.arango.migrations import MIGRATIONS, Place, find_store
from graphmem.store.arango.server import Server
from graphmem.store.documents import Edge, EpisodeRecord, Head, Message, Node, Tombstone
from graphmem.store.migrations import Upgraded
from graphmem.store.soundness import UNSOUND, sound_edge

T = TypeVar("T")

_PAGE = 1000
_KEYS = "FOR n IN reward_nodes FILTER n.policy_key == @policy_key SORT n.position RETURN n._key"
_OWNERS = """
    FOR n IN reward_nodes
        COLLECT key = n.policy_key AGGREGATE name = MAX(n.policy), lessons = MAX(n.initial_q)
        RETURN [name, lessons]"""
_RECORDS = "FOR r IN episode_records FILTER r.policy_key == @policy_key RETURN r"


@contextmanager
def open_remains(config: ArangoConfig, timeout: float) -> Iterator["ArangoRemains"]:
    with closing(Server(config, timeout)) as server:
        yield ArangoRemains(server)


class ArangoRemains:
    """The `Remains` of a database. It writes nothing, and upgrades an earlier format's episodes in memory."""

    def __init__(self, server: Server) -> None:
        self._server, self._losses = server, list[str]()
        self._stamp = find_store(server, create=False)
        place = Place.of(self._stamp)
        # Until an upgrade has emptied them, the collections of format 4 are missing or are not this store's.
        self._has_records = place is None or MIGRATIONS[place.step][1] is not episode_migration.leftovers
        self._upgraded = list(self._still_to_upgrade(place)) if place else []
        self._turns = {node.id: node for each in self._upgraded for node in each.nodes}
        self._said = {id: said for each in self._upgraded for id, said in each.messages.items()}
        # The stored messages of the latest page of nodes, by their keys.
        self._page: dict[str, Any] = {}
        self._stored = self._read_heads()
        self._heads = {head.policy: head for head in self._stored}
        for name, lessons in server.all(_OWNERS):
            if isinstance(name, str) and name not in self._heads:
                self._losses.append(
                    f"The settings of {checks.quoted(name)} are lost, and are now the defaults."
                )
                counts = dict.fromkeys(("revision", "written", "removals", "analyzed"), 0)
                kind = "steps" if lessons is None else "experience"
                self._heads[name] = read_head(
                    {"policy": name, "kind": kind, "settings": {}, "epoch": "", **counts}
                )

    def heads(self) -> list[Head]:
        return sorted(self._heads.values(), key=lambda head: head.policy)

    def nodes(self, head: Head) -> Iterator[Node]:
        for keys in self._pages(head):
            documents = {each["_key"]: each for each in self._server.all(queries.NODES, keys=keys)}
            self._read_page([key for key, each in documents.items() if "turn" in each])
            for node in self._readable(codec.read_node, filter(None, map(documents.get, keys))):
                yield self._turns.get(node.id, node)

    def edges(self, head: Head) -> Iterator[Edge]:
        for keys in self._pages(head):
            for edge in self._server.all(queries.EDGES_FROM, keys=keys):
                with suppress(*UNSOUND):
                    yield sound_edge(edge)

    def episodes(self, head: Head) -> Iterator[EpisodeRecord]:
        records = {each.id: each for each in self._readable(codec.read_episode, self._of(head, _RECORDS))}
        for each in self._upgraded:
            if each.record.policy == head.policy:
                records.setdefault(each.record.id, each.record)
        return iter(records.values())

    def messages(self, node: Node) -> list[Message]:
        if node.id in self._said:
            return self._said[node.id]
        key, found = key_of(node.id), list[Message]()
        if node.turn is None:
            return found
        if key not in self._page:
            self._read_page([key])
        stored = self._page[key]
        for each in stored if isinstance(stored, list) else [stored]:
            try:
                found += codec.read_messages(node.id, [each])
            except DamagedStoreError:
                self._losses.append(f"A message in the document turn_messages/{key} could not be read.")
        return found

    def tombstones(self, head: Head) -> set[Tombstone]:
        return set(self._readable(codec.read_tombstone, self._of(head, queries.TOMBSTONES)))

    def analysis(self, head: Head) -> bytes | None:
        return self._server.run(partial(read_analysis, policy=head.policy))

    def losses(self, heads: list[Head]) -> list[str]:
        return list(dict.fromkeys(self._losses))

    def is_unchanged(self) -> bool:
        return self._read_heads() == self._stored and find_store(self._server, create=False) == self._stamp

    def _still_to_upgrade(self, place: Place) -> Iterator[Upgraded]:
        """The episodes that an upgrade would store from that place on."""
        for number, (_, step) in enumerate(MIGRATIONS[place.step :], place.step):
            if step in (episode_migration.episodes_with_nodes, episode_migration.episodes_in_notes):
                after = place.after if number == place.step else ""
                while piece := self._server.run(partial(step, after=after)):
                    yield from piece.episodes
                    after = piece.after

    def _readable(self, read: Callable[[Document], T], documents: Iterable[Document]) -> Iterator[T]:
        """Read the documents, and note each damaged one as a loss."""
        for document in documents:
            try:
                yield read(document)
            except DamagedStoreError:
                self._losses.append(f"The document {document['_id']} could not be read.")

    def _of(self, head: Head, query: str) -> list[Document]:
        """The policy's documents in one of the collections that came with format 4."""
        if not self._has_records:
            return []
        return self._server.run(lambda s: list(s.rows(query, _PAGE, policy_key=key_of(head.policy))))

    def _read_page(self, keys: list[str]) -> None:
        self._page = {key: [] for key in keys}
        if keys and self._has_records:
            self._page.update(self._server.all(queries.MESSAGES, keys=keys))

    def _read_heads(self) -> list[Head]:
        heads = []
        for document in self._server.all(queries.HEADS):
            with suppress(DamagedStoreError):
                heads.append(read_head(document))
        return heads

    def _pages(self, head: Head) -> Iterator[list[str]]:
        """The keys of the policy's nodes, by position and in pages."""
        keys = self._server.all(_KEYS, policy_key=key_of(head.policy))
        return (keys[start : start + _PAGE] for start in range(0, len(keys), _PAGE))
