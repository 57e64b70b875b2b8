"""For the OpenAI Agents SDK."""

import inspect
import json
from dataclasses import replace
from typing import Any

from graphmem.extras import needing
from graphmem.integrations._adapter import Adapter
from graphmem.records import new_id

with needing("openai-agents", __name__):
    from agents import Agent, Handoff, RunConfig, RunHooks, Runner, RunResult, RunResultStreaming
    from agents.models import get_default_model
    from agents.run import CallModelData, ModelInputData

__all__ = ["GraphmemRunner"]


class GraphmemRunner(Adapter):
    """In place of `Runner`: it also stores each turn, and puts the policy's advice before the model.

    The episode is `episode` if a call gives one; else its `conversation_id`, the id of its `session`, or its
    `group_id`.
    """

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        return await Runner.run(starting_agent, input, **self._watched(**options))

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        return Runner.run_sync(starting_agent, input, **self._watched(**options))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        return Runner.run_streamed(starting_agent, input, **self._watched(**options))

    def _watched(
        self, *, episode: str | None = None, run_config: Any = None, hooks: Any = None, **options: Any
    ) -> dict[str, Any]:
        config = run_config if isinstance(run_config, RunConfig) else RunConfig(**run_config or {})
        session = getattr(options.get("session"), "session_id", None)
        episode = episode or options.get("conversation_id") or session or config.group_id or new_id()
        is_hosted = any(
            map(options.get, ("conversation_id", "previous_response_id", "auto_previous_response_id"))
        )
        run = _Run(self, episode, config, hooks or RunHooks(), is_hosted=is_hosted)
        return options | {"hooks": run, "run_config": replace(config, call_model_input_filter=run.advise)}


class _Run(RunHooks[Any]):
    """One run's hooks, which pass each event on to the caller's own.

    Where the history `is_hosted` by the provider, a model's input is only what is new, and is kept there.
    """

    def __init__(
        self,
        runner: GraphmemRunner,
        episode: str,
        config: RunConfig,
        hooks: RunHooks[Any],
        *,
        is_hosted: bool,
    ) -> None:
        self._adviser, self._placer = runner._adviser, runner._placer
        self._episode, self._is_hosted, self._hooks = episode, is_hosted, hooks
        self._filter, self._model = config.call_model_input_filter, config.model
        self._agent: Agent[Any] | None = None
        self._chat: list[Any] = []
        self._results: list[dict[str, Any]] = []
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Run):
                setattr(self, name, getattr(hooks, name))

    async def advise(self, data: CallModelData[Any]) -> ModelInputData:
        given = list(data.model_data.input)
        filtered = self._filter(data) if self._filter else data.model_data
        sent = await filtered if inspect.isawaitable(filtered) else filtered
        if self._agent and self._agent is not data.agent:  # A tool's agent gets the filter, but no hooks.
            return sent
        self._chat, self._results = await self._chat_with(given), []
        advice = await self._adviser.advise(self._chat, self._episode, _tools_of(data.agent)).wait_async()
        if self._is_hosted:
            return replace(sent, instructions="\n\n".join(filter(None, (sent.instructions, advice))) or None)
        model = self._model or data.agent.model or get_default_model()
        placed = self._placer.placed(sent.input, advice, _as_message, episode=self._episode, model=model)
        return replace(sent, input=placed)

    async def _chat_with(self, given: list[Any]) -> list[Any]:
        if not self._is_hosted:
            # A handoff may hide turns from the next agent, but they were taken all the same.
            return given if len(given) > len(self._chat) else [*self._chat, *self._results]
        if not self._chat and (reply := await self._adviser.last_reply(self._episode).wait_async()):
            # A chat that starts with the last stored turn continues it.
            return [{"role": "assistant", "content": reply}, *given]
        return [*self._chat, *given]

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        self._agent = agent
        await self._hooks.on_agent_start(context, agent)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: Any) -> None:
        self._chat = [*self._chat, *response.to_input_items()]
        is_last = not any(item.type == "function_call" for item in response.output)
        await self._adviser.record(self._chat, self._episode, is_last=is_last).wait_async()
        await self._hooks.on_llm_end(context, agent, response)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Any, result: object) -> None:
        self._results.append({"role": "tool", "content": str(result)})
        await self._hooks.on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: Any, from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        self._results.append({"role": "tool", "content": json.dumps({"assistant": to_agent.name})})
        await self._hooks.on_handoff(context, from_agent, to_agent)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        if self._chat and self._results:  # A tool's result was the final output.
            await self._adviser.record([*self._chat, *self._results], self._episode).wait_async()
        await self._hooks.on_agent_end(context, agent, output)


def _as_message(advice: str) -> dict[str, str]:
    return {"role": "user", "content": advice}


def _tools_of(agent: Agent[Any]) -> list[str] | None:
    """`None` where MCP servers bring more."""
    handoffs = [
        to.tool_name if isinstance(to, Handoff) else Handoff.default_tool_name(to) for to in agent.handoffs
    ]
    return None if agent.mcp_servers else [*(tool.name for tool in agent.tools), *handoffs]
