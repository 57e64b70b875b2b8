"""One support agent in each framework: a scripted model that takes `CAREFUL`'s turns, and real tools.

`say(text, mode)` runs it on a thread with a saved history, and gives its answer. `seen` has what the model
was sent at each turn, as roles and texts.
"""

import asyncio
import itertools

THREAD, INSTRUCTIONS, ANSWER = "ticket-1", "Be kind.", "Done."
MODES = ["sync", "async", "stream"]


class Scripted:
    def __init__(self, policy, **options):
        self.seen, self.on_refund = [], lambda: None
        self._turns = itertools.cycle([("find_order", {"item": "lamp"}), ("refund", {}), (None, None)])
        self._build(policy, options)

    def say(self, text, mode="sync"):
        return self._sync(text) if mode == "sync" else asyncio.run(getattr(self, f"_{mode}")(text))

    def _next(self, sent):
        self.seen.append(sent)
        return *next(self._turns), f"call-{len(self.seen)}"

    def _tools(self):
        def find_order(item: str) -> str:
            """Look up an order."""
            return "one order, paid"

        def refund() -> str:
            """Pay it back."""
            self.on_refund()
            return "ok"

        return [find_order, refund]


class LangChain(Scripted):
    def _build(self, policy, options):
        from langchain.agents import create_agent
        from langchain_core.language_models import BaseChatModel
        from langchain_core.messages import AIMessage
        from langchain_core.outputs import ChatGeneration, ChatResult
        from langgraph.checkpoint.memory import InMemorySaver

        from graphmem.integrations.langchain import GraphmemMiddleware

        take_turn = self._next

        class Model(BaseChatModel):
            @property
            def _llm_type(self):
                return "scripted"

            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *more, **options):
                tool, arguments, id = take_turn(
                    [(each.type.replace("human", "user"), each.text) for each in messages]
                )
                calls = [{"name": tool, "args": arguments, "id": id}] if tool else []
                message = AIMessage("" if tool else ANSWER, tool_calls=calls)
                return ChatResult(generations=[ChatGeneration(message=message)])

        self.model, self.middleware = Model(), [GraphmemMiddleware(policy, **options)]
        self.agent = create_agent(
            self.model,
            self._tools(),
            system_prompt=INSTRUCTIONS,
            middleware=self.middleware,
            checkpointer=InMemorySaver(),
        )
        self._config = {"configurable": {"thread_id": THREAD}}

    def _sync(self, text):
        return self.agent.invoke({"messages": [text]}, self._config)["messages"][-1].text

    async def _async(self, text):
        return (await self.agent.ainvoke({"messages": [text]}, self._config))["messages"][-1].text

    async def _stream(self, text):
        updates = self.agent.astream({"messages": [text]}, self._config, stream_mode="updates")
        return [data["messages"][-1].text async for update in updates for data in update.values()][-1]

    def history(self):
        return str(self.agent.get_state(self._config).values["messages"])


class OpenAiAgents(Scripted):
    def _build(self, policy, options):
        from agents import Agent, SQLiteSession, function_tool, set_tracing_disabled
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        from graphmem.integrations.openai_agents import GraphmemRunner

        def respond(call):
            sent = [
                (item.get("role", item.get("type")), str(item.get("content", item))) for item in call.input
            ]
            tool, arguments, id = self._next([("system", call.system_instructions), *sent])
            return [
                function_call(tool, arguments, call_id=id) if tool else assistant_message(ANSWER, item_id=id)
            ]

        set_tracing_disabled(True)
        tools = [function_tool(tool, failure_error_function=None) for tool in self._tools()]
        model = ScriptedModel([ModelStep.respond(respond)] * 12)
        self.agent = Agent("support", instructions=INSTRUCTIONS, model=model, tools=tools)
        self.runner, self._session = GraphmemRunner(policy, **options), SQLiteSession(THREAD)

    def _sync(self, text):
        return self.runner.run_sync(self.agent, text, session=self._session).final_output

    async def _async(self, text):
        return (await self.runner.run(self.agent, text, session=self._session)).final_output

    async def _stream(self, text):
        result = self.runner.run_streamed(self.agent, text, session=self._session)
        assert [event async for event in result.stream_events()]
        return result.final_output

    def history(self):
        return str(asyncio.run(self._session.get_items()))


class PydanticAi(Scripted):
    def _build(self, policy, options):
        import json

        from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
        from pydantic_ai.models.function import DeltaToolCall, FunctionModel

        from graphmem.integrations.pydantic_ai import GraphmemCapability

        def take_turn(messages, info):
            parts = [part for message in messages for part in message.parts]
            sent = [
                (part.part_kind.removesuffix("-prompt"), str(getattr(part, "content", ""))) for part in parts
            ]
            return self._next([("system", info.instructions), *sent])

        def respond(messages, info):
            tool, arguments, id = take_turn(messages, info)
            return ModelResponse([ToolCallPart(tool, arguments, id) if tool else TextPart(ANSWER)])

        async def stream(messages, info):
            tool, arguments, id = take_turn(messages, info)
            yield {0: DeltaToolCall(tool, json.dumps(arguments), tool_call_id=id)} if tool else ANSWER

        self.agent = Agent(
            FunctionModel(respond, stream_function=stream),
            instructions=INSTRUCTIONS,
            tools=self._tools(),
            capabilities=[GraphmemCapability(policy, **options)],
        )
        self.messages = []

    def _thread(self):
        """Later runs find the id in their history."""
        return {"message_history": self.messages} if self.messages else {"conversation_id": THREAD}

    def _kept(self, result):
        self.messages = result.all_messages()
        return result.output

    def _sync(self, text):
        return self._kept(self.agent.run_sync(text, **self._thread()))

    async def _async(self, text):
        return self._kept(await self.agent.run(text, **self._thread()))

    async def _stream(self, text):
        async with self.agent.run_stream(text, **self._thread()) as result:
            answer = await result.get_output()
        self.messages = result.all_messages()
        return answer

    def history(self):
        return str(self.messages)


FRAMEWORKS = [LangChain, OpenAiAgents, PydanticAi]
