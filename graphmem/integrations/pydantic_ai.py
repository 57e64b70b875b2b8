"""The capability for pydantic-ai."""

import copy
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, Self, cast

from graphmem.extras import needing
from graphmem.integrations._adapter import Adapter
from graphmem.integrations._adviser import Run
from graphmem.integrations._placement import appended, is_called_by_program, noted_advice, with_note

with needing("pydantic-ai", __name__):
    from pydantic_ai import (
        AgentRunResult,
        ModelMessage,
        ModelRequest,
        ModelResponse,
        RunContext,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import Model, ModelRequestContext, StreamedResponse
    from pydantic_ai.models.wrapper import WrapperModel

__all__ = ["GraphmemCapability"]


class GraphmemCapability(Adapter, AbstractCapability[Any]):
    """Stores each turn under the run's `conversation_id`, and puts the policy's advice before the model.

    A `context` function is given the run's `RunContext`, as in `context=lambda run: {"user": run.deps.user}`.
    """

    # The advice of the request under way.
    _advice = ""

    @classmethod
    def get_serialization_name(cls) -> None:
        """Give `None`, since a policy cannot be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy.copy(self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        offered = request_context.model_request_parameters
        tools = (
            None if offered.native_tools else [t.name for t in offered.function_tools + offered.output_tools]
        )
        self._advice = await self._adviser.advise(ctx.messages, _run(ctx), tools).wait_async()
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # A new list is for this request alone. A change to the old one would reach the history.
        messages = list(request_context.messages)
        for place, message in enumerate(messages):
            for advice in noted_advice(message.metadata):
                _add(advice, messages, before=place)
        if self._advice and (
            _answers_a_program(messages) or not _add(self._advice, messages, before=len(messages))
        ):
            self._advice = ""
        return replace(request_context, messages=messages)

    def get_wrapper_model(self, model: Model) -> Model | None:
        return _NotingModel(model, self._advice) if self._advice and self._keeps_advice else None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        chat = [*ctx.messages, response]
        await self._adviser.record(chat, _run(ctx), is_last=not response.tool_calls).wait_async()
        return response

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        chat = result.all_messages()
        if chat and isinstance(chat[-1], ModelRequest):  # It ended with tools' results.
            await self._adviser.record(chat, _run(ctx)).wait_async()
        return result

    def _episode_of(self, result: Any) -> str | None:
        return getattr(result, "conversation_id", None)


class _NotingModel(WrapperModel):
    """A model that notes the advice on each response. A streamed one may be saved before a hook sees it."""

    def __init__(self, model: Model, advice: str) -> None:
        super().__init__(model)
        self._advice = advice

    async def request(self, *given: Any, **named: Any) -> ModelResponse:
        response = await super().request(*given, **named)
        return replace(response, metadata=with_note(response.metadata, self._advice))

    @asynccontextmanager
    async def request_stream(self, *given: Any, **named: Any) -> AsyncIterator[StreamedResponse]:
        async with super().request_stream(*given, **named) as stream:
            stream.metadata = with_note(stream.metadata, self._advice)
            yield stream


def _run(ctx: RunContext[Any]) -> Run:
    return Run(str(ctx.conversation_id), ctx)


def _answers_a_program(messages: Sequence[ModelMessage]) -> bool:
    response = next((message for message in reversed(messages) if isinstance(message, ModelResponse)), None)
    return response is not None and is_called_by_program(
        [call.provider_details for call in response.tool_calls]
    )


def _add(advice: str, messages: list[ModelMessage], *, before: int) -> bool:
    """Put `advice` at the end of the requests just before that place. Gives whether they took it."""
    start = before
    while start and isinstance(messages[start - 1], ModelRequest):
        start -= 1
    found = [
        # A prompt is preferred, because results move ahead of prompts when requests are merged.
        (isinstance(part, UserPromptPart), place, number)
        for place in range(start, before)
        for number, part in enumerate(messages[place].parts)
        # The framework parses the result of a tool that has a kind, such as a search for tools.
        if isinstance(part, UserPromptPart) or (isinstance(part, ToolReturnPart) and not part.tool_kind)
    ]
    if found:
        _, place, number = max(found)
        request = cast(ModelRequest, messages[place])
        parts: list[Any] = list(request.parts)
        parts[number] = replace(parts[number], content=_content_with(advice, parts[number]))
        messages[place] = replace(request, parts=parts)
    return bool(found)


def _content_with(advice: str, part: UserPromptPart | ToolReturnPart) -> Any:
    if isinstance(part, ToolReturnPart):
        text = appended(part.model_response_str(wrap_if_error=False), advice)
        return [text, *part.files] if part.files else text
    if isinstance(part.content, str):
        return appended(part.content, advice)
    return part.content if advice in part.content else [*part.content, advice]
