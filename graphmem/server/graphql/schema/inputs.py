"""What mutations take."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from strawberry import ID, UNSET

from graphmem.records.chat_steps import state_text
from graphmem.records.steps import EpisodeKind, RewardMemory, Step
from graphmem.server.graphql.schema.arguments import STATE
from graphmem.server.graphql.schema.descriptions import JSON, doc, input_type
from graphmem.server.graphql.schema.mirrors import enum_of, input_of, python_value

_KEY = "A stable name for the state, so that texts with timestamps or ids in them can be one state."
_MESSAGES = "The chat before the action, as a list of messages, instead of a state's text."
_ID = "An id that makes a retry safe: a step with the same id and content is stored once."
_CONTEXT = "Your own data about the step, as a JSON object."

enum_of(
    EpisodeKind,
    "EpisodeKind",
    "What an episode is.",
    steps="A planner's steps.",
    chat="The turns of a chat.",
)


@input_type
class RecordRewardInput:
    """One step that belongs to no episode."""

    id: ID | None = doc(_ID, default=None)
    state: str | None = doc(STATE, default=None)
    state_key: str | None = doc(_KEY, default=None)
    messages: JSON | None = doc(_MESSAGES, default=None)
    action: str = doc("What the agent did.")
    reward: float = doc("What the action earned. Higher is better.")
    outcome: str = doc("What happened, in words.", default="")
    policy: str = doc("The name of the policy.", default="default")
    context: JSON | None = doc(_CONTEXT, default=None)


@input_of(Step)
class StepInput:
    """One step to record: a state, the action that was taken there, and what came of it."""

    state: str | None = doc(STATE, default=None)
    messages: JSON | None = doc(_MESSAGES, default=None)
    kind = "The kind of episode, which its first step decides. A step given by `messages` is a chat's."

    def to_step(self) -> Step:
        given = {name: python_value(value) for name, value in vars(self).items()}
        given["state"] = state_text(self.state, given.pop("messages"))
        if self.messages is not None:
            given["kind"] = "chat"
        return Step(**given)

    def to_node(self, policy: str, final_reward: float | None) -> RewardMemory:
        given = {name: value for name, value in asdict(self.to_step()).items() if value is not None}
        del given["kind"]
        return RewardMemory(given.pop("state", ""), policy=policy, final_reward=final_reward, **given)


@input_type
class UpdateRewardInput:
    """The fields to change. A field that you leave out keeps its value, and null clears an optional one."""

    state: str | None = doc("The state, in words.", default=UNSET)
    state_key: str | None = doc(_KEY, default=UNSET)
    messages: JSON | None = doc(_MESSAGES, default=UNSET)
    action: str | None = doc("What the agent did.", default=UNSET)
    reward: float | None = doc("What the action earned at once.", default=UNSET)
    final_reward: float | None = doc("The episode's final reward.", default=UNSET)
    next_state: str | None = doc("The state that followed.", default=UNSET)
    next_state_key: str | None = doc("The key of the state that followed.", default=UNSET)
    terminated: bool | None = doc("Whether the run ended with this step.", default=UNSET)
    truncated: bool | None = doc("Whether the record was cut off after this step.", default=UNSET)
    valid_actions: list[str] | None = doc("The actions that were on offer.", default=UNSET)
    outcome: str | None = doc("What happened, in words.", default=UNSET)
    context: JSON | None = doc("Your own data. It replaces the whole stored object.", default=UNSET)
    created_at: datetime | None = doc("When the step was taken. Null means now.", default=UNSET)

    def to_changes(self) -> dict[str, Any]:
        """The fields that were given, under `RewardMemory`'s names."""
        changes = {name: value for name, value in vars(self).items() if value is not UNSET}
        messages = changes.pop("messages", None)
        if "state" in changes or messages is not None:
            changes["state_description"] = state_text(changes.pop("state", None), messages)
        return changes
