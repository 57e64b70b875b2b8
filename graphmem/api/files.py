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
    """A file that was read whole and found good, and has not touched a store yet."""

    def __init__(self, staging: Staging, options: Options) -> None:
        self._staging, self._options = staging, options

    def preview(self, memory: AgentMemory | None = None, *, progress: Progress | None = None) -> ImportReport:
        """What `store` would do, to that memory or else to an empty one."""
        core = None if memory is None else core_of(memory)
        return importer.store_checked(
            core, self._staging, self._options, dry_run=True, progress=progress or unwatched
        )

    def store(self, memory: AgentMemory, *, progress: Progress | None = None) -> ImportReport:
        core = core_of(memory)
        return importer.store_checked(
            core, self._staging, self._options, dry_run=False, progress=progress or unwatched
        )

    def analyze(self, memory: AgentMemory, *, progress: Progress | None = None) -> dict[str, Analysis]:
        """After `store`: analyse those of the file's policies that need it, and give the reports by name."""
        core = core_of(memory)
        return importer.analyze_imported(core, self._staging, progress or unwatched)


@contextmanager
def check_file(
    file: Files | None = None, *, progress: Progress | None = None, **options: Any
) -> Iterator[CheckedFile]:
    """`import_file` in stages, of which this first needs no store. It takes the same options for reading."""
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
    """Store logs, traces, tables or an export, from a path, a folder, a binary stream or a list of those.

    `rewards` is a table of ids and ratings, for those runs or, also with no `file`, for stored episodes.
    A file with a bad row stores nothing, unless `skip_bad_rows`. A second import changes only what is new.
    `columns` names the column of any field, as `{"state": "Situation"}`. `reward` is for what has none.
    `decimal_comma` and `day_first` settle what the file leaves ambiguous. `progress` gets a stage's name, and
    the share of it that is done.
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
    """Write every policy, or one, to a path or a binary stream. A failure leaves an earlier file as it was.

    The format is the path's ending, after which `.gz` compresses; for a stream it is JSON Lines, which
    `import_file` restores without loss. GraphML holds one policy: the only one, or else `default`.
    """
    core = core_of(memory)
    return exporter.write_export(core, file, policy, format, progress or unwatched)


def core_of(memory: object) -> Core:
    if not isinstance(memory, AgentMemory):
        raise checks.invalid("memory", "an AgentMemory, since files go in and out beside the store", memory)
    return memory._core
