"""Erasing by age, by id, or by an item of the context."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

from graphmem import checks
from graphmem.episodes.steps import record_notes
from graphmem.episodes.updates import delete_nodes, pages_of_nodes
from graphmem.errors import InvalidInputError
from graphmem.records.reports import Forgotten
from graphmem.records.selection import Erasure
from graphmem.replica.core import Core
from graphmem.store import assignments
from graphmem.store.context_items import Items
from graphmem.store.documents import Node
from graphmem.store.nodes import to_microseconds
from graphmem.store.turns import trace_note

_NODES_PER_WRITE = 5000
_EPISODES_NAMED = 5


@dataclass
class _Group:
    """An episode's nodes, or a node of none. `latest` is when one of them was last written or rated.

    It `may_match` if a wanted item was hidden as a credential, and has no digest to compare with.
    """

    ids: list[str]
    with_items: list[str]
    latest: int = -(2**63)
    may_match: bool = False


def forget(core: Core, policy: str, wanted: Erasure, *, dry_run: bool) -> Forgotten:
    """Whole episodes, each all or none."""
    with _matching(core, policy, wanted, dry_run=dry_run) as groups:
        episodes = {episode for episode, is_episode in groups if is_episode}
        if dry_run:
            return Forgotten(episodes=len(episodes), nodes=sum(len(group.ids) for group in groups.values()))
        # First, since only the nodes would lead a second try to these.
        _forget_notes(core, policy, episodes, wanted)
        erased = sum(delete_nodes(core, policy, ids) for ids in _in_writes(groups))
        return Forgotten(episodes=len(episodes), nodes=erased)


def delete_where(core: Core, policy: str, wanted: Erasure, *, dry_run: bool) -> int:
    """With a context, only the nodes that have its items, all or none."""
    if wanted.context is None:
        return forget(core, policy, wanted, dry_run=dry_run).nodes
    with _matching(core, policy, wanted, dry_run=dry_run) as groups:
        ids = list(chain.from_iterable(group.with_items for group in groups.values()))
        return len(ids) if dry_run else delete_nodes(core, policy, ids)


@contextmanager
def _matching(
    core: Core, policy: str, wanted: Erasure, *, dry_run: bool
) -> Iterator[dict[tuple[str, bool], _Group]]:
    """By an episode's id and True, or a node's and False. Once those are erased, any doubt is an error."""
    groups: dict[tuple[str, bool], _Group] = defaultdict(lambda: _Group([], []))
    for node in _candidates(core, policy, wanted):
        group = groups[node.episode or node.id, node.episode is not None]
        group.ids.append(node.id)
        group.latest = max(group.latest, node.created_at, node.rated_at or node.created_at)
        if wanted.context and (items := Items.of(node)).may_have(wanted.context):
            group.may_match = True
            group.with_items += [node.id] * items.have(wanted.context)
    groups = {key: group for key, group in groups.items() if _is_old(group.latest, wanted)}
    matching = {key: group for key, group in groups.items() if group.with_items or not wanted.context}
    yield matching
    doubtful = [id for (id, _), group in groups.items() if group.may_match and not group.with_items]
    # A dry run's count is what a caller asks to confirm, so doubt does not stand in its way.
    if doubtful and not (dry_run and matching):
        raise InvalidInputError(
            f"context cannot be compared with {len(doubtful):,} episodes, in which such an item is stored as "
            f'"[secret]" alone: {", ".join(map(checks.quoted, doubtful[:_EPISODES_NAMED]))}. '
            f"They are kept, and the {len(matching):,} that match are erased. Erase the others by their ids, "
            'or all of them by giving "[secret]" as that value.',
            field="context",
        )


def _candidates(core: Core, policy: str, wanted: Erasure) -> Iterator[Node]:
    if wanted.episodes is None:
        return chain.from_iterable(pages_of_nodes(core, policy))
    return iter(core.store.nodes_of_episodes(policy, wanted.episodes))


def _is_old(moment: int, wanted: Erasure) -> bool:
    return wanted.before is None or moment < to_microseconds(wanted.before)


def _in_writes(groups: dict[tuple[str, bool], _Group]) -> Iterator[list[str]]:
    ids: list[str] = []
    for group in groups.values():
        ids += group.ids
        if len(ids) >= _NODES_PER_WRITE:
            yield ids
            ids = []
    yield ids


def _forget_notes(core: Core, policy: str, erased: set[str], wanted: Erasure) -> None:
    """All that name those episodes, or one that matches although it has no step."""
    head = core.store.head(policy)
    if head is None:
        return
    gone, traces = set(erased), core.store.notes(policy, trace_note(""))
    if wanted.context is None:
        arms = assignments.assignments_of(core.store, head)
        # A trace's note has no time. It comes with the trace's last span, so no step is to be waited for.
        named = {*arms, *traces.values()} if wanted.episodes is None else wanted.episodes
        old = {id for id in named if id not in arms or _is_old(arms[id].at, wanted)}
        gone |= old - core.store.survey(policy, episodes=old - erased).tails.keys()
    if gone:
        names = {*gone, *map(assignments.note_name, gone)} & core.store.notes(policy, "").keys()
        record_notes(
            core, policy, dict.fromkeys([*names, *(name for name in traces if traces[name] in gone)])
        )
