"""Reads Excel's `.xlsx`. A sheet reads as the CSV that would be saved from it, at full precision."""

import functools
import itertools
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.containers.columns import Columns
from graphmem.files.containers.headers import ROWS_ABOVE, Header, Line, find_header
from graphmem.files.containers.rows import Row, Rows, UnknownKindError
from graphmem.files.containers.source import Source

_MOST_ROWS = 2**20  # Excel's own limit. A damaged sheet may number a row in the billions.


def sheets_of(source: Source, kinds: Sequence[Columns]) -> Iterator[tuple[str, Rows | UnknownKindError]]:
    """Yield the name and rows of each sheet that is not empty, or an error for a sheet of no known kind."""
    with source.bytes() as data:
        with _reading():
            book = openpyxl.load_workbook(data, read_only=True, data_only=True)
        with closing(book):
            for sheet in book.worksheets:
                if not any(any(line.cells) for line in _first_lines(sheet)):
                    continue
                name = f"sheet {checks.quoted(sheet.title)}"
                try:
                    header = find_header(functools.partial(_first_lines, sheet), kinds)
                except UnknownKindError as error:
                    yield name, error
                else:
                    yield name, Rows("Excel", functools.partial(_rows, sheet, header), ",")


def _first_lines(sheet: Any) -> Iterator[Line]:
    return itertools.islice(_lines(sheet), ROWS_ABOVE)


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs declare fewer rows than they write.
    values = sheet.iter_rows(values_only=True)
    for number in range(1, _MOST_ROWS + 2):
        with _reading():
            if (row := next(values, None)) is None:
                return
        yield Line(number, ",", list(map(_as_text, row)))
    raise InvalidInputError("The workbook is damaged: a sheet has too many rows.", field="file")


def _rows(sheet: Any, header: Header) -> Generator[Row, None, None]:
    width = len(header.line.cells)
    for number, _, cells in itertools.islice(_lines(sheet), header.line.number, None):
        if header.has_data(cells):
            yield Row(f"row {number}", header.record(cells + [""] * (width - len(cells))))


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, date):
        return value.isoformat()
    return "" if value is None else unescape(str(value)).strip()


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles and charts.
            yield
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise InvalidInputError(f"The workbook is damaged: {checks.quoted(error)}", field="file") from None
