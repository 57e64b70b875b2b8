"""Updating and deleting nodes, so that nothing of the old ones stays behind."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace
from operator import attrgetter

from graphmem.embedders.protocol import Vectors
from graphmem.episodes.steps import (
    add_vectors,
    earliest_text,
    keyed_mentions,
    no_such_episode,
    no_such_node,
    unkeyed_texts,
)
from graphmem.errors import InvalidInputError
from graphmem.records.identity import action_id
from graphmem.replica.core import Core
from graphmem.store import assignments
from graphmem.store.documents import Batch, Head, Node, Survey, VectorKey
from graphmem.store.nodes import updated, vector_keys
from graphmem.store.protocol import StaleError
from graphmem.store.turns import TRACE, beside, has_chat_state, trace_note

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
                    f"An update cannot change a node's {field}. Delete it and store it again.", field=field
                )
        new = updated(old, node)
        new.created_at = node.created_at if is_dated else old.created_at
        if new != old:
            commit_rewrite(core, survey, [old], [new], embedded=embedded)

    core.retrying(attempt)


def finish_episode(core: Core, policy: str, id: str, reward: float, *, truncated: bool) -> bool:
    """Gives whether it may be a chat."""

    def attempt() -> bool:
        survey = core.store.survey(policy, episodes=[id])
        last = survey.tails.get(id)
        if last is None:
            raise no_such_episode("episode", id)
        if (ended := finished(last, reward, truncated=truncated)) != last:
            commit_rewrite(core, survey, [last], [ended])
        return has_chat_state(last)

    return core.retrying(attempt)


def finished(last: Node, reward: float, *, truncated: bool = False) -> Node:
    return replace(
        last,
        final_reward=reward,
        truncated=truncated or last.truncated,
        terminated=not truncated and (last.terminated or not last.truncated),
    )


def delete_nodes(core: Core, policy: str, ids: Collection[str]) -> int:
    """All or none. Gives how many there were."""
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
    """Replace `old` with `new`, one for one, or with nothing. `survey` must be no newer than `old`.

    If texts change, it must have asked for the new ones' vectors.
    """
    if survey.head is None:
        raise StaleError
    batch = Batch(
        policy=survey.head.policy,
        base=survey.head,
        request_id=request_id,
        expected={node.id: node.version for node in old},
        updates=[replace(node, version=node.version + 1) for node in new],
        deletes=[] if new else old,
    )
    batch.removing = list(map(_texts_of, old)) != list(map(_texts_of, new))
    texts = {}
    if batch.removing:
        texts = unkeyed_texts(new, survey)
        release_vectors(batch, old)
    # A chat's note goes with its first turn.
    batch.notes = {
        str(node.episode): None for node in batch.deletes if node.index == 0 and has_chat_state(node)
    }
    if assignments.may_have_assignments(survey.head):
        batch.notes |= {assignments.note_name(str(n.episode)): None for n in batch.deletes if n.index == 0}
    traces = {str(json.loads(node.context).get(TRACE)) for node in batch.deletes if "span" in beside(node)}
    batch.notes |= dict.fromkeys(map(trace_note, traces))
    batch.keeps_texts = not batch.removing
    if batch.removing or _changes_a_text(core, batch.policy, old, new):
        texts |= _retext_keyed_states(core, batch, survey.head, old)
    add_vectors(core, batch, texts, {} if embedded is None else embedded)
    core.store.commit(batch)
    if batch.removing:
        core.in_use.add(batch.policy)
    if bare := [id for kind, id in batch.drop_vectors if kind == "state" and (kind, id) not in texts]:
        core.retrying(lambda: _embed_revived_states(core, batch.policy, bare))


def release_vectors(batch: Batch, old: list[Node]) -> None:
    batch.release_vectors = [("state", id) for id in {node.state_id for node in old}]
    batch.release_vectors += [("observation", id) for id in {node.observation_id for node in old}]
    batch.drop_vectors = [("action", action_id(batch.policy, a)) for a in {node.action for node in old}]
    batch.drop_vectors += [("dead_end", id) for id in {n.next_state_id for n in old} if id is not None]


def _embed_revived_states(core: Core, policy: str, ids: list[int]) -> None:
    """Another writer may have used a keyed state just before its vector went.

    Requiring that nobody wrote meanwhile would starve a delete for as long as its policy is busy.
    """
    with core.view(policy) as view:
        batch = Batch(policy=policy, base=view.head)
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
    batch.removing = True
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
    """Whether a keyed state is to be embedded as another. A step that ends gives its next one none."""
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
