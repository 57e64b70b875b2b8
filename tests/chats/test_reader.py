from types import SimpleNamespace

import pytest

from graphmem import InvalidInputError, connect, export_file, state_from_messages, steps_from_messages
from graphmem.chats.parts import Result
from graphmem.chats.reader import read_chat
from tests.support.chats import reply, result, user

ASK = "Cancel order 3"
ORDER = {"order": 3}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


# One chat: two parallel calls, of which the first fails, and then a reply.
DIALECTS = {
    "openai": [
        {"role": "developer", "content": "Be kind"},
        user([{"type": "text", "text": ASK}, {"type": "image_url", "image_url": {"url": "data:,"}}]),
        {
            "role": "assistant",
            "tool_calls": [
                {"id": "1", "function": {"name": "cancel", "arguments": '{"order": 3}'}},
                {"id": "2", "function": {"name": "notify", "arguments": ""}},
            ],
        },
        result("too late", is_error=True),
        result("sent"),
        reply("Sorry"),
    ],
    "responses": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "1", "name": "cancel", "arguments": '{"order": 3}'},
        {"type": "function_call", "call_id": "2", "name": "notify", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "too late", "status": "failed"},
        {"type": "function_call_output", "call_id": "2", "output": "sent"},
        {"type": "message", **assistant({"type": "output_text", "text": "Sorry"})},
    ],
    "anthropic": [
        user([{"type": "text", "text": ASK, "cache_control": {"type": "ephemeral"}}]),
        assistant(
            {"type": "thinking", "thinking": "Hm"},
            {"type": "tool_use", "id": "1", "name": "cancel", "input": ORDER},
            {"type": "mcp_tool_use", "id": "2", "name": "notify", "input": {}},
        ),
        user(
            [
                {"type": "tool_result", "content": "too late", "is_error": True},
                {"type": "mcp_tool_result", "content": [{"type": "text", "text": "sent"}]},
            ]
        ),
        reply("Sorry"),
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": ASK}, {"inlineData": {"data": ""}}]},
        {
            "role": "model",
            "parts": [
                {"text": "Hm", "thought": True},
                {"functionCall": {"name": "cancel", "args": ORDER}},
                {"function_call": {"name": "notify", "args": None}, "text": None},
            ],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"name": "cancel", "response": {"error": "too late"}}},
                {"function_response": {"name": "notify", "response": {"result": "sent"}}},
            ],
        },
        {"role": "model", "parts": [{"text": "Sorry"}]},
    ],
    "bedrock": [
        user([{"text": ASK}, {"cachePoint": {"type": "default"}}]),
        assistant(
            {"reasoningContent": {"reasoningText": {"text": "Hm"}}},
            {"toolUse": {"toolUseId": "1", "name": "cancel", "input": ORDER}},
            {"toolUse": {"toolUseId": "2", "name": "notify", "input": {}}},
        ),
        user(
            [
                {"toolResult": {"content": [{"text": "too late"}], "status": "error"}},
                {"toolResult": {"content": [{"text": "sent"}]}},
            ]
        ),
        assistant({"text": "Sorry"}),
    ],
    "langchain": [
        {"type": "system", "content": "Be kind"},
        ("human", ASK),
        {
            "type": "ai",
            "content": [{"type": "tool_use", "id": "1", "name": "cancel", "input": ORDER}],
            "tool_calls": [
                {"id": "1", "name": "cancel", "args": ORDER},
                {"id": "2", "name": "notify", "args": {}},
            ],
        },
        {"type": "tool", "data": {"content": "too late", "status": "error"}},
        {"lc": 1, "id": ["langchain", "ToolMessage"], "kwargs": {"content": "sent"}},
        {"type": "AIMessageChunk", "content": "Sorry"},
    ],
    "vercel": [
        user(ASK),
        assistant(
            {"type": "tool-call", "toolName": "cancel", "input": ORDER},
            {"type": "tool-call", "toolName": "notify", "args": {}},
        ),
        result(
            [
                {"type": "tool-result", "output": {"type": "error-text", "value": "too late"}},
                {"type": "tool-result", "result": "sent"},
            ]
        ),
        reply("Sorry"),
    ],
    "vercel ui": [
        {"role": "user", "parts": [{"type": "text", "text": ASK}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                {"type": "tool-cancel", "state": "output-error", "input": ORDER, "errorText": "too late"},
                {"type": "dynamic-tool", "toolName": "notify", "state": "output-available", "output": "sent"},
                {"type": "step-start"},
                {"type": "text", "text": "Sorry"},
            ],
        },
    ],
}


def as_objects(messages):
    return [SimpleNamespace(model_dump=each.copy) if isinstance(each, dict) else each for each in messages]


@pytest.mark.parametrize("given", [list, as_objects])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_chat_with_all_results_and_their_flags(dialect, given):
    chat = read_chat(given(DIALECTS[dialect]))
    assert [(heard.user, heard.results) for heard in chat.heard] == [
        (ASK, ()),
        (None, (Result("too late", failed=True), Result("sent"))),
        (None, ()),
    ]
    assert [([(call.name, call.arguments) for call in turn.calls], turn.reply) for turn in chat.turns] == [
        ([("cancel", ORDER), ("notify", {})], ""),
        ([], "Sorry"),
    ]


@pytest.mark.parametrize(
    "turn",
    [
        assistant({"type": "server_tool_use", "name": "cancel", "input": ORDER}),
        assistant({"type": "tool_call", "name": "cancel", "arguments": ORDER}),
        {"role": "assistant", "parts": [{"type": "tool_call", "name": "cancel", "arguments": ORDER}]},
        {"role": "Assistant ", "function_call": {"name": "cancel", "arguments": '{"order": 3}'}},
        {"type": "mcp_call", "name": "cancel", "arguments": '{"order": 3}', "output": "done"},
    ],
)
def test_a_call_in_a_rarer_spelling_is_a_call(turn):
    (step,) = steps_from_messages([user(ASK), turn], 1)
    assert (step.state, step.action, step.context) == (f"User: {ASK}", "cancel", {"arguments": ORDER})


@pytest.fixture
def warned(caplog, monkeypatch):
    """Gives the warnings of a process that has not warned before."""
    monkeypatch.setattr("graphmem.chats.reader._warned_of", set())
    return lambda: [record.getMessage() for record in caplog.records if record.name == "graphmem"]


def with_block(message, block):
    """The message with one more block, if it has a list of them."""
    lists = [name for name in ("content", "parts") if name in message and isinstance(message[name], list)]
    return message | {name: [*message[name], block] for name in lists} if lists else message


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("block", "kind"), [({"type": "smell"}, "smell"), ({"taste": {}}, "taste")])
def test_unknown_blocks_and_items_change_no_step_and_warn_once_for_each_kind(dialect, block, kind, warned):
    item = {"type": "weather_report", "sky": "clear"}
    chat = [item, *(each for message in DIALECTS[dialect] for each in (with_block(message, block), item))]
    for _ in range(2):
        assert steps_from_messages(chat, 1, episode="e") == steps_from_messages(
            DIALECTS[dialect], 1, episode="e"
        )
    first, second = warned()
    assert "weather_report" in first and kind in second


def test_unknown_parts_are_stored_by_their_kind_also_through_a_server(mem, serve, tmp_path):
    chat = [user(ASK), {"type": "weather_report"}, assistant("Sorry", {"type": "smell"})]
    connect(serve(mem)).policy().record_chat(chat, episode="e")
    export_file(mem, path := tmp_path / "out.jsonl")
    assert "weather_report" in path.read_text() and "smell" in path.read_text()


def test_warnings_of_unknown_kinds_are_few_and_short(warned):
    read_chat([assistant(*({"type": f"{number}" + "x" * 5000} for number in range(300)))])
    assert len(warned()) == 100 and max(map(len, warned())) < 400


SEARCH, FOUND = ("search", {"q": "lamp"}), Result("two hits")
VENDORS = {
    "otel": [
        assistant(
            {"type": "server_tool_call", "name": "search", "server_tool_call": {"type": "s", "q": "lamp"}},
            {"type": "server_tool_call_response", "server_tool_call_response": "two hits"},
        )
    ],
    "gemini": [
        {
            "role": "model",
            "parts": [
                {"toolCall": {"toolType": "SEARCH", "args": {"q": "lamp"}}},
                {"tool_response": {"response": "two hits"}},
            ],
        }
    ],
    "gemini interactions": [
        {"type": "thought", "signature": "s"},
        {"type": "model_output", "content": []},
        {"type": "mcp_server_tool_call", "name": "search", "arguments": {"q": "lamp"}},
        {"type": "mcp_server_tool_result", "result": [{"type": "text", "text": "two hits"}]},
    ],
    "langchain": [
        {
            "type": "ai",
            "content": [
                {"type": "non_standard", "value": {"type": "redacted_thinking", "data": "x"}},
                {"type": "non_standard", "value": {"type": "tool_use", "id": "1", "name": "search"}},
                {"type": "tool_call_chunk", "args": "{"},
            ],
            "tool_calls": [{"id": "1", "name": "search", "args": {"q": "lamp"}}],
        },
        result("two hits"),
    ],
    "no actions": [
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
        {"type": "current_time_reminder", "current_time": 5},
        assistant(
            {"type": "fallback", "to": {"model": "other"}},
            {"type": "tool_addition", "tool": {"name": "search"}},
            {"type": "reference", "reference_ids": [1]},
            {"toolRemoval": {}},
            {"type": "tool_use", "name": "search", "input": {"q": "lamp"}},
        ),
        result("two hits"),
    ],
}


@pytest.mark.parametrize("vendor", VENDORS)
def test_what_vendors_define_today_is_read_with_no_warning(vendor, warned):
    chat = read_chat([{"type": "user_input", "content": [{"type": "text", "text": ASK}]}, *VENDORS[vendor]])
    assert [[(call.name, call.arguments) for call in turn.calls] for turn in chat.turns] == [[SEARCH]]
    assert (chat.request, chat.heard[1].results, warned()) == (ASK, (FOUND,), [])


def test_a_program_that_the_model_wrote_is_a_call_with_its_result():
    chat = read_chat([{"type": "program", "code": "go()"}, {"type": "program_output", "result": "two hits"}])
    assert (chat.turns[0].action, chat.heard[1].results) == ("program", (FOUND,))


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([{"type": "click", "x": 1}, {"type": "scroll"}], r"messages\[0\].*click.*no other is a message"),
        ([user(ASK), {"name": "Ann"}], r"messages\[1\]\.role"),
        ([user(ASK), {"role": "usr", "content": "Hi"}], r"messages\[1\]\.role.*usr"),
        ([user(ASK), assistant({"type": "tool_call", "value": "cancel"})], r"messages\[1\].*with a name"),
    ],
)
def test_what_is_no_chat_is_refused_by_its_place_and_cause(messages, cause, warned):
    with pytest.raises(InvalidInputError, match=cause):
        read_chat(messages)
    assert warned() == []


def test_half_a_character_becomes_the_replacement_character_wherever_it_stands(policy):
    half = "Loved it \ud83d"
    chat = [user(half), assistant({"type": "tool_use", "name": half, "input": {half: half}}), result(half)]
    assert state_from_messages(chat) == "User: Loved it \ufffd\nTool result: Loved it \ufffd"
    first, last = policy.record_chat([*chat, reply(half)], episode="e", reward=1).steps()
    assert first.context == {"arguments": {"Loved it \ufffd": "Loved it \ufffd"}}
    assert (first.action, last.context["reply"]) == ("Loved it \ufffd",) * 2
