import json

import pytest

from graphmem.chats.parts import Result
from graphmem.chats.reader import read_chat
from graphmem.chats.results import as_stopped, did_not_run, gist, is_error
from tests.support.chats import call, reply, result, user
from tests.support.logs import exported, load

ALARMING = "Error: is what this line of the file says"


def read(message):
    (found,) = read_chat([call("read"), message]).heard[1].results
    return found


def block(**fields):
    return {"role": "user", "content": [fields]}


@pytest.mark.parametrize(
    "message",
    [
        result(ALARMING, is_error=False),
        result(ALARMING, exit_code=0),
        result(ALARMING, returncode="0"),
        result(f"Wall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n{ALARMING}"),
        result(f"<returncode>0</returncode>\n<output>\n{ALARMING}\n</output>"),
        result({"exit_code": 0, "output": "ERROR"}),
        result(json.dumps({"output": "ERROR", "metadata": {"exit_code": 0}})),
        result("Exit code 1", is_error=False),
        block(type="tool_result", content=ALARMING, is_error=False),
        block(type="tool-result", result=ALARMING, isError=False),
        block(codeExecutionResult={"outcome": "OUTCOME_OK", "output": ALARMING}),
        {"type": "function_call_output", "output": ALARMING, "error": False},
        {"type": "shell_call_output", "output": [{"stdout": "ERROR", "outcome": {"exit_code": 0}}]},
    ],
)
def test_a_call_that_is_told_to_be_fine_is_so_whatever_its_text(message):
    assert not is_error(read(message))
    assert gist(read(message)).failed is False


@pytest.mark.parametrize(
    "message",
    [
        result("3 left", is_error=True),
        result("3 left", exit_code=2),
        result("3 left", is_error=False, error="timed out"),
        result("Exit code 1\n3 left"),
        result("<returncode>-9</returncode>"),
        result({"returncode": 1, "stdout": "3 left"}),
        block(type="bash_code_execution_tool_result", content={"stdout": "", "return_code": 1}),
        {"type": "shell_call_output", "output": [{"outcome": {"exit_code": code}} for code in (0, 2)]},
    ],
)
def test_a_call_that_is_told_to_have_failed_has_whatever_its_text(message):
    assert read(message).failed is True


@pytest.mark.parametrize(
    "message",
    [
        result(ALARMING),
        result(ALARMING, error=""),
        {"type": "tool", "content": ALARMING, "status": "success"},
        {"type": "function_call_output", "output": ALARMING, "status": "completed"},
        {
            "kind": "request",
            "parts": [{"part_kind": "tool-return", "content": ALARMING, "outcome": "success"}],
        },
        block(type="tool_result", content=ALARMING),
        block(type="tool-result", output={"type": "text", "value": ALARMING}),
        block(toolResult={"content": [{"text": ALARMING}], "status": "success"}),
        block(functionResponse={"response": {"output": ALARMING}}),
        result(f"{ALARMING}\nExit code 0"),
        result('{"exit_code": null, "error": "timed out"}'),
    ],
)
def test_the_text_decides_where_there_is_only_an_sdks_default(message):
    assert read(message).failed is None
    assert is_error(read(message))


@pytest.mark.parametrize(
    "text",
    [
        as_stopped("compiling\n" * 99 + "a test failed"),
        f"Permission to use Bash with {'x' * 999} was denied.",
    ],
    ids=["marked", "a notice that ends late"],
)
def test_the_gist_of_a_call_that_did_not_run_still_says_so(text):
    assert did_not_run(gist(Result(text, False)))


def test_flags_outlast_the_store_a_longer_chat_and_an_export(mem):
    def verdicts():
        nodes = mem._core.store.nodes_of_episodes("default", ["e"])
        lines = mem.policy().transcript("e").lines
        return (
            [failed for node in nodes for _, failed in json.loads(node.turn)["after"]["results"]],
            [line.kind for line in lines if line.kind in ("result", "error")],
        )

    chat = [user("Look"), call("a"), result(ALARMING, is_error=False), call("b"), result(ALARMING)]
    chat += [call("c"), result("ok"), call("d"), result("ok", is_error=True), reply()]
    for length in (3, 5, len(chat)):
        mem.policy().record_chat(chat[:length], episode="e")
    expected = [False, True, None, True], ["result", "error", "result", "error"]
    assert verdicts() == expected
    export = exported(mem)
    mem.policy().delete()
    load(mem, export)
    assert verdicts() == expected


def returned(outcome):
    part = {"part_kind": "tool-return", "tool_name": "read", "content": "Not now", "outcome": outcome}
    return {"kind": "request", "parts": [part]}


NOT_RUN = {
    "pydantic-ai, denied": returned("denied"),
    "pydantic-ai, interrupted": returned("interrupted"),
    "pydantic-ai, skipped": returned("skipped"),
    "Vercel": block(type="tool-result", output={"type": "execution-denied", "reason": "Not now"}),
    "LangChain": {"type": "tool", "status": "error", "content": "User rejected the tool call for `read`."},
    "OpenAI Agents SDK": {"type": "function_call_output", "output": "Tool execution was not approved."},
    "ADK": block(functionResponse={"response": {"error": "This tool call is rejected."}}),
}


@pytest.mark.parametrize("message", NOT_RUN.values(), ids=NOT_RUN)
def test_a_call_that_an_sdk_did_not_run_neither_worked_nor_failed(mem, message):
    mem.policy().record_chat([user("Look"), call("read"), message, reply()], episode="e")
    assert [line.kind for line in mem.policy().transcript("e").lines] == ["user", "call", "stopped", "reply"]
    assert not is_error(read(message))


def test_a_denied_call_of_a_vercel_ui_message_did_not_run():
    parts = [{"type": "tool-read", "state": state} for state in ("output-denied", "output-error")]
    denied, failed = read_chat([{"role": "assistant", "parts": parts}]).heard[1].results
    assert [(did_not_run(each), is_error(each)) for each in (denied, failed)] == [
        (True, False),
        (False, True),
    ]
