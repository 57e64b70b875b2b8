import asyncio
import json
import os
import re
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp.server.mcpserver.exceptions import ToolError

from graphmem import Step, steps_from_messages
from graphmem.mcp.server import build_server
from tests.support.chats import CAREFUL, HASTY
from tests.support.stores import environment

CHAT = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Where is my parcel?"}]


@pytest.fixture
def ask(mem):
    """Gives the SDK client's result for one call of a tool."""
    server = build_server(mem)

    async def call(tool, arguments):
        async with Client(server) as client:
            return await client.call_tool(tool, arguments)

    return lambda tool, **arguments: asyncio.run(call(tool, arguments))


@pytest.fixture
def call(ask):
    def call(tool, **arguments):
        result = ask(tool, **arguments)
        assert not result.is_error, result.content
        return result.structured_content or result.content[0].text

    return call


def test_every_tool_and_argument_is_described_and_readers_say_that_they_only_read(mem):
    tools = asyncio.run(build_server(mem).list_tools())
    readers = {tool.name for tool in tools if tool.annotations.read_only_hint}
    assert readers == {"get_advice", "explain", "plan", "predecessors", "judge", "recall_lessons"}
    for tool in tools:
        assert tool.description
        assert all(argument["description"] for argument in tool.input_schema["properties"].values())


def test_only_the_writers_that_refuse_to_replace_anything_say_that_they_destroy_nothing(mem):
    server = build_server(mem)
    hints = {tool.name: tool.annotations for tool in asyncio.run(server.list_tools())}
    adding = {name for name, hint in hints.items() if not (hint.read_only_hint or hint.destructive_hint)}
    calls = {"record_step": ("state", {"action": "a"}), "write_lesson": ("intent", {"experience": "e"})}
    assert adding == calls.keys()
    for name, (varied, fixed) in calls.items():
        asyncio.run(server.call_tool(name, {"id": name, varied: "one", **fixed}))
        with pytest.raises(ToolError, match="CONFLICT"):
            asyncio.run(server.call_tool(name, {"id": name, varied: "another", **fixed}))


def test_a_late_reward_reaches_advice_plan_and_explanation(call):
    call("record_step", state="disk is full", action="find big files", episode="e")
    call("record_step", state="logs are huge", action="rotate logs", episode="e")
    call("finish_episode", episode="e", reward=1)
    call("record_step", state="disk is full", action="reboot", reward=0.2)

    best, other = call("get_advice", state="disk is full")["advice"]
    assert (best["action"], best["episodes"], other["action"]) == ("find big files", 1, "reboot")
    assert best["value"] == best["earned"] == pytest.approx(0.95)
    assert [a["action"] for a in call("get_advice", state="disk is full", horizon=1, limit=1)["advice"]] == [
        "reboot"
    ]
    steps = call("plan", state="disk is full")["plan"]["steps"]
    assert [step["action"] for step in steps] == ["find big files", "rotate logs"]
    assert '1. "find big files"' in call("explain", state="disk is full")


def test_an_agent_asks_for_a_route_a_detour_and_causes(call, policy):
    policy.record_steps(
        [Step("home", "ferry", -1, next_state="isle"), Step("home", "bridge", -4, next_state="isle")]
    )
    plans = [
        call("plan", state="home", goal="isle", avoid=closed)
        for closed in ([], ["ferry"], ["ferry", "bridge"])
    ]
    assert [each["plan"] and each["plan"]["steps"][0]["action"] for each in plans] == [
        "ferry",
        "bridge",
        None,
    ]
    assert "avoided" in plans[2]["why_not"]
    causes = call("predecessors", state="isle", limit=1)
    assert ([move["probability"] for move in causes["moves"]], causes["truncated"]) == ([0.5], True)


def test_nothing_known_is_an_answer_and_not_an_error(call):
    assert call("get_advice", state="anything") == {"advice": [], "truncated": False}
    assert call("plan", state="anything") == {
        "plan": None,
        "why_not": "Nothing like this situation has been recorded.",
    }
    assert call("predecessors", state="anything") == {"moves": [], "truncated": False}
    assert call("recall_lessons", intent="anything") == {"lessons": []}


def test_messages_name_the_state_that_an_import_stored(call, policy):
    policy.record_steps(steps_from_messages([*CHAT, {"role": "assistant", "content": "On its way."}], 1))
    call("record_step", messages=CHAT, action="respond", reward=1)
    (advice,) = call("get_advice", messages=CHAT)["advice"]
    assert (advice["action"], advice["exact"], advice["count"]) == ("respond", True, 2)


def test_a_step_is_a_chats_only_if_it_is_given_by_messages(call, policy):
    call("record_step", messages=CHAT, action="respond", episode="chat")
    call("record_step", state="User: Where is my parcel?", action="respond", episode="plan")
    assert [policy.transcript(id).episode.is_chat for id in ("chat", "plan")] == [True, False]


@pytest.mark.parametrize("state", ['{"cell": 3}', "null", "[1]"])
def test_a_state_that_looks_like_json_stays_text(call, policy, state):
    call("record_step", state=state, action="go")
    assert policy.best_action(state).exact


def test_feedback_moves_a_lesson_once_for_each_request(call):
    lesson = call("write_lesson", intent="fix a flaky test", experience="Seed the generator.")
    for _ in range(2):
        call("give_feedback", ids=[lesson["id"]], reward=1, request_id="once")
    (found,) = call("recall_lessons", intent="fix a flaky build test")["lessons"]
    assert (found["experience"], found["q"], found["uses"]) == ("Seed the generator.", pytest.approx(0.65), 1)


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("get_advice", {}, "INVALID_INPUT: state is missing"),
        ("plan", {"state": "s", "messages": CHAT}, "either state or messages"),
        ("record_step", {"state": "s", "action": " "}, "action must be"),
        ("record_step", {"state": "s", "action": "a", "reward": "NaN"}, "reward must be"),
        ("record_step", {"state": "s", "action": "a", "rewards": 5}, "'rewards' (did you mean reward?)"),
        ("record_chat", {"messages": CAREFUL, "episode": ""}, "episode must be"),
        ("finish_episode", {"episode": "typo", "reward": 1}, "'typo' has no steps"),
    ],
)
def test_a_bad_call_tells_the_model_why_and_stores_nothing(ask, mem, tool, arguments, cause):
    result = ask(tool, **arguments)
    assert result.is_error
    assert cause in result.content[0].text
    assert mem.policies() == []


def test_the_command_serves_the_sdk_client_over_stdio(config, real_mem):
    real_mem.policy("ops").record_steps([Step("the battery is low", "recharge", 1)])
    command = StdioServerParameters(
        command=sys.executable,
        args=["-c", "from graphmem.cli import main; main()", "mcp", "--policy", "ops"],
        env=os.environ | environment(config),
    )

    async def converse():
        async with Client(command) as client:
            return await client.call_tool("get_advice", {"state": "device battery is almost empty"})

    assert asyncio.run(converse()).structured_content["advice"][0]["action"] == "recharge"


NOISY_SERVER = """
import os
from graphmem import AgentMemory
from graphmem.mcp.server import build_server

class Noisy:
    def embed_batch(self, texts):
        print("loading from Python", end="")
        os.write(1, b"loading from C")
        return [[1.0, 0.0] for _ in texts]

build_server(AgentMemory(embedder=Noisy())).run("stdio")
"""


def test_only_the_protocol_reaches_standard_output_while_a_model_loads(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    step = {"name": "record_step", "arguments": {"state": "s", "action": "a"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    variables = os.environ | {"GRAPHMEM_DB": str(tmp_path / "m.db"), "PYTHONUNBUFFERED": ""}
    with subprocess.Popen([sys.executable, "-c", NOISY_SERVER], env=variables, text=True, **pipes) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        assert json.loads(server.stdout.readline())["id"] == 1
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=step)
        assert json.loads(server.stdout.readline())["result"]["structuredContent"]["id"]
        rest, noise = server.communicate(timeout=60)
    assert (rest, server.returncode) == ("", 0)
    assert "loading from Python" in noise
    assert "loading from C" in noise


def test_chats_are_recorded_advised_and_judged(call):
    assert call("judge", messages=HASTY) == {"judgement": None}
    for number, (chat, rating) in enumerate([(CAREFUL, 1), (HASTY, 0)] * 3):
        call("record_chat", messages=chat, episode=str(number), reward=rating)
    assert "`find_order`" in call("advise", messages=CAREFUL[:1], episode="new")
    judged = call("judge", messages=HASTY[:2])["judgement"]
    assert judged["value"] < judged["usual"]
    assert judged["similar"]["1"] == 0


def test_a_record_is_described_to_a_model_by_its_summary_alone(mem):
    tools = {tool.name: tool for tool in asyncio.run(build_server(mem).list_tools())}
    assert tools["plan"].output_schema["properties"]["plan"].get("description") in (
        "The best actions from a state, each with its likeliest outcome, or the best route to a goal.",
        None,  # The lowest pydantic reads no dataclass's docstring.
    )


def test_schemas_have_nothing_that_common_clients_reject(mem):
    for tool in asyncio.run(build_server(mem).list_tools()):
        assert not re.search(
            r'"anyOf"|"\$ref"|"null"|: null', json.dumps([tool.input_schema, tool.output_schema])
        )
        assert all(isinstance(each["type"], str) for each in tool.input_schema["properties"].values())


@pytest.mark.parametrize("empty", [None, "", " ", [], {}])
def test_an_empty_optional_argument_is_absent_in_every_tool(call, mem, empty):
    chat, state = {"messages": CAREFUL, "episode": "chat"}, {"state": "disk is full"}
    mem.experience.write("fix it", "Look first.", id="lesson")
    needed = {
        "record_step": state | {"action": "clean"},
        **dict.fromkeys(("get_advice", "explain", "plan", "predecessors"), state),
        **dict.fromkeys(("record_chat", "advise"), chat),
        "judge": {"messages": CAREFUL},
        "finish_episode": {"episode": "chat", "reward": 1},
        "write_lesson": {"intent": "other", "experience": "Ask."},
        "recall_lessons": {"intent": "fix it"},
        "give_feedback": {"ids": ["lesson"], "reward": 1},
    }
    known = {
        tool.name: tool.input_schema["properties"] for tool in asyncio.run(build_server(mem).list_tools())
    }
    assert needed.keys() == known.keys()
    answers = {
        tool: call(tool, **dict.fromkeys(known[tool], empty) | given) for tool, given in needed.items()
    }
    assert answers["get_advice"]["advice"][0]["action"] == "clean" and answers["recall_lessons"]["lessons"]
    assert mem.policies() == ["default", "experience"]


def test_an_agent_gets_no_tool_for_the_owners_rules_and_no_other_users_lesson(mem, call):
    names = {tool.name for tool in asyncio.run(build_server(mem).list_tools())}
    assert not names & {"teach", "ban", "rules", "drop_rule", "rename_action"}
    call("write_lesson", intent="refund", experience="Write to Maria.", context={"user": "ann"})
    found = [
        call("recall_lessons", intent="refund", context=each)
        for each in ({"user": "ann"}, {"user": "b"}, None)
    ]
    assert [len(each["lessons"]) for each in found] == [1, 0, 0]


def test_an_agent_is_not_given_another_users_states(call, mem):
    anns = {"next_state": "Ann is in Springfield", "context": {"user": "ann"}}
    mem.policy().record_steps([Step("the parcel is late", "track", 1, **anns)])
    assert "Springfield" in str(call("plan", state="the parcel is late", context={"user": "ann"}))
    assert "Springfield" not in str(call("plan", state="the parcel is late"))
    (move,) = call("predecessors", state="Ann is in Springfield")["moves"]
    assert (move["action"], "parcel" in move["state"]) == ("track", False)


def test_an_agent_is_not_given_the_credentials_in_a_lesson(call, mem):
    lesson = mem.experience.write("reach the database", "Set DB_PASSWORD=madeUp2041 first.")
    answers = call("recall_lessons", intent=lesson.intent), call("give_feedback", ids=[lesson.id], reward=1)
    assert [each["lessons"][0]["experience"] for each in answers] == ["Set DB_PASSWORD=[secret] first."] * 2
