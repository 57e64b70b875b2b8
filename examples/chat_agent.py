"""A tool-calling chat agent that is told before each turn what worked in runs like its own.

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

from graphmem import AgentMemory, MemoryConfig

MAX_TURNS = 10


def chat(policy, model, tools, ticket, request):
    """Serve one request. Gives the episode, to be finished when its rating comes."""
    messages = [{"role": "user", "content": request}]
    for _ in range(MAX_TURNS):
        advice = policy.advise(messages, episode=ticket, valid_actions=list(tools))
        messages.append(model([{"role": "system", "content": advice}, *messages]))
        if not run_tools(tools, messages):
            break
    return policy.record_chat(messages, episode=ticket)


async def chat_async(policy, model, tools, ticket, request):
    """The same. graphmem's calls block and are thread-safe, so each goes to a thread."""
    messages = [{"role": "user", "content": request}]
    for _ in range(MAX_TURNS):
        advice = await asyncio.to_thread(policy.advise, messages, episode=ticket, valid_actions=list(tools))
        messages.append(await model([{"role": "system", "content": advice}, *messages]))
        if not run_tools(tools, messages):
            break
    return await asyncio.to_thread(policy.record_chat, messages, episode=ticket)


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
    "The parcel still has not arrived.",
    "I am waiting, but no parcel arrived.",
]


def scripted_model(messages):
    """It follows advice. With none, it tracks a parcel only if it is asked where that is."""
    advice, latest = messages[0]["content"], messages[-1]
    if advised := re.search(r"Call `(\w+)`", advice):
        action = advised[1]
    elif latest["role"] == "user":
        action = "track_parcel" if "Where" in latest["content"] else "send_voucher"
    elif "lost" in latest["content"]:
        action = "ship_replacement"
    else:
        return {"role": "assistant", "content": f"Sorry about that. {latest['content']}"}
    call = {
        "id": f"call_{len(messages)}",
        "type": "function",
        "function": {"name": action, "arguments": "{}"},
    }
    return {"role": "assistant", "content": None, "tool_calls": [call]}


async def scripted_model_async(messages):
    return scripted_model(messages)


def rate(episode):
    """The customer wanted the goods. A rating may come later, to `policy.episode(id)` in any process."""
    steps = episode.steps()
    reward = int(any(step.action == "ship_replacement" for step in steps))
    episode.finish(reward)
    print(f"reward {reward}  {steps[0].state:45} {' > '.join(step.action for step in steps)}")


async def serve_in_pairs(policy):
    for start in range(0, len(REQUESTS), 2):
        chats = [
            chat_async(policy, scripted_model_async, TOOLS, f"ticket-{number}", REQUESTS[number])
            for number in (start, start + 1)
        ]
        for episode in await asyncio.gather(*chats):
            await asyncio.to_thread(rate, episode)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--async", dest="concurrently", action="store_true", help="serve two chats at once")
    options = parser.parse_args(arguments)

    with (
        tempfile.TemporaryDirectory() as folder,
        AgentMemory(MemoryConfig(path=Path(folder, "support.db"))) as memory,
    ):
        policy = memory.policy("support")
        if options.concurrently:
            asyncio.run(serve_in_pairs(policy))
        else:
            for number, request in enumerate(REQUESTS):
                rate(chat(policy, scripted_model, TOOLS, f"ticket-{number}", request))
        print("\nWhat the model is told next time:\n")
        print(policy.advise([{"role": "user", "content": "My parcel never arrived."}], episode="next"))


if __name__ == "__main__":
    main()
