import asyncio

import pytest

from tests.support.chats import actions
from tests.support.frameworks import THREAD, LangChain

TURNS, CONFIG = ["find_order", "refund", "respond"], {"configurable": {"thread_id": THREAD}}


def agent_of(scripted, tools):
    from langchain.agents import create_agent

    return create_agent(scripted.model, tools, middleware=scripted.middleware)


def test_with_no_thread_each_run_is_an_episode_named_by_its_first_message(remote, policy):
    scripted = LangChain(remote, timeout=60)
    agent = agent_of(scripted, scripted._tools())
    for _ in range(2):
        first = agent.invoke({"messages": ["Refund it"]})["messages"][0]
        assert actions(policy.episode(first.id)) == TURNS


@pytest.mark.parametrize("is_async", [False, True])
def test_a_result_that_ends_the_run_is_stored(remote, policy, is_async):
    from langchain.tools import tool

    scripted = LangChain(remote, timeout=60)
    agent, asked = (
        agent_of(scripted, [tool(scripted._tools()[0], return_direct=True)]),
        {"messages": ["Refund it"]},
    )
    chat = (asyncio.run(agent.ainvoke(asked, CONFIG)) if is_async else agent.invoke(asked, CONFIG))[
        "messages"
    ]
    before = policy.info()
    assert actions(policy.record_chat(chat, episode=THREAD)) == ["find_order"] and policy.info() == before


def test_an_agent_inside_a_tool_does_not_replace_the_threads_chat(remote, policy):
    outer, inner = LangChain(remote, timeout=60), LangChain(remote, timeout=60)
    outer.on_refund = lambda: agent_of(inner, inner._tools()).invoke({"messages": ["Check the bank"]})
    outer.say("Refund it")
    own, nested = sorted((e for e in policy.episodes() if e.id.startswith(THREAD)), key=lambda e: e.id)
    assert own.id == THREAD and actions(own) == actions(nested) == TURNS
