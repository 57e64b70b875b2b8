"""The fields that read."""

from types import SimpleNamespace
from typing import Annotated

from strawberry import ID, argument

from graphmem import checks, records
from graphmem.engine.advice import walks
from graphmem.engine.reports import browsing
from graphmem.server.graphql.context import Context
from graphmem.server.graphql.schema.arguments import (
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
    ValidActions,
    state_ref,
)
from graphmem.server.graphql.schema.describing import Info, doc, gives, output
from graphmem.server.graphql.schema.policies import Policy
from graphmem.server.graphql.schema.rewards import Episode, EpisodeRef, Lesson, Reward
from graphmem.server.graphql.schema.states import (
    Advice,
    Move,
    Plan,
    Ranking,
    Record,
    State,
    ValueBackup,
    moves,
)
from graphmem.store.documents import Head


@output
class ImmediateAdvice:
    """The action that pays best at once, whatever follows."""

    action: str = doc("The action.")
    mean_reward: float = doc("Its mean immediate reward in the similar states.")


@output
class Query:
    """Reads. Each reflects every write that was acknowledged before it."""

    @gives(Advice | None)
    def best_action(
        self,
        info: Info,
        state: StateText = None,
        policy: PolicyName = "default",
        valid_actions: ValidActions = None,
        horizon: Horizon = None,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> Record | None:
        """The action that works out best in the end: the first of `rankActions`. Null: nothing similar."""
        ref, valid = state_ref(state, state_key, messages), checks.valid_actions(valid_actions)
        advisor = info.context.advisor(policy, horizon)
        return next(iter(Ranking(advisor, advisor.rank(ref, valid)[:1]).advice()), None)

    @gives(list[Advice])
    def rank_actions(
        self,
        info: Info,
        state: StateText = None,
        policy: PolicyName = "default",
        valid_actions: ValidActions = None,
        horizon: Horizon = None,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> list[Record]:
        """The actions that there is advice on, best first."""
        ref, valid = state_ref(state, state_key, messages), checks.valid_actions(valid_actions)
        advisor = info.context.advisor(policy, horizon)
        return Ranking(advisor, advisor.rank(ref, valid)).advice()

    @gives(Plan | None)
    def plan(
        self,
        info: Info,
        state: StateText = None,
        policy: PolicyName = "default",
        max_steps: Annotated[int, argument("The most steps to give, from 1.")] = 50,
        horizon: Horizon = None,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> Record | None:
        """The best action and its likeliest outcome, step after step. Null if there is no advice."""
        ref, max_steps = state_ref(state, state_key, messages), checks.count("max_steps", max_steps, 1)
        advisor = info.context.advisor(policy, horizon)
        plan = walks.plan(advisor, ref, max_steps)
        return Record(plan, steps=moves(advisor, plan.steps)) if plan else None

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
    ) -> browsing.StateView | None:
        """A state, to walk the graph from. Null if the policy has never acted in it or reached it."""
        ref = state_ref(text, state_key, messages, "text")
        return browsing.find_state(info.context.advisor(policy, horizon), ref, or_nearest=nearest)

    @gives(list[Move])
    def successors(
        self,
        info: Info,
        state: StateText = None,
        policy: PolicyName = "default",
        action: Annotated[str | None, argument("Restricts the first move to this action.")] = None,
        depth: Depth = 1,
        horizon: Horizon = None,
        state_key: StateKey = None,
        messages: Messages = None,
        limit: Annotated[int | None, argument("Give only this many moves, the nearest. Null: all.")] = None,
    ) -> list[Record]:
        """The recorded moves, breadth first, from this state or else the nearest similar one."""
        ref, depth = state_ref(state, state_key, messages), checks.count("depth", depth)
        action = None if action is None else checks.text("action", action)
        advisor, budget = info.context.advisor(policy, horizon), info.context.levels.nodes_left
        most = budget if limit is None else checks.count("limit", limit)
        found = walks.successors(advisor, ref, action, depth, most)[:limit]
        if len(found) > budget:
            raise info.context.levels.too_many_nodes()
        return moves(advisor, found)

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
    ) -> Record:
        """Every state's value."""
        face = info.context.memory.policy(policy)
        backup = face.value_backup(discount=discount, horizon=horizon, observed=observed)
        return Record(backup, advisor=browsing.BackupAdvisor(info.context.core, backup))

    @gives(str)
    def explain(
        self,
        info: Info,
        state: StateText = None,
        policy: PolicyName = "default",
        valid_actions: ValidActions = None,
        max_chars: Annotated[int, argument("The most characters to give.")] = 2000,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> str:
        """The advice and its evidence, as a text to put in a prompt."""
        text, key = state_ref(state, state_key, messages)
        face = info.context.memory.policy(policy)
        return face.explain(text, valid_actions=valid_actions, max_chars=max_chars, state_key=key)

    @gives(str | None)
    def act(
        self,
        info: Info,
        episode: Annotated[ID | None, argument("The episode whose loops to avoid. Null: a new one.")] = None,
        state: StateText = None,
        policy: PolicyName = "default",
        valid_actions: ValidActions = None,
        explore: Annotated[bool, argument("Try what is least known.")] = False,
        epsilon: Annotated[float, argument("The chance of a random valid action, from 0 to 1.")] = 0.0,
        seed: Seed = None,
        state_key: StateKey = None,
        messages: Messages = None,
    ) -> str | None:
        """The action to take next. It writes nothing. Null if there is no advice and no exploration."""
        text, key = state_ref(state, state_key, messages)
        run = info.context.memory.policy(policy).episode(checks.optional_name("episode", episode))
        return run.act(text, valid_actions, explore=explore, epsilon=epsilon, seed=seed, state_key=key)

    @gives(Episode | None)
    def episode(self, info: Info, id: EpisodeId, policy: PolicyName = "default") -> EpisodeRef | None:
        """An episode. Null if it has no steps."""
        policy, id_ = checks.name("policy", policy), checks.name("id", id)
        return (
            EpisodeRef(policy, id_) if info.context.core.store.survey(policy, episodes=[id_]).tails else None
        )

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
        text = _text_of(info.context, policy, *state_ref(state, state_key, messages))
        rewards = info.context.memory.reward
        best = (
            rewards.get_best_action(text, policy, top_k, same_policy_only=same_policy_only) if text else None
        )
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
    def policy(self, info: Info, name: PolicyName = "default") -> Head | None:
        """A policy. Null if nothing was ever written to it."""
        return info.context.core.store.head(checks.name("name", name))

    @gives(list[Policy])
    def policies(self, info: Info) -> list[Head]:
        """Every policy, in code point order of their names."""
        return info.context.core.heads()


def _text_of(context: Context, policy: str, text: str | None, key: str | None) -> str | None:
    """What a search by similarity takes in place of a key: the text that it is stored with."""
    if text is None:
        return context.snapshot(policy).table.text(browsing.number_of(context.snapshot(policy), None, key))
    return text
