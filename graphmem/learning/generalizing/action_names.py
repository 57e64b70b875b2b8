"""Guessing at actions that were never tried, from their names."""

from collections.abc import Mapping

from graphmem.embedders.protocol import Vectors
from graphmem.learning.generalizing.generalizer import Prior, Priors, prior_by_name
from graphmem.learning.model import LogView

# A policy with more actions than this writes them as free text, and its rarest teach nothing.
_MOST_COMPARED = 5000
_REMEMBERED = 10_000


class ActionNames:
    def __init__(self, priors: Priors) -> None:
        self.tried = list(priors.of)[:_MOST_COMPARED]
        self._priors = [priors.of[name] for name in self.tried]
        self._guessed: dict[str, Prior | None] = {}
        self._matrix: Vectors | None = None

    def guess(self, log: LogView, names: list[str]) -> Mapping[str, Prior]:
        guessed = self._guessed = self._guessed if len(self._guessed) < _REMEMBERED else {}
        if new := [name for name in names if name not in guessed]:
            if self._matrix is None:
                self._matrix = log.action_vectors(self.tried)
            for name, vector in zip(new, log.embed_actions(new), strict=True):
                guessed[name] = prior_by_name(vector, self._matrix, self._priors, log.settings.min_similarity)
        return {name: prior for name in names if (prior := guessed[name])}

    @property
    def nbytes(self) -> int:
        return 0 if self._matrix is None else self._matrix.nbytes
