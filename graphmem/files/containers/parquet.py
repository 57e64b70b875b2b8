"""Reads the rows of a Parquet file, with the values that they would have in JSON."""

import itertools
from collections.abc import Generator
from datetime import date
from decimal import Decimal

import pyarrow
import pyarrow.parquet

from graphmem.errors import InvalidInputError
from graphmem.files.containers.archives import check_unpacked
from graphmem.files.containers.rows import Row
from graphmem.files.containers.source import Source

_ROWS_AT_ONCE = 64
_BUFFER = 2**20


def rows_of(source: Source) -> Generator[Row, None, None]:
    numbers = itertools.count(1)
    with source.bytes() as data:
        try:
            table = pyarrow.parquet.ParquetFile(data, buffer_size=_BUFFER, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_unpacked(sum(group.total_byte_size for group in groups), source.size)
            for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                for record in _in_microseconds(batch).to_pylist():
                    # pandas keeps its index under such a name.
                    own = {name: _as_json(v) for name, v in record.items() if not name.startswith("__index")}
                    yield Row(f"row {next(numbers)}", own)
        except InvalidInputError:
            raise
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise InvalidInputError(
                f"The Parquet file is damaged or cut off: {error}", field="file"
            ) from None


def _in_microseconds(batch: pyarrow.RecordBatch) -> pyarrow.RecordBatch:
    """Cut a batch's timestamps to microseconds, the finest that Python has. pyarrow will not do so itself."""
    for place, field in enumerate(batch.schema):
        if pyarrow.types.is_timestamp(field.type):
            times = batch.column(place).cast(pyarrow.timestamp("us", field.type.tz), safe=False)
            batch = batch.set_column(place, field.name, times)
    return batch


def _as_json(value: object) -> object:
    """Convert a Parquet value to JSON data.

    Keys with no value are left out, because a struct has every key that any of its rows has.
    """
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items() if item is not None}
    if isinstance(value, list) and value and isinstance(value[0], tuple):  # A map's pairs.
        return {str(key): _as_json(item) for key, item in value}
    if isinstance(value, list):
        return list(map(_as_json, value))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float | None) else str(value)
