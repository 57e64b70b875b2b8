"""What all handles of one `AgentMemory` share: the store, the embedder and the policies' replicas."""

import contextlib
import itertools
import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from graphmem.chats.chat import USER
from graphmem.config import MemoryConfig
from graphmem.embedders.protocol import Embedder
from graphmem.errors import GraphmemError, StoreUnavailableError
from graphmem.pacing import note_question
from graphmem.records.identity import normalized
from graphmem.records.progress import Progress, unwatched
from graphmem.records.question import Question, state_id_of
from graphmem.replica.embedder import Embedding
from graphmem.replica.replica import Replica, is_large
from graphmem.replica.snapshot import Snapshot
from graphmem.replica.turn_vectors import Kind, TurnVectors
from graphmem.store import open_store
from graphmem.store.cache import BoundedCache
from graphmem.store.documents import Head, Hit, Node
from graphmem.store.protocol import StaleError

T = TypeVar("T")

_LARGE_POLICY = 10_000
_MIN_ATTEMPTS = 12
# Cosines that agree to so many digits are tied, wherever they were computed.
_DIGITS = 12
# Its own generator, so that retries leave a caller's seeded `random` alone.
_jitter = random.SystemRandom()


class Core:
    """One open memory. `progress` hears of work that no call asked for, such as embedding turns."""

    def __init__(
        self, config: MemoryConfig, embedder: Embedder | None, progress: Progress = unwatched
    ) -> None:
        self.config, self.progress = config, progress
        # The language model that words lessons, if there is one.
        self.writer: Callable[[list[dict[str, str]]], str] | None = None
        self.store = open_store(config, progress)
        self.embedding = Embedding(self.store, config.embedding_model, embedder)
        self.turn_vectors = TurnVectors(self.store, self.embedding, progress)
        self.views = BoundedCache[str, Replica](config.cache_mb * 2**20)
        # The policies whose snapshot files `close` brings up to date.
        self.in_use: set[str] = set()
        # What stops the work in the background, and waits for it.
        self.on_close: set[Callable[[], None]] = set()

    def close(self) -> None:
        for stop in self.on_close.copy():
            stop()
        policies, self.in_use = list(self.in_use), set()
        try:
            for policy in policies if policies and self.store.saves_snapshots() else ():
                with contextlib.suppress(GraphmemError):
                    self._save(policy)
        finally:
            self.store.close()
            self.views.clear()
            self.turn_vectors.close()
            self.embedding.close()

    def _save(self, policy: str) -> None:
        """Write a large policy's snapshot files, with nothing in them that was erased, and its extracts."""
        if (head := self.store.head(policy)) and is_large(self.store, head):
            self.store.save_vectors(policy)
            with self.view(policy) as view:
                if not view.is_free_of_erased:
                    self.views.discard(policy)
            with self.view(policy) as view:
                view.save()
                chats = view.snapshot() if view.table.may_hold_chats else None
            if chats:
                _save_indexes(chats)

    def heads(self) -> list[Head]:
        """Every policy's head, in code point order of their names."""
        return sorted(self.store.heads(), key=lambda head: head.policy)

    def view(self, policy: str) -> contextlib.AbstractContextManager[Replica]:
        """Lock the policy's replica, and bring it up to the store's revision."""
        return self.views.get(
            policy, lambda: Replica(self.store, policy, lambda: self.views.weigh(policy))
        ).current()

    def snapshot(self, policy: str, *, valued: bool = True) -> Snapshot:
        """The policy as it is now. Without `valued`, its values may be those of an earlier revision."""
        note_question()
        with self.view(policy) as view:
            if view.head:
                self.in_use.add(policy)
            return view.snapshot() if valued else view.unvalued_snapshot()

    def snapshot_for(self, policy: str, question: Question) -> Snapshot:
        """The policy as it is now, for that question.

        While a large table loads for a plain state in new words, a thread loads the embedder and the vectors.
        """
        is_cold = policy not in self.views and not self.embedding.is_loaded
        if is_cold and question.text and not question.text.startswith(USER):
            survey = self.store.survey(policy, vectors=[("state", state_id_of(question, policy))])
            if survey.head and survey.head.written > _LARGE_POLICY and not survey.vectors:
                threading.Thread(target=self._warm_up, args=(policy, question.text)).start()
        return self.snapshot(policy)

    def _warm_up(self, policy: str, text: str) -> None:
        # The search that follows reports any failure.
        with contextlib.suppress(GraphmemError):
            self.nearest_embedded_states(policy, text, 1)

    def nearest_embedded_states(self, policy: str, text: str, limit: int, least: float = -1) -> list[Hit]:
        """The nearest of the policy's states that have a vector by now, which a chat's turn may not."""
        return self._nearest_states(policy, [policy], text, limit, least)

    def nearest_states(self, head: Head | None, text: str, limit: int) -> list[Hit]:
        """The nearest states of that head's policy, or of all for `None`, once all turns are embedded."""
        if not limit:
            return []
        policies = self._completed([head] if head else self.store.heads(), "state")
        return self._nearest_states(head.policy if head else None, policies, text, limit, -1)

    def nearest_nodes(self, policy: str | None, text: str, limit: int) -> list[tuple[Node, float]]:
        """The nearest nodes of a policy, or of all, with their cosines, once all turns are embedded."""
        space = self.embedding.space_for_reading() if limit else None
        if space is None:
            return []
        heads = self.store.heads() if policy is None else [h for h in [self.store.head(policy)] if h]
        policies = self._completed(heads, "observation")
        (query,) = self.embedding.embed([normalized(text)])
        found = self.store.nearest_nodes(policy, query, limit=limit, space=space)
        if held := self.turn_vectors.nearest_held(policies, "observation", query, limit):
            cosines = {id: hit.similarity for hit in held for id in hit.node_ids[:limit]}
            nodes = self.store.nodes(cosines.keys() - {node.id for node, _ in found})
            found += [(node, cosines[id]) for id, node in nodes.items()]
            found.sort(key=lambda hit: (-round(hit[1], _DIGITS), hit[0].observation_id, hit[0].position))
        return found[:limit]

    def _completed(self, heads: Sequence[Head], kind: Kind) -> list[str]:
        """Give the turns of those policies their vectors of that kind, and give the policies' names."""
        for head in heads:
            self.turn_vectors.complete(head, kind)
        return [head.policy for head in heads]

    def _nearest_states(
        self, scope: str | None, policies: list[str], text: str, limit: int, least: float
    ) -> list[Hit]:
        """The store's nearest states in `scope`, merged with those of the `policies` that only we hold."""
        space = self.embedding.space_for_reading() if limit else None
        if space is None:
            return []
        (query,) = self.embedding.embed([normalized(text)])
        hits = self.store.nearest_states(scope, query, limit=limit, space=space, least=least)
        if held := self.turn_vectors.nearest_held(policies, "state", query, limit):
            cosines = {hit.key: hit.similarity for hit in held} | dict(hits)
            nearest = sorted(cosines, key=lambda id: (-round(cosines[id], _DIGITS), id))[:limit]
            return [Hit(id, cosines[id]) for id in nearest]
        return hits

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Run a survey and its commit again for as long as other writers get in between."""
        deadline = time.monotonic() + self.config.timeout
        for attempts in itertools.count(1):
            try:
                return attempt()
            except StaleError:
                if attempts >= _MIN_ATTEMPTS and time.monotonic() > deadline:
                    break
                time.sleep(_jitter.uniform(0, min(0.001 * 2 ** min(attempts, 10), 0.05)))
        raise StoreUnavailableError("Other writers kept changing the same nodes. Nothing was written: retry.")


def _save_indexes(chats: Snapshot) -> None:
    """Do the work that would else keep the next process's first `advise` or `judge` waiting."""
    from graphmem.models.chats.runs import RUNS  # They would slow a planner's first answer.
    from graphmem.models.chats.turn_extracts import TURNS
    from graphmem.models.chats.turns import TurnIndex
    from graphmem.models.fixes.index import SESSIONS

    chats.revision.store_extracts([TURNS, RUNS, SESSIONS])
    if TurnIndex.name not in chats.models.saved_names:
        with chats.models.index(TurnIndex, chats.revision):
            pass  # An index is saved once it is built.
