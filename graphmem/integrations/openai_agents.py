"""The runner for the OpenAI Agents SDK."""

import inspect
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from graphmem.extras import needing
from graphmem.integrations._adapter import Adapter
from graphmem.integrations._adviser import Run
from graphmem.integrations._placement import NOTE, appended, is_called_by_program, noted_advice, with_note
from graphmem.records.steps import new_id

with needing("openai-agents", __name__):
    from agents import (
        Agent,
        Handoff,
        RunConfig,
        RunContextWrapper,
        RunHooks,
        Runner,
        RunResult,
        RunResultStreaming,
    )
    from agents.memory import is_openai_responses_compaction_aware_session
    from agents.run import CallModelData, ModelInputData

__all__ = ["GraphmemRunner"]

_Result = TypeVar("_Result", RunResult, RunResultStreaming)

_HOSTING = ("conversation_id", "previous_response_id", "auto_previous_response_id")
# The items that keep their `provider_data` for certain in sessions and in a run's state.
_NOTED = ("message", "function_call")
# A result has no room for its episode's id, so that is kept by the result's context.
_episodes = WeakKeyDictionary[RunContextWrapper[Any], Callable[[], str]]()


class GraphmemRunner(Adapter):
    """A replacement for `Runner` that also stores each turn, and puts the policy's advice in the prompt.

    The episode's id is the call's `episode` argument. Without one, it is the call's `conversation_id`, the id
    of its `session`, or its `group_id`. A `context` function is given the run's `RunContextWrapper`, as in
    `context=lambda run: {"user": run.context.user}`.
    """

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        run = _Run(self, input, options)
        return run.known(await Runner.run(starting_agent, input, **run.options))

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResult:
        run = _Run(self, input, options)
        return run.known(Runner.run_sync(starting_agent, input, **run.options))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> RunResultStreaming:
        run = _Run(self, input, options)
        return run.known(Runner.run_streamed(starting_agent, input, **run.options))

    def _episode_of(self, result: Any) -> str | None:
        is_known = isinstance(result, RunResult | RunResultStreaming) and result.context_wrapper in _episodes
        return _episodes[result.context_wrapper]() if is_known else None


class _Run(RunHooks[Any]):
    """One run's hooks, which pass each event on to the caller's own.

    Where the history is hosted by the provider, a model's input is only what is new, and is kept there.
    """

    def __init__(self, runner: GraphmemRunner, input: Any, options: dict[str, Any]) -> None:
        config, session = options.get("run_config"), options.get("session")
        config = config if isinstance(config, RunConfig) else RunConfig(**config or {})
        # A run that is resumed has these in its state.
        hosting = {name: options.get(name) or getattr(input, f"_{name}", None) for name in _HOSTING}
        named, unnamed = (
            options.pop("episode", None) or hosting["conversation_id"],
            config.group_id or new_id(),
        )
        # A session that OpenAI holds gets its id only once the run has begun.
        self._episode: Callable[[], str] = lambda: named or _id_of(session) or unnamed
        self._adviser, self._keeps_advice = runner._adviser, runner._keeps_advice
        self._is_hosted = any(hosting.values())
        self._is_compacted = is_openai_responses_compaction_aware_session(session)
        self._hooks: RunHooks[Any] = options.get("hooks") or RunHooks()
        self._filter = config.call_model_input_filter
        self._agent: Agent[Any] | None = None
        self._chat: list[Any] = []
        self._results: list[dict[str, Any]] = []
        self._advice = ""
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Run):
                setattr(self, name, getattr(self._hooks, name))
        # The SDK refuses any filter for such a run, so it is only stored.
        self._is_advised = not (self._is_hosted and config.run_handoff_input_guardrails)
        config = replace(config, call_model_input_filter=self.advise) if self._is_advised else config
        self.options: dict[str, Any] = options | {"hooks": self, "run_config": config}

    def known(self, result: _Result) -> _Result:
        _episodes[result.context_wrapper] = self._episode
        return result

    async def advise(self, data: CallModelData[Any]) -> ModelInputData:
        given = list(data.model_data.input)
        filtered = self._filter(data) if self._filter else data.model_data
        sent = await filtered if inspect.isawaitable(filtered) else filtered
        if self._agent and self._agent is not data.agent:  # A tool's agent gets the filter, but no hooks.
            return sent
        self._chat, self._results, self._advice = await self._chat_with(given), [], ""
        run = Run(self._episode(), RunContextWrapper(data.context))
        advice = await self._adviser.advise(self._chat, run, _tools_of(data.agent)).wait_async()
        items = sent.input if self._is_hosted else _with_earlier_advice(sent.input)
        if not (advice and items) or _is_parsed(items, data.agent):
            return replace(sent, input=items)
        if self._is_compacted:  # OpenAI compacts only items that its model got exactly as they are stored.
            return replace(sent, input=[*items, {"role": "user", "content": advice}])
        if not self._is_hosted:
            last = _carrying(items[-1], advice)
            self._advice = advice if self._keeps_advice and last is not items[-1] else ""
            return replace(sent, input=[*items[:-1], last])
        if not self._keeps_advice:
            return replace(sent, instructions="\n\n".join(filter(None, (sent.instructions, advice))))
        if any(items[-1] is item for item in given):  # The SDK tells by identity which items it has sent.
            items[-1].update(_carrying(items[-1], advice))
        return sent

    async def _chat_with(self, given: list[Any]) -> list[Any]:
        if not self._is_hosted:
            # A handoff may hide turns from the next agent, but they were taken all the same.
            return given if len(given) > len(self._chat) else [*self._chat, *self._results]
        if not self._chat and (reply := await self._adviser.last_reply(self._episode()).wait_async()):
            # A chat that starts with the last stored turn continues it.
            return [{"role": "assistant", "content": reply}, *given]
        return [*self._chat, *given]

    async def on_agent_start(self, context: Any, agent: Agent[Any]) -> None:
        self._agent = agent
        await self._hooks.on_agent_start(context, agent)

    async def on_llm_start(
        self, context: Any, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        if not self._is_advised:
            self._chat, self._results = await self._chat_with(input_items), []
        await self._hooks.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: Any) -> None:
        # OpenAI's model leaves out reasoning that has `provider_data`, so the note goes on another item.
        items = (
            item for item in response.output if item.type != "reasoning" or hasattr(item, "provider_data")
        )
        if self._advice and (noted := max(items, key=lambda item: item.type in _NOTED, default=None)):
            noted.provider_data = with_note(getattr(noted, "provider_data", None), self._advice)
        self._chat = [*self._chat, *response.to_input_items()]
        is_last = not any(item.type == "function_call" for item in response.output)
        await self._adviser.record(self._chat, Run(self._episode(), context), is_last=is_last).wait_async()
        await self._hooks.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: Any, agent: Agent[Any], tool: Any) -> None:
        self._agent = agent  # A run that is resumed starts with a tool.
        await self._hooks.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Agent[Any], tool: Any, result: object) -> None:
        self._results.append({"role": "tool", "content": str(result)})
        await self._hooks.on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: Any, from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        self._results.append({"role": "tool", "content": json.dumps({"assistant": to_agent.name})})
        await self._hooks.on_handoff(context, from_agent, to_agent)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        if self._chat and self._results:  # A tool's result was the final output.
            await self._adviser.record(
                [*self._chat, *self._results], Run(self._episode(), context)
            ).wait_async()
        await self._hooks.on_agent_end(context, agent, output)


def _id_of(session: Any) -> str | None:
    try:
        return getattr(session, "session_id", None)
    except ValueError:
        return None


def _with_earlier_advice(given: list[Any]) -> list[Any]:
    """The items without their notes, and with each noted advice on the last input before its response."""
    items, last_input = list(given), None
    for place, item in enumerate(given):
        if not isinstance(item, dict):
            continue
        if _field_for_advice(item):
            last_input = place
        elif isinstance(data := item.get("provider_data"), dict) and NOTE in data:
            rest = {name: value for name, value in data.items() if name != NOTE}
            items[place] = item | {"provider_data": rest}
            if not rest:
                del items[place]["provider_data"]
            if last_input is not None:
                for advice in noted_advice(data):
                    items[last_input] = _carrying(items[last_input], advice)
    return items


def _field_for_advice(item: dict[str, Any]) -> str | None:
    return (
        "content"
        if item.get("role") == "user"
        else "output"
        if item.get("type") == "function_call_output"
        else None
    )


def _carrying(item: Any, advice: str) -> Any:
    """A copy with `advice` at its end, or `item` itself if that cannot take it."""
    if not (isinstance(item, dict) and (field := _field_for_advice(item))):
        return item
    content = appended(item.get(field), advice, "input_text")
    return item if content is item.get(field) else item | {field: content}


def _is_parsed(items: list[Any], agent: Agent[Any]) -> bool:
    """Whether the last item is a result that a program reads, or that must fit its tool's schema."""
    last = items[-1]
    if not isinstance(last, dict) or last.get("type") != "function_call_output":
        return False
    calls = [item for item in items if isinstance(item, dict) and item.get("call_id") == last.get("call_id")]
    names = {call.get("name") for call in calls} - {None}
    with_schema = {tool.name for tool in agent.tools if getattr(tool, "output_json_schema", None)}
    # A hosted history does not show which tool it was.
    return is_called_by_program(calls) or bool(names & with_schema if names else with_schema)


def _tools_of(agent: Agent[Any]) -> list[str] | None:
    """The names of an agent's tools, or `None` if they are not all known, as with MCP servers."""
    handoffs = [
        to.tool_name if isinstance(to, Handoff) else Handoff.default_tool_name(to) for to in agent.handoffs
    ]
    return None if agent.mcp_servers else [*(tool.name for tool in agent.tools), *handoffs]
