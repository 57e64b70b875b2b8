"""Updating and deleting nodes, so that nothing of the old ones stays behind."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from graphmem import checks
from graphmem.embedders.protocol import Vectors
from graphmem.episodes.ratings import finished
from graphmem.episodes.steps import no_such_episode, no_such_node
from graphmem.episodes.vectors import (
    add_vectors,
    earliest_text,
    keyed_mentions,
    release_vectors,
    texts_lacking,
)
from graphmem.errors import InvalidInputError
from graphmem.records.changes import check_changeable
from graphmem.records.steps import RewardMemory
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, EpisodeRecord, Head, Node, Survey, VectorKey
from graphmem.store.episode_records import ending_in, new_version
from graphmem.store.lesson_facts import LessonFacts, tombstones_of
from graphmem.store.nodes import node_from_record, to_record, updated, vector_keys
from graphmem.store.protocol import StaleError
from graphmem.store.turns import TurnFacts, messages_of_step, turn_and_items

_PAGE = 5000

_texts_of = attrgetter(
    "state", "state_key", "action", "next_state", "next_state_key", "valid_actions", "outcome", "context"
)


def overwrite(core: Core, node: Node, *, is_dated: bool) -> None:
    """Give the stored node of that id the fields that a caller supplies."""
    embedded: dict[str, Vectors] = {}

    def attempt() -> None:
        survey = core.store.survey(node.policy, node_ids=[node.id], vectors=vector_keys(node))
        old = survey.nodes.get(node.id)
        if old is None:
            raise no_such_node("id", node.id)
        for field in ("policy", "episode"):
            if getattr(node, field) != getattr(old, field):
                raise InvalidInputError(
                    f"An update cannot change a step's {field}. Delete it and store it again.", field=field
                )
        new = updated(old, node)
        new.created_at = node.created_at if is_dated else old.created_at
        if new != old:
            commit_rewrite(core, survey, [old], [new], embedded=embedded)

    core.retrying(attempt)


def patch(core: Core, id: str, changes: Mapping[str, Any]) -> RewardMemory:
    """Change some fields of a node, without undoing another writer's change to the others. Gives the node."""
    id = checks.name("id", id)
    check_changeable(changes)

    def attempt() -> RewardMemory:
        old = core.store.nodes([id]).get(id)
        if old is None:
            raise no_such_node("id", id)
        new = updated(old, node_from_record(replace(to_record(old), **changes)))
        if new != old:
            survey = core.store.survey(old.policy, node_ids=[id], vectors=vector_keys(new))
            if survey.nodes.get(id) != old:
                raise StaleError
            commit_rewrite(core, survey, [old], [new])
        return to_record(new)

    return core.retrying(attempt)


def finish_episode(
    core: Core, policy: str, id: str, reward: float, *, truncated: bool
) -> EpisodeRecord | None:
    """End the episode at its last step, with that late reward. Gives its record as it was before."""

    def attempt() -> EpisodeRecord | None:
        survey = core.store.survey(policy, episodes=[id])
        last = survey.tails.get(id)
        if last is None:
            raise no_such_episode("episode", id)
        if (ended := finished(last, reward, truncated=truncated)) != last:
            commit_rewrite(core, survey, [last], [ended])
        return survey.episodes.get(id)

    return core.retrying(attempt)


def delete_nodes(core: Core, policy: str, ids: Collection[str]) -> int:
    """Delete all of those nodes or none, and give how many there were."""
    embedded: dict[str, Vectors] = {}

    def attempt() -> int:
        survey = core.store.survey(policy, node_ids=ids)
        old = [node for node in survey.nodes.values() if node.policy == policy]
        if old:
            commit_rewrite(core, survey, old, [], embedded=embedded)
        return len(old)

    return core.retrying(attempt) if ids else 0


def pages_of_nodes(core: Core, policy: str) -> Iterator[list[Node]]:
    """All of a policy's nodes, in the order written."""
    after = -1
    while page := core.store.nodes_in_order(policy, after=after, limit=_PAGE):
        yield page
        after = page[-1].position


def commit_rewrite(
    core: Core,
    survey: Survey,
    old: list[Node],
    new: list[Node],
    *,
    request_id: str | None = None,
    embedded: dict[str, Vectors] | None = None,
) -> None:
    """Commit the `rewrite` of those nodes. `embedded` carries vectors from one attempt to the next."""
    batch, texts = rewrite(core, survey, old, new)
    batch.request_id = request_id
    commit(core, batch, texts, {} if embedded is None else embedded)


def rewrite(
    core: Core, survey: Survey, old: list[Node], new: list[Node]
) -> tuple[Batch, dict[VectorKey, str]]:
    """The batch that replaces `old` with `new`, one for one, or with nothing; and the texts to embed for it.

    `survey` must be no newer than `old`. If texts change, it must have asked for the new ones' vectors.
    """
    if survey.head is None:
        raise StaleError
    batch = Batch(
        policy=survey.head.policy,
        base=survey.head,
        expected={node.id: node.version for node in old},
        updates=[replace(node, version=node.version + 1) for node in new],
        deletes=[] if new else old,
    )
    learned = (LessonFacts.of(node).provenance for node in batch.deletes if node.lesson)
    batch.tombstones = [each for provenance in learned if provenance for each in tombstones_of(provenance)]
    batch.removing = list(map(_texts_of, old)) != list(map(_texts_of, new))
    texts = {}
    if batch.removing:
        _follow_in_turns(batch, old)
        texts = texts_lacking(batch, [node for node in new if node.turn is None or not node.index], survey)
        release_vectors(batch, old)
    _follow_in_records(core, batch, survey)
    batch.keeps_texts = not batch.removing
    if batch.removing or _changes_a_text(core, batch.policy, old, new):
        texts |= _retext_keyed_states(core, batch, survey.head, old)
    return batch, texts


def commit(core: Core, batch: Batch, texts: dict[VectorKey, str], embedded: dict[str, Vectors]) -> None:
    """Embed those texts, and write the batch that `rewrite` gave."""
    add_vectors(core, batch, texts, embedded)
    core.store.commit(batch)
    if batch.removing:
        core.in_use.add(batch.policy)
    if bare := [id for kind, id in batch.drop_vectors if kind == "state" and (kind, id) not in texts]:
        core.retrying(lambda: _embed_revived_states(core, batch.policy, bare))


def _follow_in_turns(batch: Batch, old: Sequence[Node]) -> None:
    """A turn whose texts change loses its messages, since they may repeat what was taken out."""
    for was, node in zip(old, batch.updates, strict=False):
        if node.turn is None:
            continue
        facts, (turn, items), (old_turn, old_items) = TurnFacts.of(node), *map(turn_and_items, (node, was))
        digests = {
            name: each for name, each in facts.digests.items() if items.get(name) == old_items.get(name)
        }
        if (node.observation_id, turn) != (was.observation_id, old_turn):
            facts = facts._replace(after=None, is_partial=True)
            messages = messages_of_step(None, node)
            batch.messages[node.id] = messages[-1:] if node.index else messages
        node.turn = facts._replace(digests=digests).to_json()


def _follow_in_records(core: Core, batch: Batch, survey: Survey) -> None:
    """Have the records of the touched episodes follow their nodes. One that is left with none goes."""
    touched = {node.episode for node in (*batch.updates, *batch.deletes) if node.episode is not None}
    if not touched <= survey.episodes.keys():
        survey = core.store.survey(batch.policy, episodes=touched)
    deleted, updates = (
        Counter(node.episode for node in batch.deletes),
        {node.id: node for node in batch.updates},
    )
    records = [survey.episodes[id] for id in touched if id in survey.episodes]
    shrunk = [record.id for record in records if 0 < deleted[record.id] < record.size]
    tails = {id: updates.get(tail.id, tail) for id, tail in survey.tails.items() if not deleted[id]}
    for node in core.store.nodes_of_episodes(batch.policy, shrunk) if shrunk else ():
        if node.id not in batch.expected:
            tails[str(node.episode)] = node
    for record in records:
        batch.expected_episodes[record.id] = record.version
        if tail := tails.get(record.id):
            changed = ending_in(record, tail, record.size - deleted[record.id])
            batch.episodes.append(replace(changed, version=new_version()))
        else:
            batch.dropped_episodes.append(record.id)


def _embed_revived_states(core: Core, policy: str, ids: list[int]) -> None:
    """Give its vector back to each keyed state that another writer used just before the vector went.

    Requiring that nobody wrote meanwhile would starve a delete for as long as its policy is busy.
    """
    with core.view(policy) as view:
        batch = Batch(policy=policy, base=view.head, copies_texts=True)
        mentions = {id: view.table.mentions(id) for id in view.table.acted_in(ids)}
    texts: dict[VectorKey, str] = {("state", id): earliest_text(m) for id, m in mentions.items() if m}
    if texts:
        add_vectors(core, batch, texts, {})
        core.store.commit(batch)


def _retext_keyed_states(core: Core, batch: Batch, head: Head, old: list[Node]) -> dict[VectorKey, str]:
    """Drop the vectors of the keyed states that are touched, and give their earliest surviving texts."""
    added = _mentions_of(batch.updates)
    ids = _mentions_of(old).keys() | added.keys()
    if not ids:
        return {}
    batch.removing = batch.copies_texts = True
    batch.drop_vectors += [(kind, id) for id in ids for kind in ("state", "dead_end")]
    gone = {node.position for node in old}
    texts: dict[VectorKey, str] = {}
    with core.view(batch.policy) as view:
        if view.head is None or (view.head.epoch, view.head.removals) != (head.epoch, head.removals):
            raise StaleError
        for id in view.table.acted_in(ids, without=gone) | ({node.state_id for node in batch.updates} & ids):
            left = {place: text for place, text in view.table.mentions(id).items() if place[0] not in gone}
            if left := left | added.get(id, {}):
                texts["state", id] = earliest_text(left)
    return texts


def _changes_a_text(core: Core, policy: str, old: list[Node], new: list[Node]) -> bool:
    """Whether a keyed state's earliest text changes. A step that ends gives its next state no text."""
    before, after = _mentions_of(old), _mentions_of(new)
    if before == after:
        return False
    rewritten = {node.position for node in old}
    with core.view(policy) as view:
        for id in view.table.acted_in(before):
            held = view.table.mentions(id)
            left = {place: text for place, text in held.items() if place[0] not in rewritten} | after[id]
            if (held and earliest_text(held)) != (left and earliest_text(left)):
                return True
    return False


def _mentions_of(nodes: list[Node]) -> dict[int, dict[tuple[int, int], str]]:
    return keyed_mentions((node.position, node) for node in nodes)
