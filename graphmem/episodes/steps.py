"""Adding steps and edges."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from graphmem import checks
from graphmem.chats.chat import USER
from graphmem.embedders.protocol import Vectors
from graphmem.episodes import vectors
from graphmem.episodes.tombstones import ForgottenError
from graphmem.errors import ConflictError, InvalidInputError, NotFoundError
from graphmem.records.identity import normalized
from graphmem.records.steps import PolicyKind
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, Edge, EpisodeRecord, Message, Node, Survey
from graphmem.store.episode_records import extended, new_version, tombstone
from graphmem.store.nodes import is_resend
from graphmem.store.settings import require_kind
from graphmem.store.turns import AS_STEP, messages_of_step

_LARGEST_STATE = 32 * 2**20


class Imported(NamedTuple):
    """What an import brings with its nodes: `records` for new episodes, and an export's `messages`.

    Nodes that `are_restored` keep their own indexes, and get no transitions.
    """

    records: Mapping[str, EpisodeRecord]
    messages: Mapping[str, list[Message]]
    are_restored: bool


def record(
    core: Core,
    policy: str,
    nodes: Sequence[Node],
    kind: PolicyKind = "steps",
    imported: Imported | None = None,
) -> dict[str, Node]:
    """Store the nodes that are new, all or none, and give the stored ones that made the others no-ops.

    The steps of an episode get their `index` and their transitions. Those with a chat's texts lose their
    credentials, unless they are `imported`.
    """
    if not nodes:
        return {}
    if not (imported and imported.are_restored):
        _refuse_huge_states(nodes)
    if (
        kind == "steps"
        and not imported
        and any(n.turn is not None or n.state.startswith(USER) for n in nodes)
    ):
        from graphmem.episodes.redaction import hide_in_chat_steps  # It would slow a planner's start.

        hide_in_chat_steps(nodes)
    keys = vectors.keys_needed(nodes)
    episodes = {node.episode for node in nodes if node.episode is not None}
    embedded: dict[str, Vectors] = {}

    def attempt() -> dict[str, Node]:
        survey = core.store.survey(policy, node_ids={n.id for n in nodes}, vectors=keys, episodes=episodes)
        require_kind(survey.head, kind)
        batch = Batch(policy=policy, base=survey.head, kind=kind, inserts=_new_nodes(nodes, survey))
        if batch.inserts:
            append(core, batch, survey, embedded, imported)
            core.store.commit(batch)
        return survey.nodes

    return core.retrying(attempt)


def append(
    core: Core, batch: Batch, survey: Survey, embedded: dict[str, Vectors], imported: Imported | None = None
) -> None:
    """Add edges, records, messages and vectors to a batch whose `inserts` go at their episodes' ends."""
    if imported and imported.are_restored:
        _require_later_indexes(batch.inserts, survey.tails)
    else:
        _link_episodes(batch, survey.tails)
    eager = _extend_episodes(batch, survey, imported)
    if not imported:
        _require_not_forgotten(core, batch, survey)
    texts = vectors.texts_lacking(batch, eager, survey) | vectors.keyed_texts_lacking(core, batch, survey)
    vectors.add_vectors(core, batch, texts, embedded)


def record_edges(core: Core, policy: str, edges: Sequence[Edge]) -> None:
    def attempt() -> None:
        survey = core.store.survey(
            policy, node_ids={id for edge in edges for id in (edge.source, edge.target)}
        )
        require_kind(survey.head, "steps")
        for edge in edges:
            for field, id in (("from_id", edge.source), ("to_id", edge.target)):
                if id not in survey.nodes:
                    raise no_such_node(field, id)
                if survey.nodes[id].policy != policy:
                    raise InvalidInputError(
                        f"{field} {checks.quoted(id)} is in another policy: a transition stays inside one.",
                        field=field,
                    )
        ends = {node.id: node.version for node in survey.nodes.values()}
        core.store.commit(
            Batch(policy=policy, base=survey.head, expected=ends, edges=list(dict.fromkeys(edges)))
        )

    core.retrying(attempt)


def no_such_node(field: str, id: str) -> NotFoundError:
    return NotFoundError(f"{field} names no stored node: {checks.quoted(id)}. Record it first.", field=field)


def no_such_episode(field: str, id: str) -> NotFoundError:
    return NotFoundError(
        f"{field} {checks.quoted(id)} has no steps in this policy. Check the id and the policy's name.",
        field=field,
    )


def _extend_episodes(batch: Batch, survey: Survey, imported: Imported | None) -> list[Node]:
    """Add the episodes' records and the turns' messages to the batch.

    Gives the nodes that get vectors at once.
    """
    by_episode: dict[str | None, list[Node]] = defaultdict(list)
    for node in batch.inserts:
        by_episode[node.episode].append(node)
    eager = by_episode.pop(None, [])
    for id, nodes in by_episode.items():
        assert id is not None
        record = stored = survey.episodes.get(id)
        if record is None or not record.size:
            given = imported.records.get(id) if imported else None
            record = given or record or EpisodeRecord(policy=batch.policy, id=id, name=id, kind="steps")
            is_chat = nodes[0].turn is not None or (given is not None and given.kind == "chat")
            record = replace(record, kind="chat" if is_chat else "steps", size=0, ending=0)
        earlier = survey.tails.get(id)
        for node in nodes:
            if not (imported and imported.are_restored):  # The episode's kind is each step's.
                node.turn = AS_STEP if record.kind == "chat" and node.state_key is None else None
            if node.turn is not None:
                messages = imported.messages.get(node.id) if imported else None
                batch.messages[node.id] = messages or messages_of_step(earlier, node)
            if node.turn is None or vectors.is_request(earlier, node):
                eager.append(node)
            earlier = node
        record = extended(record, nodes)
        record.version = new_version()
        batch.episodes.append(record)
        batch.expected_episodes[id] = stored.version if stored else None
    return eager


def _require_not_forgotten(core: Core, batch: Batch, survey: Survey) -> None:
    new = [record for record in batch.episodes if record.kind == "chat" and record.id not in survey.tails]
    marks = {tombstone(batch.policy, record.id, record.opening): record.id for record in new}
    if marks and survey.head:
        for found in core.store.tombstones(batch.policy, [mark.name for mark in marks]) & marks.keys():
            raise ForgottenError(marks[found])


def _refuse_huge_states(nodes: Sequence[Node]) -> None:
    """Every process that uses the policy would keep such a text in memory. An export's are still restored."""
    for node in nodes:
        if len(node.state) * 4 > _LARGEST_STATE and len(node.state.encode()) > _LARGEST_STATE:
            raise InvalidInputError(
                f"state has more than {_LARGEST_STATE >> 20} MiB. Describe the state in fewer words, and "
                "keep the rest in outcome or context.",
                field="state",
            )


def _new_nodes(nodes: Sequence[Node], survey: Survey) -> list[Node]:
    new: dict[str, Node] = {}
    for node in nodes:
        earlier = survey.nodes.get(node.id) or new.setdefault(node.id, node)
        if not is_resend(node, earlier):
            raise ConflictError(
                f"The id {checks.quoted(node.id)} is taken by a node with other content. "
                "Use another id, or update that node.",
                field="id",
            )
    return list(new.values())


def _link_episodes(batch: Batch, stored_tails: dict[str, Node]) -> None:
    tails = dict(stored_tails)
    for node in batch.inserts:
        if node.episode is not None:
            earlier, tails[node.episode] = tails.get(node.episode), node
            node.index = (earlier.index or 0) + 1 if earlier else 0
            if earlier and earlier is stored_tails.get(node.episode):
                batch.expected[earlier.id] = earlier.version
            if earlier and _leads_to(earlier, node):
                batch.edges.append(Edge(earlier.id, node.id, earlier.action))


def _leads_to(earlier: Node, node: Node) -> bool:
    if earlier.is_end:
        return False
    if earlier.next_state_key is None and earlier.next_state is not None:
        return normalized(earlier.next_state) == normalized(node.state)
    return earlier.next_state_id in (None, node.state_id)


def _require_later_indexes(nodes: list[Node], tails: dict[str, Node]) -> None:
    last = {episode: tail.index or 0 for episode, tail in tails.items()}
    for node in nodes:
        if node.episode is not None:
            if node.index is None or node.index <= last.get(node.episode, -1):
                raise ConflictError(
                    f"The episode {checks.quoted(node.episode)} has other steps at index {node.index}.",
                    field="episode",
                )
            last[node.episode] = node.index
