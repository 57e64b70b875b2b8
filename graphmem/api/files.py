"""Files in and out."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from graphmem import checks
from graphmem.api.memory import AgentMemory
from graphmem.files import exporter, importer
from graphmem.files.containers.source import File
from graphmem.files.folders import Files
from graphmem.files.precheck import checked_files
from graphmem.files.readers.reader import Options
from graphmem.files.scratch.area import Staging
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import Analysis, ExportReport, ImportReport
from graphmem.replica.core import Core


class CheckedFile:
    """A file that `check_file` has read and found valid, and that has not been stored yet."""

    def __init__(self, staging: Staging, options: Options) -> None:
        self._staging, self._options = staging, options

    def preview(self, memory: AgentMemory | None = None, *, progress: Progress | None = None) -> ImportReport:
        """Report what `store` would do to that memory, or to an empty store. This writes nothing."""
        core = None if memory is None else core_of(memory)
        return importer.store_checked(
            core, self._staging, self._options, dry_run=True, progress=progress or unwatched
        )

    def store(self, memory: AgentMemory, *, progress: Progress | None = None) -> ImportReport:
        """Write the file's content to the memory's store, and report what was added."""
        core = core_of(memory)
        return importer.store_checked(
            core, self._staging, self._options, dry_run=False, progress=progress or unwatched
        )

    def analyze(self, memory: AgentMemory, *, progress: Progress | None = None) -> dict[str, Analysis]:
        """After `store`, analyse each of the file's policies that needs it. Gives the analyses by policy."""
        core = core_of(memory)
        return importer.analyze_imported(core, self._staging, progress or unwatched)


@contextmanager
def check_file(
    file: Files | None = None, *, progress: Progress | None = None, **options: Any
) -> Iterator[CheckedFile]:
    """Read and check a file without opening a store. This is the first stage of `import_file`.

    Use it in a `with` block, which gives a `CheckedFile`.

    Args:
        file: A path, a folder, a binary stream, or a list of those.
        progress: A function that gets a stage's name and the share of it that is done.
        **options: The arguments of `import_file` that say how to read the file.

    Raises:
        InvalidInputError: The file cannot be understood, or has a bad row.
        NotFoundError: The file does not exist.
    """
    given = Options(**options)
    with checked_files(file, given, progress or unwatched) as staging:
        yield CheckedFile(staging, given)


def import_file(
    memory: AgentMemory,
    file: Files | None = None,
    *,
    rewards: File | None = None,
    policy: str | None = None,
    kind: Literal["steps", "experience"] = "steps",
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    reward: float | None = None,
    skip_unrated: bool = False,
    skip_bad_rows: bool = False,
    decimal_comma: bool | None = None,
    day_first: bool | None = None,
    analyze: bool = True,
    dry_run: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> ImportReport:
    """Store agents' logs, traces, tables or an export. A second import adds only what is new.

    Args:
        memory: A local memory to write to.
        file: A path, a folder, a binary stream, or a list of those.
        rewards: A table of episode ids and ratings, for the runs in `file` or for stored episodes.
        policy: The policy to write to. By default it is the one that the file names, or else "default".
        kind: "experience" reads the rows as lessons, and not as steps.
        columns: The column that holds each field, such as `{"state": "Where"}`. Usual names need no entry.
        encoding: The file's text encoding. By default it is detected.
        reward: The reward for whatever has none in the file.
        skip_unrated: Leave out whatever has no reward.
        skip_bad_rows: Leave out bad rows. By default, a file with a bad row stores nothing.
        decimal_comma: Whether a comma in a number is a decimal point, where the file leaves that open.
        day_first: Whether a date starts with the day, where the file leaves that open.
        analyze: Whether to analyse the policies that need it afterwards.
        dry_run: Report what would be stored, and store nothing.
        progress: A function that gets a stage's name and the share of it that is done.

    Raises:
        InvalidInputError: The file cannot be understood, or has a bad row.
        NotFoundError: The file does not exist.

    Examples:
        >>> from io import BytesIO
        >>> from graphmem import AgentMemory, MemoryConfig, import_file
        >>> table = BytesIO(b"Where,action,reward\\nThe disk is full,delete old logs,0.8")
        >>> with AgentMemory(MemoryConfig(path=":memory:")) as mem:
        ...     import_file(mem, table, columns={"state": "Where"}).added
        1
    """
    core_of(memory)
    analyze, dry_run = checks.flag("analyze", analyze), checks.flag("dry_run", dry_run)
    with check_file(
        file,
        rewards=rewards,
        policy=policy,
        kind=kind,
        columns={} if columns is None else columns,
        encoding=encoding,
        reward=reward,
        skip_unrated=skip_unrated,
        skip_bad_rows=skip_bad_rows,
        decimal_comma=decimal_comma,
        day_first=day_first,
        progress=progress,
    ) as checked:
        if dry_run:
            return checked.preview(memory, progress=progress)
        report = checked.store(memory, progress=progress)
        if analyze:
            checked.analyze(memory, progress=progress)
        return report


def export_file(
    memory: AgentMemory,
    file: File,
    *,
    policy: str | None = None,
    format: Literal["jsonl", "csv", "graphml"] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> ExportReport:
    """Write a store's content to a file. If the export fails, an earlier file at that path is kept.

    Args:
        memory: A local memory to read from.
        file: A path or a binary stream. A path that ends in `.gz` is compressed.
        policy: The one policy to write. By default all are written. GraphML holds one policy, which by
            default is the only one, or else "default".
        format: By default, the format that the path's ending names, or JSON Lines for a stream. `import_file`
            restores JSON Lines without loss.
        progress: A function that gets a stage's name and the share of it that is done.

    Raises:
        NotFoundError: The store has no such policy.
    """
    core = core_of(memory)
    return exporter.write_export(core, file, policy, format, progress or unwatched)


def core_of(memory: object) -> Core:
    if not isinstance(memory, AgentMemory):
        raise checks.invalid("memory", "an AgentMemory, since files go in and out beside the store", memory)
    return memory._core
