"""What an embedder is, and how its answers are checked."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from graphmem import checks
from graphmem.errors import EmbedderError, GraphmemError

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    """Anything that turns texts into vectors of one length. Several threads may call it at once."""

    def embed_batch(self, texts: list[str], /) -> Any:
        """One vector for each text, as an array or as lists of numbers."""


def checked_embedder(embedder: Embedder | None) -> Embedder | None:
    if embedder is not None and not callable(getattr(embedder, "embed_batch", None)):
        raise checks.invalid("embedder", "an object with embed_batch(texts)", embedder)
    return embedder


def unit(vectors: NDArray[Any], out: Vectors | None = None) -> Vectors:
    """Scale each row to length 1. A zero row stays zero, so it is similar to nothing."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.asarray(np.divide(vectors, np.where(lengths > 0, lengths, 1), out=out), dtype=np.float32)


def embed_checked(embedder: Embedder, texts: Sequence[str]) -> Vectors:
    """Embed `texts` as unit vectors. Raises `EmbedderError` if the embedder fails or gives bad vectors."""
    try:
        vectors = np.asarray(embedder.embed_batch(list(texts)), dtype=np.float32)
    except GraphmemError:
        raise
    except Exception as error:
        raise EmbedderError(f"The embedder failed: {type(error).__name__}: {error}") from error
    if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.shape[1]:
        raise EmbedderError(
            f"embed_batch must give one vector for each text, but gave shape {vectors.shape} "
            f"for {len(texts)} texts."
        )
    if not np.isfinite(vectors).all():
        raise EmbedderError("embed_batch gave a vector with NaN or infinity in it.")
    return unit(vectors)
