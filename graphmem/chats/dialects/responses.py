"""Reads the items of OpenAI's Responses API, where each call is an item and no message holds a turn."""

from graphmem.chats import parts
from graphmem.chats.parts import Fields, Message, Part, first_of

_NO_ACTIONS = (
    *("reasoning", "item_reference", "compaction"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
    *("configuration_update", "reasoning_deadline", "current_time_reminder", "compaction_trigger"),
    "agent_message",
)


def message(item: Fields) -> list[Message] | None:
    found = block(item) if item.get("role") is None else None
    if not found:
        return None if found is None else []
    is_call = isinstance(found[0], parts.Call)
    return [Message("assistant" if is_call else "tool", found, is_item=is_call)]


def block(item: Fields) -> list[Part] | None:
    kind, failed = str(item.get("type")), item.get("error") or item.get("status") == "failed"
    if kind in _NO_ACTIONS:
        return []
    if kind == "program":
        return [parts.call(kind, {"code": item.get("code")}, item.get("call_id"))]
    if kind == "program_output":
        return [parts.result(item.get("result"), failed or item.get("status") == "incomplete")]
    if kind.endswith("_call_output") or kind == "tool_search_output":
        return [parts.result(_without_images(first_of(item, "output", "tools")), failed)]
    if not kind.endswith("_call"):
        return None
    # A built-in tool has no name but its item's type, and may bring its result along.
    is_named = kind in ("function_call", "custom_tool_call", "mcp_call", "mcp_server_tool_call")
    name = item.get("name") if is_named else kind.removesuffix("_call")
    arguments = first_of(item, "arguments", "input", "action", "actions", "operation", "queries", "code")
    called, output = (
        parts.call(name, arguments, item.get("call_id")),
        first_of(item, "error", "output", "results"),
    )
    return [called, parts.result(output, failed)] if output is not None or failed else [called]


def _without_images(output: object) -> object:
    return "" if isinstance(output, dict) and output.get("type") == "computer_screenshot" else output
