"""The embedder, loaded on first use and held to the store's vectors."""

import sys
import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence

import numpy as np

from graphmem.embedders.batcher import Batcher
from graphmem.embedders.models import LONG_TEXT_METHOD, is_default, load_model
from graphmem.embedders.protocol import Embedder, Vectors, embed_checked
from graphmem.embedders.scripts import are_unreadable
from graphmem.errors import EmbedderError, EmbedderMismatchError
from graphmem.records.steps import new_id
from graphmem.store.cache import BoundedCache
from graphmem.store.documents import Space
from graphmem.store.protocol import Store
from graphmem.timers import timed

# Stores keep this text's vector to recognise their model, so it may not change.
PROBE = "The agent checked the battery, retried the request, and wrote down what happened."
SAME_MODEL_COSINE = 0.999

_TEXTS_PER_CALL = 2048
_RECENT_TEXTS = 1024
_RECENT_TEXT_LENGTH = 4096


class _Recent:
    """The vectors of the latest short texts. An agent asks about a state, and then records it."""

    def __init__(self) -> None:
        self._vectors: OrderedDict[str, Vectors] = OrderedDict()
        self._lock = threading.Lock()
        self.nbytes = 0

    def among(self, texts: Sequence[str]) -> dict[str, Vectors]:
        with self._lock:
            return {text: self._vectors[text] for text in self._vectors.keys() & texts}

    def add(self, text: str, vector: Vectors) -> None:
        with self._lock:
            if len(text) < _RECENT_TEXT_LENGTH and text not in self._vectors:
                self._vectors[text] = vector
                self.nbytes += sys.getsizeof(text) + vector.nbytes
            if len(self._vectors) > _RECENT_TEXTS:
                text, vector = self._vectors.popitem(last=False)
                self.nbytes -= sys.getsizeof(text) + vector.nbytes


class Embedding:
    """Embeds texts for one store, with the caller's `embedder` or else the named `model`. Thread-safe."""

    def __init__(self, store: Store, model: str, embedder: Embedder | None) -> None:
        self._store = store
        self._embedder = embedder
        self._model = model if embedder is None else type(embedder).__qualname__
        self._probe: Vectors | None = None
        self._space: Space | None = None
        # It has one entry, which goes only where many memories share a budget.
        self._cache = BoundedCache[None, _Recent](0)
        self._batcher = Batcher(self._embed)

    def embed(self, texts: Sequence[str]) -> list[Vectors]:
        """A unit vector for each text."""
        recent = self._cache.get(None, _Recent)
        found = recent.among(texts)
        missing = [text for text in dict.fromkeys(texts) if text not in found]
        for start in range(0, len(missing), _TEXTS_PER_CALL):
            part = missing[start : start + _TEXTS_PER_CALL]
            vectors = self._batcher(part)
            if vectors.shape[1] != len(self.probe()):
                raise EmbedderError("embed_batch must always give vectors of the same length.")
            found.update(zip(part, vectors, strict=True))
        if 0 < len(missing) < 10:
            for text in missing:
                recent.add(text, found[text])
            self._cache.weigh(None)
        return [found[text] for text in texts]

    def close(self) -> None:
        self._cache.clear()

    def embed_for_store(self, texts: Sequence[str]) -> list[Vectors]:
        """Embed texts, or raise if the model is not the store's. With no texts, it loads no model."""
        if texts:
            self.space_for_reading()
        return self.embed(texts)

    def probe(self) -> Vectors:
        """The vector that tells this embedder from others. Asking for it loads the model."""
        if self._probe is None:
            self._probe = self._embed([PROBE])[0]
        return self._probe

    @property
    def is_loaded(self) -> bool:
        return self._embedder is not None or self._probe is not None

    def cannot_read(self, texts: Iterable[str]) -> bool:
        """Whether the texts are in scripts that the default model cannot read. False for any other model."""
        return self._embedder is None and is_default(self._model) and are_unreadable(texts)

    def new_space(self) -> Space:
        return Space(id=new_id(), model=self._model, method=LONG_TEXT_METHOD, probe=self.probe().tolist())

    def space_for_reading(self) -> str | None:
        """The store's space, once this embedder is found to match it. `None` if nothing was ever embedded."""
        if self._space is None and (stored := self._store.space()):
            self._space = self._matching(stored)
        return self._space.id if self._space else None

    def space_for_writing(self) -> str:
        """The id of the store's space, which becomes this embedder's if the store has none yet."""
        if (space := self.space_for_reading()) is not None:
            return space
        self._space = self._matching(self._store.claim_space(self.new_space()))
        return self._space.id

    def check(self) -> None:
        """Load the model, and hold it to the store as it is now, perhaps restored or embedded again."""
        self.probe()
        stored = self._store.space()
        if self._space and self._space.id != (stored.id if stored else None):
            self.forget_space()
        self.space_for_reading()

    def forget_space(self) -> None:
        self._space = None

    def _embed(self, texts: list[str]) -> Vectors:
        embedder = load_model(self._model) if self._embedder is None else self._embedder
        with timed("embedding"):
            return embed_checked(embedder, texts)

    def _matching(self, stored: Space) -> Space:
        """Give that space back, or raise `EmbedderMismatchError` if this embedder did not make it."""
        probe = self.probe()
        # Equal counts too: an embedder with a small vocabulary may give the probe a zero vector.
        if len(stored.probe) != len(probe) or not (
            np.dot(stored.probe, probe) >= SAME_MODEL_COSINE or np.array_equal(stored.probe, probe)
        ):
            raise EmbedderMismatchError(
                f"This store was embedded with {stored.model!r} ({len(stored.probe)} dimensions), and "
                f"{self._model!r} ({len(probe)}) gives other vectors. Switch back, or run `graphmem reembed`."
            )
        return stored
