"""Chats in OpenAI's format, written briefly."""

import json
from dataclasses import replace

from graphmem import steps_from_messages


def user(text):
    return {"role": "user", "content": text}


def reply(text="Done."):
    return {"role": "assistant", "content": text}


def call(tool, /, **arguments):
    return {
        "role": "assistant",
        "tool_calls": [{"function": {"name": tool, "arguments": json.dumps(arguments)}}],
    }


def together(*calls):
    return {"role": "assistant", "tool_calls": [each["tool_calls"][0] for each in calls]}


def result(text="ok", **flags):
    return {"role": "tool", "content": text, **flags}


def store(policy, *rated):
    """Each chat, with its rating, as an episode of its own. Gives their ids."""
    first = policy.count_episodes()
    return [
        policy.record_chat(chat, episode=f"chat-{number}", reward=rating).id
        for number, (chat, rating) in enumerate(rated, first)
    ]


def actions(episode):
    return [step.action for step in episode.steps()]


REFUND = user("Please refund my order, the lamp came broken")
CAREFUL = [
    REFUND,
    call("find_order", item="lamp"),
    result("one order, paid"),
    call("refund"),
    result(),
    reply(),
]
HASTY = [REFUND, call("send_voucher", amount=5), result("sent"), reply("Here is a voucher.")]


def record_all(policy, rated, *, first=0, **fields):
    """As `store`, but in one write. `fields` are given to every step."""
    policy.record_steps(
        replace(step, **fields)
        for number, (chat, rating) in enumerate(rated, first)
        for step in steps_from_messages(chat, rating, episode=f"chat-{number}")
    )
