"""The verbs for scripts and hooks, which take a chat: `explain`, `record`, `finish` and `judge`."""

import sys
from dataclasses import asdict
from typing import Annotated, Any

import typer

from graphmem import checks
from graphmem.cli.options import ChatFile, Json, PolicyName, asks, context_items, flag
from graphmem.cli.stores import StoreOrServer, require_policy
from graphmem.cli.terminal import figure, note, print_json, say
from graphmem.errors import InvalidInputError
from graphmem.extras import needing
from graphmem.records.question import Question
from graphmem.records.steps import new_id

Reward = typer.Option("--reward", metavar="N", help="The rating, which replaces any earlier one.")


def _messages(chat: str | None) -> list[Any]:
    with needing("cli", "Reading a chat"):
        from graphmem.api.messages import read_messages

    if chat is None and sys.stdin.isatty():
        raise InvalidInputError("Give a chat as JSON on standard input, or name its file with --chat.")
    return read_messages(sys.stdin.buffer if chat in (None, "-") else str(chat))


def _question(state: str | None, state_key: str | None, chat: str | None, **more: Any) -> Question:
    has_chat = chat is not None or (state is None and state_key is None)
    return Question(state, state_key=state_key, messages=_messages(chat) if has_chat else None, **more)


@asks(without=["horizon"], of_chat=_question)
def explain(
    question: Question,
    max_chars: Annotated[
        int, typer.Option("--max-chars", metavar="N", help="The most characters to print.")
    ] = 2000,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Print advice as a text for a prompt, for the state given or for the chat on standard input."""
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        text = memory.policy(policy).explain(question, max_chars=max_chars)
    if as_json:
        print_json(text)
    else:
        _say_text(text)


def record(
    episode: Annotated[
        str | None, typer.Option("--episode", metavar="ID", help="The chat's id. Default: a new id.")
    ] = None,
    reward: Annotated[float | None, Reward] = None,
    context: Annotated[
        str | None,
        typer.Option("--context", metavar="JSON", help="Your own data, such as the user and project."),
    ] = None,
    advise: Annotated[
        bool, flag("--advise", help="Print advice for the next turn instead of the id.")
    ] = False,
    chat: ChatFile = None,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Store the chat on standard input, and print its episode's id. Sending it again, or longer, is safe."""
    if advise and reward is not None:
        raise InvalidInputError("--advise is for a chat under way, and --reward ends one. Give one of them.")
    items = context_items(context)
    messages, episode = _messages(chat), new_id() if episode is None else episode
    with store.reach() as memory:
        if advise:
            shown = {"advice": memory.policy(policy).advise(messages, episode=episode, context=items)}
        else:
            stored = memory.policy(policy).record_chat(
                messages, episode=episode, reward=reward, context=items
            )
            episode, shown = stored.id, {}
    if as_json:
        print_json({"episode": episode} | shown)
    else:
        _say_text(shown.get("advice", episode))


def finish(
    episode: Annotated[str, typer.Option("--episode", metavar="ID", help="The id of the episode.")],
    reward: Annotated[float, Reward],
    truncated: Annotated[
        bool, flag("--truncated", help="The run was cut off, and did not really end.")
    ] = False,
    chat: ChatFile = None,
    policy: PolicyName = "default",
    *,
    store: StoreOrServer,
) -> None:
    """End an episode, and rate it. With --chat, store that chat first."""
    reward, episode = checks.reward("--reward", reward), checks.name("--episode", episode)
    messages = None if chat is None else _messages(chat)
    with store.reach(create=bool(messages)) as memory:
        if messages:
            episode = memory.policy(policy).record_chat(messages, episode=episode).id
        require_policy(memory, policy)
        memory.policy(policy).episode(episode).finish(reward, truncated=truncated)
    note(f"Rated {checks.quoted(episode)} with {reward:g}.")


def judge(
    chat: ChatFile = None,
    policy: PolicyName = "default",
    as_json: Json = False,
    *,
    store: StoreOrServer,
) -> None:
    """Predict the rating of the chat on standard input, with reasons. This stores nothing."""
    messages = _messages(chat)
    with store.reach(create=False) as memory:
        require_policy(memory, policy)
        found = memory.policy(policy).judge(messages)
    if found is None:
        note("No judgement yet: it takes five rated chats, whose ratings differ.")
    if as_json:
        print_json(found and asdict(found) | {"similar": [each._asdict() for each in found.similar]})
    elif found:
        say(f"Expect a rating of {figure(found.value)}. The usual for this request is {figure(found.usual)}.")
        for reason in found.reasons:
            say(f"- {reason}")
        if not found.reliable:
            say("Do not act on it yet: the judge has not beaten chance on this policy's held-out tasks.")


def _say_text(text: str) -> None:
    for line in text.split("\n") if text else ():
        say(line)
