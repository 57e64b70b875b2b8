"""The fields that write."""

import base64
from types import SimpleNamespace
from typing import Annotated, Any, cast

from strawberry import ID, UNSET, argument

from graphmem import checks
from graphmem.records import reports
from graphmem.records import steps as records
from graphmem.server import limits
from graphmem.server.graphql.schema.arguments import (
    Alpha,
    Chat,
    ChatContext,
    Earned,
    EpisodeId,
    Intent,
    NodeId,
    PolicyName,
    RequestId,
    ValidActions,
    question_of,
)
from graphmem.server.graphql.schema.descriptions import JSON, Info, doc, gives, output
from graphmem.server.graphql.schema.inputs import RecordRewardInput, StepInput, UpdateRewardInput
from graphmem.server.graphql.schema.policies import Analysis, Examples, PolicySettings
from graphmem.server.graphql.schema.rewards import (
    Episode,
    EpisodeRef,
    Lesson,
    Recorded,
    RecordStepsPayload,
    Reward,
)
from graphmem.server.graphql.schema.upkeep import Before, DryRun, Forgotten, ItemsToErase, TraceReport

WholeNode = Annotated[StepInput, argument("The node's fields.")]
FinalReward = Annotated[float | None, argument("The episode's late reward, if this step holds it.")]


@output
class Transition:
    """A link from one reward node to the next."""

    from_id: ID = doc("The earlier node's id.")
    to_id: ID = doc("The later node's id.")
    action: str = doc("Its label.")


@output
class PublishValuesPayload:
    """What the published graphs now hold of the policy."""

    states: int = doc("The number of states.")
    moves: int = doc("The number of moves.")
    situations: int = doc("The number of learned situations.")
    map_start: str | None = doc("The start node from which to view `policy_map`. Null: it has no map there.")
    map_depth: int | None = doc("The depth at which that shows the most, within the viewer's limit.")


@output
class Mutation:
    """Writes. Each is stored whole or not at all, and is durable once it is answered."""

    @gives(Reward)
    def record_reward(
        self, info: Info, input: Annotated[RecordRewardInput, argument("The observation.")]
    ) -> records.RewardMemory:
        """Store one observation."""
        situation = question_of(input.state, input.state_key, input.messages)
        return info.context.memory.record_reward(
            situation.text,
            input.action,
            input.reward,
            outcome=input.outcome,
            policy=input.policy,
            context=cast(Any, input.context),
            id=input.id,
            state_key=situation.state_key,
        )

    @gives(RecordStepsPayload)
    def record_steps(
        self,
        info: Info,
        *,
        policy: PolicyName = "default",
        steps: Annotated[list[StepInput], argument("The steps, in order: at most 10,000 by default.")],
    ) -> Recorded:
        """Store all of the steps, or none."""
        converted = checks.each("steps", steps, StepInput.to_step)
        return Recorded(info.context.memory.policy(policy).record_steps(converted))

    @gives(Episode)
    def record_chat(
        self,
        info: Info,
        messages: Chat,
        episode: EpisodeId,
        reward: Annotated[float | None, argument("Its rating, in place of any earlier one.")] = None,
        context: ChatContext = None,
        policy: PolicyName = "default",
    ) -> EpisodeRef:
        """Store the turns that are not stored yet, with credentials hidden.

        The chat may be sent any number of times: longer, edited, or trimmed at its start.
        """
        limits.check_chat(messages, info.context.config)
        info.context.memory.policy(policy).record_chat(
            cast(Any, messages), episode=episode, reward=reward, context=cast(Any, context)
        )
        return EpisodeRef(policy, episode)

    @gives(str)
    def advise(
        self,
        info: Info,
        messages: Chat,
        episode: EpisodeId,
        valid_actions: ValidActions = None,
        context: ChatContext = None,
        lessons: Annotated[
            str | None, argument("A policy of lessons to show. The chat's rating becomes their feedback.")
        ] = None,
        policy: PolicyName = "default",
    ) -> str:
        """`recordChat`, and a short text for the next prompt: empty if there is none, or it is held out."""
        limits.check_chat(messages, info.context.config)
        return info.context.memory.policy(policy).advise(
            cast(Any, messages),
            episode=episode,
            valid_actions=valid_actions,
            context=cast(Any, context),
            lessons=lessons,
        )

    @gives(TraceReport)
    def record_traces(
        self,
        info: Info,
        request: Annotated[JSON, argument("An OTLP request: as OTLP/JSON, or protobuf's bytes in base64.")],
        policy: Annotated[str | None, argument("Null: the one that a resource's attribute names.")] = None,
    ) -> reports.TraceReport:
        """Store the model calls among OpenTelemetry's spans, as `/v1/traces` does."""
        try:
            given = base64.b64decode(request) if isinstance(request, str) else request
        except ValueError:
            raise checks.invalid("request", "an object, or a text in base64", request) from None
        return limits.record_traces(info.context.memory, given, policy, info.context.config)

    @gives(ID)
    def store_reward(
        self, info: Info, step: WholeNode, final_reward: FinalReward = None, policy: PolicyName = "default"
    ) -> str:
        """Store one node with any of its fields, and give its id."""
        return info.context.memory.reward.store(step.to_node(policy, final_reward))

    @gives(bool)
    def replace_reward(
        self, info: Info, step: WholeNode, final_reward: FinalReward = None, policy: PolicyName = "default"
    ) -> bool:
        """Overwrite the stored node of that id. Its policy and episode cannot change."""
        info.context.memory.reward.update(step.to_node(policy, final_reward))
        return True

    @gives(Transition)
    def record_transition(
        self,
        info: Info,
        from_id: Annotated[ID, argument("The earlier node's id.")],
        to_id: Annotated[ID, argument("The later node's id, in the same policy.")],
        action: Annotated[str, argument("A label. Values use the earlier node's own action.")],
    ) -> SimpleNamespace:
        """Link two nodes. The same link is stored once."""
        info.context.memory.reward.record_transition(from_id, to_id, action)
        return SimpleNamespace(from_id=from_id, to_id=to_id, action=action)

    @gives(Reward)
    def update_reward(
        self, info: Info, id: NodeId, input: Annotated[UpdateRewardInput, argument("The changes.")]
    ) -> records.RewardMemory:
        """Change some of a node's fields."""
        return info.context.memory.reward.patch(id, **input.to_changes())

    @gives(bool)
    def delete_reward(self, info: Info, id: NodeId) -> bool:
        """Erase a node or a lesson, with its transitions. False if there was none."""
        return info.context.memory.reward.delete(id)

    @gives(Episode)
    def finish_episode(
        self,
        info: Info,
        id: EpisodeId,
        policy: PolicyName = "default",
        reward: Annotated[float, argument("The late reward, which its last step gets on top.")] = 0.0,
        truncated: Annotated[bool, argument("It was cut off, and did not really end.")] = False,
    ) -> EpisodeRef:
        """End an episode at its last step. Finishing again replaces the late reward."""
        info.context.memory.policy(policy).episode(id).finish(reward, truncated=truncated)
        return EpisodeRef(policy, id)

    @gives(int)
    def delete_episode(self, info: Info, id: EpisodeId, policy: PolicyName = "default") -> int:
        """Erase an episode's nodes, and give their number."""
        return info.context.memory.policy(policy).episode(id).delete()

    @gives(int)
    def delete_where(
        self,
        info: Info,
        context: ItemsToErase = None,
        policy: PolicyName = "default",
        before: Before = None,
        dry_run: DryRun = False,
    ) -> int:
        """Erase the nodes whose `context` has all of those items, and give their number."""
        face = info.context.memory.policy(policy)
        return face.delete_where(context=cast(Any, context), before=before, dry_run=dry_run)

    @gives(Forgotten)
    def forget(
        self,
        info: Info,
        before: Before = None,
        episodes: Annotated[list[ID] | None, argument("Only among these.")] = None,
        context: ItemsToErase = None,
        dry_run: DryRun = False,
        policy: PolicyName = "default",
    ) -> reports.Forgotten:
        """Erase the whole episodes that meet all conditions. A node of no episode stands for itself."""
        face = info.context.memory.policy(policy)
        return face.forget(before=before, episodes=episodes, context=cast(Any, context), dry_run=dry_run)

    @gives(PolicySettings)
    def configure_policy(
        self,
        info: Info,
        policy: PolicyName = "default",
        discount: Annotated[float | None, argument("From 0 to below 1.")] = None,
        min_similarity: Annotated[float | None, argument("The lowest cosine of a similar state.")] = None,
        half_life: Annotated[float | None, argument("In seconds. Null switches decay off.")] = UNSET,
        generalize: Annotated[bool | None, argument("Let an analysis shape the advice.")] = None,
        finished_only: Annotated[bool | None, argument("Count an episode only once it is finished.")] = None,
        examples: Annotated[Examples | None, argument("What quoted examples show.")] = None,
        holdout: Annotated[float | None, argument("The share of episodes to leave unadvised.")] = None,
        user_key: Annotated[str | None, argument("The `context` item that names a chat's user.")] = None,
        project_key: Annotated[str | None, argument("The `context` item that names its project.")] = None,
    ) -> records.PolicySettings:
        """Store the settings given, and give all of them. One that is left out stays as it is."""
        return info.context.memory.policy(policy).configure(
            discount=discount,
            min_similarity=min_similarity,
            half_life=... if half_life is UNSET else checks.half_life(half_life),
            generalize=generalize,
            finished_only=finished_only,
            examples=cast(records.Examples, examples.value) if examples else None,
            holdout=holdout,
            user_key=user_key,
            project_key=project_key,
        )

    @gives(bool)
    def delete_policy(self, info: Info, policy: PolicyName) -> bool:
        """Erase a policy and all that is in it. False if there was none."""
        return info.context.memory.policy(policy).delete()

    @gives(Analysis)
    def analyze_policy(
        self,
        info: Info,
        policy: PolicyName = "default",
        group_by: Annotated[
            str | None, argument("A `context` item: episodes that share it stay on one side of the split.")
        ] = None,
    ) -> reports.Analysis:
        """Test the log against itself, and store how far its states may stand in for each other."""
        return info.context.memory.policy(policy).analyze(group_by=group_by)

    @gives(Analysis | None)
    def analyze_if_due(self, info: Info, policy: PolicyName = "default") -> reports.Analysis | None:
        """`analyzePolicy`, with the last `groupBy`, if its analysis is missing or outdated. Else null."""
        return info.context.memory.policy(policy).analyze_if_due()

    @gives(int)
    def reembed(self, info: Info) -> int:
        """Move the store to this server's embedding model, and give the number of vectors."""
        return info.context.memory.reembed()

    @gives(PublishValuesPayload)
    def publish_values(self, info: Info, policy: PolicyName = "default") -> reports.PublishReport:
        """Write the policy's map, states and values to graphs for ArangoDB's web UI. It needs ArangoDB."""
        return info.context.memory.policy(policy).publish()

    @gives(Lesson)
    def write_experience(
        self,
        info: Info,
        intent: Intent,
        experience: Annotated[str, argument("What was learned.")],
        initial_q: Annotated[float, argument("The utility to start with.")] = 0.5,
        id: Annotated[ID | None, argument("Makes a retry safe. Null: a new id.")] = None,
        policy: PolicyName = "experience",
    ) -> records.Lesson:
        """Store a lesson."""
        return info.context.memory.experience.write(intent, experience, initial_q, id=id, policy=policy)

    @gives(list[Lesson])
    def feedback(
        self,
        info: Info,
        ids: Annotated[list[ID], argument("The lessons that were used, all in one policy.")],
        reward: Earned,
        alpha: Alpha = 0.3,
        request_id: RequestId = None,
    ) -> list[records.Lesson]:
        """Move each lesson's utility toward the reward, and give the lessons."""
        return info.context.memory.experience.feedback(ids, reward, alpha=alpha, request_id=request_id)

    @gives(list[Lesson])
    def update_q(
        self,
        info: Info,
        intent: Intent,
        reward: Earned,
        alpha: Alpha = 0.3,
        request_id: RequestId = None,
        policy: PolicyName = "experience",
    ) -> list[records.Lesson]:
        """`feedback`, for every lesson with exactly that intent."""
        experience = info.context.memory.experience
        return experience.update_q(intent, reward, alpha=alpha, request_id=request_id, policy=policy)
