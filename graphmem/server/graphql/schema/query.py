"""The fields that read."""

from types import SimpleNamespace
from typing import Annotated, Any, cast

from strawberry import ID, argument

from graphmem import checks, records
from graphmem.api.value_backup import ValueBackup as Backup
from graphmem.question import Question
from graphmem.reports import PolicyInfo
from graphmem.server.graphql.schema.arguments import (
    Chat,
    Depth,
    EpisodeId,
    Horizon,
    Intent,
    Messages,
    NodeId,
    PolicyName,
    Seed,
    StateKey,
    StateText,
    asks,
    question_of,
)
from graphmem.server.graphql.schema.chats import Judgement
from graphmem.server.graphql.schema.describing import Info, doc, gives, output
from graphmem.server.graphql.schema.policies import Policy
from graphmem.server.graphql.schema.rewards import Episode, EpisodeRef, Lesson, Reward
from graphmem.server.graphql.schema.situations import Situation
from graphmem.server.graphql.schema.states import (
    Advice,
    Move,
    Place,
    Plan,
    Record,
    State,
    ValueBackup,
    with_ends,
)


@output
class ImmediateAdvice:
    """The action that pays best at once, whatever follows."""

    action: str = doc("The action.")
    mean_reward: float = doc("Its mean immediate reward in the similar states.")


@output
class Query:
    """Reads. Each reflects every write that was acknowledged before it."""

    @gives(Advice | None)
    @asks()
    def best_action(
        self, info: Info, question: Question, policy: PolicyName = "default"
    ) -> records.Advice | None:
        """The action that works out best in the end: the first of `rankActions`. Null: nothing similar."""
        return info.context.snapshot(policy).best_action(question)

    @gives(list[Advice])
    @asks()
    def rank_actions(
        self, info: Info, question: Question, policy: PolicyName = "default"
    ) -> list[records.Advice]:
        """The actions that there is advice on, best first."""
        return info.context.snapshot(policy).rank_actions(question)

    @gives(Plan | None)
    @asks(without=["valid_actions"])
    def plan(
        self,
        info: Info,
        question: Question,
        policy: PolicyName = "default",
        max_steps: Annotated[int, argument("The most steps to give, from 1.")] = 50,
    ) -> Record | None:
        """The best action and its likeliest outcome, step after step. Null if there is no advice."""
        snapshot = info.context.snapshot(policy)
        plan = snapshot.plan(question, max_steps=max_steps)
        if plan is None:
            return None
        return Record(plan, steps=with_ends(snapshot.value_backup(horizon=question.horizon), plan.steps))

    @gives(State | None)
    def state(
        self,
        info: Info,
        text: StateText = None,
        policy: PolicyName = "default",
        horizon: Horizon = None,
        state_key: StateKey = None,
        messages: Messages = None,
        nearest: Annotated[bool, argument("For an unknown text, give the nearest similar state.")] = False,
    ) -> Place | None:
        """A state, to walk the graph from. Null if the policy has never acted in it or reached it."""
        question = question_of(text, state_key, messages, "text")
        backup = info.context.snapshot(policy).value_backup(horizon=horizon)
        state = backup.state(question, nearest=nearest)
        return Place.of(backup, state) if state else None

    @gives(list[Move])
    @asks(without=["valid_actions"])
    def successors(
        self,
        info: Info,
        question: Question,
        policy: PolicyName = "default",
        action: Annotated[str | None, argument("Restricts the first move to this action.")] = None,
        depth: Depth = 1,
        limit: Annotated[int | None, argument("Give only this many moves, the nearest. Null: all.")] = None,
    ) -> list[Record]:
        """The recorded moves, breadth first, from this state or else the nearest similar one."""
        snapshot, budget = info.context.snapshot(policy), info.context.levels.nodes_left
        most = min(budget + 1, checks.MAX_COUNT) if limit is None else limit
        found = snapshot.successors(question, action=action, depth=depth, limit=most)
        if len(found) > budget:
            raise info.context.levels.too_many_nodes()
        return with_ends(snapshot.value_backup(horizon=question.horizon), found)

    @gives(list[Situation])
    def situations(
        self,
        info: Info,
        policy: PolicyName = "default",
        limit: Annotated[int | None, argument("Give only this many. Null: all.")] = None,
    ) -> list[records.Situation]:
        """The learned situations, the most visited first. There are none unless an analysis chose them."""
        return info.context.snapshot(policy).situations()[: checks.optional_count("limit", limit)]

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
    ) -> Backup:
        """Every state's value."""
        return info.context.snapshot(policy).value_backup(
            discount=discount, horizon=horizon, observed=observed
        )

    @gives(str)
    @asks(without=["horizon"])
    def explain(
        self,
        info: Info,
        question: Question,
        policy: PolicyName = "default",
        max_chars: Annotated[int, argument("The most characters to give.")] = 2000,
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt."""
        return info.context.snapshot(policy).explain(question, max_chars=max_chars)

    @gives(Judgement | None)
    def judge(self, info: Info, messages: Chat, policy: PolicyName = "default") -> records.Judgement | None:
        """The rating to expect for a chat, and why. Null until a few stored chats have differing ratings.

        The chat may be finished, under way, or end in a call that has not run yet.
        """
        return info.context.snapshot(policy).judge(cast(Any, messages))

    @gives(str | None)
    @asks(without=["horizon"])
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

    @gives(Episode | None)
    def episode(self, info: Info, id: EpisodeId, policy: PolicyName = "default") -> EpisodeRef | None:
        """An episode. Null if it has no steps."""
        return EpisodeRef(policy, id) if info.context.memory.policy(policy).episode(id).exists() else None

    @gives(Reward | None)
    def reward(self, info: Info, id: NodeId) -> records.RewardMemory | None:
        """A reward node. Null if there is none with that id."""
        return info.context.memory.reward.retrieve(id)

    @gives(list[Reward])
    def search(
        self,
        info: Info,
        query: Annotated[str, argument("What to look for, in words.")],
        top_k: Annotated[int, argument("How many nodes to give.")] = 5,
        policy: Annotated[str | None, argument("The decision domain. Null: all that hold steps.")] = None,
    ) -> list[records.RewardMemory]:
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
    ) -> list[records.Lesson]:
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
