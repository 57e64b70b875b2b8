"""Chats as states and steps, in the same words for an importer and for a live agent.

A step's `context` holds:

- `arguments`, if the turn called a tool: its arguments, parsed if they were JSON. For several calls in one
  turn, a list of `{"name": ..., "arguments": ...}`.
- `reply`, if the turn had any text: that text.
"""

from collections.abc import Callable, Iterable
from typing import Any

from graphmem import checks
from graphmem.chats.reader import read_chat, read_with_places
from graphmem.errors import InvalidInputError
from graphmem.records.steps import EpisodeKind, Step, new_id


def state_from_messages(messages: Iterable[Any]) -> str:
    """The state of a chat, as a text: the latest user message and, if a tool has answered, its result.

    Each of the two is cut at 300 characters. The system prompt is left out.

    Args:
        messages: The chat so far, as a list of messages in the format of any common SDK.

    Examples:
        >>> chat = [{"role": "user", "content": "Cancel it"}, {"role": "tool", "content": "done"}]
        >>> state_from_messages(chat)
        'User: Cancel it\\nTool result: done'
    """
    return read_chat(messages).state()


def state_text(text: str | None, messages: Any, field: str = "state") -> str | None:
    """For a call that takes `messages` in place of the text in `field`."""
    require_one(text, messages, field)
    return text if messages is None else state_from_messages(messages)


def require_one(text: str | None, messages: Any, field: str = "state") -> None:
    if text is not None and messages is not None:
        raise InvalidInputError(f"Give either {field} or messages, not both.", field="messages")


def steps_from_messages(
    messages: Iterable[Any],
    reward: float,
    *,
    episode: str | None = None,
    state: Callable[[list[Any]], str] = state_from_messages,
) -> list[Step]:
    """Convert a finished chat to the steps of one episode, with one step for each turn.

    A step's action is its tool's name, or `respond`. Parallel calls make one step. Its action is their
    distinct names, sorted and joined by ` + `.

    Args:
        messages: The chat, as a list of messages in the format of any common SDK.
        reward: The reward of the last step, which ends the episode.
        episode: The id of the episode. By default it gets a new id.
        state: A function that gives a state's text from the messages before a turn. If you give one, the
            steps are a planner's, and not a chat's.

    Examples:
        >>> chat = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
        >>> [(step.state, step.action, step.reward, step.context) for step in steps_from_messages(chat, 1)]
        [('User: Hello', 'respond', 1.0, {'reply': 'Hi'})]
    """
    given, reward = checks.items("messages", messages), checks.reward("reward", reward)
    episode = new_id() if episode is None else checks.name("episode", episode)
    if not callable(state):
        raise checks.invalid("state", "a function from messages to a text", state)
    chat, places = read_with_places(given)
    # The default is followed along, so that a long run is not read again for each turn.
    texts = chat.states() if state is state_from_messages else [state(given[:place]) for place in places]
    kind: EpisodeKind = "chat" if state is state_from_messages else "steps"
    steps = [
        Step(text, turn.action, episode=episode, context=turn.context, kind=kind)
        for text, turn in zip(texts, chat.turns, strict=False)
    ]
    if steps:
        steps[-1].reward, steps[-1].terminated = reward, True
    return steps
