"""For LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable
from typing import Any

from graphmem.extras import needing
from graphmem.integrations._adapter import Adapter
from graphmem.integrations._adviser import Pending

with needing("langchain", __name__):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.middleware.types import ToolCallRequest
    from langchain_core.messages import HumanMessage, ToolMessage
    from langgraph.config import get_config

__all__ = ["GraphmemMiddleware"]


class GraphmemMiddleware(Adapter, AgentMiddleware[Any, Any, Any]):
    """Stores each turn under the run's `thread_id`, and puts the policy's advice before the model.

    With no `thread_id`, the episode is the id of the chat's first message.
    """

    # It only wraps calls. Other hooks are nodes, which would show in streams and count toward the step limit.

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        response = handler(self._with_advice(request, self._advise(request).wait()))
        self._record(request.state, response.result).wait()
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        response = await handler(self._with_advice(request, await self._advise(request).wait_async()))
        await self._record(request.state, response.result).wait_async()
        return response

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if _ends_the_run(request, result := handler(request)):
            self._record(request.state, [result]).wait()
        return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if _ends_the_run(request, result := await handler(request)):
            await self._record(request.state, [result]).wait_async()
        return result

    def _advise(self, request: ModelRequest[Any]) -> Pending:
        names = [getattr(tool, "name", "") for tool in request.tools]
        # A provider's own tools are dicts, and structured output is a tool that is added later.
        tools = names if all(names) and request.response_format is None else None
        messages = request.state["messages"]
        return self._adviser.advise(messages, _episode(messages), tools)

    def _with_advice(self, request: ModelRequest[Any], advice: str) -> ModelRequest[Any]:
        episode = _episode(request.state["messages"])
        placed = self._placer.placed(
            request.messages, advice, HumanMessage, episode=episode, model=request.model
        )
        return request.override(messages=placed)

    def _record(self, state: Any, new: list[Any]) -> Pending:
        messages, is_last = [*state["messages"], *new], not (new and getattr(new[-1], "tool_calls", None))
        return self._adviser.record(messages, _episode(messages), is_last=is_last)


def _episode(messages: list[Any]) -> str:
    config = get_config().get("configurable", {})
    thread = config.get("thread_id")
    if thread is None:
        return str(messages[0].id or "") if messages else ""
    # An agent that a tool runs inherits the thread, but has a chat of its own.
    callers = [part for part in config.get("checkpoint_ns", "").split("|")[:-1] if part.startswith("tools:")]
    return "/".join([str(thread), *callers])


def _ends_the_run(request: ToolCallRequest, result: object) -> bool:
    return bool(request.tool and request.tool.return_direct) and isinstance(result, ToolMessage)
