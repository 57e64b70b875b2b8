"""What can still be read of a database whose documents were edited into something else."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from graphmem import checks
from graphmem.errors import DamagedStoreError
from graphmem.store.arango import queries
from graphmem.store.arango.codec import Document, key_of, read_head, read_node
from graphmem.store.documents import Edge, Head, Node
from graphmem.store.protocol import Store
from graphmem.store.soundness import UNSOUND, sound_edge

_PAGE = 5000
_KEYS = "FOR n IN reward_nodes FILTER n.policy_key == @policy_key SORT n.position RETURN n._key"
_OWNERS = """
    FOR n IN reward_nodes
        COLLECT key = n.policy_key AGGREGATE name = MAX(n.policy), lessons = MAX(n.initial_q)
        RETURN [name, lessons]"""


class ArangoRemains:
    def __init__(self, store: Store, ask: Callable[..., list[Any]]) -> None:
        self._store, self._all, self._losses = store, ask, list[str]()
        self._stored = self._read_heads()
        self._heads = {head.policy: head for head in self._stored}
        for name, lessons in ask(_OWNERS):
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
            documents: dict[str, Document] = {n["_key"]: n for n in self._all(queries.NODES, keys=keys)}
            for key in filter(documents.__contains__, keys):
                try:
                    yield read_node(documents[key])
                except DamagedStoreError:
                    self._losses.append(f"The document reward_nodes/{key} could not be read.")

    def edges(self, head: Head) -> Iterator[Edge]:
        for keys in self._pages(head):
            for edge in self._all(queries.EDGES_FROM, keys=keys):
                with suppress(*UNSOUND):
                    yield sound_edge(edge)

    def notes(self, head: Head, prefix: str) -> dict[str, str]:
        return self._store.notes(head.policy, prefix)

    def analysis(self, head: Head) -> bytes | None:
        return self._store.analysis(head.policy)

    def losses(self, heads: list[Head]) -> list[str]:
        return self._losses

    def is_unchanged(self) -> bool:
        return self._read_heads() == self._stored

    def _read_heads(self) -> list[Head]:
        heads = []
        for document in self._all("FOR h IN policy_heads SORT h._key RETURN h"):
            with suppress(DamagedStoreError):
                heads.append(read_head(document))
        return heads

    def _pages(self, head: Head) -> Iterator[list[str]]:
        keys = self._all(_KEYS, policy_key=key_of(head.policy))
        return (keys[start : start + _PAGE] for start in range(0, len(keys), _PAGE))
