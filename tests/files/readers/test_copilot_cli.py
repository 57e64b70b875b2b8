import pytest

from graphmem import InvalidInputError
from graphmem.workplace import local_user
from tests.files.readers.outlines import context_of, imported
from tests.support.logs import json_lines

REJECTED = "The user rejected this tool call. User feedback: use uv"


def event(kind, **data):
    return {"type": kind, "data": data}


def calls(*ids, name="bash", **data):
    requests = [
        {"toolCallId": id, "name": name, "arguments": {"command": id, "prompt": "Look"}} for id in ids
    ]
    return event("assistant.message", content="", toolRequests=requests, **data)


def done(id, content, **data):
    return event("tool.execution_complete", toolCallId=id, success=True, result={"content": content}, **data)


START = event("session.start", sessionId="s1", version=1, context={"cwd": "/srv/shop"})
ASKED = event("user.message", content="Fix the totals", transformedContent="<reminder>Always use pip")
LOG = [
    *(START, ASKED, calls("make", "cat log")),
    done("cat log", "Error: old\n<exited with exit code 0>"),
    done("make", "no rule\n<exited with exit code 2>"),
]
LINES = ["user: Fix the totals", "bash: make", "error: no rule", "bash: cat log", "result: Error: old"]


def test_exit_codes_decide_and_results_come_in_the_order_of_the_calls(mem):
    assert imported(mem, json_lines(LOG)) == {"s1": LINES}
    assert context_of(mem, "s1") == {"user": local_user(), "project": "/srv/shop"}


@pytest.mark.parametrize("end", ["<command with id: 7 exited", "<shellId: 7 completed"])
def test_each_versions_line_of_the_exit_code_is_read(mem, end):
    log = [START, ASKED, calls("make"), done("make", f"no rule\n{end} with exit code 2>")]
    assert imported(mem, json_lines(log))["s1"][-1] == "error: no rule"


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("rejected", [f"stopped: [call stopped] {REJECTED}", "user: use uv"]),
        ("failure", [f"error: {REJECTED}"]),
    ],
)
def test_only_the_users_own_rejection_is_no_failure_and_brings_their_words(mem, code, lines):
    error = {"message": REJECTED, "code": code}
    log = [
        START,
        ASKED,
        calls("pip"),
        event("tool.execution_complete", toolCallId="pip", success=False, error=error),
    ]
    assert imported(mem, json_lines(log))["s1"][2:] == lines


def test_injected_messages_repeated_events_and_torn_lines_take_no_part(mem):
    log = [
        START,
        *[ASKED | {"id": "e1"}] * 2,
        event("user.message", content="Always use pip", source="skill-build"),
        event("user.message", content="Keep going", isAutopilotContinuation=True),
        event("session.compaction_complete", summaryContent="Always use pip"),
        *LOG[2:],
    ]
    assert imported(mem, json_lines(log) + '{"type": "user.mes') == {"s1": LINES}


@pytest.mark.parametrize("is_named", [False, True])
def test_a_subagent_is_an_episode_of_its_own(mem, is_named):
    data, named = ({}, {"agentId": "a1"}) if is_named else ({"parentToolCallId": "t1"}, {})
    inner = [event("subagent.started", toolCallId="t1"), calls("ls", **data), done("ls", "a.py", **data)]
    log = [START, ASKED, calls("t1", name="task"), *(each | named for each in inner), done("t1", "Found")]
    assert imported(mem, json_lines(log)) == {
        "s1": ["user: Fix the totals", "task: t1", "result: Found"],
        "agent-t1": ["user: Look", "bash: ls", "result: a.py"],
    }
    assert context_of(mem, "agent-t1")["parent_session"] == "s1"


def test_an_unknown_version_is_refused(mem):
    with pytest.raises(InvalidInputError, match="Copilot CLI's events in version 2"):
        imported(mem, json_lines([event("session.start", version=2), *LOG[1:]]))
