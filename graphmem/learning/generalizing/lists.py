"""Neighbour lists that mean the same in any process: a state is its place in `ids`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from graphmem.learning.model import Names
from graphmem.learning.nearby import Nearby
from graphmem.values.arrays import Ints
from graphmem.values.graph import END, FIRST_STATE

_COSINE_STEPS = 2**14


@dataclass(frozen=True, kw_only=True)
class Lists:
    ids: Ints
    candidates: Ints
    nearby: Nearby

    @classmethod
    def of(cls, names: Names, states: Ints, candidates: Ints, nearby: Nearby) -> "Lists":
        """Any but `states` drop out. `candidates` are those among which the neighbours were sought."""
        places = np.full(names.state_count, END)
        places[states] = FIRST_STATE + np.arange(len(states))
        ids = np.concatenate([np.zeros(FIRST_STATE, np.int64), names.ids_of(states)])
        listed = places[candidates]
        return cls(ids=ids, candidates=listed[listed != END], nearby=nearby.renumbered(places))

    @classmethod
    def load(cls, arrays: Mapping[str, NDArray[Any]]) -> "Lists":
        similarity = np.divide(arrays["similarity"], _COSINE_STEPS, dtype=np.float32)
        nearby = Nearby(arrays["states"], arrays["near"], similarity)
        return cls(ids=arrays["ids"], candidates=arrays["candidates"], nearby=nearby)

    def dump(self) -> dict[str, NDArray[Any]]:
        similarity = np.rint(self.nearby.similarity * _COSINE_STEPS).astype(np.int16)
        return {
            "ids": self.ids,
            "candidates": self.candidates,
            **self.nearby._asdict(),
            "similarity": similarity,
        }

    def numbers(self, names: Names, size: int) -> Ints:
        """For each place, the state's number if it is below `size`, or END."""
        numbers = names.numbers_of(self.ids)
        numbers[:FIRST_STATE] = END
        return np.where(numbers < size, numbers, END)

    def keeping(self, names: Names, states: Ints) -> "Lists":
        numbers = self.numbers(names, names.state_count)
        kept = numbers[np.isin(numbers, states) & (numbers != END)]
        return Lists.of(names, kept, numbers[self.candidates], self.nearby.renumbered(numbers))
