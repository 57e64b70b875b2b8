"""Importing a log: check all of it, against the store too, and then write in atomic batches."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from graphmem import checks
from graphmem.api.memory import AgentMemory, core_of
from graphmem.engine.analysis import analyzing
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.progress import Progress, unwatched
from graphmem.engine.runtime.settings import require_kind
from graphmem.engine.write import recording, restoring
from graphmem.files.checking import checked_file
from graphmem.files.parsing.source import File
from graphmem.files.readers.reader import Options
from graphmem.files.staging.area import Staging
from graphmem.reports import Analysis


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReport:
    """What a file held, and what became of it.

    `columns` gives each column's use. `steps` (or lessons), `episodes`, `states` and `total_reward` are the
    file's; of its steps, `added` were new and `already_present` were not. `bad_rows` has a message for each
    row that was skipped, and `unrated` counts those left out for having no reward.
    """

    format: str
    encoding: str
    policies: list[str]
    columns: dict[str, str]
    steps: int
    episodes: int
    states: int
    total_reward: float
    added: int
    already_present: int
    unrated: int
    bad_rows: list[str]
    notes: list[str]


def import_file(
    memory: AgentMemory,
    file: File,
    *,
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
    """Store a table of steps or lessons, a file of chats or an export, from a path or a binary stream.

    A file with a bad row stores nothing, unless `skip_bad_rows`. A second import adds only what is missing.
    `columns` names the column of any field, as `{"state": "Situation"}`. `reward` is for what has none.
    `decimal_comma` and `day_first` settle what the file leaves ambiguous. `progress` gets a stage's name, and
    the share of it that is done.
    """
    core = core_of(checks.instance("memory", memory, AgentMemory))
    analyze, dry_run = checks.flag("analyze", analyze), checks.flag("dry_run", dry_run)
    options = Options(
        policy=policy,
        kind=kind,
        columns={} if columns is None else columns,
        encoding=encoding,
        reward=reward,
        skip_unrated=skip_unrated,
        skip_bad_rows=skip_bad_rows,
        decimal_comma=decimal_comma,
        day_first=day_first,
    )
    progress = progress or unwatched
    with checked_file(file, options, progress) as staging:
        report = store_checked(core, staging, dry_run=dry_run, progress=progress)
        if analyze and not dry_run:
            analyze_imported(core, staging, progress)
        return report


def store_checked(core: Core | None, staging: Staging, *, dry_run: bool, progress: Progress) -> ImportReport:
    """With no `core`, it is a dry run against an empty store."""
    present, refused = _compare(core, staging, progress) if core else (0, set())
    if core and not dry_run:
        _write(core, staging, refused, progress)
    return ImportReport(
        format=staging.format,
        encoding=staging.encoding,
        policies=list(staging.targets),
        columns=staging.columns,
        steps=staging.steps,
        episodes=staging.ledger.sizes["episodes"],
        states=staging.ledger.sizes["states"],
        total_reward=staging.total_reward,
        added=staging.steps - staging.repeats - present - len(refused),
        already_present=staging.repeats + present,
        unrated=staging.unrated,
        bad_rows=staging.bad_rows,
        notes=staging.notes,
    )


def analyze_imported(core: Core, staging: Staging, progress: Progress) -> dict[str, Analysis]:
    """An export's policies are analysed only if they were before, so that their advice stays the same."""
    analyses = {}
    for policy, target in staging.targets.items():
        head = core.store.head(policy)
        if target.wants_analysis and head and head.kind != "experience":
            earlier = analyzing.stored_analysis(core, policy)
            # An import that was interrupted after its last batch leaves nothing to add, and this to do.
            if earlier is None or head.analyzed != head.revision:
                group_by = target.group_by or (earlier.group_by if earlier else None)
                analyses[policy] = analyzing.analyze_again(core, policy, group_by, progress)
    return analyses


def _compare(core: Core, staging: Staging, progress: Progress) -> tuple[int, set[str]]:
    """How many of the nodes are stored, and the ids of those that contradict the store."""
    for policy, target in staging.targets.items():
        if target.kind:
            require_kind(core.store.head(policy), target.kind)
    present, refused = 0, set()
    for done, part in enumerate(staging.parts, 1):
        stored, conflicts = restoring.compare(core, part.policy, part.nodes)
        present += stored
        for node, place in zip(part.nodes, part.places, strict=True):
            if node.id in conflicts:
                refused.add(node.id)
                staging.reject(place, f"{conflicts[node.id]} {staging.cure_for_ids}".strip())
        progress("Comparing", done / len(staging.parts))
    staging.require_good_rows()
    return present, refused


def _write(core: Core, staging: Staging, refused: set[str], progress: Progress) -> None:
    if staging.steps:
        progress("Storing", 0.0)
        core.embedding.space_for_reading()  # The wrong model must stop it before any setting changes.
    for policy, target in staging.targets.items():
        if target.settings is not None:
            restoring.restore_policy(core, policy, target.kind, target.settings)
    done = 0
    for parts in staging.batches():
        policy = parts[0].policy
        nodes = [node for part in parts for node in part.nodes if node.id not in refused]
        edges = [e for part in parts for e in part.edges if refused.isdisjoint((e.source, e.target))]
        recording.record(
            core, policy, nodes, staging.targets[policy].kind or "steps", link=not staging.is_export
        )
        if edges:
            recording.record_edges(core, policy, edges)
        done += len(parts)
        progress("Storing", done / len(staging.parts))
