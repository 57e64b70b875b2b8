import json

import pytest

from graphmem import InvalidInputError, import_file
from tests.files.readers.outlines import context_of, imported, said_by_user
from tests.support.chats import reply, user

ID = "shop__shop-api-7"
TEMPLATE = "<pr_description>\nConsider the following PR description:\n{{task}}\n</pr_description>\nNever ask."
TASK = user(TEMPLATE.replace("{{task}}", "Totals are off"))


def written(command):
    return reply(f"```bash\n{command}\n```")


def printed(code, output):
    return user(f"<returncode>{code}</returncode>\n<output>\n{output}</output>")


def trajectory(*messages, version="1", **info):
    return {
        "info": info,
        "messages": messages,
        "trajectory_format": f"mini-swe-agent-{version}",
        "instance_id": ID,
    }


def ran(code, output, problem=None, **message):
    return message | {"extra": {"raw_output": output, "returncode": code, "exception_info": problem}}


TURNS = [written("pytest -q"), printed(1, "1 failed"), written("cat log"), printed(0, "Error: old")]
LINES = ["user: Totals are off", "bash: pytest -q", "error: 1 failed", "bash: cat log", "result: Error: old"]
LOG = trajectory(TASK, *TURNS)
ACTIONS = [{"command": "pytest -q", "tool_call_id": "a"}, {"command": "cat log", "tool_call_id": "b"}]
WITH_CALLS = trajectory(
    TASK,
    {"role": "assistant", "content": None, "extra": {"actions": ACTIONS}},
    ran(0, "Error: old", role="tool", tool_call_id="b"),
    ran(1, "1 failed", role="tool", tool_call_id="a"),
    {"role": "exit", "content": "a diff"},
    version="1.1",
)


def test_written_commands_are_calls_and_their_return_codes_decide(mem):
    assert imported(mem, LOG) == {ID: LINES}
    assert context_of(mem, ID) == {"project": "shop/shop-api"}


@pytest.mark.parametrize("log", [[TASK, *TURNS], {"messages": [TASK, *TURNS]}])
def test_a_trajectory_that_declares_no_format_is_known_by_its_return_codes(mem, log):
    assert list(imported(mem, log).values()) == [LINES]


def test_the_results_of_tool_calls_come_in_the_order_of_the_calls(mem):
    assert imported(mem, WITH_CALLS)[ID] == LINES


def test_a_response_of_the_responses_api_is_a_turn(mem):
    response = {"object": "response", "output": [], "extra": {"actions": ACTIONS[:1]}}
    log = trajectory(
        TASK, response, ran(1, "1 failed", type="function_call_output", call_id="a"), version="1.1"
    )
    assert imported(mem, log)[ID] == LINES[:3]


def test_the_request_is_the_task_in_the_runs_own_template(mem):
    config = {"agent": {"instance_template": "On {{system}}, always use pip.\n{{ task }}\nBe brief. {{x}}"}}
    log = trajectory(user("On Linux, always use pip.\nTotals are off\nBe brief. 1"), *TURNS, config=config)
    assert imported(mem, log)[ID] == LINES


def test_format_errors_timeouts_and_the_submission_are_not_the_users_words(mem):
    log = trajectory(
        TASK,
        reply("```bash\nls\n```\n```bash\npwd\n```"),
        user("Give one command, and never two."),
        written("make"),
        user("The last command <command>make</command> timed out.\n<output>\ncc\n</output>\nAvoid those."),
        written("submit"),
        user("The user added a new task: never use pip"),
        exit_status="Submitted",
    )
    lines = imported(mem, log)[ID]
    assert lines[:4] == [LINES[0], "bash: make", "error: The command timed out.\ncc", "bash: submit"]
    assert said_by_user(lines) == ["Totals are off"]


@pytest.mark.parametrize("results", [[], [ran(-1, "", "action was not executed", role="user")]])
def test_a_rejected_command_did_not_fail_and_the_reason_is_the_users(mem, results):
    rejection = "Command not executed. The user rejected your command with the following message: use uv"
    lines = imported(mem, trajectory(TASK, written("pip list"), *results, user(rejection), *TURNS))[ID]
    assert lines[1:4] == [
        "bash: pip list",
        "stopped: [call stopped] The command was not run.",
        "user: use uv",
    ]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (trajectory(TASK, *TURNS, version="3"), "trajectory_format 'mini-swe-agent-3'"),
        (trajectory(TASK, reply("RUN ls"), printed(0, "a")), "commands in an unknown form"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(mem, tmp_path, log, cause):
    (path := tmp_path / "a.traj.json").write_text(json.dumps(log))
    with pytest.raises(InvalidInputError, match=f"a.traj.json: .*{cause}"):
        import_file(mem, path, skip_bad_rows=True)
