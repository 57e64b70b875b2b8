"""What a format's reader is."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from graphmem.errors import InvalidInputError
from graphmem.files.containers.rows import Row

Record = dict[str, Any]

# A run that has this item is one call of a model.
SNAPSHOT = "graphmem:snapshot"


class Format(NamedTuple):
    """A file is of this format if it `holds` one of its first rows. `read` also gets the file's bare name."""

    name: str
    holds: Callable[[Record], bool]
    read: Callable[[Iterable[Row], str], Iterator[Row]]


def by_record(
    name: str, holds: Callable[[Record], bool], runs: Callable[[Record, str], Iterable[Record]]
) -> Format:
    """For a format whose rows each stand alone. A row that is not its own may still be a plain run."""

    def read(rows: Iterable[Row], file: str) -> Iterator[Row]:
        for place, content in rows:
            try:
                found: list[Any] = (
                    list(runs(content, file)) if isinstance(content, dict) and holds(content) else [content]
                )
            except InvalidInputError as error:
                found = [error]
            except RecursionError:
                found = [InvalidInputError("it is nested too deeply.")]
            yield from (Row(place, run) for run in found)

    return Format(name, holds, read)


def at(value: object, *path: str) -> Any:
    """What lies under those keys, if anything."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects_in(value: object) -> list[Record]:
    """To tell a format by. It passes over what is no object, so it is not for reading."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def blocks_in(messages: object) -> Iterator[Record]:
    return (block for message in objects_in(messages) for block in objects_in(message.get("content")))


def known(**fields: Any) -> Record:
    return {name: value for name, value in fields.items() if value is not None}
