"""Adding nodes and edges."""

from collections.abc import Iterable, Mapping, Sequence

from graphmem import checks
from graphmem.chats.chat import USER
from graphmem.embedders.protocol import Vectors
from graphmem.errors import ConflictError, InvalidInputError, NotFoundError
from graphmem.records.identity import normalized
from graphmem.records.steps import PolicyKind
from graphmem.replica.core import Core
from graphmem.replica.state_texts import Mention
from graphmem.store.documents import Batch, Edge, Node, Survey, VectorKey
from graphmem.store.nodes import is_resend, observation_of
from graphmem.store.settings import require_kind

_LARGEST_STATE = 32 * 2**20


def record(
    core: Core,
    policy: str,
    nodes: Sequence[Node],
    kind: PolicyKind = "steps",
    *,
    link: bool = True,
    as_given: bool = False,
    notes: Mapping[str, str] | None = None,
) -> dict[str, Node]:
    """Store the nodes that are new, all or none, and give the stored ones that made the others no-ops.

    With `link`, steps of an episode get their `index` and their transitions. Without, they keep their own.
    Unless they are to be stored `as_given`, those that are a chat's turns lose their credentials.
    """
    if not nodes:
        return {}
    if link:
        _refuse_huge_states(nodes)
    if kind == "steps" and not as_given and any(node.state.startswith(USER) for node in nodes):
        from graphmem.episodes.node_credentials import (
            hide_in_chat_steps,  # It would slow a planner's start.
        )

        hide_in_chat_steps(nodes)
    keys = keys_needed(nodes)
    episodes = {node.episode for node in nodes if node.episode is not None}
    embedded: dict[str, Vectors] = {}

    def attempt() -> dict[str, Node]:
        survey = core.store.survey(policy, node_ids={n.id for n in nodes}, vectors=keys, episodes=episodes)
        require_kind(survey.head, kind)
        batch = Batch(policy=policy, base=survey.head, kind=kind, inserts=_new_nodes(nodes, survey))
        if batch.inserts:
            batch.notes.update(notes or {})
            if link:
                link_episodes(batch, survey.tails)
            else:
                _require_later_indexes(batch.inserts, survey.tails)
            add_vectors(core, batch, texts_to_embed(core, batch, survey), embedded)
            core.store.commit(batch)
        return survey.nodes

    return core.retrying(attempt)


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
        core.store.commit(Batch(policy=policy, base=survey.head, edges=list(dict.fromkeys(edges))))

    core.retrying(attempt)


def record_notes(core: Core, policy: str, notes: Mapping[str, str | None]) -> None:
    if notes:
        core.retrying(
            lambda: core.store.commit(Batch(policy=policy, base=core.store.head(policy), notes=dict(notes)))
        )


def no_such_node(field: str, id: str) -> NotFoundError:
    return NotFoundError(f"{field} names no stored node: {checks.quoted(id)}. Record it first.", field=field)


def no_such_episode(field: str, id: str) -> NotFoundError:
    return NotFoundError(
        f"{field} {checks.quoted(id)} has no steps in this policy. Check the id and the policy's name.",
        field=field,
    )


def keys_needed(nodes: Sequence[Node]) -> set[VectorKey]:
    """Those that a survey must ask for, before the nodes are added."""
    keys: set[VectorKey] = {("state", node.state_id) for node in nodes}
    keys.update(("observation", node.observation_id) for node in nodes)
    return keys | {("state", id) for id in keyed_mentions(enumerate(nodes))}


def texts_to_embed(core: Core, batch: Batch, survey: Survey) -> dict[VectorKey, str]:
    return unkeyed_texts(batch.inserts, survey) | _keyed_texts(core, batch, survey)


def unkeyed_texts(nodes: Iterable[Node], survey: Survey) -> dict[VectorKey, str]:
    """What must be embedded for these nodes, apart from keyed states."""
    texts: dict[VectorKey, str] = {}
    for node in nodes:
        if node.state_key is None and ("state", node.state_id) not in survey.vectors:
            texts["state", node.state_id] = normalized(node.state)
        if ("observation", node.observation_id) not in survey.vectors:
            texts["observation", node.observation_id] = observation_of(node)
    return texts


def keyed_mentions(placed: Iterable[tuple[int, Node]]) -> dict[int, dict[Mention, str]]:
    """The keyed states that nodes at those positions name, with any texts that they give them."""
    found: dict[int, dict[Mention, str]] = {}
    for position, node in placed:
        if node.state_key is not None:
            found.setdefault(node.state_id, {}).update({(position, 0): node.state} if node.state else {})
        if node.next_state_key is not None and node.next_state_id is not None:
            texts = {(position, 1): node.next_state} if node.next_state and not node.terminated else {}
            found.setdefault(node.next_state_id, {}).update(texts)
    return found


def earliest_text(mentions: dict[Mention, str]) -> str:
    return normalized(mentions[min(mentions)])


def add_vectors(core: Core, batch: Batch, texts: dict[VectorKey, str], embedded: dict[str, Vectors]) -> None:
    """`embedded` carries vectors from one attempt to the next."""
    if texts:
        batch.space = core.embedding.space_for_writing()
        missing = [text for text in texts.values() if text not in embedded]
        embedded.update(zip(missing, core.embedding.embed(missing), strict=True))
        batch.vectors = {key: embedded[text] for key, text in texts.items()}


def _refuse_huge_states(nodes: Sequence[Node]) -> None:
    """Every process that uses the policy would keep such a text in memory. An export's are still restored."""
    for node in nodes:
        if len(node.state) * 4 > _LARGEST_STATE and len(node.state.encode()) > _LARGEST_STATE:
            raise InvalidInputError(
                f"state has more than {_LARGEST_STATE >> 20} MiB. Describe the situation in fewer words, and "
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


def link_episodes(batch: Batch, stored_tails: dict[str, Node]) -> None:
    tails = dict(stored_tails)
    batch.expected = {tail.id: tail.version for tail in tails.values()}
    for node in batch.inserts:
        if node.episode is not None:
            earlier, tails[node.episode] = tails.get(node.episode), node
            node.index = (earlier.index or 0) + 1 if earlier else 0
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


def _keyed_texts(core: Core, batch: Batch, survey: Survey) -> dict[VectorKey, str]:
    """A keyed state is embedded as its earliest text, once it has one and was acted in."""
    mentions = keyed_mentions(enumerate(batch.inserts))
    bare = [id for id in mentions if ("state", id) not in survey.vectors]
    if not bare:
        return {}
    acted_in = {node.state_id for node in batch.inserts}
    texts: dict[VectorKey, str] = {}
    with core.view(batch.policy) as view:
        acted_in |= view.table.acted_in([id for id in bare if id not in acted_in])
        for id in bare:
            if id in acted_in and (given := view.table.mentions(id) or mentions[id]):
                texts["state", id] = earliest_text(given)
    return texts
