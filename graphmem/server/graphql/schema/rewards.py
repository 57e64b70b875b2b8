"""Stored steps, their transitions, and episodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from strawberry import ID, Parent

import graphmem
from graphmem.records.steps import RewardMemory
from graphmem.server.graphql.context import Context
from graphmem.server.graphql.levels import ForEach
from graphmem.server.graphql.schema.arguments import Depth
from graphmem.server.graphql.schema.connections import connection_of
from graphmem.server.graphql.schema.descriptions import Info, doc, gives, output
from graphmem.server.graphql.schema.mirrors import mirror_of


@mirror_of(graphmem.RewardMemory, without=["state_description"])
class Reward:
    """A stored step, which is a node of the graph."""

    state: str = doc("The state, in words. It is empty if only a key was given.")
    created_at: datetime

    @gives("list[Reward]")
    def successors(self, info: Info, depth: Depth = 1) -> ForEach:
        """The steps up to `depth` transitions after this one, nearest first."""
        return _around(info.context, depth, backward=False)

    @gives("list[Reward]")
    def predecessors(self, info: Info, depth: Depth = 1) -> ForEach:
        """The steps up to `depth` transitions before this one, nearest first."""
        return _around(info.context, depth, backward=True)


RewardConnection = connection_of(Reward)


def walk(
    context: Context, ids: Sequence[str], depth: int, *, backward: bool, max_nodes: int | None = None
) -> list[list[RewardMemory]] | None:
    """For each id, the nodes within `depth`, or `None` past `max_nodes`. Raises past the server's limit."""
    budget = context.levels.nodes_left
    most = budget if max_nodes is None else min(max_nodes, budget)
    reached = context.memory.reward.walk(ids, depth=depth, backward=backward, max_nodes=most)
    if reached is None and most != max_nodes:
        raise context.levels.too_many_nodes()
    return None if reached is None else [reached[id] for id in ids]


def _around(context: Context, depth: int, *, backward: bool) -> ForEach:
    return ForEach(lambda level: walk(context, [each.id for each in level], depth, backward=backward) or [])


def rewards_by_id(context: Context, lists: Iterable[Sequence[str]]) -> list[list[RewardMemory]]:
    """For each list of ids, those of its nodes that exist, from one store call."""
    lists = list(lists)
    if sum(map(len, lists)) > context.levels.nodes_left:
        raise context.levels.too_many_nodes()
    records = context.memory.reward.retrieve_many({id for ids in lists for id in ids})
    return [[records[id] for id in ids if id in records] for ids in lists]


@dataclass(frozen=True, slots=True)
class EpisodeRef:
    """What a resolver gives for an `Episode`."""

    policy: str
    id: str


@output
class Episode:
    """The stored record of one run of an agent."""

    id: ID = doc("The id of the episode, which is unique within its policy.")
    policy: str = doc("The name of the episode's policy.")

    @gives(list[Reward])
    def steps(self, info: Info) -> ForEach:
        """The episode's steps, in order."""
        return ForEach(lambda level: _steps(info.context, level))


EpisodeConnection = connection_of(Episode)


def _steps(context: Context, level: list[EpisodeRef]) -> list[list[RewardMemory]]:
    steps = {
        policy: context.memory.policy(policy).steps_of(each.id for each in level if each.policy == policy)
        for policy in {episode.policy for episode in level}
    }
    return [steps[episode.policy][episode.id] for episode in level]


@output
class RecordStepsPayload:
    """What a batch of steps stored."""

    @gives(list[ID])
    @staticmethod
    def ids(recorded: Parent["Recorded"]) -> list[str]:
        """The steps' ids, in the order sent. This is quicker than `rewards { id }`, which reads them."""
        return recorded.ids

    @gives(list[Reward])
    @staticmethod
    def rewards(recorded: Parent["Recorded"], info: Info) -> list[RewardMemory]:
        """The stored steps, in the order sent."""
        return rewards_by_id(info.context, [recorded.ids])[0]


@dataclass(frozen=True, slots=True)
class Recorded:
    """What a resolver gives for a `RecordStepsPayload`."""

    ids: list[str]
