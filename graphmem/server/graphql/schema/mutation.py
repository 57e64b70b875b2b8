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
    CHAT,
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

_KEPT = "The caller's own data, as a JSON object, kept with each turn."
_TO_ERASE = "A JSON object with the items to match: at least one."

WholeNode = Annotated[StepInput, argument("The node's fields.")]
FinalReward = Annotated[float | None, argument("The episode's late reward, if this step holds it.")]


@output
class Transition:
    """A link from one reward node to the next."""

    from_id: ID = doc("The earlier node's id.")
    to_id: ID = doc("The later node's id.")
    action: str = doc("Its label.")


@mirror_of(graphmem.PublishReport)
class PublishValuesPayload:
    """What the published graphs now hold of the policy."""

    states = "The number of states."
    moves = "The number of moves."
    situations = "The number of learned situations."
    map_start = "The start node from which to view `policy_map`. Null: it has no map there."
    map_depth = "The depth at which that shows the most, within the viewer's limit."


@output
class Mutation(LessonMutations):
    """Writes. Each is stored whole or not at all, and is durable once it is answered."""

    @gives(Reward)
    def record_reward(
        self, info: Info, input: Annotated[RecordRewardInput, argument("The observation.")]
    ) -> graphmem.RewardMemory:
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
    @takes(
        Policy.record_chat, messages=CHAT, reward="Its rating, in place of any earlier one.", context=_KEPT
    )
    def record_chat(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> EpisodeRef:
        """Store the turns that are not stored yet, with credentials hidden, and give the chat's episode.

        The chat may be sent any number of times: longer, edited, or trimmed at its start. The episode's
        id may be derived from the one given. A chat that was forgotten gives `CONFLICT`.
        """
        limits.check_chat(arguments["messages"], info.context.config)
        return EpisodeRef(policy, info.context.memory.policy(policy).record_chat(**arguments).id)

    @gives(str)
    @takes(
        Policy.advise,
        messages=CHAT,
        context=_KEPT,
        lessons="A policy of lessons to show, in place of the setting. The chat's rating counts for them.",
    )
    def advise(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> str:
        """`recordChat`, and a short text for the next prompt, which may be empty."""
        limits.check_chat(arguments["messages"], info.context.config)
        return info.context.memory.policy(policy).advise(**arguments)

    @gives(TraceReport)
    def record_traces(
        self,
        info: Info,
        request: Annotated[JSON, argument("An OTLP request: as OTLP/JSON, or protobuf's bytes in base64.")],
        policy: Annotated[str | None, argument("Null: the one that a resource's attribute names.")] = None,
    ) -> graphmem.TraceReport:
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
    @takes(
        Rewards.record_transition,
        from_id="The earlier node's id.",
        to_id="The later node's id, in the same policy.",
        action="A label. Values use the earlier node's own action.",
    )
    def record_transition(self, info: Info, arguments: Arguments) -> SimpleNamespace:
        """Link two nodes. The same link is stored once."""
        info.context.memory.reward.record_transition(**arguments)
        return SimpleNamespace(**arguments)

    @gives(Reward)
    def update_reward(
        self, info: Info, id: NodeId, input: Annotated[UpdateRewardInput, argument("The changes.")]
    ) -> graphmem.RewardMemory:
        """Change some of a node's fields."""
        return info.context.memory.reward.patch(id, **input.to_changes())

    @gives(bool)
    def delete_reward(self, info: Info, id: NodeId) -> bool:
        """Erase a node or a lesson, with its transitions. False if there was none."""
        return info.context.memory.reward.delete(id)

    @gives(Episode)
    @takes(
        graphmem.Episode.finish,
        reward="The late reward, which its last step gets on top.",
        truncated="It was cut off, and did not really end.",
    )
    def finish_episode(
        self, info: Info, id: EpisodeId, arguments: Arguments, policy: PolicyName = "default"
    ) -> EpisodeRef:
        """End an episode at its last step. Finishing again replaces the late reward."""
        info.context.memory.policy(policy).episode(id).finish(**arguments)
        return EpisodeRef(policy, id)

    @gives(int)
    def delete_episode(self, info: Info, id: EpisodeId, policy: PolicyName = "default") -> int:
        """Erase an episode's nodes, and give their number."""
        return info.context.memory.policy(policy).episode(id).delete()

    @gives(int)
    @takes(Policy.delete_where, context=_TO_ERASE)
    def delete_where(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> int:
        """Erase the nodes whose `context` has all of those items, and give their number."""
        return info.context.memory.policy(policy).delete_where(**arguments)

    @gives(Forgotten)
    @takes(Policy.forget, episodes="Only among these.", context=_TO_ERASE)
    def forget(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> graphmem.Forgotten:
        """Erase the whole episodes that meet all conditions. A node of no episode stands for itself."""
        return info.context.memory.policy(policy).forget(**arguments)

    @gives(bool)
    @takes(Policy.unforget, episode="The id that the episode had.")
    def unforget(self, info: Info, arguments: Arguments, policy: PolicyName = "default") -> bool:
        """Let a forgotten episode be stored again. It restores nothing. False if it was not forgotten."""
        return info.context.memory.policy(policy).unforget(**arguments)

    @gives(PolicySettings)
    @takes(Policy.configure, **descriptions_of(PolicySettings))
    def configure_policy(
        self, info: Info, *, policy: PolicyName = "default", arguments: Arguments
    ) -> graphmem.PolicySettings:
        """Store the settings given, and give all of them. One that is left out stays as it is."""
        return info.context.memory.policy(policy).configure(**arguments)

    @gives(bool)
    def delete_policy(self, info: Info, policy: PolicyName) -> bool:
        """Erase a policy and all that is in it. False if there was none."""
        return info.context.memory.policy(policy).delete()

    @gives(Analysis)
    @takes(Policy.analyze, group_by="A `context` item: episodes that share it stay on one side of the split.")
    def analyze_policy(
        self, info: Info, *, policy: PolicyName = "default", arguments: Arguments
    ) -> graphmem.Analysis:
        """Test the log against itself, and store how far its states may stand in for each other."""
        return info.context.memory.policy(policy).analyze(**arguments)

    @gives(Analysis | None)
    def analyze_if_due(self, info: Info, policy: PolicyName = "default") -> graphmem.Analysis | None:
        """`analyzePolicy`, with the last `groupBy`, if its analysis is missing or outdated. Else null."""
        return info.context.memory.policy(policy).analyze_if_due()

    @gives(int)
    def reembed(self, info: Info) -> int:
        """Move the store to this server's embedding model, and give the number of vectors."""
        return info.context.memory.reembed()

    @gives(PublishValuesPayload)
    def publish_values(self, info: Info, policy: PolicyName = "default") -> graphmem.PublishReport:
        """Write the policy's map, states and values to graphs for ArangoDB's web UI. It needs ArangoDB."""
        return info.context.memory.policy(policy).publish()
