"""The vectors of chats' turns, which are made when a search first needs them."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.records.identity import normalized
from graphmem.records.progress import Progress
from graphmem.replica.embedder import Embedding
from graphmem.store.documents import Head, Node, Row
from graphmem.store.nodes import observation_of
from graphmem.store.protocol import ReadOnlyError, Store

Kind = Literal["state", "observation"]

STAGE = "Embedding turns"
# An interruption loses at most so many vectors: a few seconds of the default model.
TURNS_PER_PIECE = 128


class HeldHit(NamedTuple):
    """A vector that only this process has: its cosine with a query, its key, and the nodes that have it."""

    similarity: float
    key: int
    node_ids: list[str]


class _Held(NamedTuple):
    """A vector that the store would not take, and the nodes that have it."""

    vector: Vectors
    node_ids: list[str]


@dataclass(eq=False)
class _Coverage:
    """What this process knows of one kind of vector, in one policy's epoch and one embedding space.

    No turn lacked its vector at the head `complete`, and no request did after `requests_checked` erasures.
    `held` is replaced and never changed, so a search reads it without a lock.
    """

    epoch: str
    space: str
    complete: Head | None = None
    requests_checked: int = 0
    held: dict[int, _Held] = field(default_factory=dict)
    turns_lock: threading.Lock = field(default_factory=threading.Lock)
    requests_lock: threading.Lock = field(default_factory=threading.Lock)


class TurnVectors:
    """Embeds the turns that lack a vector, and stores them in pieces. Any thread may use it.

    Where the store may only be read, the vectors stay in this process, and `nearest_held` searches them.
    """

    def __init__(self, store: Store, embedding: Embedding, progress: Progress) -> None:
        self._store, self._embedding, self._progress = store, embedding, progress
        self._coverages: dict[tuple[str, Kind], _Coverage] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        self._coverages = {}

    def complete(self, head: Head, kind: Kind) -> None:
        """Give each turn that the policy has at `head` its vector of that kind.

        It asks nothing of the store if that was done for this revision or a later one.
        """
        coverage = self._coverage(head, kind)
        if coverage is None or _covers(coverage.complete, head):
            return
        with coverage.turns_lock:
            if not _covers(coverage.complete, head):
                if (first := self._first_in_doubt(coverage, head)) is not None:
                    self._embed_from(first, coverage, head, kind)
                coverage.complete = head

    def complete_requests(self, head: Head, requests: Callable[[], dict[int, str]]) -> None:
        """Give a vector to each of the chats' `requests`, which are texts by their states' ids.

        A write embeds its request, so one lacks its vector only if an erasure made a later turn the first.
        This never waits for `complete`.
        """
        coverage = self._coverage(head, "state")
        if coverage is None:
            return
        with coverage.requests_lock:
            if coverage.requests_checked < head.removals:
                texts = requests()
                stored = self._store.survey(head.policy, vectors=[("state", id) for id in texts]).vectors
                lacking = {id: text for id, text in texts.items() if ("state", id) not in stored}
                if refused := self._embed(lacking, coverage, head.policy, "state"):
                    with self._lock:
                        coverage.held = {id: _Held(v, []) for id, v in refused.items()} | coverage.held
                coverage.requests_checked = head.removals

    def are_held(self, policy: str) -> bool:
        """Whether some of the policy's state vectors are in this process only."""
        coverage = self._coverages.get((policy, "state"))
        return bool(coverage and coverage.held)

    def nearest_held(self, policies: Iterable[str], kind: Kind, query: Vectors, limit: int) -> list[HeldHit]:
        """The `limit` nearest of the vectors that the store would not take, with ties in order of keys."""
        coverages = filter(None, (self._coverages.get((policy, kind)) for policy in policies))
        held = {key: each for coverage in coverages for key, each in coverage.held.items()}
        if not held:
            return []
        rows, target = np.array([each.vector for each in held.values()], float), query.astype(float)
        lengths = np.linalg.norm(rows, axis=1) * np.linalg.norm(target)
        cosines, keys = np.vecdot(rows, target) / np.where(lengths > 0, lengths, 1), list(held)
        order = np.lexsort((keys, -cosines))[:limit].tolist()
        return [HeldHit(float(cosines[at]), keys[at], held[keys[at]].node_ids) for at in order]

    def _coverage(self, head: Head, kind: Kind) -> _Coverage | None:
        """What is known of the policy's vectors, or `None` if it can have no turns."""
        if head.kind != "steps" or (space := self._embedding.space_for_reading()) is None:
            self._coverages.pop((head.policy, kind), None)
            return None
        with self._lock:
            known = self._coverages.get((head.policy, kind))
            if known is None or (known.epoch, known.space) != (head.epoch, space):
                known = self._coverages[head.policy, kind] = _Coverage(head.epoch, space)
            return known

    def _first_in_doubt(self, coverage: _Coverage, head: Head) -> int | None:
        """The first position at which a turn may lack its vector, or `None` if none can."""
        # Held vectors are all looked at again, so that those of erased turns go.
        if coverage.complete is None or coverage.held:
            return 0
        changes = self._store.changes(head.policy, coverage.complete)
        turns = (row.position for row in map(Row._make, changes.rows if changes else ()) if row.is_turn)
        return min(turns, default=None)

    def _embed_from(self, first: int, coverage: _Coverage, head: Head, kind: Kind) -> None:
        """Embed the turns from that position on that lack their vector, up to the last that `head` has."""
        after, start, held = first - 1, None, dict[int, _Held]()
        while after + 1 < head.written and (
            turns := self._store.turns_without_vectors(head.policy, kind, after=after, limit=TURNS_PER_PIECE)
        ):
            start = turns[0].position if start is None else start
            self._progress(STAGE, min((turns[0].position - start) / max(head.written - start, 1), 1))
            keyed = [(*_key_and_text(turn, kind), turn.id) for turn in turns]
            texts = {key: text for key, text, _ in keyed if key not in held}
            refused = self._embed(texts, coverage, head.policy, kind)
            held |= {key: _Held(vector, []) for key, vector in refused.items()}
            for key, _, id in keyed:
                if key in held:
                    held[key].node_ids.append(id)
            after = turns[-1].position
        with self._lock:
            coverage.held = held
        if start is not None:
            self._progress(STAGE, 1)

    def _embed(self, texts: dict[int, str], of: _Coverage, policy: str, kind: Kind) -> dict[int, Vectors]:
        """Embed and store those texts by their keys, and give the vectors if the store may only be read."""
        held = of.held
        vectors = {key: held[key].vector for key in texts if key in held}
        new = [key for key in texts if key not in vectors]
        vectors.update(zip(new, self._embedding.embed([texts[key] for key in new]), strict=True))
        try:
            if vectors:
                self._store.add_vectors(policy, of.space, {(kind, key): v for key, v in vectors.items()})
        except ReadOnlyError:
            return vectors
        return {}


def _covers(complete: Head | None, head: Head) -> bool:
    return complete is not None and complete.revision >= head.revision


def _key_and_text(turn: Node, kind: Kind) -> tuple[int, str]:
    if kind == "state":
        return turn.state_id, normalized(turn.state)
    return turn.observation_id, observation_of(turn)
