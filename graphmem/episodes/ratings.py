"""Turning a stored episode into a longer, a changed or a newly rated one, in one write."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from graphmem.chats.credentials import HIDDEN
from graphmem.embedders.protocol import Vectors
from graphmem.episodes.steps import (
    add_vectors,
    keys_needed,
    link_episodes,
    texts_to_embed,
    unkeyed_texts,
)
from graphmem.episodes.updates import finished, release_vectors
from graphmem.errors import InvalidInputError
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, Node
from graphmem.store.protocol import StaleError
from graphmem.store.settings import require_kind
from graphmem.store.turns import turns_among


def revise(
    core: Core, policy: str, episodes: Sequence[str], change: Callable[[list[Node]], list[Node]]
) -> None:
    """`change` gets the nodes of those episodes, and gives all that the first of them is to have.

    That starts with the stored nodes that stay, in whose texts only credentials may be hidden. The others go.
    """
    embedded: dict[str, Vectors] = {}

    def attempt() -> None:
        stored = {node.id: node for node in core.store.nodes_of_episodes(policy, episodes)}
        wanted = change(list(stored.values()))
        if wanted == list(stored.values()):
            return
        kept = {node.id: node for node in wanted if node.id in stored}
        batch = Batch(policy=policy, base=None, kind="steps")
        batch.inserts = [replace(node) for node in wanted if node.id not in stored]
        batch.deletes = [node for node in stored.values() if node.id not in kept]
        reworded = [node for node in kept.values() if _hides_more(node, stored[node.id])]
        survey = core.store.survey(
            policy, vectors=keys_needed([*batch.inserts, *reworded]), episodes=episodes
        )
        require_kind(survey.head, "steps")
        if survey.tails != {node.episode: node for node in stored.values()}:
            raise StaleError
        last = wanted[len(kept) - 1] if kept else None
        link_episodes(batch, {episodes[0]: last} if last else {})
        # The last that stays is always rewritten, so that of two writers who change the end, one is stale.
        changed = [node for node in kept.values() if node != stored[node.id] or node is last]
        batch.expected = {node.id: node.version for node in (*changed, *batch.deletes)}
        batch.updates = [replace(node, version=node.version + 1) for node in changed]
        batch.base, batch.removing = survey.head, bool(batch.deletes or reworded)
        release_vectors(batch, [*batch.deletes, *(stored[node.id] for node in reworded)])
        texts = texts_to_embed(core, batch, survey) | unkeyed_texts(reworded, survey)
        add_vectors(core, batch, texts, embedded)
        core.store.commit(batch)

    core.retrying(attempt)


def _hides_more(new: Node, old: Node) -> bool:
    return new.observation_id != old.observation_id or new.context.count(HIDDEN) > old.context.count(HIDDEN)


def rating_of(nodes: Sequence[Node]) -> float | None:
    """A chat's. The first release kept it in `reward`."""
    last = nodes[-1] if nodes else None
    return last.total_reward if last and (last.is_end or last.total_reward) else None


def rated(nodes: Sequence[Node], rating: float) -> list[Node]:
    """A chat's rating is replaced. Other steps keep their rewards, and the last gets this one on top."""
    if not turns_among(nodes):
        return [*nodes[:-1], finished(nodes[-1], rating)]
    copies = [replace(node) for node in nodes]
    if rating_of(nodes) != rating:
        rate_chat(copies, rating)
    return copies


def rate_chat(nodes: Sequence[Node], reward: float) -> None:
    if not nodes:
        raise InvalidInputError(
            "The chat has no assistant turn yet, so there is nothing to rate.", field="reward"
        )
    for node in nodes:
        if node.is_end or node is nodes[-1]:
            node.reward, node.final_reward = 0.0, None
    nodes[-1].final_reward, nodes[-1].terminated = reward, not nodes[-1].truncated


def move_ending(was_last: Node, last: Node) -> None:
    """A chat that goes on after its rating takes that along."""
    if was_last.is_end:
        last.reward, last.final_reward = was_last.reward, was_last.final_reward
        last.terminated, last.truncated = was_last.terminated, was_last.truncated
        was_last.reward, was_last.final_reward = 0.0, None
        was_last.terminated = was_last.truncated = False
