"""From text to rows: delimited tables, JSON and JSON Lines."""

import contextlib
import csv
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TextIO

import ijson

from graphmem import checks
from graphmem.errors import InvalidInputError
from graphmem.files.parsing import spreadsheet
from graphmem.files.parsing.columns import AS_STEP, Columns
from graphmem.files.parsing.source import Source

_DELIMITERS = {",": "CSV", ";": "CSV with semicolons", "\t": "TSV"}
_LINES_ABOVE_HEADER = 1000
_PEEK = 2**20
_LONGEST_CELL = 2**26
_WRAPPERS = ("steps", "transitions", "rows", "records", "data", "items", "results", "runs", "trajectories")
_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DEEPEST = 2 * checks.MAX_CONTEXT_DEPTH

# The C backend crashes the process on an integer of thousands of digits, and turns a lone surrogate into "?".
_ijson = ijson.get_backend("python")


class Row(NamedTuple):
    """`place` is for messages. `content` is the error itself if the row could not be read."""

    place: str
    content: Any


class Rows(NamedTuple):
    """`read` starts from the top each time. A table has a `delimiter`, and its cells are all texts."""

    format: str
    read: Callable[[], Generator[Row, None, None]]
    delimiter: str | None = None


def find_rows(source: Source, columns: Columns) -> Rows:
    with source.text() as text:
        start = text.read(_PEEK).lstrip()
    if not start:
        raise InvalidInputError("The file is empty.", field="file")
    line, _, rest = start.partition("\n")
    if not re.match(r'\{\s*["}]|\[\s*([\[\]{]|$)', start) and not source.suffix.endswith(("json", "jsonl")):
        return _table(source, columns)
    line, has_more = line.rstrip(), bool(rest.strip())
    is_named_lines = source.suffix in (".jsonl", ".ndjson")
    if (has_more and len(line) > 1 and line[0] + line[-1] in ("{}", "[]")) or (
        is_named_lines and line != "{" and line[0] != "["
    ):
        return Rows("JSON Lines", lambda: _json_lines(source))
    prefix = "item" if start[0] == "[" else _wrapped_list(start, columns)
    return Rows("JSON", lambda: _json_values(source, prefix))


def _table(source: Source, columns: Columns) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    likeliest: list[str] = []
    with source.text() as text:
        for above, line in enumerate(itertools.islice(text, _LINES_ABOVE_HEADER)):
            for delimiter, name in _DELIMITERS.items():
                cells = next(csv.reader([line[:_PEEK]], delimiter=delimiter, skipinitialspace=True), [])
                header = [cell.strip() for cell in cells]
                if not columns.missing(header):
                    return Rows(name, _Table(source, columns, above, delimiter, header).rows, delimiter)
                if _likeness(header, columns) > _likeness(likeliest, columns):
                    likeliest = header
    if any("\0" in cell for cell in likeliest):
        raise InvalidInputError("The file is not text. If it is a workbook, save it as CSV.", field="file")
    raise columns.lack(likeliest, columns.missing(likeliest))


def _likeness(header: list[str], columns: Columns) -> tuple[int, int]:
    return -len(columns.missing(header)), sum(map(bool, header))


class _Table:
    def __init__(
        self, source: Source, columns: Columns, above: int, delimiter: str, header: list[str]
    ) -> None:
        self._source, self._above, self._delimiter, self._header = source, above, delimiter, header
        self._names = [name or f"column {number}" for number, name in enumerate(header, 1)]
        for name, times in Counter(self._names).items():
            if times > 1:
                raise InvalidInputError(
                    f"row {above + 1}: two columns are named {checks.quoted(name)}. Rename one.",
                    field="columns",
                )
        fields = columns.layout(tuple(self._names)).fields
        # People leave off empty cells at the end, but a row that stops before its reward was cut off.
        needed = [fields[field] for field in (*AS_STEP, *AS_STEP.values()) if field in fields]
        self._fewest_cells = max((self._names.index(name) + 1 for name in needed), default=0)

    def rows(self) -> Generator[Row, None, None]:
        with self._source.text() as text:
            lines = itertools.islice(text, self._above + 1, None)
            reader = csv.reader(lines, delimiter=self._delimiter, skipinitialspace=True, strict=True)
            for number in itertools.count(self._above + 2):
                line = self._above + 2 + reader.line_num
                place = f"row {number}" if line == number else f"row {number} (line {line})"
                try:
                    cells = [cell.strip() for cell in next(reader)]
                except StopIteration:
                    return
                except csv.Error as error:
                    last = self._above + 1 + reader.line_num
                    cause = f"its quotes do not pair up, from line {line} to line {last} ({error})."
                    yield Row(place, InvalidInputError(cause))
                    continue
                # Files that were joined repeat their header.
                if any(cells) and [cells[0].lstrip("\ufeff"), *cells[1:]] != self._header:
                    yield Row(place, self._record(cells))

    def _record(self, cells: list[str]) -> dict[str, str] | InvalidInputError:
        width = len(self._names)
        if any(cells[width:]) or len(cells) < self._fewest_cells:
            cure = f" Put a value that holds {self._delimiter!r} in double quotes." * (len(cells) > width)
            return InvalidInputError(
                f"the header has {width} cells, and this row has {len(cells)}: "
                f"{checks.quoted(self._delimiter.join(cells))}.{cure}"
            )
        record = dict(itertools.zip_longest(self._names, cells[:width], fillvalue=""))
        return spreadsheet.read_back(record) if self._header == spreadsheet.HEADER else record


def _json_lines(source: Source) -> Generator[Row, None, None]:
    with source.text() as text:
        for number, line in enumerate(text, 1):
            if line := line.lstrip("\ufeff").strip():
                try:
                    content = json.loads(line)
                except (ValueError, RecursionError) as error:
                    cause = (
                        f"{error.msg}, at character {error.colno}"
                        if isinstance(error, json.JSONDecodeError)
                        else error
                    )
                    content = InvalidInputError(f"{checks.quoted(line)} is not JSON ({cause}).")
                yield Row(f"row {number}", content)


class _Utf8:
    """ijson reads nothing else."""

    def __init__(self, text: TextIO) -> None:
        self._text = text

    def read(self, size: int) -> bytes:
        return self._text.read(size).encode()


def _events(text: TextIO, *, multiple_values: bool) -> Iterator[tuple[str, str, Any]]:
    def shallow() -> Iterator[tuple[str, Any]]:
        """ijson spells out each event's path, which takes quadratic time in the depth."""
        depth = 0
        for event, value in _ijson.basic_parse(_Utf8(text), multiple_values=multiple_values, use_float=True):
            depth += _NESTING.get(event, 0)
            if depth > _DEEPEST:
                raise ijson.JSONError(f"it nests more than {_DEEPEST} levels deep")
            yield event, value

    yield from _ijson.parse(shallow())


def _wrapped_list(start: str, columns: Columns) -> str:
    """The prefix of the rows in `{"steps": [...]}`, or none if the object is a row itself."""
    keys = []
    with contextlib.suppress(ijson.JSONError, ValueError):  # Reading the rows will name the place.
        for prefix, event, value in _events(io.StringIO(start), multiple_values=False):
            if (prefix, event) == ("", "map_key"):
                keys.append(value)
            elif event == "start_map" and prefix.removesuffix(".item") in _WRAPPERS and "." in prefix:
                return prefix if columns.missing(keys) and "messages" not in keys else ""
    return ""


def _json_values(source: Source, prefix: str) -> Generator[Row, None, None]:
    number = 0
    with source.text() as text:
        # Several wrappers would be several episodes, and must not run together.
        values = _ijson.items(_events(text, multiple_values="." not in prefix), prefix)
        try:
            for number, value in enumerate(values, 1):
                yield Row(f"row {number}", value)
        except UnicodeError:
            raise
        except (ijson.JSONError, ValueError) as error:
            cause = re.sub(r" at (\d+)$", r" at character \1", str(error))[:200]
            hint = " JSON has no NaN or Infinity: write null." * bool(re.search("symbol '-?[NI]", cause))
            raise InvalidInputError(
                f"The JSON is broken or cut off, at or after row {max(number, 1)}: {cause}.{hint}",
                field="file",
            ) from None
