"""Giving an action another name in all that is stored of it."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from graphmem import checks
from graphmem.chats.chat import ARGUMENTS, PARALLEL, RESPOND, Heard, is_list_of_calls
from graphmem.embedders.protocol import Vectors
from graphmem.episodes import vectors
from graphmem.episodes.updates import pages_of_nodes
from graphmem.records.identity import digest
from graphmem.records.progress import Progress
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, Message, Node
from graphmem.store.episode_records import new_version
from graphmem.store.nodes import observation_of, vector_keys
from graphmem.store.settings import require_kind
from graphmem.store.turns import TurnFacts, to_messages, turn_and_items

_NODES_PER_WRITE = 500


def require_renamable(core: Core, policy: str, old: str, new: str) -> None:
    with core.view(policy) as view:
        require_kind(view.head, "steps")
        has_chats = view.table.may_hold_chats
    for field, name in (("old", old), ("new", new)) if has_chats else ():
        if name == RESPOND or PARALLEL in name:
            raise checks.invalid(field, f"one tool's name, since {RESPOND!r} stands for a chat's reply", name)


def rename_action(core: Core, policy: str, old: str, new: str, progress: Progress) -> int:
    """Rewrite the steps that took the action or had it on offer, and give the number of those that took it.

    It writes a few hundred at a time. If it is cut short, calling it again does the rest.
    """
    head, renamed = core.store.head(policy), 0
    if head is None:
        return 0
    for some in _concerned(core, policy, old, new):
        renamed += core.retrying(partial(_write, core, policy, [node.id for node in some], old, new, {}))
        progress("Renaming", min(some[-1].position / head.written, 1))
    return renamed


def _concerned(core: Core, policy: str, old: str, new: str) -> Iterator[list[Node]]:
    for page in pages_of_nodes(core, policy):
        found = [node for node in page if _renamed(node, old, new) is not node]
        yield from (found[at : at + _NODES_PER_WRITE] for at in range(0, len(found), _NODES_PER_WRITE))


def _renamed(node: Node, old: str, new: str) -> Node:
    """A copy of the node with the new name, or the node itself if it does not have the old one.

    It keeps its fingerprint, and a turn notes the old name, so that either is known when it is sent again.
    """
    offered = json.loads(node.valid_actions) if node.valid_actions else []
    if old in offered:
        offered = sorted({new if each == old else each for each in offered})
        node = replace(node, valid_actions=json.dumps(offered, ensure_ascii=False))
    tools = node.action.split(PARALLEL) if node.turn is not None else [node.action]
    if old not in tools:
        return node
    node = replace(node, action=PARALLEL.join(sorted({new if each == old else each for each in tools})))
    node.observation_id = digest("observation", node.policy, observation_of(node))
    if node.turn is not None:
        facts, context = TurnFacts.of(node), json.loads(node.context)
        node.turn = facts._replace(former=sorted({*facts.former, old})).to_json()
        if is_list_of_calls(calls := context.get(ARGUMENTS)):
            context[ARGUMENTS] = [each | {"name": new} if each["name"] == old else each for each in calls]
            node.context = checks.context_json(context)
    return node


def _write(core: Core, policy: str, ids: list[str], old: str, new: str, embedded: dict[str, Vectors]) -> int:
    stored = [node for node in core.store.nodes(ids).values() if node.policy == policy]
    pairs = [(node, each) for node in stored if (each := _renamed(node, old, new)) is not node]
    if not pairs:
        return 0
    took = {node.id: (node, each) for node, each in pairs if each.action != node.action}
    plain = [each for _, each in took.values() if each.turn is None]
    episodes = {str(node.episode) for node, _ in pairs if node.episode is not None}
    survey = core.store.survey(
        policy, vectors={k for each in plain for k in vector_keys(each)}, episodes=episodes
    )
    batch = Batch(
        policy=policy,
        base=survey.head,
        expected={node.id: node.version for node, _ in pairs},
        expected_episodes={id: record.version for id, record in survey.episodes.items()},
        updates=[replace(each, version=each.version + 1) for _, each in pairs],
        episodes=[replace(record, version=new_version()) for record in survey.episodes.values()],
        relabelled=[
            edge for edge in core.store.edges_from(took) if edge.action == took[edge.source][0].action
        ],
    )
    batch.edges = [edge._replace(action=took[edge.source][1].action) for edge in batch.relabelled]
    for id, messages in core.store.messages([id for id, (node, _) in took.items() if node.turn]).items():
        batch.messages[id] = _with_agents(messages, took[id][1])
    batch.release_vectors = [("observation", id) for id in {node.observation_id for node, _ in took.values()}]
    vectors.add_vectors(core, batch, vectors.texts_lacking(batch, plain, survey), embedded)
    core.store.commit(batch)
    if any(node.turn for node, _ in pairs):
        core.in_use.add(policy)  # Those chats have lost their extracts.
    return len(took)


def _with_agents(messages: list[Message], node: Node) -> list[Message]:
    """The turn's messages, in which the agent's own is as the node now has it."""
    (own,) = to_messages(Heard(), turn_and_items(node)[0], Heard(), node.outcome)
    return [own if each.role == "agent" else each for each in messages]
