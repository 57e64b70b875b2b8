"""Running an analysis, storing it, and saying when it is old."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from graphmem.analysis import holdout
from graphmem.analysis.excerpt import Material
from graphmem.analysis.findings import findings
from graphmem.analysis.geometry import geometry_of
from graphmem.analysis.header import OUTDATED_AFTER, Header, changed_steps, header_from, value_settings
from graphmem.analysis.trials import learn
from graphmem.embedders.protocol import Vectors
from graphmem.embedders.scripts import UNREADABLE
from graphmem.errors import InvalidInputError, NotFoundError
from graphmem.models import archive, scores
from graphmem.models.archive import Archive
from graphmem.models.model import Model
from graphmem.models.steps import NO_EPISODE, Steps
from graphmem.pacing import give_way, giving_way
from graphmem.records.identity import action_id
from graphmem.records.progress import Progress, unwatched
from graphmem.records.reports import Analysis
from graphmem.replica.core import Core
from graphmem.replica.table import Table
from graphmem.store.documents import Batch, Head, VectorKey
from graphmem.store.protocol import space_changed
from graphmem.store.settings import require_kind, settings_of
from graphmem.values import arrays
from graphmem.values.arrays import Ints
from graphmem.values.graph import FIRST_STATE

_FIRST_RELEASE = "An earlier release made this analysis, and its model is no longer used."


class _Summary(NamedTuple):
    """All that a report needs of an analysis, without its model's bulk."""

    header: Header
    description: str
    verdicts: list[str]

    @classmethod
    def of(cls, header: Header, model: Model) -> "_Summary":
        return cls(header, model.describe(), model.verdicts)


# A summary is a small part of what the store gives, so each memory keeps the last of each policy.
_summaries = WeakKeyDictionary[Core, dict[str, tuple[tuple[str, int], _Summary | None]]]()


def analyze(core: Core, policy: str, group_by: str | None = None, progress: Progress = unwatched) -> Analysis:
    """Try the policy's advice on held-out episodes, store the model that is to serve it, and give the report.

    Its one write comes last, so an interruption leaves the previous analysis in force.
    """

    def report(stage: str, share: float) -> None:
        progress(stage, share)
        give_way()

    with giving_way():
        return _analyze(core, policy, group_by, report)


def _analyze(core: Core, policy: str, group_by: str | None, progress: Progress) -> Analysis:
    progress("Reading the log", 0)
    space = core.store.space()
    with core.view(policy) as view:
        require_kind(view.head, "steps")
        head, steps, nodes = view.head, view.table.steps(view.settings), int(view.table.rows["live"].sum())
        snapshot_with = view.snapshot_with()
    last = head and _summary(core, head)
    is_same = last and last.header.reason is not None and last.header.report.group_by == group_by
    if head and last and is_same and last.header.revision + 1 == head.revision:
        return _report(core, head, last)  # Nothing was written since, but that analysis itself.
    groups, snapshot = holdout.groups_of(core, policy, steps, group_by), snapshot_with(steps.values())
    geometry, vectors = geometry_of(core, snapshot, partial(progress, "Embedding"))
    material = Material(core, snapshot, steps, geometry)

    learned = learn(material, groups, group_by, progress)
    model = learned.model
    vectors |= {("action", action_id(policy, name)): v for name, v in material.embedded_actions.items()}
    report = replace(_figures(steps, model, learned.held_out, group_by), judge=learned.judge)
    if head is None:
        return replace(report, findings=findings(report, model.describe(), None, is_switched_off=False))
    header = Header(
        report=report,
        nodes=nodes,
        written=head.written,
        removals=head.removals,
        settings=value_settings(head),
        revision=head.revision,
        chats=learned.chats,
        reason=learned.reason,
        is_unreadable=core.embedding.cannot_read(map(snapshot.table.label, _embedded_states(material))),
        is_nearest_by_words=learned.chats is not None,
    )
    progress("Storing", 0)
    traits = snapshot.models.traits_to_store(snapshot.revision) if snapshot.table.may_hold_chats else {}
    stored = Archive(asdict(header), model, traits)
    latest = core.retrying(lambda: _commit(core, head, space.id if space else None, stored, vectors))
    progress("Storing", 1)
    return _report(core, latest, _Summary.of(header, model))


def analyze_again(core: Core, policy: str, group_by: str | None, progress: Progress) -> Analysis:
    """Analyse with an earlier analysis's `group_by`, or with none if no step has that item any more."""
    try:
        return analyze(core, policy, group_by, progress)
    except InvalidInputError as error:
        if error.field != "group_by":
            raise
    return analyze(core, policy, None, progress)


def stored_analysis(core: Core, policy: str) -> Analysis | None:
    head = core.store.head(policy)
    summary = head and _summary(core, head)
    return _report(core, head, summary) if head and summary else None


def is_due(core: Core, policy: str) -> bool:
    """Whether the policy holds steps, and its analysis is missing or outdated."""
    head = core.store.head(policy)
    if head is None or head.kind != "steps":
        return False
    summary = _summary(core, head)
    return summary is None or _is_outdated(core, head, summary.header)


def analyze_if_due(core: Core, policy: str, progress: Progress) -> Analysis | None:
    if not is_due(core, policy):
        return None
    last = stored_analysis(core, policy)
    return analyze_again(core, policy, last.group_by if last else None, progress)


def _embedded_states(material: Material) -> list[int]:
    """The states whose vectors advice rests on: those of plain steps and of the chats' requests."""
    requests = material.steps.log.state[material.snapshot.revision.requests]
    return [*material.geometry.states.tolist(), *requests.tolist()]


def _figures(steps: Steps, model: Model, held_out: holdout.HeldOut, group_by: str | None) -> Analysis:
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
        verdicts=model.verdicts,
        generalizes=False,
        group_by=group_by,
        held_out_episodes=held_out.episodes,
        agreement=held_out.agreement if actions > 1 else None,
        separation=held_out.separation,
        signal=scores.beats_a_coin(held_out.separation.graphmem) if held_out.separation else None,
    )


def _repeated(items: Ints) -> float:
    """The share of the items that occur more than once."""
    return float(np.mean(np.bincount(items)[items] > 1)) if len(items) else 0.0


def _commit(
    core: Core, analysed: Head, space: str | None, stored: Archive, vectors: dict[VectorKey, Vectors]
) -> Head:
    """Store an analysis, less whatever was erased while it ran, and give the head that it was stored on."""
    with core.view(analysed.policy) as view:
        head = view.head
        if head is None or head.epoch != analysed.epoch:
            raise NotFoundError("The policy was deleted while it was being analysed.", field="policy")
        if head.removals != analysed.removals:
            if space and (current := core.store.space()) and current.id != space:
                raise space_changed()
            model, vectors = _surviving(view.table, head.policy, stored.model, vectors)
            stored = stored._replace(model=model, traits={})
    encoded = archive.encode(stored)
    written_in = core.embedding.space_for_writing() if vectors else None
    core.store.commit(
        Batch(
            policy=head.policy,
            base=head,
            copies_texts=True,
            analysis=encoded,
            vectors=vectors,
            space=written_in,
        )
    )
    return head


def _surviving(
    table: Table, policy: str, model: Model, vectors: dict[VectorKey, Vectors]
) -> tuple[Model, dict[VectorKey, Vectors]]:
    """The model and the vectors, with no trace of the states and actions that no live row has."""
    state, next, action = (table.rows[name][table.rows["live"]] for name in ("state", "next", "action"))
    states = arrays.distinct(np.concatenate([state, next[next >= FIRST_STATE]]))
    # A keyed state may outlive the text that it was embedded as.
    keys: set[VectorKey] = {("dead_end", table.state_id(s)) for s in states.tolist() if table.key(s) is None}
    keys |= {("action", action_id(policy, table.actions.items[a])) for a in arrays.distinct(action).tolist()}
    return model.keeping(table, states), {key: vector for key, vector in vectors.items() if key in keys}


def _summary(core: Core, head: Head) -> _Summary | None:
    if not head.analyzed:
        return None
    held, version = _summaries.setdefault(core, {}), (head.epoch, head.analyzed)
    entry = held.get(head.policy)
    if entry is None or entry[0] != version:
        stored = archive.decode(core.store.analysis(head.policy))
        summary = _Summary.of(header_from(stored.header), stored.model) if stored else None
        entry = held[head.policy] = version, summary
    return entry[1]


def _report(core: Core, head: Head, summary: _Summary) -> Analysis:
    header, description, verdicts = summary
    is_allowed, outdated = settings_of(head).generalize, _is_outdated(core, head, header)
    report = replace(
        header.report, outdated=outdated, verdicts=verdicts, generalizes=bool(verdicts) and is_allowed
    )
    reason = _FIRST_RELEASE if header.reason is None else header.reason
    model, is_switched_off = f"{reason} {description}".strip(), bool(verdicts) and not is_allowed
    headline, *others = findings(report, model, header, is_switched_off=is_switched_off)
    return replace(report, findings=[headline, *[UNREADABLE] * header.is_unreadable, *others])


def _is_outdated(core: Core, head: Head, header: Header) -> bool:
    if header.reason is None:
        return True
    nodes = header.nodes + head.written - header.written
    if head.removals != header.removals:
        nodes = sum(totals.nodes for totals in core.store.action_totals(head.policy))
    changed = changed_steps(head, nodes, header.written, header.nodes)
    return changed >= max(OUTDATED_AFTER * header.nodes, 1) or value_settings(head) != header.settings
