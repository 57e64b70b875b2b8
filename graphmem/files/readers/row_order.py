"""Puts an episode's rows in order, by their step numbers or times."""

import contextlib
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

from graphmem.errors import InvalidInputError
from graphmem.files.containers import cells
from graphmem.files.containers.columns import ORDER_NAMES, Columns
from graphmem.files.readers.reader import Reader
from graphmem.store.nodes import to_microseconds

T = TypeVar("T")

REORDERED = "Episodes whose rows were put in the order of their times or step numbers: {:,}."


class Position(NamedTuple):
    step: int | None
    time: int | None
    is_end: bool = False


class Positions:
    """Reads a row's position from its `step` and `time` columns.

    These are only hints: a step that is no whole number, or a time that is no date, is ignored.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        chosen = {field: column for field, column in reader.options.columns.items() if field in ORDER_NAMES}
        self._columns = Columns(ORDER_NAMES, chosen)

    def of(self, record: dict[str, Any], moment: datetime | None, *, is_end: bool = False) -> Position:
        fields: dict[str, str] = {}
        with contextlib.suppress(InvalidInputError):
            fields = self._columns.layout(tuple(record)).fields
            if moment is None and (column := fields.get("time")):
                moment = self._reader.spellings(column).moment(record[column])
        step = cells.whole_number(record[fields["step"]]) if "step" in fields else None
        return Position(step, None if moment is None else to_microseconds(moment), is_end)


def in_order(
    rows: Sequence[T], position: Callable[[T], Position], *, steps_may_repeat: bool = False
) -> list[T]:
    """Sort rows by their step numbers, or else by their times. With neither, keep their order.

    Step numbers that repeat mostly mean that the count began again, so they are ignored unless
    `steps_may_repeat` is set.
    """
    steps, times = [position(row).step for row in rows], [position(row).time for row in rows]
    has_steps, has_times = None not in steps, None not in times
    if has_steps and len(set(steps)) == len(rows):
        return sorted(rows, key=lambda row: position(row).step or 0)
    has_steps = has_steps and steps_may_repeat
    if not (has_times or has_steps):
        return list(rows)
    ends = sum(position(row).is_end for row in rows)

    def key(row: T) -> tuple[int, int, bool]:
        step, time, is_end = position(row)
        return (time or 0) * has_times, (step or 0) * has_steps, is_end and ends == 1

    # Where the last comes first, so it does among rows of one time.
    is_backwards = list(map(key, rows)) == sorted(map(key, rows), reverse=True) and key(rows[0]) > key(
        rows[-1]
    )
    return sorted(reversed(rows) if is_backwards else rows, key=key)
