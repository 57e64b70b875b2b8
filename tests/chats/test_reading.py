from types import SimpleNamespace

import pytest

from graphmem import InvalidInputError, state_from_messages, steps_from_messages
from graphmem.chats.parts import Result
from graphmem.chats.reading import read_chat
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


@pytest.mark.parametrize(
    ("turn", "named"),
    [
        (assistant({"type": "invoke", "tool": "cancel"}), "invoke"),
        (assistant({"launchRocket": {}}), "launchRocket"),
        ({"type": "handoff", "to": "billing"}, "handoff"),
        (assistant({"type": "tool_call", "value": '{"name": "cancel"}'}), "with a name"),
    ],
)
def test_a_block_that_may_be_an_action_is_refused_by_its_name_and_place(turn, named):
    with pytest.raises(InvalidInputError, match=rf"messages\[1\].*{named}"):
        steps_from_messages([user(ASK), turn], 1)


def test_half_a_character_becomes_the_replacement_character_wherever_it_stands(policy):
    half = "Loved it \ud83d"
    chat = [user(half), assistant({"type": "tool_use", "name": half, "input": {half: half}}), result(half)]
    assert state_from_messages(chat) == "User: Loved it \ufffd\nTool result: Loved it \ufffd"
    first, last = policy.record_chat([*chat, reply(half)], episode="e", reward=1).steps()
    assert first.context == {"arguments": {"Loved it \ufffd": "Loved it \ufffd"}}
    assert (first.action, last.context["reply"]) == ("Loved it \ufffd",) * 2
