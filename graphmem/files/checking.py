"""An import's first half, which needs no store: find out what the file is, and check all of it."""

import itertools
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager

from graphmem.engine.runtime.progress import Progress, unwatched
from graphmem.errors import InvalidInputError
from graphmem.files.parsing.columns import LESSON_NAMES, RUN_NAMES, STEP_NAMES, Columns
from graphmem.files.parsing.formats import Row, Rows, find_rows
from graphmem.files.parsing.source import File, Source, open_source
from graphmem.files.readers import backups, chats
from graphmem.files.readers.reader import Options, Reader, UnratedError
from graphmem.files.readers.tables import TableReader
from graphmem.files.staging.area import Staging, Target
from graphmem.files.staging.ledger import scratch_space

_ROWS_PER_REPORT = 200
_ROWS_TO_TELL_BY = 20


@contextmanager
def checked_file(file: File, options: Options, progress: Progress = unwatched) -> Iterator[Staging]:
    with closing(Staging(skip_bad_rows=options.skip_bad_rows)) as staging:
        with scratch_space(), open_source(file, options.encoding) as source:
            _read(source, options, staging, progress)
        yield staging


def _read(source: Source, options: Options, staging: Staging, progress: Progress) -> None:
    rows, reader = _reader_for(source, options, staging)
    staging.encoding = source.encoding
    if source.encoding == "cp1252" and options.encoding is None:
        staging.notes.append(
            "The file was read as Windows-1252. If it is in another encoding, give --encoding."
        )
    for number, (place, content) in enumerate(rows.read()):
        if number % _ROWS_PER_REPORT == 0:
            progress("Checking", source.share)
        try:
            if isinstance(content, InvalidInputError):
                raise content
            reader.take(place, content)
        except UnratedError:
            raise
        except (InvalidInputError, RecursionError) as error:
            if getattr(error, "field", None) in ("file", "encoding"):
                raise
            staging.reject(
                place, error if isinstance(error, InvalidInputError) else "it is nested too deeply."
            )
            reader.skip(content)
    progress("Checking", 1.0)
    staging.require_good_rows()
    reader.finish()
    staging.require_good_rows()
    if not (staging.steps or staging.unrated or staging.is_export):
        cause = f" The first: {staging.bad_rows[0]}" if staging.bad_rows else ""
        raise InvalidInputError(f"The file has no rows that can be used.{cause}", field="file")
    staging.flush()


def _reader_for(
    source: Source, options: Options, staging: Staging
) -> tuple[Rows, Reader | backups.BackupReader]:
    names = LESSON_NAMES if options.kind == "experience" else STEP_NAMES
    maps_chats = "messages" in options.columns
    columns = Columns(RUN_NAMES if maps_chats else names, options.columns)
    rows = find_rows(source, columns)
    with closing(rows.read()) as reading:
        start = [content for _, content in itertools.islice(reading, _ROWS_TO_TELL_BY)]
    objects = [columns.with_nested(content) for content in start if isinstance(content, dict)]
    if objects and backups.is_header(objects[0]):
        if options.columns or options.kind != "steps" or options.reward is not None:
            raise InvalidInputError(
                "An export is restored as it is: leave out --map, --as and --reward.", field="file"
            )
        staging.format, staging.is_export = "graphmem export", True
        return rows, backups.BackupReader(objects[0], options.policy, staging)
    staging.targets[options.target] = Target(kind=options.kind, wants_analysis=options.kind == "steps")
    is_table = not maps_chats and any(not columns.missing(record) for record in objects)
    is_one_run = any(map(chats.is_message, start))
    if is_table or not (maps_chats or is_one_run or any(map(chats.is_run, start))):
        if objects and not is_table:
            raise columns.lack(objects[0], columns.missing(objects[0]))
        staging.format = f"{'lessons' if options.kind == 'experience' else 'steps'} in {rows.format}"
        return rows, TableReader(rows, columns, options, staging)
    if options.kind == "experience":
        raise InvalidInputError("--as experience reads a table, and this file holds chats.", field="kind")
    staging.format = f"chats in {rows.format}"
    runs = _as_one_run(rows) if is_one_run else rows
    return runs, chats.ChatReader(runs, Columns(RUN_NAMES, options.columns), options, staging)


def _as_one_run(messages: Rows) -> Rows:
    def read() -> Generator[Row, None, None]:
        rows = list(messages.read())
        broken = [row for row in rows if isinstance(row.content, InvalidInputError)]
        yield from broken or [Row("the file", [row.content for row in rows])]

    return messages._replace(read=read)
