"""The middleware for LangChain's `create_agent`."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from graphmem.extras import needing
from graphmem.integrations._adapter import Adapter
from graphmem.integrations._adviser import Pending, Run
from graphmem.integrations._placement import NOTE, appended, is_called_by_program, noted_advice, with_note

with needing("langchain", __name__):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain.agents.middleware.types import ToolCallRequest
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
    from langgraph.config import get_config
    from langgraph.runtime import get_runtime

__all__ = ["GraphmemMiddleware"]


class GraphmemMiddleware(Adapter, AgentMiddleware[Any, Any, Any]):
    """Stores each turn under the run's `thread_id`, and puts the policy's advice before the model.

    With no `thread_id`, the episode is the id of the chat's first message. A `context` function is given
    the run's `Runtime`, as in `context=lambda run: {"user": run.context.user}`.
    """

    # It only wraps calls. Other hooks are nodes, which would show in streams and count toward the step limit.

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        advice = _usable(self._advise(request).wait(), request.messages)
        response = self._noted(request, handler(_with_advice(request, advice)), advice)
        self._record(request.state, response.result).wait()
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        advice = _usable(await self._advise(request).wait_async(), request.messages)
        response = self._noted(request, await handler(_with_advice(request, advice)), advice)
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
        return self._adviser.advise(messages, Run(_episode(messages), get_runtime()), tools)

    def _noted(
        self, request: ModelRequest[Any], response: ModelResponse[Any], advice: str
    ) -> ModelResponse[Any]:
        """The response, with a note of its advice and its episode on the model's message."""
        result, episode = list(response.result), _episode(request.state["messages"])
        if result and isinstance(first := result[0], AIMessage):
            metadata = with_note(
                first.response_metadata, advice if self._keeps_advice else "", episode=episode
            )
            result[0] = first.model_copy(update={"response_metadata": metadata})
        return replace(response, result=result)

    def _record(self, state: Any, new: list[Any]) -> Pending:
        messages, is_last = [*state["messages"], *new], not (new and getattr(new[-1], "tool_calls", None))
        return self._adviser.record(messages, Run(_episode(messages), get_runtime()), is_last=is_last)

    def _episode_of(self, result: Any) -> str | None:
        state = getattr(result, "value", result)  # `invoke(version="v2")` wraps the state.
        messages = state.get("messages", ()) if isinstance(state, Mapping) else ()
        notes = (getattr(message, "response_metadata", {}).get(NOTE) for message in reversed(messages))
        return next((note["episode"] for note in notes if note), None)


def _usable(advice: str, messages: list[Any]) -> str:
    """`advice`, or an empty text if the last message cannot take it."""
    response = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
    if not messages or (
        isinstance(messages[-1], ToolMessage) and response and is_called_by_program(response.content)
    ):
        return ""
    return advice if advice and _carrying(messages[-1], advice) is not messages[-1] else ""


def _with_advice(request: ModelRequest[Any], advice: str) -> ModelRequest[Any]:
    """The request with all earlier advice where it was, and the new advice at its end."""
    messages = list(request.messages)
    shown = [
        *(noted_advice(getattr(message, "response_metadata", None)) for message in messages[1:]),
        [advice],
    ]
    for place, texts in enumerate(shown):
        for text in filter(None, texts):
            messages[place] = _carrying(messages[place], text)
    return request.override(messages=messages)


def _carrying(message: Any, advice: str) -> Any:
    """A copy with `advice` at its end, or `message` itself if that cannot take it."""
    # A computer's result is the address of a screenshot.
    if (
        not isinstance(message, HumanMessage | ToolMessage)
        or message.additional_kwargs.get("type") == "computer_call_output"
    ):
        return message
    content = appended(message.content, advice)
    return message if content is message.content else message.model_copy(update={"content": content})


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
