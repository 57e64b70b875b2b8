"""The arguments that several fields share."""

from typing import Annotated, Any

from strawberry import ID, argument

from graphmem import checks
from graphmem.api.signatures import takes_question
from graphmem.errors import InvalidInputError
from graphmem.records.chat_steps import state_text
from graphmem.records.question import Question
from graphmem.server.graphql.schema.descriptions import JSON

PolicyName = Annotated[str, argument("The decision domain.")]
StateText = Annotated[str | None, argument("The situation, in words. Give this, `stateKey` or `messages`.")]
StateKey = Annotated[str | None, argument("The key that the state was recorded with.")]
Messages = Annotated[JSON | None, argument("A chat so far, as a list of messages, in place of the text.")]
Chat = Annotated[JSON, argument("The chat so far, as a list of messages in the dialect of any common SDK.")]
ChatContext = Annotated[
    JSON | None, argument("The caller's own data, as a JSON object, kept with each turn.")
]
ValidActions = Annotated[list[str] | None, argument("The actions to choose from. Null: any.")]
Horizon = Annotated[int | None, argument("How many steps to look ahead, from 1. Null: to convergence.")]
Depth = Annotated[int, argument("How many transitions to follow.")]
NodeId = Annotated[ID, argument("The reward node's id.")]
NodeIds = Annotated[list[ID], argument("The reward nodes' ids.")]
EpisodeId = Annotated[ID, argument("The episode's id, within its policy.")]
Held = Annotated[ID | None, argument("What `snapshot` gave, to answer as of then. Null: as of now.")]
Seed = Annotated[int | None, argument("Makes the random choices repeatable.")]
Intent = Annotated[str, argument("The task, in words.")]
Earned = Annotated[float, argument("The reward that the attempt earned.")]
Alpha = Annotated[float, argument("How far a utility moves toward the reward, from 0 to 1.")]
RequestId = Annotated[ID | None, argument("Makes a retry safe: an id that was used before changes nothing.")]

QUESTION = {
    "state": StateText,
    "valid_actions": ValidActions,
    "horizon": Horizon,
    "state_key": StateKey,
    "messages": Messages,
}


def question_of(
    state: str | None, state_key: str | None, messages: Any, field: str = "state", **more: Any
) -> Question:
    """`field` is what the caller knows the text as."""
    if state is None and state_key is None and messages is None:
        raise InvalidInputError(f"Give one of {field}, stateKey and messages.", field=field)
    if state is not None:
        # `Question` would find the same faults, but under its own name for the text.
        state_text(checks.text(field, state) if state_key is None else state, messages, field)
    return Question(state, state_key=state_key, messages=messages, **more)


asks = takes_question(QUESTION, question_of)
