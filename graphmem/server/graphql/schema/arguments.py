"""The arguments that several fields share."""

from typing import Annotated

from strawberry import ID, argument

from graphmem import checks
from graphmem.chats.messages import state_text
from graphmem.errors import InvalidInputError
from graphmem.identity import StateRef
from graphmem.server.graphql.schema.describing import JSON

PolicyName = Annotated[str, argument("The decision domain.")]
StateText = Annotated[str | None, argument("The situation, in words. Give this, `stateKey` or `messages`.")]
StateKey = Annotated[str | None, argument("The key that the state was recorded with.")]
Messages = Annotated[
    JSON | None, argument("A chat so far, as a list of OpenAI or Anthropic messages, in place of the text.")
]
ValidActions = Annotated[list[str] | None, argument("The actions to choose from. Null: any.")]
Horizon = Annotated[int | None, argument("How many steps to look ahead, from 1. Null: to convergence.")]
Depth = Annotated[int, argument("How many transitions to follow.")]
NodeId = Annotated[ID, argument("The reward node's id.")]
EpisodeId = Annotated[ID, argument("The episode's id, within its policy.")]
Seed = Annotated[int | None, argument("Makes the random choices repeatable.")]
Intent = Annotated[str, argument("The task, in words.")]
Earned = Annotated[float, argument("The reward that the attempt earned.")]
Alpha = Annotated[float, argument("How far a utility moves toward the reward, from 0 to 1.")]
RequestId = Annotated[ID | None, argument("Makes a retry safe: an id that was used before changes nothing.")]


def state_ref(text: str | None, key: str | None, messages: JSON | None, field: str = "state") -> StateRef:
    if text is None and key is None and messages is None:
        raise InvalidInputError(f"Give one of {field}, stateKey and messages.", field=field)
    if key is None and text is not None:
        checks.text(field, text)
    return StateRef.checked(state_text(text, messages, field), key)
