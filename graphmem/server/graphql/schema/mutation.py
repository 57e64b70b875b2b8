"""The fields that write."""

import base64
from types import SimpleNamespace
from typing import Annotated, Any, cast

from strawberry import ID, argument

import graphmem
from graphmem import checks
from graphmem.api.policy import Policy
from graphmem.api.rewards import Rewards
from graphmem.server import limits
from graphmem.server.graphql.schema.arguments import (
    Arguments,
    EpisodeId,
    NodeId,
    PolicyName,
    question_of,
    takes,
)
from graphmem.server.graphql.schema.descriptions import JSON, Info, doc, gives, output
from graphmem.server.graphql.schema.inputs import RecordRewardInput, StepInput, UpdateRewardInput
from graphmem.server.graphql.schema.lessons import LessonMutations
from graphmem.server.graphql.schema.mirrors import descriptions_of, mirror_of
from graphmem.server.graphql.schema.policies import Analysis, PolicySettings
from graphmem.server.graphql.schema.rewards import (
    Episode,
    EpisodeRef,
    Recorded,
    RecordStepsPayload,
    Reward,
)
from graphmem.server.graphql.schema.upkeep import Forgotten, TraceReport

WholeNode = Annotated[StepInput, argument("The step's fields.")]
FinalReward = Annotated[float | None, argument("The episode's final reward, if this step holds it.")]


@output
class Transition:
    """A link from one step to the step that followed it."""

    from_id: ID = doc("The id of the earlier step.")
    to_id: ID = doc("The id of the later step.")
    action: str = doc("The transition's label.")


@mirror_of(graphmem.PublishReport)
class PublishValuesPayload:
    """What the graphs for ArangoDB's web UI now hold of a policy."""


@output
class Mutation(LessonMutations):
    """The fields that write. Each write is stored whole or not at all, and is durable once it is answered."""

    @gives(Reward)
    def record_reward(
        self, info: Info, input: Annotated[RecordRewardInput, argument("The step.")]
    ) -> graphmem.RewardMemory:
        """Store one step that belongs to no episode."""
        question = question_of(input.state, input.state_key, input.messages)
        return info.context.memory.record_reward(
            question.text,
            input.action,
            input.reward,
            outcome=input.outcome,
            policy=input.policy,
            context=cast(Any, input.context),
            id=input.id,
            state_key=question.state_key,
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
    @takes(Policy.record_chat)
    def record_chat(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> EpisodeRef:
        """Store the new turns of a chat, without credentials, and give the chat's episode.

        The chat may be sent any number of times: longer, edited, or trimmed at its start. The episode's
        id may be derived from the one given. A chat that was forgotten gives `CONFLICT`.
        """
        limits.check_chat(arguments["messages"], info.context.config)
        return EpisodeRef(policy, info.context.memory.policy(policy).record_chat(**arguments).id)

    @gives(str)
    @takes(Policy.advise)
    def advise(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> str:
        """Store the chat so far, and give a short text of advice for the next prompt. It may be empty."""
        limits.check_chat(arguments["messages"], info.context.config)
        return info.context.memory.policy(policy).advise(**arguments)

    @gives(TraceReport)
    def record_traces(
        self,
        info: Info,
        request: Annotated[JSON, argument("An OTLP request: as OTLP/JSON, or protobuf's bytes in base64.")],
        policy: Annotated[
            str | None, argument("The policy. By default, the resource attribute `graphmem.policy` names it.")
        ] = None,
    ) -> graphmem.TraceReport:
        """Store the language-model calls in OpenTelemetry spans as chats, as `/v1/traces` does."""
        try:
            given = base64.b64decode(request) if isinstance(request, str) else request
        except ValueError:
            raise checks.invalid("request", "an object, or a text in base64", request) from None
        return limits.record_traces(info.context.memory, given, policy, info.context.config)

    @gives(ID)
    def store_reward(
        self, info: Info, step: WholeNode, final_reward: FinalReward = None, policy: PolicyName = "default"
    ) -> str:
        """Store one step with any of its fields, and give its id."""
        return info.context.memory.reward.store(step.to_node(policy, final_reward))

    @gives(bool)
    def replace_reward(
        self, info: Info, step: WholeNode, final_reward: FinalReward = None, policy: PolicyName = "default"
    ) -> bool:
        """Overwrite the stored step that has this step's id. Its policy and episode cannot change."""
        info.context.memory.reward.update(step.to_node(policy, final_reward))
        return True

    @gives(Transition)
    @takes(Rewards.record_transition)
    def record_transition(self, info: Info, arguments: Arguments) -> SimpleNamespace:
        """Link one step to the step that followed it. The same transition is stored once."""
        info.context.memory.reward.record_transition(**arguments)
        return SimpleNamespace(**arguments)

    @gives(Reward)
    def update_reward(
        self, info: Info, id: NodeId, input: Annotated[UpdateRewardInput, argument("The changes.")]
    ) -> graphmem.RewardMemory:
        """Change some of a step's fields."""
        return info.context.memory.reward.patch(id, **input.to_changes())

    @gives(bool)
    def delete_reward(self, info: Info, id: NodeId) -> bool:
        """Erase a step or a lesson, with its transitions, and give whether it existed."""
        return info.context.memory.reward.delete(id)

    @gives(Episode)
    @takes(graphmem.Episode.finish)
    def finish_episode(
        self, info: Info, id: EpisodeId, arguments: Arguments, policy: PolicyName = "default"
    ) -> EpisodeRef:
        """End an episode at its last step. Finishing again replaces the final reward."""
        info.context.memory.policy(policy).episode(id).finish(**arguments)
        return EpisodeRef(policy, id)

    @gives(int)
    def delete_episode(self, info: Info, id: EpisodeId, policy: PolicyName = "default") -> int:
        """Erase an episode, and give the number of its steps."""
        return info.context.memory.policy(policy).episode(id).delete()

    @gives(int)
    @takes(Policy.delete_where)
    def delete_where(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> int:
        """Erase the steps that meet all the given conditions, and give their number."""
        return info.context.memory.policy(policy).delete_where(**arguments)

    @gives(Forgotten)
    @takes(Policy.forget)
    def forget(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Forgotten:
        """Erase the whole episodes that meet all the given conditions, and keep them from coming back.

        A lesson, or a step that has no episode, counts as an episode of its own.
        """
        return info.context.memory.policy(policy).forget(**arguments)

    @gives(bool)
    @takes(Policy.unforget)
    def unforget(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> bool:
        """Allow a forgotten episode to be stored again, and give whether it had been forgotten.

        This restores nothing.
        """
        return info.context.memory.policy(policy).unforget(**arguments)

    @gives(PolicySettings)
    @takes(Policy.configure, **descriptions_of(PolicySettings))
    def configure_policy(
        self, info: Info, *, policy: PolicyName = "default", arguments: Arguments
    ) -> graphmem.PolicySettings:
        """Change the settings that you give, and give back all the settings."""
        return info.context.memory.policy(policy).configure(**arguments)

    @gives(bool)
    def delete_policy(self, info: Info, policy: PolicyName) -> bool:
        """Erase a policy and everything in it, and give whether it existed."""
        return info.context.memory.policy(policy).delete()

    @gives(Analysis)
    @takes(Policy.analyze)
    def analyze_policy(
        self, info: Info, *, policy: PolicyName = "default", arguments: Arguments
    ) -> graphmem.Analysis:
        """Test the advice on held-out episodes, store the model that does best, and give the analysis."""
        return info.context.memory.policy(policy).analyze(**arguments)

    @gives(Analysis | None)
    def analyze_if_due(self, info: Info, policy: PolicyName = "default") -> graphmem.Analysis | None:
        """Analyse the policy, with the last `groupBy`, if its analysis is missing or outdated.

        Null if no analysis was due.
        """
        return info.context.memory.policy(policy).analyze_if_due()

    @gives(int)
    def reembed(self, info: Info) -> int:
        """Embed the whole store again with this server's embedder, and give the number of vectors."""
        return info.context.memory.reembed()

    @gives(PublishValuesPayload)
    def publish_values(self, info: Info, policy: PolicyName = "default") -> graphmem.PublishReport:
        """Write the policy's map, states and values to graphs for ArangoDB's web UI. It needs ArangoDB."""
        return info.context.memory.policy(policy).publish()
