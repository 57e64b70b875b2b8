"""A call that was rejected, denied or interrupted neither worked nor failed, in each agent's log."""

import pytest

from tests.files.readers import test_claude_code as claude
from tests.files.readers import test_codex as codex
from tests.files.readers import test_copilot_cli as copilot
from tests.files.readers import test_gemini_cli as gemini
from tests.files.readers import test_mini_swe_agent as mini
from tests.files.readers import test_opencode as opencode
from tests.files.readers import test_openhands as openhands
from tests.support.chats import user
from tests.support.coding import before, failed, record
from tests.support.logs import exported, json_lines, load

COMMAND = "make test"
BUSY = {"exit_code": -1, "suffix": f'\n[Your command "{COMMAND}" is NOT executed. The previous command ...]'}
# Its lines about errors are all that a gist would keep of it.
LONG = "compiling\n" * 100 + "warning: a test failed\n"


def of_claude_code(output, **marks):
    lines = [claude.user("Build"), claude.use(COMMAND), claude.answer(COMMAND, output, True, **marks)]
    return json_lines(line | {"sessionId": "s", "cwd": "/srv/shop"} for line in lines)


def of_codex(output, *events):
    lines = codex.calls("1", "exec_command", output, *events, cmd=COMMAND)
    return json_lines([codex.meta("s"), *lines])


def of_copilot(**error):
    end = copilot.event("tool.execution_complete", toolCallId=COMMAND, success=False, error=error)
    return json_lines([copilot.START, copilot.ASKED, copilot.calls(COMMAND), end])


def of_gemini(*outcome):
    return gemini.HEADER | {"messages": [gemini.MESSAGES[0], gemini.answer("2", "", gemini.shell(*outcome))]}


def of_mini(message):
    return mini.trajectory(mini.TASK, mini.written(COMMAND), message, *mini.TURNS)


def of_opencode(**state):
    return opencode.export(opencode.ASKED, opencode.message("assistant", opencode.tool(**state)))


def of_openhands(kind, text, **extras):
    run = openhands.action(1, "run", command=COMMAND)
    return [openhands.ASKED, run, openhands.seen(2, kind, text, 1, **extras)]


def of_sdk(kind, **fields):
    end = openhands.sdk(kind, "environment", tool_call_id=COMMAND, **fields)
    return [*openhands.SDK[:2], openhands.sdk_call(COMMAND), end]


STOPPED = {
    "Claude Code, rejected": of_claude_code(claude.REJECTED),
    "Claude Code, a hook's own words": of_claude_code("Not today", toolDenialKind="permission-rule"),
    "Codex, rejected": of_codex("exec command rejected by user"),
    "Codex, an event": of_codex("Not today", codex.event("exec_command_end", call_id="1", status="declined")),
    "Copilot, rejected": of_copilot(message=copilot.REJECTED),
    "Copilot, denied": of_copilot(message="Not today", code="denied"),
    "Copilot, nobody to ask": of_copilot(
        message="Permission denied and could not request permission from user"
    ),
    "Gemini, rejected": of_gemini(
        "[Operation Cancelled] Reason: User denied execution.", "cancelled", "error"
    ),
    "Gemini, no words": of_gemini("", "cancelled"),
    "Gemini, a policy": of_gemini("Tool execution denied by policy.", "error", "error"),
    "Gemini, a hook": of_gemini("Tool execution blocked: not today", "error", "error"),
    "Gemini, interrupted": of_gemini(f"Command was cancelled by user before it could complete.\n{LONG}"),
    "mini, rejected": of_mini(user("Commands not executed. Switching to human mode")),
    "mini, interrupted": of_mini(user("Interrupted by user: wait")),
    "mini, marked": of_mini(mini.ran(-1, "", "action was not executed", role="user")),
    "OpenCode, rejected": of_opencode(status="error", error=opencode.REJECTED),
    "OpenCode, a rule": of_opencode(status="error", error="The user has specified a rule which prevents you"),
    "OpenCode, interrupted": of_opencode(output=f"{LONG}User aborted the command", metadata={"exit": None}),
    "OpenHands, rejected": of_openhands("user_rejected", "Action has been rejected by the user!"),
    "OpenHands, stopped": of_openhands("error", "", error_id="AGENT_ERROR$ERROR_ACTION_NOT_EXECUTED_STOPPED"),
    "OpenHands, busy": of_openhands("run", "serving", metadata=BUSY),
    "OpenHands SDK, rejected": of_sdk("UserRejectObservation", rejection_reason="Not today"),
    "OpenHands SDK, interrupted": of_sdk("AgentErrorEvent", error="Tool call cancelled by interrupt."),
    "OpenHands SDK, busy": of_sdk("ObservationEvent", observation={"content": "serving", "metadata": BUSY}),
}
WORKED = {
    "Gemini": of_gemini("Output: Command was cancelled by user"),
    "mini": of_mini(mini.printed(0, "Commands not executed.")),
    "OpenCode": of_opencode(output="User aborted the command", metadata={"exit": 0}),
    "OpenHands": of_openhands("run", BUSY["suffix"], metadata={"exit_code": 0}),
}


def first_outcome(policy):
    lines = policy.transcript(policy.episodes()[0].id).lines
    return next(line.kind for line in lines if line.kind in ("result", "error", "stopped"))


def advice_after_three_failures(policy):
    """One session in which the command worked is enough to keep these from earning a warning."""
    context = {"project": policy.episodes()[0].steps()[0].context.get("project")}
    record(policy, *failed(COMMAND, "bash: make: command not found"), times=3, context=context)
    return before(policy, COMMAND, context=context)


@pytest.mark.parametrize("name", STOPPED)
def test_a_stopped_call_is_known_as_one_and_silences_no_warning(mem, name):
    load(mem, STOPPED[name])
    assert first_outcome(mem.policy()) == "stopped"
    assert "in 3 of 3 sessions" in advice_after_three_failures(mem.policy())


@pytest.mark.parametrize("name", WORKED)
def test_a_call_that_only_prints_a_programs_notice_has_worked(mem, name):
    load(mem, WORKED[name])
    assert advice_after_three_failures(mem.policy()) == ""


def test_a_parallel_call_that_was_never_answered_has_not_worked(mem):
    log = [copilot.START, copilot.ASKED, copilot.calls(COMMAND, "ls"), copilot.done("ls", "a.py")]
    load(mem, json_lines(log))
    assert "in 3 of 3 sessions" in advice_after_three_failures(mem.policy())


def test_a_call_is_still_a_stopped_one_after_a_second_import_and_an_export(mem):
    for _ in range(2):
        load(mem, STOPPED["OpenCode, interrupted"])
    export = exported(mem)
    mem.policy().delete()
    load(mem, export)
    assert mem.policy().count_episodes() == 1
    assert "in 3 of 3 sessions" in advice_after_three_failures(mem.policy())
