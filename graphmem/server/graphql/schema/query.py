"""The fields that read."""

from types import SimpleNamespace
from typing import Annotated, Any, cast

from strawberry import ID, argument

from graphmem import checks
from graphmem.api.value_backup import ValueBackup as Backup
from graphmem.records import reports, steps
from graphmem.records.question import Question
from graphmem.records.reports import PolicyInfo
from graphmem.server.graphql.schema.arguments import (
    Chat,
    Depth,
    EpisodeId,
    Held,
    Horizon,
    Intent,
    Messages,
    NodeId,
    NodeIds,
    PolicyName,
    Seed,
    StateKey,
    StateText,
    asks,
    question_of,
)
from graphmem.server.graphql.schema.chats import Judgement
from graphmem.server.graphql.schema.descriptions import JSON, Info, doc, gives, output
from graphmem.server.graphql.schema.policies import Policy, Statistics, action_stats
from graphmem.server.graphql.schema.review import Reviewing
from graphmem.server.graphql.schema.rewards import Episode, EpisodeRef, Lesson, Reward, rewards_by_id, walk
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
class Query(Reviewing):
    """Reads. Each reflects every write that was acknowledged before it."""

    @gives(Advice | None)
    @asks
    def best_action(
        self, info: Info, question: Question, policy: PolicyName = "default", snapshot: Held = None
    ) -> steps.Advice | None:
        """The action that works out best in the end: the first of `rankActions`. Null: nothing similar."""
        return info.context.snapshot(policy, snapshot).best_action(question)

    @gives(list[Advice])
    @asks
    def rank_actions(
        self, info: Info, question: Question, policy: PolicyName = "default", snapshot: Held = None
    ) -> list[steps.Advice]:
        """The actions that there is advice on, best first."""
        return info.context.snapshot(policy, snapshot).rank_actions(question)

    @gives(Plan | None)
    @asks
    def plan(
        self,
        info: Info,
        question: Question,
        policy: PolicyName = "default",
        max_steps: Annotated[int, argument("The most steps to give, from 1.")] = 50,
        snapshot: Held = None,
    ) -> Record | None:
        """The best action and its likeliest outcome, step after step. Null if there is no advice."""
        asked = info.context.snapshot(policy, snapshot)
        plan = asked.plan(question, max_steps=max_steps)
        if plan is None:
            return None
        return Record(plan, steps=with_ends(asked.value_backup(horizon=question.horizon), plan.steps))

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
    @asks
    def successors(
        self,
        info: Info,
        question: Question,
        policy: PolicyName = "default",
        action: Annotated[str | None, argument("Restricts the first move to this action.")] = None,
        depth: Depth = 1,
        limit: Annotated[int | None, argument("Give only this many moves, the nearest. Null: all.")] = None,
        snapshot: Held = None,
    ) -> list[Record]:
        """The recorded moves, breadth first, from this state or else the nearest similar one."""
        asked, budget = info.context.snapshot(policy, snapshot), info.context.levels.nodes_left
        most = min(budget + 1, checks.MAX_COUNT) if limit is None else limit
        found = asked.successors(question, action=action, depth=depth, limit=most)
        if len(found) > budget:
            raise info.context.levels.too_many_nodes()
        return with_ends(asked.value_backup(horizon=question.horizon), found)

    @gives(list[Situation])
    def situations(
        self,
        info: Info,
        policy: PolicyName = "default",
        limit: Annotated[int | None, argument("Give only this many. Null: all.")] = None,
        snapshot: Held = None,
    ) -> list[steps.Situation]:
        """The learned situations, the most visited first. There are none unless an analysis chose them."""
        return info.context.snapshot(policy, snapshot).situations()[: checks.optional_count("limit", limit)]

    @gives(ValueBackup)
    def value_backup(
        self,
        info: Info,
        policy: PolicyName = "default",
        discount: Annotated[
            float | None, argument("From 0 to 1; 1 needs a horizon. Null: the stored.")
        ] = None,
        horizon: Horizon = None,
        observed: Annotated[
            bool, argument("Average over the actions taken: what was really earned.")
        ] = False,
        snapshot: Held = None,
    ) -> Backup:
        """Every state's value."""
        return info.context.snapshot(policy, snapshot).value_backup(
            discount=discount, horizon=horizon, observed=observed
        )

    @gives(str)
    @asks
    def explain(
        self,
        info: Info,
        question: Question,
        policy: PolicyName = "default",
        max_chars: Annotated[int, argument("The most characters to give.")] = 2000,
        snapshot: Held = None,
        context: Annotated[
            JSON | None, argument("Who asks, as in `advise`. That user's own steps are quoted whole.")
        ] = None,
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt."""
        return info.context.snapshot(policy, snapshot).explain(
            question, max_chars=max_chars, context=cast(Any, context)
        )

    @gives(Judgement | None)
    def judge(
        self, info: Info, messages: Chat, policy: PolicyName = "default", snapshot: Held = None
    ) -> steps.Judgement | None:
        """The rating to expect for a chat, and why. Null until a few stored chats have differing ratings.

        The chat may be finished, under way, or end in a call that has not run yet.
        """
        return info.context.snapshot(policy, snapshot).judge(cast(Any, messages))

    @gives(str | None)
    @asks
    def act(
        self,
        info: Info,
        question: Question,
        episode: Annotated[ID | None, argument("The episode whose loops to avoid. Null: a new one.")] = None,
        policy: PolicyName = "default",
        explore: Annotated[bool, argument("Try what is least known.")] = False,
        epsilon: Annotated[float, argument("The chance of a random valid action, from 0 to 1.")] = 0.0,
        seed: Seed = None,
    ) -> str | None:
        """The action to take next. It writes nothing. Null if there is no advice and no exploration."""
        run = info.context.memory.policy(policy).episode(checks.optional_name("episode", episode))
        return run.act(question, explore=explore, epsilon=epsilon, seed=seed)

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
    def reward(self, info: Info, id: NodeId) -> steps.RewardMemory | None:
        """A reward node. Null if there is none with that id."""
        return info.context.memory.reward.retrieve(id)

    @gives(list[Reward])
    def rewards(self, info: Info, ids: NodeIds) -> list[steps.RewardMemory]:
        """Those of the reward nodes that exist."""
        return rewards_by_id(info.context, [ids])[0]

    @gives(list[list[Reward]] | None)
    def walk(
        self,
        info: Info,
        ids: NodeIds,
        depth: Depth = 1,
        backward: Annotated[bool, argument("Go against the transitions.")] = False,
        max_nodes: Annotated[int | None, argument("Give up past this many nodes in all.")] = None,
    ) -> list[list[steps.RewardMemory]] | None:
        """For each id, the nodes within `depth` transitions, nearest first. Null: more than `maxNodes`."""
        return walk(info.context, ids, depth, backward=backward, max_nodes=max_nodes)

    @gives(list[Reward])
    def search(
        self,
        info: Info,
        query: Annotated[str, argument("What to look for, in words.")],
        top_k: Annotated[int, argument("How many nodes to give.")] = 5,
        policy: Annotated[str | None, argument("The decision domain. Null: all that hold steps.")] = None,
    ) -> list[steps.RewardMemory]:
        """The nodes whose state, action and outcome are most like the query, nearest first."""
        return info.context.memory.reward.search(query, top_k, policy=policy)

    @gives(ImmediateAdvice | None)
    def best_immediate_action(
        self,
        info: Info,
        state: StateText = None,
        policy: PolicyName = "default",
        top_k: Annotated[int, argument("How many similar states to ask.")] = 20,
        same_policy_only: Annotated[bool, argument("Never fall back to other policies.")] = False,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> SimpleNamespace | None:
        """The action with the best mean immediate reward in the similar states. Null: there are none."""
        question, rewards = question_of(state, state_key, messages), info.context.memory.reward
        best = rewards.get_best_action(question, policy, top_k, same_policy_only=same_policy_only)
        return best and SimpleNamespace(action=best[0], mean_reward=best[1])

    @gives(list[Lesson])
    def experiences(
        self,
        info: Info,
        intent: Intent,
        top_k_semantic: Annotated[int, argument("How many of the nearest intents to consider.")] = 10,
        top_k_q: Annotated[int, argument("How many of their lessons to give.")] = 3,
        q_weight: Annotated[float, argument("From 0, similarity alone, to 1, utility alone.")] = 0.5,
        epsilon: Annotated[float, argument("The chance of a random sample instead, from 0 to 1.")] = 0.0,
        seed: Seed = None,
        policy: PolicyName = "experience",
    ) -> list[steps.Lesson]:
        """MemRL's retrieval: the most useful lessons of the most similar tasks, best first."""
        return info.context.memory.experience.retrieve(
            intent,
            top_k_semantic=top_k_semantic,
            top_k_q=top_k_q,
            q_weight=q_weight,
            epsilon=epsilon,
            seed=seed,
            policy=policy,
        )

    @gives(Policy | None)
    def policy(self, info: Info, name: PolicyName = "default") -> PolicyInfo | None:
        """A policy. Null if nothing was ever written to it."""
        return info.context.memory.policy(checks.name("name", name)).info()

    @gives(list[Policy])
    def policies(self, info: Info) -> list[PolicyInfo]:
        """Every policy, in code point order of their names."""
        return info.context.memory.list_policies()

    @gives(Statistics)
    def statistics(self, info: Info, policy: PolicyName = "default") -> Record:
        """A policy's sizes, its rewards for each action, and whether its analysis is current."""
        found = info.context.memory.policy(policy).statistics()
        return Record(found, actions=action_stats(found.actions))

    @gives(CacheInfo)
    def cache_info(self, info: Info) -> reports.CacheInfo:
        """The policies' tables, values and models that the answering process holds."""
        return info.context.memory.cache_info()

    @gives(bool)
    def check_ready(self, info: Info) -> bool:
        """True, or else an error, unless the store answers and has the vectors of the server's model."""
        info.context.memory.check_ready()
        return True
