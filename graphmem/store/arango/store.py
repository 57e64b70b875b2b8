"""The Store protocol on ArangoDB."""

import contextlib
import logging
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from graphmem.config import ArangoConfig
from graphmem.embedders.protocol import Vectors
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import BackupReport, Finding
from graphmem.store.arango import copies, layout, model_switch, queries, writes
from graphmem.store.arango.analyses import read_analysis
from graphmem.store.arango.changes import read_changes
from graphmem.store.arango.codec import (
    digest_of,
    digits,
    episode_key,
    expecting_damage,
    hashed,
    key_of,
    read_episode,
    read_head,
    read_messages,
    read_node,
    read_space,
    read_tombstone,
    space_document,
)
from graphmem.store.arango.health import examine
from graphmem.store.arango.map_copy import map_statements
from graphmem.store.arango.migrations import prepare
from graphmem.store.arango.search import VectorSearch
from graphmem.store.arango.server import RefusedError, Server, Session
from graphmem.store.documents import (
    ActionTotals,
    Batch,
    Changes,
    Edge,
    EpisodeRecord,
    Extract,
    Head,
    Hit,
    MapView,
    Message,
    Node,
    PublishedGraph,
    PublishedMap,
    Recipe,
    Saved,
    Space,
    StepTexts,
    Survey,
    Tombstone,
    VectorKey,
    VectorKind,
)
from graphmem.store.protocol import Direction, ReadOnlyError, use_arangodump
from graphmem.store.soundness import UNSOUND, require, sound_edge, sound_texts, sound_totals, without_unsound
from graphmem.store.terms import Term
from graphmem.values.parts import Parts

T = TypeVar("T")

_log = logging.getLogger(__name__)


class ArangoStore:
    """A `Store` in one ArangoDB database. Opening upgrades an earlier format, with that `progress`."""

    def __init__(
        self, config: ArangoConfig, *, create: bool, timeout: float, progress: Progress = unwatched
    ) -> None:
        self._server = Server(config, timeout)
        self._space: Space | None = None
        self._searches = {kind: VectorSearch(self._server, kind) for kind in layout.SEARCHED_KINDS}
        self._queues = weakref.WeakValueDictionary[str, threading.Semaphore]()
        self._queues_lock = threading.Lock()
        try:
            prepare(self._server, create=create, progress=progress)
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
        return self._server.run(lambda session: examine(session, self._server.config))

    def back_up(self, path: Path, progress: Callable[[str, float], None]) -> BackupReport:
        raise use_arangodump()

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
        records = [read_episode(each["record"]) for each in found["episodes"] if each["record"]]
        return Survey(
            head=found["head"] and read_head(found["head"]),
            nodes={node["id"]: read_node(node) for node in found["nodes"]},
            vectors={(kind, digest_of(key)) for kind in layout.VECTORS for key in found[kind]},
            tails={tail["episode"]: read_node(tail) for each in found["episodes"] if (tail := each["tail"])},
            episodes={record.id: record for record in records},
            request_seen=bool(found["requests"]),
        )

    def commit(self, batch: Batch) -> None:
        self._in_queue(batch.policy, writes.Commit(batch))
        self._count_added(batch.vectors)

    def drop_policy(self, policy: str) -> bool:
        return self._in_queue(policy, writes.Drop(policy))

    def publish(
        self, base: Head, states: PublishedGraph, situations: PublishedGraph, drawn: PublishedMap
    ) -> MapView | None:
        statements, view = map_statements(base.policy, drawn)
        statements += copies.graph("state_graph", base.policy, states)
        statements += copies.graph(layout.SITUATIONS, base.policy, situations)
        self._server.run(lambda session: copies.write_copy(session, base, statements, replace=True))
        return view

    def head(self, policy: str) -> Head | None:
        (found,) = self._all(f"RETURN {layout.HEAD}", policy_key=key_of(policy))
        return read_head(found) if found else None

    def heads(self) -> list[Head]:
        return [read_head(head) for head in self._all(queries.HEADS)]

    def last_written(self) -> Head | None:
        return next(map(read_head, self._all(queries.LAST_WRITTEN)), None)

    def changes(self, policy: str, since: Head | None) -> Changes | None:
        return self._server.run(lambda session: read_changes(session, policy, since))

    def analysis(self, policy: str) -> bytes | None:
        return self._server.run(lambda session: read_analysis(session, policy))

    def episodes_named(self, policy: str, names: Collection[str]) -> list[EpisodeRecord]:
        return list(map(read_episode, self._all(queries.EPISODES_NAMED, names=_episode_keys(policy, names))))

    def episodes_in_order(self, policy: str, *, after: str | None = None, limit: int) -> list[EpisodeRecord]:
        start = "" if after is None else episode_key(policy, after)
        found = self._all(queries.EPISODES_IN_ORDER, policy_key=key_of(policy), after=start, limit=limit)
        return list(map(read_episode, found))

    def turns(
        self, policy: str, episode: str, *, last: int | None = None
    ) -> list[tuple[Node, list[Message]]]:
        query = queries.ALL_TURNS if last is None else queries.OUTER_TURNS
        return [
            (node := read_node(document), read_messages(node.id, messages or ()))
            for document, messages in self._all(query, episode=episode_key(policy, episode), last=last)
        ]

    def messages(self, ids: Collection[str]) -> dict[str, list[Message]]:
        by_key = {key_of(id): id for id in ids}
        found = self._all(queries.MESSAGES, keys=list(by_key))
        return {by_key[key]: read_messages(by_key[key], messages) for key, messages in found}

    def turns_with(self, policy: str, term: Term) -> list[int]:
        if term.is_literal:
            return self._all(queries.TURNS_WITH_TEXT, policy_key=key_of(policy), sought=term.text.lower())
        return self._all(queries.TURNS_WITH_WORDS, policy_key=key_of(policy), sought=term.spaced)

    def episode_of_trace(self, policy: str, trace: str) -> str | None:
        found: list[str] = self._all(queries.EPISODE_OF_TRACE, key=hashed(policy, trace))
        with expecting_damage("episode_traces"):
            require(all(type(episode) is str for episode in found))
        return found[0] if found else None

    def tombstones(self, policy: str, names: Collection[int] | None = None) -> set[Tombstone]:
        query = queries.TOMBSTONES if names is None else queries.TOMBSTONES_NAMED
        found = self._all(query, policy_key=key_of(policy), names=[digits(name) for name in names or ()])
        return set(map(read_tombstone, found))

    @property
    def keeps_snapshots(self) -> bool:
        return False

    def saves_snapshots(self) -> bool:
        return False

    def saved_table(self, policy: str) -> Saved | None:
        return None

    def save_table(self, head: Head, parts: Parts) -> None:
        pass

    def save_vectors(self, policy: str) -> None:
        pass

    def extracts(self, policy: str, recipe: Recipe, episodes: Collection[str]) -> dict[str, bytes]:
        return {}

    def chats_without_extracts(self, policy: str, recipe: Recipe) -> list[str]:
        return []

    def episode_versions(self, policy: str, episodes: Collection[str]) -> dict[str, int]:
        return {}

    def save_extracts(self, policy: str, extracts: Collection[Extract]) -> None:
        pass

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        return {node.id: node for node in self._nodes(queries.NODES, keys=_keys(ids))}

    def step_texts(self, policy: str, positions: Collection[int]) -> list[StepTexts]:
        rows = self._all(queries.STEP_TEXTS, policy_key=key_of(policy), positions=list(positions))
        with expecting_damage("reward_nodes"):
            return sound_texts(rows)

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

    def vectors(
        self, policy: str, kind: VectorKind, only: Collection[int] | None = None
    ) -> tuple[list[int], Vectors]:
        def read(session: Session) -> dict[int, Vectors]:
            query = (queries.VECTORS_OF_POLICY if only is None else queries.VECTORS_WITH_KEYS)[kind]
            keys = {} if only is None else {"digests": list(map(digits, only))}
            rows = session.rows(query, 2000, policy_key=key_of(policy), **keys)
            found = {}
            for key, vector in rows:
                with contextlib.suppress(*UNSOUND):
                    found[digest_of(key)] = np.array(vector, np.float32).reshape(len(vector))
            return found

        found = self._server.run(read)
        return without_unsound(
            list(found), np.stack(list(found.values())) if found else np.empty((0, 0), np.float32)
        )

    def turns_without_vectors(
        self, policy: str, kind: Literal["state", "observation"], *, after: int = -1, limit: int
    ) -> list[Node]:
        query = queries.TURNS_WITHOUT_VECTORS[kind]
        return self._nodes(query, policy_key=key_of(policy), position=after, limit=limit)

    def add_vectors(self, policy: str, space: str, vectors: dict[VectorKey, Vectors]) -> None:
        try:
            self._server.run(lambda session: writes.add_vectors(session, policy, space, vectors))
        except RefusedError as error:
            if error.is_about_rights:
                raise ReadOnlyError(str(error)) from None
            raise
        self._count_added(vectors)

    def replace_vectors(
        self, space: Space, heads: Sequence[Head], parts: Iterable[tuple[Head, dict[VectorKey, Vectors]]]
    ) -> None:
        model_switch.replace_vectors(self._server, space, heads, parts)
        self._space = space
        for search in self._searches.values():
            search.keeper.forget()

    def _all(self, query: str, **values: Any) -> list[Any]:
        return self._server.all(query, **values)

    def _nodes(self, query: str, **values: Any) -> list[Node]:
        return [read_node(node) for node in self._all(query, **values)]

    def _totals(self, query: str, **values: Any) -> list[ActionTotals]:
        with expecting_damage("reward_nodes"):
            return [
                sound_totals(ActionTotals(action, nodes, float(total), float(lowest), float(highest)))
                for action, nodes, total, lowest, highest in self._all(query, **values)
            ]

    def _count_added(self, vectors: Iterable[VectorKey]) -> None:
        """Tell the keepers of the vector indexes by how much their collections may have grown."""
        for kind, count in Counter(kind for kind, _ in vectors).items():
            if search := self._searches.get(kind):
                search.keeper.grew(count)

    def _in_queue(self, policy: str, write: Callable[[Session], T]) -> T:
        """Run `write` after this process's other writes to the policy, with which it would conflict."""
        with self._queues_lock:
            queue = self._queues.setdefault(policy, threading.Semaphore())

        def attempt(session: Session) -> T:
            if not queue.acquire(timeout=self._server.timeout):
                raise self._server.busy()
            try:
                return write(session)
            finally:
                queue.release()

        return self._server.run(attempt)

    def _start_again(self, server: Server) -> None:
        """Create the database anew, as a restart would, after it was dropped or the server lost it."""
        _log.warning("The database %s is gone, and is created again, empty.", server.config.database)
        prepare(server, create=True)
        if space := self._space:
            server.all(queries.CLAIM_SPACE, space=space_document(space))


def _keys(ids: Collection[str]) -> list[str]:
    return [key_of(id) for id in set(ids)]


def _episode_keys(policy: str, episodes: Collection[str]) -> list[str]:
    return [episode_key(policy, episode) for episode in set(episodes)]


def _hits(found: list[Any]) -> list[Hit]:
    return [Hit(digest_of(key), float(cosine)) for key, cosine in found]
