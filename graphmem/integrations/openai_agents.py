"""For the OpenAI Agents SDK."""

import inspect
from dataclasses import replace
from typing import Any

from graphmem.extras import needing
from graphmem.integrations._adviser import TIMEOUT, Adviser, AnyPolicy
from graphmem.records import new_id

with needing("openai-agents", __name__):
    from agents import Agent, Handoff, RunConfig, RunHooks, Runner, RunResult, RunResultStreaming
    from agents.run import CallModelData, ModelInputData

__all__ = ["GraphmemRunner"]


class GraphmemRunner:
    """In place of `Runner`: it also stores each turn, and puts the policy's advice before the model.

    The episode is `episode` if a call gives one; else its `conversation_id`, the id of its `session`, or its
    `group_id`. A turn waits `timeout` seconds for the memory at most. `lessons` and `context` are as in
    `advise`.
    """

    def __init__(
        self,
        policy: AnyPolicy,
        *,
        timeout: float = TIMEOUT,
        lessons: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> None:
        self._adviser = Adviser(policy, timeout, lessons, context)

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
        run = _Run(self._adviser, episode, config, hooks or RunHooks(), is_hosted=is_hosted)
        return options | {"hooks": run, "run_config": replace(config, call_model_input_filter=run.advise)}


class _Run(RunHooks[Any]):
    """One run's hooks, which pass each event on to the caller's own.

    Where the history `is_hosted` by the provider, a model's input is only what is new, and is kept there.
    """

    def __init__(
        self, adviser: Adviser, episode: str, config: RunConfig, hooks: RunHooks[Any], *, is_hosted: bool
    ) -> None:
        self._adviser, self._episode, self._is_hosted = adviser, episode, is_hosted
        self._filter, self._hooks = config.call_model_input_filter, hooks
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
        if self._agent not in (None, data.agent):  # One that is a tool gets the filter, but not the hooks.
            return sent
        if self._is_hosted and not self._chat:
            # A chat that starts with the last stored turn continues it.
            reply = await self._adviser.last_reply(self._episode).wait_async()
            self._chat = [{"role": "assistant", "content": reply}] if reply else []
        self._chat, self._results = [*self._chat, *given] if self._is_hosted else given, []
        advice = await self._adviser.advise(self._chat, self._episode, _tools_of(data.agent)).wait_async()
        if advice and self._is_hosted:
            return replace(sent, instructions=f"{sent.instructions or ''}\n\n{advice}".lstrip())
        return replace(sent, input=[*sent.input, {"role": "user", "content": advice}]) if advice else sent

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

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        if self._chat and self._results:  # A tool's result was the final output.
            await self._adviser.record([*self._chat, *self._results], self._episode).wait_async()
        await self._hooks.on_agent_end(context, agent, output)


def _tools_of(agent: Agent[Any]) -> list[str] | None:
    """`None` where MCP servers bring more."""
    handoffs = [
        to.tool_name if isinstance(to, Handoff) else Handoff.default_tool_name(to) for to in agent.handoffs
    ]
    return None if agent.mcp_servers else [*(tool.name for tool in agent.tools), *handoffs]
