"""How like the asker's situation each stored turn's is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmem.values.arrays import Floats, Ints

# It gives a value for one row, or for each of some rows.
ByRow = Callable[[Any], Any]


class Searched(NamedTuple):
    """The rows that a question is compared with: some `older` ones, and all from `start` up to `stop`."""

    older: Ints
    start: int
    stop: int

    def of(self, column: NDArray[Any]) -> NDArray[Any]:
        """A column's values at these rows."""
        latest = column[self.start : self.stop]
        return np.concatenate([column[self.older], latest]) if len(self.older) else latest

    def rows(self, places: Ints) -> Ints:
        """The rows at those places among these."""
        rows = places + (self.start - len(self.older))
        is_older = places < len(self.older)
        rows[is_older] = self.older[places[is_older]]
        return rows


class Likeness(NamedTuple):
    """How like the asker's each row's situation is, from 0 to 1.

    `total` is in all, `user` of the user's message, and `seen` of the latest thing seen, or its errors.
    `totals` has the total of each of the rows that were `searched`.

    `last` says which turns came after the same action and status, and `failed` which after any error. A turn
    `reverses` the asker's message or result if its own denies what that says, or the other way round. Its
    total is then below 0.
    """

    searched: Searched
    totals: Floats
    total: ByRow
    user: ByRow
    seen: ByRow
    last: ByRow
    failed: ByRow
    reverses_message: ByRow
    reverses_result: ByRow
