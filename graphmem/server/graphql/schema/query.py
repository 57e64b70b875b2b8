"""The fields that read."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated

from strawberry import ID, argument

import graphmem
from graphmem import checks
from graphmem.api.rewards import Rewards
from graphmem.records.question import Question
from graphmem.records.reports import PolicyInfo
from graphmem.server.graphql.schema.arguments import (
    Arguments,
    EpisodeId,
    Held,
    Horizon,
    Messages,
    NodeId,
    NodeIds,
    PolicyName,
    StateKey,
    StateText,
    asks,
    question_of,
    takes,
)
from graphmem.server.graphql.schema.chats import Judgement
from graphmem.server.graphql.schema.descriptions import Info, doc, gives, output
from graphmem.server.graphql.schema.lessons import LessonQueries
from graphmem.server.graphql.schema.policies import Policy, Statistics, action_stats
from graphmem.server.graphql.schema.review import ReviewFields
from graphmem.server.graphql.schema.rewards import Episode, EpisodeRef, Reward, rewards_by_id, walk
from graphmem.server.graphql.schema.situations import Situation
from graphmem.server.graphql.schema.states import (
    Advice,
    Move,
    Nearest,
    Place,
    Plan,
    Record,
    State,
    ValueBackup,
    with_ends,
)
from graphmem.server.graphql.schema.upkeep import CacheInfo


@output
class ImmediateAdvice:
    """The action that pays best at once, whatever follows."""

    action: str = doc("The action.")
    mean_reward: float = doc("Its mean immediate reward in the similar states.")


@output
class Caller:
    """What a token may reach."""

    tenant: str | None = doc("The name of the token's tenant. Null on a server with no tenants.")
    may_write: bool = doc("Whether the token may send mutations.")


def _walked(
    info: Info,
    asked: graphmem.PolicySnapshot,
    walk: Callable[..., graphmem.Listing[graphmem.Move]],
    question: Question,
    arguments: Arguments,
) -> list[Record]:
    """The moves of a walk, which stops once it has more than the request may give."""
    budget = info.context.levels.nodes_left
    if arguments["limit"] is None:
        arguments["limit"] = min(budget + 1, checks.MAX_COUNT)
    found = walk(question, **arguments)
    if len(found) > budget:
        raise info.context.levels.too_many_nodes()
    moves = graphmem.Listing(with_ends(asked.value_backup(horizon=question.horizon), found))
    moves.truncated = found.truncated
    return moves


@output
class Query(LessonQueries, ReviewFields):
    """The fields that read. Each reflects every write that was acknowledged before it.

    Where a `limit` has cut a field's list short, the response's `extensions.truncated` names the field.
    """

    @gives(Advice | None)
    @asks(graphmem.Policy.best_action)
    def best_action(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        policy: PolicyName = "default",
        snapshot: Held = None,
    ) -> graphmem.Advice | None:
        """The advice on the action that works out best in the end. Null if nothing similar is known."""
        return info.context.snapshot(policy, snapshot).best_action(question, **arguments)

    @gives(list[Advice])
    @asks(graphmem.Policy.rank_actions)
    def rank_actions(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        policy: PolicyName = "default",
        snapshot: Held = None,
    ) -> list[graphmem.Advice]:
        """The advice on each known action in a state, best first."""
        return info.context.snapshot(policy, snapshot).rank_actions(question, **arguments)

    @gives(Plan | None)
    @asks(graphmem.Policy.plan)
    def plan(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        policy: PolicyName = "default",
        snapshot: Held = None,
    ) -> Record | None:
        """The best actions from a state, in order, or the best route from there to `goal`.

        Null if there is no advice or no recorded route. `whyNoPlan` then says why.
        """
        asked = info.context.snapshot(policy, snapshot)
        plan = asked.plan(question, **arguments)
        if plan is None:
            return None
        return Record(plan, steps=with_ends(asked.value_backup(horizon=question.horizon), plan.steps))

    @gives(str | None)
    @asks(graphmem.Policy.why_no_plan)
    def why_no_plan(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        policy: PolicyName = "default",
        snapshot: Held = None,
    ) -> str | None:
        """Why `plan` is null for these arguments, in a sentence. Null if there is a plan."""
        return info.context.snapshot(policy, snapshot).why_no_plan(question, **arguments)

    @gives(State | None)
    def state(
        self,
        info: Info,
        text: StateText = None,
        policy: PolicyName = "default",
        horizon: Horizon = None,
        state_key: StateKey = None,
        messages: Messages = None,
        nearest: Nearest = False,
        snapshot: Held = None,
    ) -> Place | None:
        """A state, to walk the graph from. Null if the policy has never acted in it or reached it."""
        question = question_of(text, state_key, messages, "text")
        backup = info.context.snapshot(policy, snapshot).value_backup(horizon=horizon)
        return Place.found(backup, question, nearest=nearest)

    @gives(list[Move])
    @asks(graphmem.Policy.successors)
    def successors(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        policy: PolicyName = "default",
        snapshot: Held = None,
    ) -> list[Record]:
        """The recorded moves that lead on from a state, or from the most similar one, breadth first."""
        asked = info.context.snapshot(policy, snapshot)
        return _walked(info, asked, asked.successors, question, arguments)

    @gives(list[Move])
    @asks(graphmem.Policy.predecessors)
    def predecessors(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        policy: PolicyName = "default",
        snapshot: Held = None,
    ) -> list[Record]:
        """The recorded moves that lead to a state, or to the most similar one, breadth first."""
        asked = info.context.snapshot(policy, snapshot)
        return _walked(info, asked, asked.predecessors, question, arguments)

    @gives(list[Situation])
    def situations(
        self,
        info: Info,
        policy: PolicyName = "default",
        limit: Annotated[int | None, argument("The most situations to give. By default, all.")] = None,
        snapshot: Held = None,
    ) -> list[graphmem.Situation]:
        """The learned situations, the most visited first. There are none unless an analysis chose them."""
        found = info.context.snapshot(policy, snapshot).situations()
        return graphmem.Listing.of(found, checks.optional_count("limit", limit))

    @gives(ValueBackup)
    @takes(graphmem.Policy.value_backup)
    def value_backup(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default", snapshot: Held = None
    ) -> graphmem.ValueBackup:
        """The value of every state and action. Unlike advice, these values are not adjusted for luck."""
        return info.context.snapshot(policy, snapshot).value_backup(**arguments)

    @gives(str)
    @asks(graphmem.Policy.explain)
    def explain(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        policy: PolicyName = "default",
        snapshot: Held = None,
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt."""
        return info.context.snapshot(policy, snapshot).explain(question, **arguments)

    @gives(Judgement | None)
    @takes(graphmem.Policy.judge)
    def judge(
        self, info: Info, arguments: Arguments, policy: PolicyName = "default", snapshot: Held = None
    ) -> graphmem.Judgement | None:
        """The rating to expect for a chat, and why. Null until a few stored chats have differing ratings.

        The chat may be finished, under way, or end in a call that has not run yet.
        """
        return info.context.snapshot(policy, snapshot).judge(**arguments)

    @gives(str | None)
    @asks(graphmem.Episode.act)
    def act(
        self,
        info: Info,
        question: Question,
        arguments: Arguments,
        episode: Annotated[
            ID | None, argument("The episode in which to avoid going round in circles.")
        ] = None,
        policy: PolicyName = "default",
    ) -> str | None:
        """The action to take next. It writes nothing. Null if there is no advice and no exploration."""
        run = info.context.memory.policy(policy).episode(checks.optional_name("episode", episode))
        return run.act(question, **arguments)

    @gives(ID)
    def snapshot(self, info: Info, policy: PolicyName = "default") -> str:
        """Hold the policy as it is now for five minutes, to pass as `snapshot` in later requests."""
        return info.context.snapshots.hold(info.context.snapshot(policy))

    @gives(list[Episode])
    def episodes(
        self, ids: Annotated[list[ID], argument("The episodes' ids.")], policy: PolicyName = "default"
    ) -> list[EpisodeRef]:
        """The episodes with those ids. One that does not exist has no steps."""
        return [EpisodeRef(policy, id) for id in ids]

    @gives(Episode | None)
    def episode(self, info: Info, id: EpisodeId, policy: PolicyName = "default") -> EpisodeRef | None:
        """An episode. Null if it has no steps."""
        return EpisodeRef(policy, id) if info.context.memory.policy(policy).episode(id).exists() else None

    @gives(Reward | None)
    def reward(self, info: Info, id: NodeId) -> graphmem.RewardMemory | None:
        """A stored step. Null if there is none with that id."""
        return info.context.memory.reward.retrieve(id)

    @gives(list[Reward])
    def rewards(self, info: Info, ids: NodeIds) -> list[graphmem.RewardMemory]:
        """The stored steps with those ids. Unknown ids are left out."""
        return rewards_by_id(info.context, [ids])[0]

    @gives(list[list[Reward]] | None)
    @takes(Rewards.walk)
    def walk(self, info: Info, arguments: Arguments) -> list[list[graphmem.RewardMemory]] | None:
        """For each id, the steps that follow it, nearest first. Null if they exceed `maxNodes` in all."""
        return walk(info.context, **arguments)

    @gives(list[Reward])
    @takes(Rewards.search)
    def search(self, info: Info, arguments: Arguments) -> list[graphmem.RewardMemory]:
        """The steps whose state, action and outcome are most similar to a text, most similar first."""
        return info.context.memory.reward.search(**arguments)

    @gives(ImmediateAdvice | None)
    def best_immediate_action(
        self,
        info: Info,
        state: StateText = None,
        policy: PolicyName = "default",
        top_k: Annotated[int, argument("How many of the most similar states to consider.")] = 20,
        same_policy_only: Annotated[bool, argument("Never fall back to other policies.")] = False,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> SimpleNamespace | None:
        """The action with the best mean immediate reward in similar states. Null if no state is similar."""
        question, rewards = question_of(state, state_key, messages), info.context.memory.reward
        best = rewards.get_best_action(question, policy, top_k, same_policy_only=same_policy_only)
        return best and SimpleNamespace(action=best[0], mean_reward=best[1])

    @gives(Policy | None)
    def policy(self, info: Info, name: PolicyName = "default") -> PolicyInfo | None:
        """A policy. Null if nothing was ever written to it."""
        return info.context.memory.policy(checks.name("name", name)).info()

    @gives(list[Policy])
    def policies(self, info: Info) -> list[PolicyInfo]:
        """Every policy, in code point order of their names."""
        return info.context.memory.list_policies()

    @gives(Policy | None)
    def last_written_policy(self, info: Info) -> PolicyInfo | None:
        """The policy that last got new steps or, if that is unknown, the largest. Null if none exists."""
        return info.context.memory.last_written_policy()

    @gives(Caller)
    def caller(self, info: Info) -> SimpleNamespace:
        """What the request's token may reach."""
        return SimpleNamespace(tenant=info.context.tenant or None, may_write=info.context.may_write)

    @gives(Statistics)
    def statistics(self, info: Info, policy: PolicyName = "default") -> Record:
        """A policy's sizes, its rewards for each action, and whether its analysis is current."""
        found = info.context.memory.policy(policy).statistics()
        return Record(found, actions=action_stats(found.actions))

    @gives(CacheInfo)
    def cache_info(self, info: Info) -> graphmem.CacheInfo:
        """How many policies the answering process has cached, and their size."""
        return info.context.memory.cache_info()

    @gives(bool)
    def check_ready(self, info: Info) -> bool:
        """True if the store answers and its vectors come from the server's embedder. Otherwise an error."""
        info.context.memory.check_ready()
        return True
