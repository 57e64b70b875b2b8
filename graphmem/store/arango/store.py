"""The Store protocol on ArangoDB."""

import base64
import contextlib
import logging
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from graphmem.config import ArangoConfig
from graphmem.embedders.protocol import Vectors
from graphmem.records.reports import BackupReport, Finding
from graphmem.store.arango import copies, layout, model_switch, queries, writes
from graphmem.store.arango.changes import read_changes
from graphmem.store.arango.codec import (
    digest_of,
    digits,
    expecting_damage,
    hashed,
    key_of,
    note_key,
    read_head,
    read_node,
    read_space,
    space_document,
)
from graphmem.store.arango.health import examine
from graphmem.store.arango.map_copy import map_statements
from graphmem.store.arango.remains import ArangoRemains
from graphmem.store.arango.search import VectorSearch
from graphmem.store.arango.server import Server, Session
from graphmem.store.documents import (
    ActionTotals,
    Batch,
    Changes,
    Edge,
    Head,
    Hit,
    MapView,
    Node,
    PublishedGraph,
    PublishedMap,
    Saved,
    Space,
    Survey,
    VectorKey,
    VectorKind,
)
from graphmem.store.protocol import Direction, use_arangodump
from graphmem.store.soundness import UNSOUND, sound_edge, sound_totals, without_unsound
from graphmem.values.parts import Parts

T = TypeVar("T")

_log = logging.getLogger(__name__)


class ArangoStore:
    def __init__(self, config: ArangoConfig, *, create: bool, timeout: float) -> None:
        self._server = Server(config, timeout)
        self._space: Space | None = None
        self._searches = {kind: VectorSearch(self._server, kind) for kind in ("state", "observation")}
        self._turns = weakref.WeakValueDictionary[str, threading.Semaphore]()
        self._turns_lock = threading.Lock()
        try:
            self._version = layout.prepare(self._server, create=create)
            for search in self._searches.values():
                self._server.run(search.keeper.look)
        except BaseException:
            self._server.close()
            raise
        if create:
            self._server.on_lost_database = self._start_again

    def close(self) -> None:
        for search in self._searches.values():
            search.keeper.close()
        self._server.close()

    def check(self) -> list[Finding]:
        lacking = layout.lacking(self._current_version())
        return self._server.run(lambda session: examine(session, self._server.config, lacking))

    def back_up(self, path: Path, progress: Callable[[str, float], None]) -> BackupReport:
        raise use_arangodump()

    def remains(self) -> ArangoRemains:
        return ArangoRemains(self, self._all)

    def survey(
        self,
        policy: str,
        *,
        node_ids: Collection[str] = (),
        vectors: Collection[VectorKey] = (),
        episodes: Collection[str] = (),
        request_id: str | None = None,
    ) -> Survey:
        (found,) = self._all(
            queries.SURVEY,
            policy_key=key_of(policy),
            keys=_keys(node_ids),
            episodes=_episode_keys(policy, episodes),
            requests=[] if request_id is None else [hashed(request_id)],
            **{wanted: [digits(key) for kind, key in vectors if kind == wanted] for wanted in layout.VECTORS},
        )
        return Survey(
            head=found["head"] and read_head(found["head"]),
            nodes={node["id"]: read_node(node) for node in found["nodes"]},
            vectors={(kind, digest_of(key)) for kind in layout.VECTORS for key in found[kind]},
            tails={node["episode"]: read_node(node) for node in found["tails"]},
            request_seen=bool(found["requests"]),
        )

    def commit(self, batch: Batch) -> None:
        self._in_turn(batch.policy, writes.Commit(batch, self._published() if batch.removing else []))
        for kind, count in Counter(kind for kind, _ in batch.vectors).items():
            if search := self._searches.get(kind):
                search.keeper.grew(count)

    def drop_policy(self, policy: str) -> bool:
        return self._in_turn(policy, writes.Drop(policy, self._published()))

    def publish(
        self, base: Head, states: PublishedGraph, situations: PublishedGraph, drawn: PublishedMap
    ) -> MapView | None:
        version = self._current_version()
        if situations.states and layout.SITUATIONS in layout.lacking(version):
            layout.upgrade(self._server)
        elif drawn.has_chats and layout.MAP in layout.lacking(version):
            with contextlib.suppress(layout.MayNotUpgradeError):  # Such a user could always publish the rest.
                layout.upgrade(self._server)
        present, (statements, view) = self._published(), map_statements(base.policy, drawn)
        statements += copies.graph("state_graph", base.policy, states)
        statements += copies.graph(layout.SITUATIONS, base.policy, situations)
        graph = [statement for statement in statements if statement.collection in present]
        self._server.run(lambda session: copies.write_copy(session, base, graph, replace=True))
        return view if set(layout.GRAPHS[layout.MAP]) <= set(present) else None

    def head(self, policy: str) -> Head | None:
        (found,) = self._all(f"RETURN {layout.HEAD}", policy_key=key_of(policy))
        return read_head(found) if found else None

    def heads(self) -> list[Head]:
        return [read_head(head) for head in self._all("FOR h IN policy_heads RETURN h")]

    def changes(self, policy: str, since: Head | None) -> Changes | None:
        return self._server.run(lambda session: read_changes(session, policy, since))

    def analysis(self, policy: str) -> bytes | None:
        parts = self._server.run(lambda s: list(s.rows(queries.ANALYSIS, 16, policy_key=key_of(policy))))
        with contextlib.suppress(*UNSOUND):
            return base64.b64decode("".join(data for _, data in sorted(parts))) if parts else None
        return None

    def note(self, policy: str, episode: str) -> str | None:
        return next(iter(self._all(queries.NOTE, key=note_key(policy, episode))), None)

    def notes(self, policy: str, prefix: str) -> dict[str, str]:
        return dict(self._all(queries.NOTES, policy_key=key_of(policy), prefix=prefix))

    @property
    def keeps_snapshots(self) -> bool:
        return False

    def saved_table(self, policy: str) -> Saved | None:
        return None

    def save_table(self, head: Head, parts: Parts) -> None:
        pass

    def save_vectors(self, policy: str) -> None:
        pass

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        return {node.id: node for node in self._nodes(queries.NODES, keys=_keys(ids))}

    def nodes_in_order(self, policy: str, *, after: int = -1, limit: int) -> list[Node]:
        return self._nodes(queries.IN_ORDER, policy_key=key_of(policy), position=after, limit=limit)

    def nodes_by_reward(
        self, policy: str, *, after: tuple[float, int] | None = None, limit: int
    ) -> list[Node]:
        order, position = (0.0 - after[0], after[1]) if after else (None, -1)  # Null sorts before numbers.
        return self._nodes(
            queries.BY_REWARD, policy_key=key_of(policy), order=order, position=position, limit=limit
        )

    def nodes_of_episodes(self, policy: str, episodes: Collection[str]) -> list[Node]:
        return self._nodes(queries.OF_EPISODES, episodes=_episode_keys(policy, episodes))

    def nodes_of_states(self, state_ids: Collection[int]) -> list[Node]:
        return self._nodes(queries.OF_STATES, states=[digits(id) for id in state_ids])

    def edges_from(self, ids: Collection[str]) -> list[Edge]:
        with expecting_damage("memory_relations"):
            return list(map(sound_edge, self._all(queries.EDGES_FROM, keys=_keys(ids))))

    def walk(
        self, ids: Collection[str], direction: Direction, *, depth: int, limit: int
    ) -> dict[str, list[Node]]:
        found = dict(self._all(queries.WALKS[direction], keys=_keys(ids), depth=depth, limit=limit))
        return {id: [read_node(node) for node in found.get(id, ())] for id in ids}

    def action_totals(self, policy: str) -> list[ActionTotals]:
        return self._totals(queries.TOTALS_OF_POLICY, policy_key=key_of(policy))

    def action_totals_of_states(self, state_ids: Collection[int]) -> list[ActionTotals]:
        return self._totals(queries.TOTALS_OF_STATES, states=[digits(id) for id in state_ids])

    def space(self) -> Space | None:
        found = self._all(queries.WHOLE_SPACE)
        self._space = space = read_space(found[0]) if found else None
        return space

    def claim_space(self, space: Space) -> Space:
        # Reading first lets a user who may only read open the store.
        while (stored := self.space()) is None:
            self._all(queries.CLAIM_SPACE, space=space_document(space))
        return stored

    def nearest_states(
        self, policy: str | None, query: Vectors, *, limit: int, space: str, least: float = -1
    ) -> list[Hit]:
        return _hits(self._searches["state"].near_vector(policy, query, limit, space))

    def nearest_to_state(self, policy: str, state_id: int, *, limit: int, least: float = -1) -> list[Hit]:
        hits = _hits(self._searches["state"].near_stored(policy, digits(state_id), limit + 1))
        return [hit for hit in hits if hit.state_id != state_id][:limit]

    def nearest_nodes(
        self, policy: str | None, query: Vectors, *, limit: int, space: str
    ) -> list[tuple[Node, float]]:
        found = self._searches["observation"].near_vector(policy, query, limit, space)
        return [(read_node(node), float(cosine)) for node, cosine in found]

    def vectors(self, policy: str, kind: VectorKind) -> tuple[list[int], Vectors]:
        def read(session: Session) -> dict[int, Vectors]:
            rows = session.rows(queries.VECTORS_OF_POLICY[kind], 2000, policy_key=key_of(policy))
            found = {}
            for key, vector in rows:
                with contextlib.suppress(*UNSOUND):
                    found[digest_of(key)] = np.array(vector, np.float32).reshape(len(vector))
            return found

        found = self._server.run(read)
        return without_unsound(
            list(found), np.stack(list(found.values())) if found else np.empty((0, 0), np.float32)
        )

    def replace_vectors(
        self, space: Space, heads: Sequence[Head], parts: Iterable[tuple[Head, dict[VectorKey, Vectors]]]
    ) -> None:
        model_switch.replace_vectors(self._server, space, heads, parts)
        self._space = space
        for search in self._searches.values():
            search.keeper.forget()

    def _all(self, query: str, **values: Any) -> list[Any]:
        return self._server.run(lambda session: session.all(query, **values))

    def _nodes(self, query: str, **values: Any) -> list[Node]:
        return [read_node(node) for node in self._all(query, **values)]

    def _totals(self, query: str, **values: Any) -> list[ActionTotals]:
        with expecting_damage("reward_nodes"):
            return [
                sound_totals(ActionTotals(action, nodes, float(total), float(lowest), float(highest)))
                for action, nodes, total, lowest, highest in self._all(query, **values)
            ]

    def _current_version(self) -> int:
        """Another process may have upgraded the store."""
        if self._version < layout.FORMAT_VERSION:
            self._version = self._server.run(layout.version_of)
        return self._version

    def _published(self) -> list[str]:
        return layout.published(self._current_version())

    def _in_turn(self, policy: str, write: Callable[[Session], T]) -> T:
        """Writes to one policy conflict in the server, so this process's threads queue here instead."""
        with self._turns_lock:
            turn = self._turns.setdefault(policy, threading.Semaphore())

        def attempt(session: Session) -> T:
            if not turn.acquire(timeout=self._server.timeout):
                raise self._server.busy()
            try:
                return write(session)
            finally:
                turn.release()

        return self._server.run(attempt)

    def _start_again(self, server: Server) -> None:
        """The server came back without the database, or someone dropped it: do what a restart would."""
        _log.warning("The database %s is gone, and is created again, empty.", server.config.database)
        self._version = layout.prepare(server, create=True)
        if space := self._space:
            server.run(lambda session: session.all(queries.CLAIM_SPACE, space=space_document(space)))


def _keys(ids: Collection[str]) -> list[str]:
    return [key_of(id) for id in set(ids)]


def _episode_keys(policy: str, episodes: Collection[str]) -> list[str]:
    return [hashed(policy, episode) for episode in set(episodes)]


def _hits(found: list[Any]) -> list[Hit]:
    return [Hit(digest_of(key), float(cosine)) for key, cosine in found]
