"""The Store protocol on one SQLite file."""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Literal

from graphmem.config import MemoryConfig
from graphmem.embedders.protocol import Vectors
from graphmem.errors import DamagedStoreError, GraphmemError, InvalidInputError
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import BackupReport, Finding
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
from graphmem.store.protocol import Direction, StaleError
from graphmem.store.soundness import (
    are_sound,
    sound_space,
    without_unsound,
)
from graphmem.store.sqlite import (
    episode_rows,
    extract_rows,
    messages,
    node_rows,
    schema,
    snapshot_files,
    snapshots,
    writes,
)
from graphmem.store.sqlite.health import examine
from graphmem.store.sqlite.schema import (
    VECTOR_KINDS,
    policy_id,
    select_head,
)
from graphmem.store.sqlite.search import VectorSearch, as_vectors
from graphmem.store.sqlite.segments import ALL_VECTORS, VectorKeys
from graphmem.store.sqlite.upgrade import open_database
from graphmem.store.terms import Term
from graphmem.values.parts import Parts


class SqliteStore:
    """A `Store` in one file. Each call is one transaction, and `Store` says what it does."""

    def __init__(self, config: MemoryConfig, progress: Progress = unwatched) -> None:
        self._database = open_database(config, progress)
        self._search = VectorSearch(self._database, config.cache_mb * 2**20)
        self._vector_keys = VectorKeys()

    def close(self) -> None:
        self._database.close()
        self._search.clear()

    def check(self) -> list[Finding]:
        with self._database.reading() as db:
            return examine(db, self._database.origin)

    def back_up(self, path: Path, progress: Callable[[str, float], None]) -> BackupReport:
        from graphmem.store.sqlite import backups  # It would only slow a first answer.

        return backups.back_up(self._database, path, progress)

    def survey(
        self,
        policy: str,
        *,
        node_ids: Collection[str] = (),
        vectors: Collection[VectorKey] = (),
        episodes: Collection[str] = (),
        request_id: str | None = None,
    ) -> Survey:
        with self._database.reading() as db:
            head = select_head(db, policy)
            records = episode_rows.with_ids(db, head, episodes) if head else []
            return Survey(
                head=head,
                nodes=node_rows.with_ids(db, node_ids),
                vectors=self._vector_keys.stored(db, vectors),
                tails=episode_rows.tails(db, head, episodes) if head else {},
                episodes={record.id: record for record in records},
                request_seen=request_id is not None and _is_request_seen(db, request_id),
            )

    def commit(self, batch: Batch) -> None:
        with self._database.writing() as db:
            policy = writes.apply(db, batch, self._vector_keys)
            if batch.removing:
                snapshots.discard(db, self._database.file, policy)

    def drop_policy(self, policy: str) -> bool:
        with self._database.writing() as db:
            if head := select_head(db, policy):
                writes.drop_policy(db, head)
                snapshots.discard(db, self._database.file, policy_id(head))
            return head is not None

    def publish(
        self, base: Head, states: PublishedGraph, situations: PublishedGraph, drawn: PublishedMap
    ) -> MapView | None:
        raise InvalidInputError(
            "Publishing is for ArangoDB's web UI, and this is the embedded store. "
            "To see its graph in another tool, run `graphmem export FILE.graphml`."
        )

    def head(self, policy: str) -> Head | None:
        with self._database.reading() as db:
            return select_head(db, policy)

    def heads(self) -> list[Head]:
        with self._database.reading() as db:
            return schema.select_heads(db)

    def last_written(self) -> Head | None:
        with self._database.reading() as db:
            found = schema.select_heads(db, "WHERE id = ?", schema.read_meta(db, schema.LAST_WRITTEN))
            return next(iter(found), None)

    def changes(self, policy: str, since: Head | None) -> Changes | None:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return node_rows.changes(db, head, since) if head else None

    def analysis(self, policy: str) -> bytes | None:
        with contextlib.suppress(DamagedStoreError), self._database.reading() as db:
            row = db.execute(
                """SELECT CAST(data AS BLOB) FROM analyses
                   WHERE policy = (SELECT id FROM policies WHERE name = ?)""",
                (policy,),
            ).fetchone()
            return bytes(row[0]) if row else None
        return None

    def episodes_named(self, policy: str, names: Collection[str]) -> list[EpisodeRecord]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return episode_rows.named(db, head, names) if head else []

    def episodes_in_order(self, policy: str, *, after: str | None = None, limit: int) -> list[EpisodeRecord]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return episode_rows.page(db, head, after, limit) if head else []

    def turns(
        self, policy: str, episode: str, *, last: int | None = None
    ) -> list[tuple[Node, list[Message]]]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            nodes = episode_rows.window(db, head, episode, last) if head else []
            texts = messages.of_nodes(db, [node.id for node in nodes])
            return [(node, texts.get(node.id, [])) for node in nodes]

    def messages(self, ids: Collection[str]) -> dict[str, list[Message]]:
        with self._database.reading() as db:
            return messages.of_nodes(db, ids)

    def turns_with(self, policy: str, term: Term) -> list[int]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return messages.positions_with(db, head, term) if head else []

    def episode_of_trace(self, policy: str, trace: str) -> str | None:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return episode_rows.of_trace(db, head, trace) if head else None

    def tombstones(self, policy: str, names: Collection[int] | None = None) -> set[Tombstone]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return episode_rows.tombstones(db, head, names) if head else set()

    @property
    def keeps_snapshots(self) -> bool:
        return not self._database.is_temporary

    def saves_snapshots(self) -> bool:
        with contextlib.suppress(GraphmemError):
            self._database.require_writable()
            return self.keeps_snapshots
        return False

    def saved_table(self, policy: str) -> Saved | None:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return snapshots.load(db, self._database.file, head, snapshots.TABLE) if head else None

    def save_table(self, head: Head, parts: Parts) -> None:
        snapshots.save(self._database, head, snapshots.TABLE, parts)

    def save_vectors(self, policy: str) -> None:
        if space := self.space():
            self._search.save(policy, "state", len(space.probe))

    def extracts(self, policy: str, recipe: Recipe, episodes: Collection[str]) -> dict[str, bytes]:
        with contextlib.suppress(DamagedStoreError), self._database.reading() as db:
            head = select_head(db, policy)
            return extract_rows.read(db, head, recipe, episodes) if head else {}
        return {}

    def chats_without_extracts(self, policy: str, recipe: Recipe) -> list[str]:
        with contextlib.suppress(DamagedStoreError), self._database.reading() as db:
            head = select_head(db, policy)
            return extract_rows.lacking(db, head, recipe) if head else []
        return []

    def episode_versions(self, policy: str, episodes: Collection[str]) -> dict[str, int]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            found = episode_rows.versions(db, policy_id(head), episodes) if head else {}
            return {id: version for id, version in found.items() if version is not None}

    def save_extracts(self, policy: str, extracts: Collection[Extract]) -> None:
        with contextlib.suppress(GraphmemError), self._database.writing(patience=snapshots.PATIENCE) as db:
            if head := select_head(db, policy):
                extract_rows.put(db, head, extracts)

    def nodes(self, ids: Collection[str]) -> dict[str, Node]:
        with self._database.reading() as db:
            return node_rows.with_ids(db, ids)

    def step_texts(self, policy: str, positions: Collection[int]) -> list[StepTexts]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return node_rows.step_texts(db, head, positions) if head else []

    def nodes_in_order(self, policy: str, *, after: int = -1, limit: int) -> list[Node]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return node_rows.page(db, head, after, limit) if head else []

    def nodes_by_reward(
        self, policy: str, *, after: tuple[float, int] | None = None, limit: int
    ) -> list[Node]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return node_rows.page_by_reward(db, head, after, limit) if head else []

    def nodes_of_episodes(self, policy: str, episodes: Collection[str]) -> list[Node]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return episode_rows.nodes_of(db, head, episodes) if head else []

    def nodes_of_states(self, state_ids: Collection[int]) -> list[Node]:
        with self._database.reading() as db:
            return node_rows.of_states(db, state_ids)

    def edges_from(self, ids: Collection[str]) -> list[Edge]:
        with self._database.reading() as db:
            return node_rows.edges_from(db, ids)

    def walk(
        self, ids: Collection[str], direction: Direction, *, depth: int, limit: int
    ) -> dict[str, list[Node]]:
        with self._database.reading() as db:
            return {id: node_rows.walk(db, id, direction, depth, limit) for id in ids}

    def action_totals(self, policy: str) -> list[ActionTotals]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return node_rows.totals_of_policy(db, head) if head else []

    def action_totals_of_states(self, state_ids: Collection[int]) -> list[ActionTotals]:
        with self._database.reading() as db:
            return node_rows.totals_of_states(db, state_ids)

    def space(self) -> Space | None:
        with self._database.reading() as db:
            return _space(db)

    def claim_space(self, space: Space) -> Space:
        with self._database.writing() as db:
            if stored := _space(db):
                return stored
            writes.record_space(db, space)
            return space

    def nearest_states(
        self, policy: str | None, query: Vectors, *, limit: int, space: str, least: float = -1
    ) -> list[Hit]:
        return [Hit(*hit) for hit in self._search.nearest(policy, "state", query, limit, least, space)]

    def nearest_to_state(self, policy: str, state_id: int, *, limit: int, least: float = -1) -> list[Hit]:
        with self._database.reading() as db:
            row = db.execute(
                f"SELECT data FROM vectors WHERE {ALL_VECTORS} AND kind = ? AND key = ?",
                (VECTOR_KINDS["state"], state_id),
            ).fetchone()
            space, stored = schema.read_meta(db, "space_id"), as_vectors(row[0], 1) if row else None
        if stored is None or not space or not are_sound(stored).all():
            return []
        hits = self.nearest_states(policy, stored[0], limit=limit + 1, space=space, least=least)
        return [hit for hit in hits if hit.state_id != state_id][:limit]

    def nearest_nodes(
        self, policy: str | None, query: Vectors, *, limit: int, space: str
    ) -> list[tuple[Node, float]]:
        similarity = dict(self._search.nearest(policy, "observation", query, limit, -1, space))
        with self._database.reading() as db:
            nodes = node_rows.of_observations(db, similarity, limit)
        nodes.sort(key=lambda node: (-similarity[node.observation_id], node.observation_id, node.position))
        return [(node, similarity[node.observation_id]) for node in nodes]

    def vectors(
        self, policy: str, kind: VectorKind, only: Collection[int] | None = None
    ) -> tuple[list[int], Vectors]:
        # One buffer: a blob for each vector would double the memory, and leave the heap fragmented.
        keys, data = [], bytearray()
        with self._database.reading() as db:
            size = 4 * len(space.probe) if (space := _space(db)) else 0
            by_key = f"vectors_by_key WHERE {ALL_VECTORS} AND key IN (SELECT value FROM json_each(?4)) AND"
            source = "vectors_by_policy WHERE" if only is None else by_key
            for key, blob in db.execute(
                f"""SELECT key, data FROM vectors INDEXED BY {source}
                    policy = (SELECT id FROM policies WHERE name = ?1) AND kind = ?2
                    AND typeof(key) = 'integer' AND typeof(data) = 'blob' AND length(data) = ?3""",
                (policy, VECTOR_KINDS[kind], size, *([] if only is None else [json.dumps(list(only))])),
            ):
                keys.append(key)
                data += blob
        return without_unsound(keys, as_vectors(data, len(keys)))

    def turns_without_vectors(
        self, policy: str, kind: Literal["state", "observation"], *, after: int = -1, limit: int
    ) -> list[Node]:
        with self._database.reading() as db:
            head = select_head(db, policy)
            return node_rows.page_without_vectors(db, head, kind, after, limit) if head else []

    def add_vectors(self, policy: str, space: str, vectors: dict[VectorKey, Vectors]) -> None:
        with self._database.writing() as db:
            writes.require_space(db, space)
            if head := select_head(db, policy):
                writes.add_vectors(db, head, vectors, self._vector_keys)

    def replace_vectors(
        self, space: Space, heads: Sequence[Head], parts: Iterable[tuple[Head, dict[VectorKey, Vectors]]]
    ) -> None:
        with self._database.private_connection() as db:
            # A temporary table takes no lock on the store, and is gone after a crash.
            db.execute("CREATE TEMP TABLE staged (policy, kind, key, data, UNIQUE (kind, key))")
            for head, vectors in parts:
                rows = writes.vector_rows(policy_id(head), vectors)
                with db:
                    db.execute("BEGIN")
                    db.executemany("INSERT OR IGNORE INTO staged VALUES (?, ?, ?, ?)", rows)
            with self._database.writing(through=db):
                if {h.policy: h for h in schema.select_heads(db)} != {h.policy: h for h in heads}:
                    raise StaleError
                db.execute("DELETE FROM vectors")
                db.execute("DELETE FROM analyses")
                db.execute("INSERT INTO vectors (policy, kind, key, data) SELECT * FROM staged")
                db.execute(
                    """UPDATE policies SET revision = revision + 1, removals = removals + 1,
                       releases = releases + 1, analyzed_revision = 0"""
                )
                writes.record_space(db, space)
                snapshot_files.remove_all(self._database.file)
        self._search.clear()


def _is_request_seen(db: sqlite3.Connection, request_id: str) -> bool:
    select = "SELECT 1 FROM request_digests WHERE digest = ?"
    return bool(db.execute(select, (schema.request_digest(request_id),)).fetchone())


def _space(db: sqlite3.Connection) -> Space | None:
    stored = schema.read_meta(db, "space")
    return sound_space(Space(**json.loads(stored))) if stored else None
