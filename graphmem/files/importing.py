"""Importing a log: check all of it, against the store too, and then write in atomic batches."""

from graphmem.embedders.scripts import UNREADABLE
from graphmem.engine.analysis import analyzing
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.progress import Progress
from graphmem.engine.runtime.settings import require_kind
from graphmem.engine.write import recording, restoring
from graphmem.files.staging.area import Staging
from graphmem.reports import Analysis, ImportReport


def store_checked(core: Core | None, staging: Staging, *, dry_run: bool, progress: Progress) -> ImportReport:
    """With no `core`, it is a dry run against an empty store."""
    present, refused = _compare(core, staging, progress) if core else (0, set())
    if core and not dry_run:
        _write(core, staging, refused, progress)
    states = (node.state for part in staging.parts for node in part.nodes)
    is_unreadable = core is not None and core.embedding.cannot_read(states)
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
        notes=staging.notes + [UNREADABLE] * is_unreadable,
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
