import json
from dataclasses import dataclass

from graphmem.chats.chat import Chat, Heard, Turn
from graphmem.chats.parts import Call, Result
from graphmem.chats.reading import read_chat
from tests.support.chats import actions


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
