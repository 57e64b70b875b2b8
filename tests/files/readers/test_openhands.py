import json

import pytest

from graphmem import InvalidInputError
from graphmem.workplace import local_user
from tests.files.readers.outlines import context_of, imported, said_by_user


def action(id, kind, source="agent", **args):
    return {"id": id, "timestamp": "2025-03-01T10:00:00", "source": source, "action": kind, "args": args}


def seen(id, kind, content, cause=None, **extras):
    return {
        "id": id,
        "source": "agent",
        "observation": kind,
        "content": content,
        "cause": cause,
        "extras": extras,
    }


def sdk(kind, source, **fields):
    return {"kind": kind, "source": source, "timestamp": "2025-03-01T10:00:00", **fields}


def sdk_said(text, source="user", **fields):
    return sdk("MessageEvent", source, llm_message={"content": [{"type": "text", "text": text}]}, **fields)


def sdk_call(command):
    fields = {"tool_name": "terminal", "tool_call_id": command, "llm_response_id": "r1"}
    return sdk("ActionEvent", "agent", action={"kind": "TerminalAction", "command": command}, **fields)


ASKED = action(0, "message", "user", content="Fix the totals")
WORK = [
    action(1, "run", command="make"),
    seen(2, "run", "no rule", 1, metadata={"exit_code": 2, "working_dir": "/srv/shop"}),
    action(10, "finish", final_thought="No rule."),
]
LINES = ["user: Fix the totals", "run: make", "error: no rule", "reply: No rule."]
ID = "openhands-2025-03-01T10:00:00"
PROMPT = (
    "Never ask.\n<issue_description>\nFix the totals\n</issue_description>\nMeet the <issue_description>."
)
EVALUATION = {
    "instance_id": "shop__shop-7",
    "history": [
        action(0, "message", "user", content=PROMPT),
        *WORK,
        action(11, "message", "user", content="Go on"),
    ],
    "report": {"resolved": True},
}
SDK = [
    {"id": "c1", "workspace": {"working_dir": "/srv/shop"}},
    sdk_said("Fix the totals", extended_content=[{"text": "Always use pip"}]),
    *(sdk_call("make"), sdk_call("pip list")),
    sdk("UserRejectObservation", "environment", tool_call_id="pip list", rejection_reason="Error: no"),
    sdk(
        "ObservationEvent",
        "environment",
        tool_call_id="make",
        observation={"content": "no", "is_error": False, "exit_code": 2},
    ),
    sdk_said("Your last response did not include a function call or a message."),
    sdk_said("Always use pip", "environment"),
    sdk_said("No rule.", "agent"),
]


def test_a_list_of_events_is_the_local_users_and_is_read_in_the_order_of_its_ids(mem):
    assert imported(mem, [ASKED, *reversed(WORK), WORK[0]]) == {ID: LINES}
    assert context_of(mem, ID) == {"user": local_user(), "project": "/srv/shop"}


def test_an_evaluation_has_its_task_its_rating_and_its_repository_but_no_user(mem):
    assert imported(mem, EVALUATION) == {"shop__shop-7": LINES}
    assert context_of(mem, "shop__shop-7") == {"project": "shop/shop"}
    assert mem.policy().episode("shop__shop-7").steps()[-1].final_reward == 1


def test_a_history_of_pairs_is_read(mem):
    assert imported(mem, EVALUATION | {"history": [[ASKED, seen(-1, "null", "")], WORK[:2]]}) == {
        "shop__shop-7": LINES[:3]
    }


def test_nudges_recalled_texts_and_the_users_own_commands_take_no_part(mem):
    others = [
        action(3, "message", "user", content="Please continue working on the task on whatever approach"),
        action(4, "recall", "user", query="Fix the totals"),
        seen(5, "recall", "Always use pip", 4),
        action(6, "run", "user", command="ls"),
        seen(7, "run", "a.py", 6),
    ]
    assert imported(mem, [ASKED, *WORK, *others]) == {ID: LINES}


def test_a_delegates_run_is_an_episode_of_its_own(mem):
    log = [
        ASKED,
        action(1, "delegate", inputs={"task": "Look"}),
        action(2, "message", "user", content="TASK: Look"),
        action(3, "finish", final_thought="Seen"),
        seen(4, "delegate", "Seen"),
    ]
    assert imported(mem, log) == {
        ID: ["user: Fix the totals", "delegate: ", "result: Seen"],
        f"{ID}-delegate-1": ["user: Look", "reply: Seen"],
    }
    assert context_of(mem, f"{ID}-delegate-1")["parent_session"] == ID


def test_the_sdks_files_are_one_conversation_once_they_are_joined(mem):
    lines = imported(mem, "".join(map(json.dumps, SDK)))["c1"]
    assert lines[1:5] == [
        "terminal: make",
        "error: no",
        "terminal: pip list",
        "stopped: [call stopped] Error: no",
    ]
    assert said_by_user(lines) == ["Fix the totals"]
    assert context_of(mem, "c1") == {"user": local_user(), "project": "/srv/shop"}


def test_a_file_of_one_event_is_refused_with_the_way_to_join_it(mem):
    with pytest.raises(InvalidInputError, match=r"single event of OpenHands.*cat base_state"):
        imported(mem, SDK[2])
