"""What the faces of one AgentMemory share: the store, the embedder and the policies' replicas."""

import contextlib
import itertools
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from graphmem.config import MemoryConfig
from graphmem.embedders.protocol import Embedder
from graphmem.errors import GraphmemError, StoreUnavailableError
from graphmem.records.identity import normalized
from graphmem.records.progress import Progress, unwatched
from graphmem.records.question import Question, state_id_of
from graphmem.replica.embedder import Embedding
from graphmem.replica.replica import Replica, is_large
from graphmem.replica.snapshot import Snapshot
from graphmem.store import open_store
from graphmem.store.cache import BoundedCache
from graphmem.store.documents import Head, Hit
from graphmem.store.protocol import StaleError

T = TypeVar("T")

_LARGE_POLICY = 10_000
_MIN_ATTEMPTS = 12
# Its own generator, so that retries leave a caller's seeded `random` alone.
_jitter = random.SystemRandom()


class Core:
    def __init__(
        self, config: MemoryConfig, embedder: Embedder | None, progress: Progress = unwatched
    ) -> None:
        self.config, self.progress = config, progress
        self.store = open_store(config, progress)
        self.embedding = Embedding(self.store, config.embedding_model, embedder)
        self.views = BoundedCache[str, Replica](config.cache_mb * 2**20)
        # The policies whose snapshot files `close` brings up to date.
        self.in_use: set[str] = set()

    def close(self) -> None:
        policies, self.in_use = list(self.in_use), set()
        try:
            for policy in policies if self.store.keeps_snapshots else ():
                with contextlib.suppress(GraphmemError):
                    self._save(policy)
        finally:
            self.store.close()
            self.views.clear()
            self.embedding.close()

    def _save(self, policy: str) -> None:
        if (head := self.store.head(policy)) and is_large(self.store, head):
            self.store.save_vectors(policy)
            with self.view(policy) as view:
                if not view.is_free_of_erased:
                    self.views.discard(policy)
            with self.view(policy) as view:
                view.save()

    def heads(self) -> list[Head]:
        """In code point order of the policies' names."""
        return sorted(self.store.heads(), key=lambda head: head.policy)

    def view(self, policy: str) -> contextlib.AbstractContextManager[Replica]:
        """Hold the policy's replica, caught up."""
        return self.views.get(
            policy, lambda: Replica(self.store, policy, lambda: self.views.weigh(policy))
        ).current()

    def snapshot(self, policy: str, *, valued: bool = True) -> Snapshot:
        """Unless it is to be `valued`, its values may be those of an earlier revision."""
        with self.view(policy) as view:
            if view.head:
                self.in_use.add(policy)
            return view.snapshot() if valued else view.unvalued_snapshot()

    def snapshot_for(self, policy: str, question: Question) -> Snapshot:
        """While a large table loads for a new wording, another core loads the model and vectors."""
        if question.text and policy not in self.views and not self.embedding.is_loaded:
            survey = self.store.survey(policy, vectors=[("state", state_id_of(question, policy))])
            if survey.head and survey.head.written > _LARGE_POLICY and not survey.vectors:
                threading.Thread(target=self._warm_up, args=(policy, question.text)).start()
        return self.snapshot(policy)

    def _warm_up(self, policy: str, text: str) -> None:
        # The search that follows reports any failure.
        with contextlib.suppress(GraphmemError):
            self.nearest_states(policy, text, 1)

    def nearest_states(self, policy: str | None, text: str, limit: int, least: float = -1) -> list[Hit]:
        space = self.embedding.space_for_reading() if limit else None
        if space is None:
            return []
        (query,) = self.embedding.embed([normalized(text)])
        return self.store.nearest_states(policy, query, limit=limit, space=space, least=least)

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
