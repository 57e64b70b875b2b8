"""Reads the rows of CSV and TSV files."""

import csv
import itertools
from collections.abc import Generator, Iterator, Sequence

from graphmem.errors import InvalidInputError
from graphmem.files.containers.columns import Columns
from graphmem.files.containers.headers import ROWS_ABOVE, Header, Line, find_header
from graphmem.files.containers.rows import Row, Rows
from graphmem.files.containers.source import Source

_DELIMITERS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV"}
_LONGEST_HEADER = 2**20
_LONGEST_CELL = 2**26


def table_of(source: Source, kinds: Sequence[Columns]) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    header = find_header(lambda: _first_lines(source), kinds)
    delimiter = header.line.delimiter
    return Rows(_DELIMITERS[delimiter], lambda: _rows(source, header), delimiter)


def _first_lines(source: Source) -> Iterator[Line]:
    with source.text() as text:
        for number, line in enumerate(itertools.islice(text, ROWS_ABOVE), 1):
            for delimiter in _DELIMITERS:
                split = csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True)
                yield Line(number, delimiter, [cell.strip() for cell in next(split, [])])


def _rows(source: Source, header: Header) -> Generator[Row, None, None]:
    above = header.line.number
    with source.text() as text:
        lines = itertools.islice(text, above, None)
        reader = csv.reader(lines, delimiter=header.line.delimiter, skipinitialspace=True, strict=True)
        for number in itertools.count(above + 1):
            line = above + 1 + reader.line_num
            place = f"row {number}" if line == number else f"row {number} (line {line})"
            try:
                cells = [cell.strip() for cell in next(reader)]
            except StopIteration:
                return
            except csv.Error as error:
                lines_read = f"from line {line} to line {above + reader.line_num}"
                yield Row(place, InvalidInputError(f"its quotes do not pair up, {lines_read} ({error})."))
                continue
            if header.has_data(cells):
                yield Row(place, header.record(cells))
