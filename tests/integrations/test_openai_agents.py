import pytest

from tests.support.chats import REFUND, actions
from tests.support.frameworks import OpenAiAgents

REQUEST, TURNS = REFUND["content"], ["find_order", "refund", "respond"]


@pytest.fixture
def scripted(remote):
    return OpenAiAgents(remote, timeout=60)


def test_the_callers_own_hooks_and_filter_still_run(scripted, policy):
    from agents import RunHooks
    from agents.run import ModelInputData

    events = []

    class Hooks(RunHooks):
        async def on_tool_start(self, context, agent, tool):
            events.append(tool.name)

        async def on_llm_end(self, context, agent, response):
            events.append("answered")

    config = {
        "group_id": "g",
        "call_model_input_filter": lambda data: ModelInputData(data.model_data.input, "Be brief."),
    }
    scripted.runner.run_sync(scripted.agent, REQUEST, hooks=Hooks(), run_config=config)
    assert events == ["answered", "find_order", "answered", "refund", "answered"]
    assert scripted.seen[0][0] == ("system", "Be brief.") and "`find_order`" in scripted.seen[0][-1][1]
    assert actions(policy.episode("g")) == TURNS


def test_a_history_that_the_provider_keeps_gets_no_advice_and_is_stored_whole(scripted, policy):
    for text in (REQUEST, "And the other lamp too"):
        scripted.runner.run_sync(scripted.agent, text, conversation_id="conv_1")
    assert "`find_order`" in scripted.seen[0][0][1]
    assert "From past runs" not in str([sent[1:] for sent in scripted.seen])
    assert actions(policy.episode("conv_1")) == TURNS * 2


def test_a_result_that_ends_the_run_is_stored(scripted, policy):
    agent = scripted.agent.clone(tool_use_behavior="stop_on_first_tool")
    chat = scripted.runner.run_sync(agent, REQUEST, episode="own").to_input_list()
    before = policy.info()
    assert actions(policy.record_chat(chat, episode="own")) == ["find_order"] and policy.info() == before


@pytest.mark.parametrize("hides_turns", [False, True])
def test_a_handoff_continues_the_episode_and_a_tools_agent_stays_out_of_it(scripted, policy, hides_turns):
    from agents import Agent, handoff
    from agents.extensions.handoff_filters import remove_all_tools
    from agents.testing import ScriptedModel, assistant_message, function_call

    def agent(name, *turns, **more):
        return Agent(name, model=ScriptedModel([[turn] for turn in turns]), **more)

    clerk = agent("clerk", assistant_message("Paid.")).as_tool("ask_clerk", "Ask the clerk.")
    desk = agent(
        "desk",
        function_call("ask_clerk", {"input": "Is it paid?"}, call_id="a"),
        function_call("transfer_to_support", {}, call_id="b"),
        tools=[clerk],
        handoffs=[handoff(scripted.agent, input_filter=remove_all_tools) if hides_turns else scripted.agent],
    )
    scripted.runner.run_sync(desk, REQUEST, episode="own")
    assert actions(policy.episode("own")) == ["ask_clerk", "transfer_to_support", *TURNS]
    assert policy.info().written == policy.statistics().total  # Nothing was replaced on the way.
