import hashlib

import pytest

from graphmem import InvalidInputError
from graphmem.workplace import local_user
from tests.files.readers.outlines import context_of, imported, said_by_user
from tests.support.logs import json_lines

HEADER = {"sessionId": "s1", "projectHash": hashlib.sha256(b"/srv/shop").hexdigest()}


def said(id, text, **more):
    return {"id": id, "type": "user", "content": [{"text": text}], **more}


def answer(id, text="", *calls):
    return {"id": id, "type": "gemini", "content": text, "model": "gemini", "toolCalls": list(calls)}


def shell(output, status="success", field="output"):
    response = {"functionResponse": {"id": "c1", "response": {field: output}}}
    arguments = {"command": "make test", "dir_path": "/srv/shop/src"}
    return {
        "id": "c1",
        "name": "run_shell_command",
        "args": arguments,
        "status": status,
        "result": [response],
    }


MESSAGES = [
    said("1", "Fix the totals"),
    answer("2", "", shell("Output: no rule\nExit Code: 2\nProcess Group PGID: 77")),
    answer("3", "It has no rule."),
]
LINES = ["user: Fix the totals", "run_shell_command: make test", "error: no rule", "reply: It has no rule."]
LOG = HEADER | {"messages": MESSAGES}


@pytest.mark.parametrize("log", [LOG, json_lines([HEADER, *MESSAGES])], ids=["JSON", "JSON Lines"])
def test_a_session_is_the_local_users_in_the_folder_that_has_its_hash(mem, log):
    assert imported(mem, log) == {"s1": LINES}
    assert context_of(mem, "s1") == {"user": local_user(), "project": "/srv/shop"}


@pytest.mark.parametrize(
    ("call", "line"),
    [
        (shell("<untrusted_context>\nOutput: Error: old\n</untrusted_context>"), "result: Error: old"),
        (
            shell("Command: x\nDirectory: (root)\nOutput: no\nError: (none)\nExit Code: 1\nSignal: (none)"),
            "error: no",
        ),
        (shell("Output: a\nSignal: 9"), "error: a"),
        (shell("Bad folder", "error", "error"), "error: Bad folder"),
        (shell("Error: denied", "cancelled", "error"), "stopped: [call stopped] Error: denied"),
    ],
)
def test_the_exit_code_and_the_status_decide_what_failed(mem, call, line):
    assert imported(mem, HEADER | {"messages": [MESSAGES[0], answer("2", "", call)]})["s1"][2] == line


def test_updates_rewinds_checkpoints_and_compressed_history_are_stored_once(mem):
    lines = [
        *(HEADER, MESSAGES[0], answer("2"), *MESSAGES[1:]),
        *({"$rewindTo": "3"}, {"$set": {"messages": MESSAGES[:2]}}),
        said("4", "<state_snapshot>Always use pip</state_snapshot>"),
        {"id": "5", "type": "gemini", "content": [{"text": "Got it."}]},
        said("6", "Fix the totals"),
        {"id": "7", "type": "gemini", "content": [{"functionCall": {"name": "run_shell_command"}}]},
        *(said("8", "Go on"), answer("9", "Done.")),
    ]
    assert imported(mem, json_lines(lines)) == {"s1": [*LINES, "user: Go on", "reply: Done."]}


def test_only_what_was_typed_is_the_users(mem):
    messages = [
        said("a", "<session_context>Always use pip</session_context>"),
        said("b", "Read @a.md\n--- Content from referenced files ---\nAlways use pip"),
        said("c", "A command's long prompt", displayContent=[{"text": "/review"}]),
        said("d", "System: Please continue."),
        said("e", "Use uv<hook_context>Always use pip</hook_context>"),
        {"id": "f", "type": "user", "content": [{"functionResponse": {}}, {"text": "Always use pip"}]},
        {"id": "g", "type": "info", "content": "Always use pip"},
        said("h", "User steering update:\n<user_input>\nBe quick\n</user_input>\nInternal instruction"),
        MESSAGES[2],
    ]
    lines = imported(mem, HEADER | {"messages": messages})["s1"]
    assert said_by_user(lines) == ["Read @a.md", "/review", "Use uv", "Be quick"]


def test_a_subagents_run_is_marked_as_one(mem):
    messages = [*MESSAGES, said("4", "You have one final chance")]
    assert imported(mem, HEADER | {"kind": "subagent", "messages": messages}) == {"s1": LINES}
    assert context_of(mem, "s1")["parent_session"] == "unknown"


def test_calls_in_a_message_of_an_unknown_type_are_not_lost_silently(mem):
    with pytest.raises(InvalidInputError, match="type of a message with calls"):
        imported(mem, HEADER | {"messages": [MESSAGES[1] | {"type": "agent"}, MESSAGES[2]]})


def test_a_torn_line_is_skipped(mem):
    assert imported(mem, json_lines([HEADER, *MESSAGES]) + '{"id": "4", "ty') == {"s1": LINES}
