"""What mutations take."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from strawberry import ID, UNSET

from graphmem.records.chat_steps import state_text
from graphmem.records.steps import EpisodeKind, RewardMemory, Step
from graphmem.server.graphql.schema.descriptions import JSON, doc, input_type
from graphmem.server.graphql.schema.mirrors import enum_of, input_of, python_value

_STATE = "The situation, in words. Give this, `stateKey` or `messages`."
_KEY = "Names the state, so that texts with timestamps or ids in them can be one state."
_MESSAGES = "The chat before the action, as a list of messages, in place of the text."
_ID = "Makes a retry safe: the same id and content is stored once. Null: a new id."
_CONTEXT = "The caller's own data, as a JSON object."

enum_of(
    EpisodeKind,
    "EpisodeKind",
    "What an episode is.",
    steps="A planner's steps.",
    chat="The turns of a chat.",
)


@input_type
class RecordRewardInput:
    """One observation that stands alone."""

    id: ID | None = doc(_ID, default=None)
    state: str | None = doc(_STATE, default=None)
    state_key: str | None = doc(_KEY, default=None)
    messages: JSON | None = doc(_MESSAGES, default=None)
    action: str = doc("What was done.")
    reward: float = doc("What that earned. Higher is better.")
    outcome: str = doc("What happened, in words.", default="")
    policy: str = doc("The decision domain.", default="default")
    context: JSON | None = doc(_CONTEXT, default=None)


@input_of(Step)
class StepInput:
    """One thing that an agent did, and what came of it."""

    id = _ID
    state: str | None = doc(_STATE, default=None)
    state_key = _KEY
    messages: JSON | None = doc(_MESSAGES, default=None)
    action = "What was done."
    reward = "What that earned at once. Higher is better."
    next_state = "The situation that followed."
    next_state_key = "The key of that situation."
    terminated = "Nothing follows this step."
    truncated = "The record was cut off after this step."
    episode = "Consecutive steps of one episode are linked, across calls too."
    valid_actions = "The actions that were on offer."
    outcome = "What happened, in words."
    context = _CONTEXT
    created_at = "When it was observed. Null: now."
    kind = "What its episode is, which the first step decides. A step given by `messages` is a chat's."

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
    """The fields to change. One that is left out stays; null clears one that a node can do without."""

    state: str | None = doc("The situation, in words.", default=UNSET)
    state_key: str | None = doc(_KEY, default=UNSET)
    messages: JSON | None = doc(_MESSAGES, default=UNSET)
    action: str | None = doc("What was done.", default=UNSET)
    reward: float | None = doc("What that earned at once.", default=UNSET)
    final_reward: float | None = doc("The episode's late reward.", default=UNSET)
    next_state: str | None = doc("The situation that followed.", default=UNSET)
    next_state_key: str | None = doc("The key of that situation.", default=UNSET)
    terminated: bool | None = doc("Nothing follows this step.", default=UNSET)
    truncated: bool | None = doc("The record was cut off after this step.", default=UNSET)
    valid_actions: list[str] | None = doc("The actions that were on offer.", default=UNSET)
    outcome: str | None = doc("What happened, in words.", default=UNSET)
    context: JSON | None = doc("The caller's own data. It replaces the stored object whole.", default=UNSET)
    created_at: datetime | None = doc("When it was observed. Null: now.", default=UNSET)

    def to_changes(self) -> dict[str, Any]:
        """The fields that were given, under `RewardMemory`'s names."""
        changes = {name: value for name, value in vars(self).items() if value is not UNSET}
        messages = changes.pop("messages", None)
        if "state" in changes or messages is not None:
            changes["state_description"] = state_text(changes.pop("state", None), messages)
        return changes
