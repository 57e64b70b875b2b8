"""Erasing by age, by id, or by an item of the context."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

from graphmem import checks
from graphmem.embedders.protocol import Vectors
from graphmem.episodes import updates
from graphmem.episodes.tombstones import names_to_unforget, tombstones_of, tombstones_of_turns
from graphmem.errors import InvalidInputError
from graphmem.records.reports import Forgotten
from graphmem.records.selection import Erasure
from graphmem.replica.core import Core
from graphmem.store.context_items import Items
from graphmem.store.documents import Batch, EpisodeRecord, Node
from graphmem.store.episode_records import all_records, is_nameless
from graphmem.store.nodes import to_microseconds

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


def forget(core: Core, policy: str, wanted: Erasure, *, dry_run: bool) -> tuple[Forgotten, set[str]]:
    """Erase whole episodes, each all or none, with the chats that were set aside under their ids.

    Gives the counts, and the episodes' ids.
    """
    with _matching(core, policy, wanted, dry_run=dry_run) as groups:
        sizes = {id: len(group.ids) for (id, is_episode), group in groups.items() if is_episode}
        sizes = {record.id: record.size for record in _set_aside(core, policy, sizes, wanted)} | sizes
        alone = [id for id, is_episode in groups if not is_episode]
        if dry_run:
            return Forgotten(episodes=len(sizes), nodes=sum(sizes.values()) + len(alone)), set(sizes)
        empty = dict.fromkeys(_empty_episodes(core, policy, wanted), 0)
        erased = sum(_erase(core, policy, episodes=some) for some in _in_writes(empty | sizes))
        erased += sum(_erase(core, policy, nodes=some) for some in _in_writes(dict.fromkeys(alone, 1)))
        return Forgotten(episodes=len(sizes), nodes=erased), set(sizes)


def delete_where(core: Core, policy: str, wanted: Erasure, *, dry_run: bool) -> int:
    """Like `forget`, but with a context it erases only the nodes that have its items, all or none."""
    if wanted.context is None:
        return forget(core, policy, wanted, dry_run=dry_run)[0].nodes
    with _matching(core, policy, wanted, dry_run=dry_run) as groups:
        ids = list(chain.from_iterable(group.with_items for group in groups.values()))
        if dry_run:
            return len(ids)
        return _erase(core, policy, nodes=ids, episodes=_empty_episodes(core, policy, wanted))


def forget_nodes(core: Core, policy: str, wanted: Erasure, *, dry_run: bool) -> list[str]:
    """In a policy with no episodes, erase the nodes with the wanted `context`, and give their ids."""
    ids = [node.id for node in _candidates(core, policy, wanted) if Items.of(node).have(wanted.context or {})]
    for some in () if dry_run else _in_writes(dict.fromkeys(ids, 1)):
        _erase(core, policy, nodes=some)
    return ids


def delete_episode(core: Core, policy: str, id: str) -> int:
    """Erase an episode, and give the number of its nodes.

    Unlike `forget`, it lets the episode be stored again.
    """
    named = core.store.episodes_named(policy, [id]) if not is_nameless(id) else []
    aside = [record.id for record in named if record.kind == "chat"]
    return _erase(core, policy, episodes={id, *aside}, leaves_tombstones=False)


def unforget(core: Core, policy: str, episode: str) -> bool:
    """Remove the tombstones under that id. False if there were none."""

    def attempt() -> bool:
        head, names = core.store.head(policy), list(names_to_unforget(policy, episode))
        if found := bool(head and core.store.tombstones(policy, names)):
            core.store.commit(Batch(policy=policy, base=head, unforgotten=names))
        return found

    return core.retrying(attempt)


def _erase(
    core: Core,
    policy: str,
    *,
    episodes: Collection[str] = (),
    nodes: Collection[str] = (),
    leaves_tombstones: bool = True,
) -> int:
    """Erase those episodes as they are by now, and those nodes, in one write. Gives the number of nodes."""
    embedded: dict[str, Vectors] = {}

    def attempt() -> int:
        survey = core.store.survey(policy, node_ids=nodes, episodes=episodes)
        old = {id: node for id, node in survey.nodes.items() if node.policy == policy}
        old |= {node.id: node for node in core.store.nodes_of_episodes(policy, episodes)} if episodes else {}
        if not (old or survey.episodes):
            return 0
        batch, texts = updates.rewrite(core, survey, list(old.values()), [])
        for record in survey.episodes.values():
            if record.id not in batch.expected_episodes:
                batch.expected_episodes[record.id] = record.version
                batch.dropped_episodes.append(record.id)
        batch.removing, batch.keeps_texts = True, False
        if leaves_tombstones:
            _add_tombstones(core, batch, survey.episodes)
        updates.commit(core, batch, texts, embedded)
        return len(old)

    return core.retrying(attempt) if episodes or nodes else 0


def _add_tombstones(core: Core, batch: Batch, records: dict[str, EpisodeRecord]) -> None:
    if unread := [id for id in batch.dropped_episodes if id not in records]:
        records = records | core.store.survey(batch.policy, episodes=unread).episodes
    nodes: dict[str | None, list[Node]] = defaultdict(list)
    for node in sorted(batch.deletes, key=lambda node: node.position):
        nodes[node.episode].append(node)
    for id in records.keys() & batch.dropped_episodes:
        if records[id].size or records[id].opening:
            batch.tombstones += tombstones_of(records[id], nodes[id]) | tombstones_of_turns(
                records[id], nodes[id]
            )


def _set_aside(core: Core, policy: str, erased: Iterable[str], wanted: Erasure) -> Iterator[EpisodeRecord]:
    """The chats that are kept under ids derived from those, but for any that the conditions plainly spare."""
    names = [id for id in erased if not is_nameless(id)]
    if wanted.context is None:  # The chat that held the id may be gone already.
        names += (id for id in wanted.episodes or () if not is_nameless(id))
    for at in range(0, len(names), _NODES_PER_WRITE):
        for record in core.store.episodes_named(policy, names[at : at + _NODES_PER_WRITE]):
            if record.id != record.name and record.kind == "chat" and _is_old(record.updated_at, wanted):
                items = Items(json.loads(record.context))
                if items.may_have({n: v for n, v in (wanted.context or {}).items() if n in items.stored}):
                    yield record


def _empty_episodes(core: Core, policy: str, wanted: Erasure) -> list[str]:
    """The ids of the matching chats that have had advice or a trace, and no turn."""
    records: Iterable[EpisodeRecord] = all_records(core.store, policy)
    if wanted.episodes is not None:
        records = core.store.survey(policy, episodes=wanted.episodes).episodes.values()
    return [
        record.id
        for record in records
        if not record.size
        and _is_old(record.updated_at, wanted)
        and Items(json.loads(record.context)).may_have(wanted.context or {})
    ]


@contextmanager
def _matching(
    core: Core, policy: str, wanted: Erasure, *, dry_run: bool
) -> Iterator[dict[tuple[str, bool], _Group]]:
    """The groups that match, by an episode's id and True, or by a node's and False.

    Once the caller has erased those, any group that may match and cannot be compared is an error.
    """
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
        return chain.from_iterable(updates.pages_of_nodes(core, policy))
    return iter(core.store.nodes_of_episodes(policy, wanted.episodes))


def _is_old(moment: int, wanted: Erasure) -> bool:
    return wanted.before is None or moment < to_microseconds(wanted.before)


def _in_writes(sizes: dict[str, int]) -> Iterator[list[str]]:
    """The ids, in lists that each stand for few enough nodes to erase at once."""
    ids, nodes = list[str](), 0
    for id, size in sizes.items():
        ids.append(id)
        if (nodes := nodes + max(size, 1)) >= _NODES_PER_WRITE:
            yield ids
            ids, nodes = [], 0
    yield ids
