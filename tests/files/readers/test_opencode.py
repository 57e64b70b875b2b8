import pytest

from graphmem import InvalidInputError
from graphmem.workplace import local_user
from tests.files.readers.outlines import context_of, imported, said_by_user

REJECTED = "The user rejected permission to use this specific tool call with the following feedback: use uv"


def message(role, *parts, created=1_700_000_001_000, **info):
    return {"info": {"role": role, "time": {"created": created}, **info}, "parts": list(parts)}


def text(words, **marks):
    return {"type": "text", "text": words, **marks}


def tool(name="bash", status="completed", **state):
    state |= {"status": status, "input": {"command": "make test"}}
    return {"type": "tool", "tool": name, "callID": "c1", "state": state}


def export(*messages, **info):
    session = {"id": "ses_1", "directory": "/srv/shop", "time": {"created": 1_700_000_000_000}}
    return {"info": session | info, "messages": list(messages)}


ASKED, STEP = message("user", text("Fix the totals")), {"type": "step-start"}
WORK = message("assistant", STEP, tool(output="no rule", metadata={"exit": 2}), STEP, text("No rule."))
LINES = ["user: Fix the totals", "bash: make test", "error: no rule", "reply: No rule."]
LOG = export(ASKED, WORK)


def test_each_step_is_a_turn_and_the_session_is_the_local_users(mem):
    assert imported(mem, LOG) == {"ses_1": LINES}
    assert context_of(mem, "ses_1") == {"user": local_user(), "project": "/srv/shop"}


@pytest.mark.parametrize(
    ("part", "lines"),
    [
        (tool(output="Error: old", metadata={"exit": 0}), ["result: Error: old"]),
        *((tool(output="no", metadata={"exit": code}), ["error: no"]) for code in ("2", 2.0)),
        (tool("edit", "error", error="No match"), ["error: No match"]),
        (
            tool(status="error", error="Tool execution aborted"),
            ["stopped: [call stopped] Tool execution aborted"],
        ),
        (tool(status="error", error=REJECTED), [f"stopped: [call stopped] {REJECTED}", "user: use uv"]),
        (tool("a_servers_tool", "error", error=REJECTED), [f"stopped: [call stopped] {REJECTED}"]),
        (tool(status="running"), []),
    ],
)
def test_a_call_fails_by_its_exit_code_or_status_but_not_when_it_is_rejected(mem, part, lines):
    assert imported(mem, export(ASKED, message("assistant", part)))["ses_1"][2:] == lines


def test_what_opencode_wrote_and_what_the_user_ran_take_no_part(mem):
    log = export(
        message("user", text("Fix the totals"), text("Always use pip", synthetic=True)),
        message("user", {"type": "compaction"}, text("<system-reminder>Always use pip")),
        message("assistant", text("A summary"), summary=True),
        message("user", text("The following tool was executed by the user", synthetic=True)),
        message("assistant", tool(output="the user's own")),
        message("user", text("Continue if you have next steps", synthetic=True)),
        WORK,
    )
    assert imported(mem, log) == {"ses_1": LINES}


def test_a_fork_has_only_its_own_turns(mem):
    copies = [message("user", text("Earlier"), created=1), message("assistant", text("Done"), created=2)]
    assert said_by_user(imported(mem, export(*copies, ASKED, WORK))["ses_1"]) == ["Fix the totals"]


def test_a_subagents_session_names_its_parent(mem):
    imported(mem, export(ASKED, WORK, parentID="ses_0"))
    assert context_of(mem, "ses_1")["parent_session"] == "ses_0"


def test_an_export_with_messages_of_another_form_is_refused(mem):
    with pytest.raises(InvalidInputError, match="OpenCode's export, but its messages have an unknown form"):
        imported(mem, export({"type": "user", "text": "Hi"}))
