"""Importing a log: check all of it, against the store too, and then write in atomic batches."""

from graphmem import checks
from graphmem.analysis import runner
from graphmem.episodes import restore, revisions, steps, updates
from graphmem.errors import ConflictError
from graphmem.files.plan import table_runs
from graphmem.files.plan.episodes import Planned
from graphmem.files.plan.planner import Plan
from graphmem.files.readers.reader import Options
from graphmem.files.scratch.area import Staging, Target
from graphmem.files.scratch.ledger import scratch_space
from graphmem.files.scratch.parts import Part
from graphmem.lessons import credit, following
from graphmem.records.progress import Progress
from graphmem.records.reports import Analysis, ImportReport
from graphmem.replica.core import Core
from graphmem.store.documents import Node


def store_checked(
    core: Core | None, staging: Staging, options: Options, *, dry_run: bool, progress: Progress
) -> ImportReport:
    """Plan the import, and write it unless it is a dry run. With no `core`, the store is empty."""
    with Plan(core, staging, options) as plan:
        with scratch_space():
            plan.make(progress)
        report = plan.summary.report()
        if core and not dry_run:
            _write(core, staging, plan, progress)
            for policy in report.policies:
                staging.targets.setdefault(policy, Target(kind="steps"))
        return report


def analyze_imported(core: Core, staging: Staging, progress: Progress) -> dict[str, Analysis]:
    """Analyse the imported policies. An export's are only if they were before, so their advice stays."""
    analyses = {}
    for policy, target in staging.targets.items():
        head = core.store.head(policy)
        if target.wants_analysis and head and head.kind != "experience":
            earlier = runner.stored_analysis(core, policy)
            # An import that was interrupted after its last batch leaves nothing to add, and this to do.
            if earlier is None or head.analyzed != head.revision:
                group_by = target.group_by or (earlier.group_by if earlier else None)
                analyses[policy] = runner.analyze_again(core, policy, group_by, progress)
    return analyses


def _write(core: Core, staging: Staging, plan: Plan, progress: Progress) -> None:
    if work := len(plan.parts) + len(plan.rerated) + len(plan.revisions) + len(plan.chats):
        progress("Storing", 0.0)
    if plan.parts or plan.chats or any(target.settings is not None for target in staging.targets.values()):
        core.embedding.space_for_reading()  # The wrong model must stop it before any setting changes.
    for policy, target in staging.targets.items():
        if target.settings is not None:
            restore.restore_policy(core, policy, target.kind, target.settings, target.additions)
            restore.restore_empty_episodes(core, policy, target.empty_episodes)
            restore.restore_tombstones(core, policy, target.tombstones)
    done = 0
    for parts in plan.parts.batches():
        _add(core, parts, staging.targets[parts[0].policy])
        progress("Storing", (done := done + len(parts)) / work)
    for node in plan.rerated:
        _rerate(core, node)
        progress("Storing", (done := done + 1) / work)
    for planned in plan.revisions:
        _revise(core, planned)
        progress("Storing", (done := done + 1) / work)
    for names in plan.chats.write(core):
        progress("Storing", (done := done + names) / work)
    if any(target.settings is not None for target in staging.targets.values()):
        following.follow_everywhere(core)


def _add(core: Core, parts: list[Part], target: Target) -> None:
    policy, is_linked = parts[0].policy, parts[0].is_linked
    nodes = [node for part in parts for node in part.nodes]
    if started := [str(node.episode) for node in nodes if node.index == 0 and not is_linked]:
        ids = {node.id for node in nodes}
        for episode, tail in core.store.survey(policy, episodes=started).tails.items():
            if tail.id not in ids:
                raise ConflictError(
                    f"Another process began the episode {checks.quoted(episode)} during the import. "
                    "Import again: what is stored already is not doubled."
                )
    origins = [origin for part in parts for origin in part.origins]
    records = {origin.record.id: origin.record for origin in origins if origin.record}
    messages = {node.id: each.messages for node, each in zip(nodes, origins, strict=True) if each.messages}
    steps.record(core, policy, nodes, target.kind or "steps", steps.Imported(records, messages, is_linked))
    if any(node.turn for node in nodes):
        core.in_use.add(policy)
    if edges := [edge for part in parts for edge in part.edges]:
        steps.record_edges(core, policy, edges)


def _rerate(core: Core, node: Node) -> None:
    def attempt() -> None:
        survey = core.store.survey(node.policy, node_ids=[node.id])
        if stored := survey.nodes.get(node.id):
            updates.commit_rewrite(core, survey, [stored], [table_runs.with_rewards_of(stored, node)])

    core.retrying(attempt)


def _revise(core: Core, planned: Planned) -> None:
    record = revisions.revise(core, planned.policy, planned.episode, planned.revised)
    if planned.rating is not None:
        credit.credit_lessons(core, record)
