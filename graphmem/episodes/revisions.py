"""Turning a stored episode into a longer or a newly rated one, in one write."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from graphmem.embedders.protocol import Vectors
from graphmem.episodes import steps, vectors
from graphmem.episodes.ratings import finished, rate_chat
from graphmem.replica.core import Core
from graphmem.store.documents import Batch, EpisodeRecord, Node
from graphmem.store.episode_records import ending_in, new_version, rating_of
from graphmem.store.protocol import StaleError
from graphmem.store.settings import require_kind


def revise(
    core: Core, policy: str, id: str, change: Callable[[list[Node]], list[Node]]
) -> EpisodeRecord | None:
    """Store what `change` makes of the episode's nodes, and give the episode's record.

    It gives the same nodes, in which only rewards and ends may differ, and then any new steps.
    """
    embedded: dict[str, Vectors] = {}

    def attempt() -> EpisodeRecord | None:
        stored = core.store.nodes_of_episodes(policy, [id])
        wanted = change(stored)
        kept, new = wanted[: len(stored)], [replace(node) for node in wanted[len(stored) :]]
        survey = core.store.survey(policy, vectors=vectors.keys_needed(new), episodes=[id])
        require_kind(survey.head, "steps")
        if survey.tails.get(id) != (stored[-1] if stored else None):
            raise StaleError
        if wanted == stored:
            return survey.episodes.get(id)
        batch = Batch(policy=policy, base=survey.head, kind="steps", inserts=new)
        changed = [node for node, old in zip(kept, stored, strict=True) if node != old]
        batch.updates = [replace(node, version=node.version + 1) for node in changed]
        batch.expected = {node.id: node.version for node in changed}
        if new:
            steps.append(core, batch, replace(survey, tails={id: kept[-1]} if kept else {}), embedded)
        elif record := survey.episodes.get(id):
            batch.episodes = [replace(ending_in(record, kept[-1], record.size), version=new_version())]
            batch.expected_episodes[id] = record.version
        core.store.commit(batch)
        return next(iter(batch.episodes), None)

    return core.retrying(attempt)


def rated(nodes: Sequence[Node], rating: float) -> list[Node]:
    """Copies of an episode's nodes with that rating.

    A chat's rating is replaced. Other steps keep their rewards, and the last gets this one on top.
    """
    if nodes[-1].turn is None:
        return [*nodes[:-1], finished(nodes[-1], rating)]
    copies = [replace(node) for node in nodes]
    if rating_of(nodes[-1]) != rating:
        rate_chat(copies, rating)
    return copies
