"""An import's first half, which needs no store: find out what each file is, and check all of it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from graphmem.errors import InvalidInputError
from graphmem.files.containers.archives import open_zip
from graphmem.files.containers.columns import RATING_NAMES, Columns
from graphmem.files.containers.formats import TEXTS, find_rows, is_folder
from graphmem.files.containers.json_values import Nesting
from graphmem.files.containers.rows import Row, Rows, UnknownKindError
from graphmem.files.containers.source import File, Source, open_source, path_of
from graphmem.files.folders import Files, Found, files_in, members_of
from graphmem.files.readers.kinds import READ, Kinds
from graphmem.files.readers.ratings import RatingReader
from graphmem.files.readers.reader import Options, UnratedError
from graphmem.files.readers.torn_lines import is_event
from graphmem.files.scratch.area import BadRowsError, NoRunsError, Staging
from graphmem.files.scratch.ledger import scratch_space
from graphmem.records.progress import Progress, unwatched

_REPORTS = 1000
_PASSED_OVER_NAMED = 3
_RATINGS_IN_JSON = Nesting(
    wraps=lambda before, key, first: isinstance(first, dict), spreads=lambda *_: False, keyed=lambda *_: False
)


@contextmanager
def checked_files(files: Files | None, options: Options, progress: Progress = unwatched) -> Iterator[Staging]:
    if files in (None, [], ()) and options.rewards is None:
        raise InvalidInputError("Give a file or a folder to import, or --rewards.", field="file")
    with Staging(skip_bad_rows=options.skip_bad_rows) as staging:
        with scratch_space():
            if options.rewards is not None:
                _read_ratings(options.rewards, options, staging)
            if files not in (None, [], ()):
                _Reading(options, staging, progress).read_all(files_in(files))
        yield staging


def _read_ratings(file: File, options: Options, staging: Staging) -> None:
    columns = Columns(RATING_NAMES, {f: c for f, c in options.columns.items() if f in RATING_NAMES})
    staging.prefix, unknown = "--rewards, ", list[UnknownKindError]()
    try:
        with open_source(file, options.encoding, lambda share: None) as source:
            for _, rows in find_rows(source, [columns], _RATINGS_IN_JSON):
                if isinstance(rows, UnknownKindError):
                    unknown.append(rows)
                else:
                    RatingReader(rows, columns, options, staging).take_all(rows.read())
        if unknown and not staging.ratings:
            raise unknown[0]
    except BadRowsError:
        raise
    except InvalidInputError as error:
        cure = "It needs a header, such as id,reward." if isinstance(error, UnknownKindError) else ""
        message = f"--rewards: {error} {getattr(error, 'cure', '')} {cure}"
        raise InvalidInputError(" ".join(message.split()), field="rewards") from None
    staging.bad_rows.require_none()
    if not staging.ratings:
        raise InvalidInputError("--rewards: the file has no ratings.", field="rewards")
    staging.prefix, staging.columns = "", {}


class _Reading:
    def __init__(self, options: Options, staging: Staging, progress: Progress) -> None:
        self._options, self._staging, self._progress = options, staging, progress
        self._kinds, self._is_alone, self._shown = Kinds(options), True, -1
        self._ratings = None if options.rewards is None else path_of(options.rewards)

    def read_all(self, files: list[Found]) -> None:
        staging = self._staging
        self._is_alone = len(files) == 1 and files[0].is_asked_for
        self._read_each(files, 0.0, 1.0)
        self._progress("Checking", 1.0)
        staging.bad_rows.require_none()
        if not (staging.taken or staging.unrated or staging.repeats):
            causes = [f"{name}: {why}" for name, why in staging.passed_over.items()][:_PASSED_OVER_NAMED]
            causes += [f"The first: {message}" for message in staging.bad_rows.messages[:1]]
            causes += [note.format(times) for note, times in staging.tallies.items() if times]
            start = (
                "The file has no rows that can be used." if staging.formats else f"No log was found. {READ}"
            )
            is_sound = staging.formats and not (staging.passed_over or staging.bad_rows.messages)
            raise (NoRunsError if is_sound else InvalidInputError)(" ".join([start, *causes]), field="file")

    def _read_each(self, files: list[Found], start: float, width: float, *, in_zip: bool = False) -> None:
        """Read the files in turn, while the progress goes from `start` to `start + width`."""
        staging, total = self._staging, max(sum(found.size for found in files), 1)
        for found in files:
            own, good_rows, bad_rows = (
                width * found.size / total,
                staging.good_rows,
                len(staging.bad_rows.messages),
            )
            if found.why_not or (not found.is_asked_for and self._is_ratings(found.name)):
                staging.passed_over[found.name] = found.why_not or "It holds the ratings."
                continue
            try:
                self._read(found, start, own, in_zip=in_zip)
            except UnratedError:
                raise
            except InvalidInputError as error:
                if found.is_asked_for or staging.good_rows > good_rows:
                    self._refuse(found, error)
                else:
                    first = staging.bad_rows.messages[bad_rows:][:1]
                    del staging.bad_rows.messages[bad_rows:]
                    staging.passed_over[found.name] = (
                        first[0].removeprefix(f"{found.name}, ") if first else str(error)
                    )
            start += own

    def _refuse(self, found: Found, error: InvalidInputError) -> None:
        if isinstance(error, BadRowsError):
            raise error
        is_unknown = isinstance(error, UnknownKindError)
        message = " ".join(filter(None, [str(error), getattr(error, "cure", ""), READ * is_unknown]))
        if found.is_asked_for and self._is_alone:
            name = f"{found.name}: " if found.name and is_unknown else ""
            raise InvalidInputError(f"{name}{message}", field=error.field) from None
        if is_unknown:
            raise InvalidInputError(f"{found.name}: {message}", field=error.field) from None
        self._staging.bad_rows.add(found.name, message)
        self._staging.bad_rows.require_none()

    def _is_ratings(self, name: str) -> bool:
        return self._ratings is not None and Path(name).resolve() == self._ratings.resolve()

    def _read(self, found: Found, start: float, width: float, *, in_zip: bool) -> None:
        def unpacking(share: float) -> None:
            self._progress("Unpacking" if self._is_alone else "Checking", share if self._is_alone else start)

        with (
            found.opened() as file,
            open_source(file, self._options.encoding, unpacking, found.name) as source,
        ):
            if is_folder(source) and not in_zip:
                self._is_alone = False
                with open_zip(source.path) as archive:
                    self._read_each(members_of(archive, found.name), start, width, in_zip=True)
                return
            unknown, sheets = dict[str, UnknownKindError](), 0
            for sheet, rows in find_rows(source, self._kinds.all, self._kinds.nesting, is_event):
                name = ", ".join(filter(None, [found.name * (not self._is_alone), sheet]))
                try:
                    if isinstance(rows, UnknownKindError):
                        raise rows
                    self._read_rows(source, rows, name, start, width)
                    sheets += 1
                except UnknownKindError as error:
                    unknown[name] = error
                except RecursionError:
                    raise InvalidInputError("The file is nested too deeply.", field="file") from None
            if not sheets:
                raise next(iter(unknown.values()), UnknownKindError("The file is empty."))
            self._staging.passed_over |= {name: str(error) for name, error in unknown.items()}

    def _read_rows(self, source: Source, rows: Rows, name: str, start: float, width: float) -> None:
        def watched() -> Iterator[Row]:
            for row in rows.read():
                if (shown := int((start + width * source.share) * _REPORTS)) != self._shown:
                    self._shown = shown
                    self._progress("Checking", shown / _REPORTS)
                yield row

        staging = self._staging
        staging.file, staging.prefix = staging.file + 1, f"{name}, " * bool(name)
        staging.file_name = source.name
        format, reader, prepared = self._kinds.choose(rows, Path(source.name).stem, staging)
        with closing(reader):
            reader.take_all(prepared(watched()))
            staging.bad_rows.require_none()
            reader.finish()
        staging.formats[format] += 1
        if rows.format.startswith(TEXTS):
            staging.encodings[encoding := rows.encoding or source.encoding] += 1
            if encoding == "cp1252" and self._options.encoding is None:
                staging.note(
                    "The file was read as Windows-1252. If it is in another encoding, give --encoding."
                )
