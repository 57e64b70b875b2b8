import asyncio
import itertools
import json
from dataclasses import dataclass

from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.chats.marks import marked
from graphmem.chats.parts import Call, Result
from graphmem.chats.reader import read_chat
from tests.support.chats import actions
from tests.support.frameworks import ANSWER, PydanticAi

TURNS = ["find_order", "refund", "respond"]


@dataclass
class Order:
    paid: bool


def test_retries_files_and_structured_output_read_the_same_as_objects_and_as_json(remote, policy):
    from pydantic_ai import Agent, BinaryContent, ModelResponse, ModelRetry, ThinkingPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from graphmem.integrations.pydantic_ai import GraphmemCapability

    photo = BinaryContent(b"\xff", media_type="image/png")
    calls = [("find", {"id": 0}), ("find", {"id": 1}), ("final_result", {"paid": True})]
    parts = (ToolCallPart(*call, tool_call_id=str(n)) for n, call in enumerate(calls))

    def find(id: int) -> Order:
        if not id:
            raise ModelRetry("No such order.")
        return Order(paid=True)

    agent = Agent(
        FunctionModel(lambda *_: ModelResponse([ThinkingPart("Hm."), next(parts)])),
        system_prompt="Be kind.",
        tools=[find],
        output_type=Order,
        capabilities=[GraphmemCapability(remote, timeout=60)],
    )
    result = agent.run_sync(["Is it paid?", photo])
    chat = read_chat(result.all_messages())
    assert chat == read_chat(json.loads(result.all_messages_json()))
    assert chat.before(2) == Chat(
        [
            Heard("Is it paid?"),
            Heard(None, (Result("No such order.", True),)),
            Heard(None, (Result('{"paid": true}'),)),
        ],
        [Turn((Call("find", {"id": id}, str(id)),)) for id in (0, 1)],
    )
    assert actions(policy.episode(result.conversation_id)) == ["find", "find", "final_result"]


def test_a_run_goes_on_after_an_approval_in_another_process(counting):
    from pydantic_ai import DeferredToolRequests, Tool

    scripted = PydanticAi(counting, timeout=60)
    find, refund = scripted.tools()
    options = {
        "tools": [find, Tool(refund, requires_approval=True)],
        "output_type": [str, DeferredToolRequests],
    }
    scripted.use(scripted.adapter, **options)
    approved = scripted.say("Refund it").build_results(approve_all=True)
    scripted.restart()
    scripted.use(scripted.adapter, **options)
    scripted.agent.run_sync(deferred_tool_results=approved, **scripted.thread())
    assert counting.actions == TURNS and str(scripted.seen[-1]).count("Tip") == 3


def test_a_chat_goes_on_after_its_user_stopped_a_stream(counting):
    scripted = PydanticAi(counting, script=[[]], timeout=60)

    async def stop():
        async with scripted.agent.run_stream("Refund it") as result:
            await result.cancel()
            scripted.keep(result)

    asyncio.run(stop())
    assert scripted.history()[-1].state == "interrupted"
    assert scripted.say("Go on") == ANSWER and str(scripted.seen[-1]).count("Tip") == 2


def test_a_fallback_model_gets_the_advice_once(counting):
    from pydantic_ai.models.fallback import FallbackModel

    scripted, divisors = PydanticAi(counting, timeout=60), itertools.cycle([0, 1])
    scripted.on_request = lambda: 1 / next(divisors)
    scripted.model = FallbackModel(scripted.model, scripted.model, fallback_on=(ZeroDivisionError,))
    scripted.use(scripted.adapter)
    scripted.say("Refund it")
    assert counting.actions == TURNS and str(scripted.seen[-1]).count("Tip") == 3


def test_two_capabilities_both_advise_and_a_tools_data_stays_data_in_the_history(counting):
    from graphmem.integrations.pydantic_ai import GraphmemCapability

    def find_order(item: str) -> Order:
        return Order(paid=True)

    scripted = PydanticAi(counting, timeout=60)
    second = GraphmemCapability(counting, timeout=60)
    scripted.use(scripted.adapter, second, tools=[find_order, scripted.tools()[1]])
    for _ in range(2):
        scripted.say("Refund it")
    assert scripted.seen[1][-1][1] == "\n\n".join(['{"paid":true}', marked("Tip 3."), marked("Tip 4.")])
    assert scripted.history()[2].parts[0].content == {"paid": True}
