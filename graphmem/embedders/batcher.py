"""Lets threads that embed at the same time share one call, since a batch costs far less for each text."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from graphmem.embedders.protocol import Vectors

# Others are not kept waiting for more characters than these, nor for longer than so many seconds.
_MOST_SHARED = 1000
_PATIENCE = 0.1


@dataclass(eq=False)
class _Request:
    texts: list[str]
    vectors: Vectors | None = None
    done: threading.Event = field(default_factory=threading.Event)


class Batcher:
    """Wraps an `embed` function so that concurrent calls are joined into batches.

    A lone caller never waits. Callers that arrive while a call runs make the next call together.
    """

    def __init__(self, embed: Callable[[list[str]], Vectors]) -> None:
        self._embed = embed
        self._changed = threading.Condition()
        self._waiting: list[_Request] = []
        self._running = 0

    def __call__(self, texts: list[str]) -> Vectors:
        if sum(map(len, texts)) > _MOST_SHARED:
            return self._embed(texts)
        own = _Request(texts)
        if batch := self._join(own):
            try:
                self._run(batch)
            except Exception:
                if batch == [own]:
                    raise
        own.done.wait()
        # One caller's text may have failed the batch, and must not fail the others.
        return self._embed(texts) if own.vectors is None else own.vectors

    def _join(self, own: _Request) -> list[_Request]:
        """Queue a request, and give the batch that this thread must run: none if another thread took it."""
        with self._changed:
            self._waiting.append(own)
            self._changed.wait_for(lambda: not self._running or own not in self._waiting, _PATIENCE)
            if own not in self._waiting:
                return []
            batch, self._waiting = self._waiting, []
            self._running += 1
            return batch

    def _run(self, batch: list[_Request]) -> None:
        try:
            vectors = self._embed([text for request in batch for text in request.texts])
            for request in batch:
                request.vectors, vectors = vectors[: len(request.texts)], vectors[len(request.texts) :]
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
            for request in batch:
                request.done.set()
