"""Running rule 7's analysis, storing it, and saying when it is old."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from graphmem.embedders.protocol import Vectors
from graphmem.engine.analysis import holdout
from graphmem.engine.analysis.findings import findings
from graphmem.engine.analysis.neighbour_lists import geometry_of, neighbour_lists
from graphmem.engine.runtime.core import Core
from graphmem.engine.runtime.progress import Progress, unwatched
from graphmem.engine.runtime.settings import require_kind, settings_of
from graphmem.engine.runtime.table import NO_EPISODE, Table
from graphmem.errors import InvalidInputError, NotFoundError
from graphmem.identity import action_id
from graphmem.learning import archive, scoring
from graphmem.learning.archive import Header, Lists, Stored
from graphmem.learning.generalizing.action_names import ActionNames
from graphmem.learning.generalizing.fitting import fit, is_large_enough
from graphmem.learning.generalizing.generalizer import priors
from graphmem.learning.generalizing.verdicts import Verdicts
from graphmem.learning.nearby import Nearby
from graphmem.learning.steps import Steps
from graphmem.reports import Analysis
from graphmem.store.documents import Batch, Head, VectorKey
from graphmem.store.protocol import space_changed
from graphmem.values import arrays
from graphmem.values.arrays import Ints

OUTDATED_AFTER = 0.25

# A header is a small part of what the store gives, so each memory keeps the last of each policy.
_headers = WeakKeyDictionary[Core, dict[str, tuple[tuple[str, int], Header | None]]]()


def analyze(core: Core, policy: str, group_by: str | None = None, progress: Progress = unwatched) -> Analysis:
    """Its one write comes last, so an interruption leaves the previous analysis in force."""
    progress("Reading the log", 0)
    space = core.store.space()
    with core.view(policy) as view:
        require_kind(view.head, "steps")
        head, table = view.head, view.table
        steps = Steps.of(table, view.settings, before=head.written if head else 0)
        nodes = int(table.rows["live"].sum())
    last = head and _header(core, head)
    if head and last and last.report.group_by == group_by and last.revision + 1 == head.revision:
        return _report(core, head, last)  # Nothing was written since, but that analysis itself.
    groups, values = holdout.groups_of(core, policy, steps, group_by), steps.values()
    embedding, finding = partial(progress, "Embedding"), partial(progress, "Finding neighbours")
    geometry, vectors = geometry_of(core, policy, table, values, steps.settings, embedding)

    plain_lists = cache(lambda: neighbour_lists(core, policy, table, values, geometry, finding))
    verdicts, lens, candidates, nearby = None, None, geometry.states[:0], Nearby.empty(geometry.states[:0])
    if is_large_enough(values):
        finding(0)
        candidates = geometry.acted_in(values)
        stitched, verdicts, nearby, lens = fit(values, geometry, plain_lists)
        if not (verdicts.habitual or verdicts.pooled):
            found = priors(stitched, table.actions.items)
            vectors |= ActionNames(core, policy, found, geometry.min_similarity).unstored()

    progress("Trying held-out episodes", 0)
    held_out = holdout.Trial(
        core=core,
        policy=policy,
        table=table,
        steps=steps,
        groups=groups,
        geometry=geometry,
        lists=plain_lists,
    ).run(partial(progress, "Trying held-out episodes"))
    report = _figures(steps, verdicts, held_out, group_by)
    if head is None:
        return replace(report, findings=findings(report, was_judged=False))
    header = Header(
        report=report,
        nodes=nodes,
        written=head.written,
        removals=head.removals,
        settings=_value_settings(head),
        verdicts=verdicts,
        revision=head.revision,
    )
    progress("Storing", 0)
    stored = Stored(header, Lists.of(table, geometry.states, candidates, nearby), lens)
    latest = core.retrying(lambda: _commit(core, head, space.id if space else None, stored, vectors))
    progress("Storing", 1)
    return _report(core, latest, header)


def analyze_again(core: Core, policy: str, group_by: str | None, progress: Progress) -> Analysis:
    """With an earlier analysis's `group_by`, unless the steps that had that item were deleted since."""
    try:
        return analyze(core, policy, group_by, progress)
    except InvalidInputError as error:
        if error.field != "group_by":
            raise
    return analyze(core, policy, None, progress)


def stored_analysis(core: Core, policy: str) -> Analysis | None:
    head = core.store.head(policy)
    header = head and _header(core, head)
    return _report(core, head, header) if head and header else None


def is_due(core: Core, policy: str) -> bool:
    """Whether it holds steps, and its analysis is missing or outdated."""
    head = core.store.head(policy)
    if head is None or head.kind != "steps":
        return False
    header = _header(core, head)
    return header is None or _is_outdated(core, head, header)


def _figures(
    steps: Steps, verdicts: Verdicts | None, held_out: holdout.HeldOut, group_by: str | None
) -> Analysis:
    state, action, episode = (c[steps.counted] for c in (steps.log.state, steps.log.action, steps.episode))
    actions = len(arrays.distinct(action))
    return Analysis(
        findings=[],
        created_at=datetime.now(UTC),
        outdated=False,
        steps=len(state),
        states=len(arrays.distinct(state)),
        actions=actions,
        episodes=len(arrays.distinct(episode[episode != NO_EPISODE])),
        repeated_states=_repeated(state),
        repeated_actions=_repeated(action),
        verdicts=[name for name, holds in (verdicts._asdict() if verdicts else {}).items() if holds is True],
        generalizes=False,
        group_by=group_by,
        held_out_episodes=held_out.episodes,
        agreement=held_out.agreement if actions > 1 else None,
        separation=held_out.separation,
        signal=scoring.beats_a_coin(held_out.separation.graphmem) if held_out.separation else None,
    )


def _repeated(items: Ints) -> float:
    return float(np.mean(np.bincount(items)[items] > 1)) if len(items) else 0.0


def _commit(
    core: Core, analysed: Head, space: str | None, stored: Stored, vectors: dict[VectorKey, Vectors]
) -> Head:
    """Whatever was erased while the analysis ran is left out of it."""
    with core.view(analysed.policy) as view:
        head = view.head
        if head is None or head.epoch != analysed.epoch:
            raise NotFoundError("The policy was deleted while it was being analysed.", field="policy")
        if head.removals != analysed.removals:
            if space and (current := core.store.space()) and current.id != space:
                raise space_changed()
            lists, vectors = _surviving(view.table, head.policy, stored.lists, vectors)
            stored = stored._replace(lists=lists)
    encoded = archive.encode(stored)
    written_in = core.embedding.space_for_writing() if vectors else None
    core.store.commit(
        Batch(policy=head.policy, base=head, analysis=encoded, vectors=vectors, space=written_in)
    )
    return head


def _surviving(
    table: Table, policy: str, lists: Lists, vectors: dict[VectorKey, Vectors]
) -> tuple[Lists, dict[VectorKey, Vectors]]:
    state, next, action = (table.rows[name][table.rows["live"]] for name in ("state", "next", "action"))
    numbers = lists.numbers(table, len(table.states))
    states = numbers[np.isin(numbers, np.concatenate([state, next])) & (numbers > 0)]
    # A keyed state may outlive the text that it was embedded as.
    keys: set[VectorKey] = {("dead_end", table.state_id(s)) for s in states.tolist() if table.key(s) is None}
    keys |= {("action", action_id(policy, table.actions.items[a])) for a in arrays.distinct(action).tolist()}
    return (
        Lists.of(table, states, numbers[lists.candidates], lists.nearby.renumbered(numbers)),
        {key: vector for key, vector in vectors.items() if key in keys},
    )


def _header(core: Core, head: Head) -> Header | None:
    if not head.analyzed:
        return None
    held, version = _headers.setdefault(core, {}), (head.epoch, head.analyzed)
    entry = held.get(head.policy)
    if entry is None or entry[0] != version:
        stored = archive.decode(core.store.analysis(head.policy))
        entry = held[head.policy] = version, stored.header if stored else None
    return entry[1]


def _report(core: Core, head: Head, header: Header) -> Analysis:
    was_judged = header.verdicts is not None
    report = replace(
        header.report,
        outdated=_is_outdated(core, head, header),
        generalizes=was_judged and settings_of(head).generalize,
    )
    return replace(report, findings=findings(report, was_judged=was_judged))


def _is_outdated(core: Core, head: Head, header: Header) -> bool:
    nodes = header.nodes + head.written - header.written
    if head.removals != header.removals:
        nodes = sum(totals.nodes for totals in core.store.action_totals(head.policy))
    # A policy that drops its old steps as new ones come keeps its size, and still becomes another log.
    changed = max(head.written - header.written, header.nodes - nodes)
    return changed >= max(OUTDATED_AFTER * header.nodes, 1) or _value_settings(head) != header.settings


def _value_settings(head: Head) -> dict[str, Any]:
    """Those that the verdicts depend on."""
    settings = settings_of(head)
    return {
        "discount": settings.discount,
        "min_similarity": settings.min_similarity,
        "half_life": settings.half_life.total_seconds() if settings.half_life else None,
        "finished_only": settings.finished_only,
    }
