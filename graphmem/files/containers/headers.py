"""Finds a table's header, and names the cells below it."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.containers import spreadsheet
from graphmem.files.containers.columns import AS_STEP, RATING_NAMES, Columns, folded
from graphmem.files.containers.rows import UnknownKindError

ROWS_ABOVE = 1000


class Line(NamedTuple):
    """One row of a table, split into cells at `delimiter`."""

    number: int
    delimiter: str
    cells: list[str]


class Header:
    """A table's header row, which turns the rows below it into records."""

    def __init__(self, line: Line, columns: Columns) -> None:
        self.line = line
        self._names = [name or f"column {number}" for number, name in enumerate(line.cells, 1)]
        for name, times in Counter(self._names).items():
            if times > 1:
                raise InvalidInputError(
                    f"row {line.number}: two columns are named {checks.quoted(name)}. Rename one.",
                    field="columns",
                )
        fields = columns.layout(tuple(self._names)).fields
        # People leave off empty cells at the end, but a row that stops before its reward was cut off.
        needed = [fields[field] for field in (*AS_STEP, *AS_STEP.values()) if field in fields]
        self._fewest_cells = max((self._names.index(name) + 1 for name in needed), default=0)
        self._is_own = spreadsheet.is_own(line.cells)

    def has_data(self, cells: list[str]) -> bool:
        """Whether a row is neither empty nor a repeat of the header, as files that were joined have."""
        return any(cells) and [cells[0].lstrip("\ufeff"), *cells[1:]] != self.line.cells

    def record(self, cells: list[str]) -> dict[str, str] | InvalidInputError:
        width, delimiter = len(self._names), self.line.delimiter
        if any(cells[width:]) or len(cells) < self._fewest_cells:
            cure = f" Put a value that holds {delimiter!r} in double quotes." * (len(cells) > width)
            return InvalidInputError(
                f"the header has {width} cells, and this row has {len(cells)}: "
                f"{checks.quoted(delimiter.join(cells))}.{cure}"
            )
        record = dict(itertools.zip_longest(self._names, cells[:width], fillvalue=""))
        return spreadsheet.read_back(record) if self._is_own else record


def find_header(lines: Callable[[], Iterable[Line]], kinds: Sequence[Columns]) -> Header:
    """Find the first row that has the required columns of a kind of table, trying `kinds` in order."""
    for columns in kinds:
        for line in lines():
            if not columns.missing(line.cells):
                return Header(line, columns)
    likeliest = max(
        (line.cells for line in lines()),
        key=lambda cells: (max(each.fields_found(cells) for each in kinds), sum(map(bool, cells))),
        default=[],
    )
    raise no_known_table(likeliest, kinds)


def no_known_table(header: Sequence[str], kinds: Sequence[Columns]) -> UnknownKindError:
    columns = max(kinds, key=lambda each: each.fields_found(header))
    missing = columns.missing(header)
    is_prose = sum(map(bool, header)) < 2 or any(len(cell.split()) > 6 for cell in header)
    if not columns.fields_found(header):
        if is_prose:
            return UnknownKindError("It looks like plain text.", field="columns")
        others = [name for name in header if not folded(name).endswith(("id", "episode"))]
        if len(header) > len(others) == 1 and not Columns(RATING_NAMES, {}).missing(others):
            return UnknownKindError("It looks like ratings, which --rewards takes.", field="columns")
    return UnknownKindError(columns.absence(header, missing), columns.cure(missing), "columns")
