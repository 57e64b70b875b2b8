"""For pydantic-ai."""

from dataclasses import replace
from typing import Any

from graphmem.extras import needing
from graphmem.integrations._adapter import Adapter

with needing("pydantic-ai", __name__):
    from pydantic_ai import AgentRunResult, ModelRequest, ModelResponse, RunContext, UserPromptPart
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import ModelRequestContext

__all__ = ["GraphmemCapability"]


class GraphmemCapability(Adapter, AbstractCapability[Any]):
    """Stores each turn under the run's `conversation_id`, and puts the policy's advice before the model."""

    @classmethod
    def get_serialization_name(cls) -> None:
        """A policy cannot be written in an agent's spec."""

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        offered = request_context.model_request_parameters
        tools = (
            None if offered.native_tools else [t.name for t in offered.function_tools + offered.output_tools]
        )
        episode = str(ctx.conversation_id)
        advice = await self._adviser.advise(ctx.messages, episode, tools).wait_async()
        # A new list is for this request alone. Appending to the old one would reach the history.
        messages = self._placer.placed(
            request_context.messages, advice, _as_message, episode=episode, model=request_context.model
        )
        return replace(request_context, messages=messages)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        chat = [*ctx.messages, response]
        await self._adviser.record(
            chat, str(ctx.conversation_id), is_last=not response.tool_calls
        ).wait_async()
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        chat = result.all_messages()
        if chat and isinstance(chat[-1], ModelRequest):  # It ended with tools' results.
            await self._adviser.record(chat, str(ctx.conversation_id)).wait_async()
        return result


def _as_message(advice: str) -> ModelRequest:
    return ModelRequest([UserPromptPart(advice)])
