"""Reward nodes, their transitions, and episodes."""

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
    """A reward node: one stored observation of a state, an action, and what came of it."""

    id = "Unique across the store."
    policy = "The decision domain that it belongs to."
    state: str = doc("The situation, in words. Empty if only a key was given.")
    state_key = "The key that names its state, if one was given."
    action = "What was done."
    reward = "What that earned at once."
    final_reward = "The episode's late reward, on its last step. Values add it to `reward`."
    outcome = "What happened, in words."
    context = "The caller's own data."
    next_state = "The situation that followed, if it was given."
    next_state_key = "The key of that situation, if it was given."
    terminated = "Whether nothing follows this step."
    truncated = "Whether the record was cut off after this step."
    episode = "The id of its episode, if it has one."
    index = "Its place in that episode, from 0."
    valid_actions = "The actions that were on offer, if they were given."
    created_at: datetime = doc("When it was observed.")
    score = "The cosine similarity to the query, on search results only. Higher is nearer."

    @gives("list[Reward]")
    def successors(self, info: Info, depth: Depth = 1) -> ForEach:
        """The nodes within `depth` transitions after this one, nearest first."""
        return _around(info.context, depth, backward=False)

    @gives("list[Reward]")
    def predecessors(self, info: Info, depth: Depth = 1) -> ForEach:
        """The nodes within `depth` transitions before this one, nearest first."""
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
    """One run of an agent: the steps that share an id."""

    id: ID = doc("Unique within its policy.")
    policy: str = doc("The decision domain that it belongs to.")

    @gives(list[Reward])
    def steps(self, info: Info) -> ForEach:
        """Its reward nodes, in order."""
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
        """The nodes' ids, in the order sent. Quicker than `rewards { id }`, which reads the nodes back."""
        return recorded.ids

    @gives(list[Reward])
    @staticmethod
    def rewards(recorded: Parent["Recorded"], info: Info) -> list[RewardMemory]:
        """The nodes, in the order sent."""
        return rewards_by_id(info.context, [recorded.ids])[0]


@dataclass(frozen=True, slots=True)
class Recorded:
    """What a resolver gives for a `RecordStepsPayload`."""

    ids: list[str]
