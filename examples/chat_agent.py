"""A tool-calling chat agent that is told what worked before, and records what it does.

    python examples/chat_agent.py            # one chat after another
    python examples/chat_agent.py --async    # several at once

The model is a plain function from messages to an assistant message, in OpenAI's format. This file brings a
scripted one, so that it runs with no account: pass your own to `chat` or `chat_async`.
"""

import argparse
import asyncio
import json
import re
import tempfile
from pathlib import Path

from graphmem import AgentMemory, MemoryConfig, state_from_messages, steps_from_messages

MAX_TURNS = 10


def chat(policy, model, tools, request):
    """Serve one request. Gives the episode, to be finished when its rating comes, and the messages."""
    episode, messages = policy.episode(), [{"role": "user", "content": request}]
    for _ in range(MAX_TURNS):
        advice = policy.explain(state_from_messages(messages))
        messages.append(model([{"role": "system", "content": advice}, *messages]))
        record_turn(episode, messages)
        if not run_tools(tools, messages):
            break
    return episode, messages


async def chat_async(policy, model, tools, request):
    """The same. graphmem's calls block and are thread-safe, so each goes to a thread."""
    episode, messages = policy.episode(), [{"role": "user", "content": request}]
    for _ in range(MAX_TURNS):
        advice = await asyncio.to_thread(policy.explain, state_from_messages(messages))
        messages.append(await model([{"role": "system", "content": advice}, *messages]))
        await asyncio.to_thread(record_turn, episode, messages)
        if not run_tools(tools, messages):
            break
    return episode, messages


def record_turn(episode, messages):
    """Store the latest assistant turn in the words that `graphmem import` would use."""
    turn = steps_from_messages(messages, 0)[-1]
    episode.record(turn.state, turn.action, context=turn.context)


def run_tools(tools, messages):
    """Answer the latest turn's tool calls. False if it had none."""
    calls = messages[-1].get("tool_calls") or []
    for call in calls:
        result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return bool(calls)


# The rest is a small world to run in.

TOOLS = {
    "send_voucher": lambda: "A voucher for 5 euros was sent.",
    "track_parcel": lambda: "The carrier has lost the parcel.",
    "ship_replacement": lambda: "A replacement leaves today.",
}
REQUESTS = [
    "My parcel has not arrived.",
    "Where is my parcel? It never arrived.",
    "The package I ordered still has not come.",
    "I am still waiting for my delivery.",
]


def scripted_model(messages):
    """It takes advice that has earned something. Else it tries a tool that the advice does not mention."""
    advice, latest = messages[0]["content"], messages[-1]
    best = re.search(r'^1\. "(\w+)".*earned ([\d.]+)', advice, re.MULTILINE)
    if best and float(best[2]) > 0:
        action = best[1]
    elif latest["role"] == "user":
        action = "track_parcel" if '"send_voucher"' in advice else "send_voucher"
    else:
        action = "ship_replacement" if "lost" in latest["content"] else "respond"
    if action == "respond":
        return {"role": "assistant", "content": f"Sorry about that. {latest['content']}"}
    call = {
        "id": f"call_{len(messages)}",
        "type": "function",
        "function": {"name": action, "arguments": "{}"},
    }
    return {"role": "assistant", "content": None, "tool_calls": [call]}


async def scripted_model_async(messages):
    return scripted_model(messages)


def rate(episode, messages):
    """The customer wanted the goods. A rating may come later, to `policy.episode(id)` in any process."""
    reward = int("replacement" in messages[-1]["content"])
    episode.finish(reward)
    print(
        f"reward {reward}  {messages[0]['content']:42} {' > '.join(step.action for step in episode.steps())}"
    )


async def serve_in_pairs(policy):
    for start in range(0, len(REQUESTS), 2):
        chats = [
            chat_async(policy, scripted_model_async, TOOLS, text) for text in REQUESTS[start : start + 2]
        ]
        for episode, messages in await asyncio.gather(*chats):
            await asyncio.to_thread(rate, episode, messages)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--async", dest="concurrently", action="store_true", help="serve two chats at once")
    options = parser.parse_args(arguments)

    with (
        tempfile.TemporaryDirectory() as folder,
        AgentMemory(MemoryConfig(path=Path(folder, "support.db"))) as memory,
    ):
        policy = memory.policy("support")
        policy.configure(finished_only=True)  # A chat that nobody has rated is not a failure.
        if options.concurrently:
            asyncio.run(serve_in_pairs(policy))
        else:
            for request in REQUESTS:
                rate(*chat(policy, scripted_model, TOOLS, request))
        print("\nWhat the model would be told next time:\n")
        print(policy.explain(state_from_messages([{"role": "user", "content": "My order never showed up."}])))


if __name__ == "__main__":
    main()
