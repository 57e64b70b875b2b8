"""The vectors of a policy's requests, and of the names of its tools."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.models.index import Changed, Index, Rows
from graphmem.values import arrays
from graphmem.values.arrays import Ints

_ABSENT = -1
_MOST_NAMES = 2000


class RequestIndex(Index):
    """It reads a state's vector when that is first asked for. A state's text never changes."""

    def __init__(self) -> None:
        self._start(None)

    def _start(self, space: str | None) -> None:
        self._space, self._size = space, 0
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._places = np.zeros(0, np.int64)
        self._names: dict[str, Vectors] = {}

    @property
    def nbytes(self) -> int:
        return (self._size + len(self._names)) * self._vectors[:1].nbytes + self._places.nbytes

    def update(self, rows: Rows, changed: Changed) -> None:
        """Do nothing, since `of_states` reads what it lacks."""

    def of_states(
        self, states: Ints, space: str | None, read: Callable[[Ints], Mapping[int, Vectors]]
    ) -> tuple[Vectors, Ints]:
        """A matrix whose rows never change, and the row of each of the states. `space` is the embedder's."""
        if space != self._space:
            self._start(space)
        if (size := int(states.max(initial=0)) + 1) > len(self._places):
            self._places = arrays.padded(self._places, size + size // 8, _ABSENT)
        if len(lacking := arrays.distinct(states[self._places[states] == _ABSENT])):
            found = read(lacking)
            new, end = list(found.values()), self._size + len(found)
            if end > len(self._vectors):
                grown = np.empty((end + end // 4, len(new[0])), np.float32)
                grown[: self._size] = self._vectors[: self._size] if self._size else 0
                self._vectors = grown
            np.stack(new, out=self._vectors[self._size : end])
            self._places[list(found)], self._size = np.arange(self._size, end), end
        return self._vectors[: self._size], self._places[states]

    def of_names(self, names: Sequence[str], embed: Callable[[Sequence[str]], list[Vectors]]) -> Vectors:
        if len(self._names) > _MOST_NAMES:
            self._names = {}
        new = [name for name in names if name not in self._names]
        self._names.update(zip(new, embed(new), strict=True))
        return np.array([self._names[name] for name in names], np.float32)
