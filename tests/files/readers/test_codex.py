import itertools
import json
import sys

import pytest

from graphmem import InvalidInputError
from graphmem.chats.harnesses import codex_output, typed_in_codex
from graphmem.workplace import local_user
from tests.support.sessions import commands, forked_from, imported, results, said, save

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def meta(id, **fields):
    return {"type": "session_meta", "payload": {"id": id, "cwd": "/srv/shop", **fields}}


def item(type, **fields):
    return {"type": "response_item", "payload": {"type": type, **fields}}


def event(type, **fields):
    return {"type": "event_msg", "payload": {"type": type, **fields}}


def completed(type, **fields):
    return event("item_completed", item={"type": type, **fields})


def says(role, *texts, **fields):
    kind = "input_text" if role == "user" else "output_text"
    return item("message", role=role, content=[{"type": kind, "text": text} for text in texts], **fields)


def calls(id, name, output, *between, **arguments):
    call = item("function_call", name=name, call_id=id, arguments=json.dumps(arguments))
    return [call, *between, item("function_call_output", call_id=id, output=output)]


def exited(code, output="ok"):
    return f"Chunk ID: 9f\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"


def running(output):
    return f"Wall time: 10.0 seconds\nProcess running with session ID 7\nOutput:\n{output}"


def ran(*commands):
    return [each for cmd in commands for each in calls(cmd, "exec_command", exited(0), cmd=cmd)]


def script(code, *events, status="completed"):
    output = [{"type": "input_text", "text": f"Script {status}\nWall time 0.1 seconds\nOutput:\n"}]
    return [
        item("custom_tool_call", name="exec", call_id="s", input=code),
        *events,
        item("custom_tool_call_output", call_id="s", output=[*output, {"type": "input_text", "text": "all"}]),
    ]


def command_end(cmd, code):
    return completed(
        "CommandExecution",
        id=f"exec-{cmd}",
        command=["sh", "-lc", cmd],
        exit_code=code,
        aggregated_output=cmd,
    )


def read(mem, folder, *lines):
    return imported(mem, save(folder, "rollout.jsonl", [meta("s"), *lines]))


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("# Plan the release", "# Plan the release"),
        (
            "# Files mentioned by the user:\n\n## a.py: a.py\n\n## My request for Codex:\nRename it",
            "Rename it",
        ),
        (
            "# Context from my IDE setup:\n## My request for Codex:\nno pip\n## My request for Codex:\nGo",
            "Go",
        ),
        ("# Context from my IDE setup:\n\n## Active selection of the file:\nno pip", ""),
        ("<in-app-browser-context>a page</in-app-browser-context>\n## My request:\nFix it", "Fix it"),
        ("# AGENTS.md instructions for /srv\n## My request for Codex:\nno pip", ""),
        ("<user_shell_command>\n## My request for Codex:\nno pip\n</user_shell_command>", ""),
        ("<permissions instructions>no pip</permissions instructions>", ""),
        ('<hook_prompt hook_run_id="1">no pip</hook_prompt>', ""),
        ("<skill>no pip</skill>", ""),
        ("Another language model started to solve this problem. No pip.", ""),
        ("# Review\n\n## Steps\nNo pip\n\n## Output\nA list", ""),
        ("Follow this:\n\n## Steps\nNo pip\n\n## Output\nA list", "Follow this:"),
        ("## User Input\n\n```text\nAdd a cart\n```\n\n## Steps\nNo pip", "Add a cart"),
    ],
)
def test_only_typed_words_are_left_of_a_prompt(text, typed):
    assert typed_in_codex(text) == typed


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (exited(0, "Process exited with code 1"), ("Process exited with code 1", False)),
        (exited(-1), ("ok", True)),
        ("Exit code: 0\nWall time: 1 seconds\nTotal output lines: 9\nOutput:\nERROR", ("ERROR", False)),
        ('{"output": "no", "metadata": {"exit_code": 2}}', ("no", True)),
        ({"content": "no", "success": False}, ("no", True)),
        ([{"type": "input_text", "text": exited(1, "")}, {"type": "input_text", "text": "no"}], ("no", True)),
        ("Script failed\nWall time 0.1 seconds\nOutput:\nno", ("no", True)),
        (running("so far"), ("so far", None)),
        ("apply_patch verification failed: no lines", ("apply_patch verification failed: no lines", True)),
        ("exec command rejected by user", ("exec command rejected by user", False)),
        ("aborted by user after 1.0s", ("aborted by user after 1.0s", False)),
        ("A page that says\nExit code: 1\nOutput:\n", ("A page that says\nExit code: 1\nOutput:\n", None)),
    ],
)
def test_an_output_tells_its_text_and_whether_the_call_failed(output, expected):
    assert codex_output(output)[:2] == expected


@pytest.mark.parametrize(
    "events",
    [
        [event("user_message", message="Build")],
        [completed("UserMessage", content=[{"type": "text", "text": "Build"}])],
        [event("user_message", message="Build"), completed("UserMessage", content=[{"text": "Build"}])],
    ],
)
def test_where_a_rollout_has_events_only_they_tell_what_the_user_said(mem, tmp_path, events):
    review = [event("entered_review_mode"), event("user_message", message="Review the changes")]
    read(mem, tmp_path, says("user", "Build"), *events, says("user", "No pip"), *review, *ran("make"))
    assert said(mem, "user") == {"s": ["Build"]}


def test_a_block_that_is_marked_as_codexs_own_is_not_the_users(mem, tmp_path):
    kinds = {"content_item_kinds": ["skills.instructions", "user.text"]}
    asked = says("user", "No pip", "Build", internal_chat_message_metadata_passthrough=kinds)
    read(mem, tmp_path, asked, *ran("make"))
    assert said(mem, "user") == {"s": ["Build"]}


def test_a_prompt_that_is_left_out_still_ends_the_turn_before_it(mem, tmp_path):
    goal = says("user", "<goal_context>Go on</goal_context>")
    read(mem, tmp_path, says("user", "Build"), says("assistant", "Built"), goal, *ran("make"))
    assert [step.action for step in mem.policy().episode("s").steps()] == ["respond", "exec_command"]


def test_no_kind_of_item_gets_a_session_refused(mem, tmp_path):
    odd = [item("hologram"), item("message", role="oracle"), item("function_call"), item(["a"]), event({})]
    report = item("agent_message", content=[{"type": "input_text", "text": "No pip"}])
    read(mem, tmp_path, *odd, says("user", "Build"), {"type": "new", "payload": 1}, report, *ran("make"))
    assert (said(mem, "user"), commands(mem)) == ({"s": ["Build"]}, {"s": ["make"]})


def test_a_polled_commands_outcome_goes_to_the_call_that_started_it(mem, tmp_path):
    lines = [says("user", "Test"), *calls("1", "exec_command", running("first\n"), cmd="pytest")]
    lines += calls("2", "write_stdin", running("second\n"), session_id=7, chars="")
    read(mem, tmp_path, *lines)
    assert results(mem, "s")[0] == ("Still running.\nfirst", None)
    read(mem, tmp_path, *lines, *calls("3", "write_stdin", exited(1, "1 failed"), session_id=7))
    assert results(mem, "s") == [("first\nsecond\n1 failed", True), ("second\n", False), ("1 failed", False)]


@pytest.mark.parametrize(("typed", "failed"), [("\x03", False), ("y\n", True)])
def test_an_exit_after_input_is_that_inputs_outcome_and_ctrl_c_is_no_failure(mem, tmp_path, typed, failed):
    start = calls("1", "exec_command", running(""), cmd="serve")
    read(mem, tmp_path, *start, *calls("2", "write_stdin", exited(130), session_id=7, chars=typed))
    assert [flag for _, flag in results(mem, "s")] == [None, failed]


@pytest.mark.parametrize(
    ("end", "failed"),
    [
        (event("exec_command_end", call_id="1", exit_code=2), True),
        (event("patch_apply_end", call_id="1", success=True), False),
        (event("mcp_tool_call_end", call_id="1", result={"Err": "gone"}), True),
        (completed("FileChange", id="1", status="failed"), True),
    ],
)
def test_an_event_tells_the_outcome_where_the_output_does_not(mem, tmp_path, end, failed):
    read(mem, tmp_path, *calls("1", "tool", "a text", end))
    assert results(mem, "s") == [("a text", failed)]


def test_a_script_that_only_runs_commands_is_stored_as_those(mem, tmp_path):
    code = "for (const cmd of ['ls', 'make']) await tools.exec_command({cmd})"
    read(mem, tmp_path, says("user", "Build"), *script(code, command_end("ls", 0), command_end("make", 2)))
    (step,) = mem.policy().episode("s").steps()
    assert [each["arguments"] for each in step.context["arguments"]] == [{"cmd": "ls"}, {"cmd": "make"}]
    assert results(mem, "s") == [("ls", False), ("make", True)]


def test_any_other_script_failed_if_a_command_in_it_did(mem, tmp_path):
    read(mem, tmp_path, *script("tools.apply_patch(p); tools.exec_command(c)", command_end("make", 2)))
    assert results(mem, "s") == [("all", True)]


@pytest.mark.parametrize(
    ("fields", "parent"),
    [
        ({"source": "cli"}, None),
        ({"source": {"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}}, "p"),
        ({"source": {"subagent": {"other": "guardian"}}, "parent_thread_id": "p"}, "p"),
        ({"source": {"subagent": "review"}}, "unknown"),
        ({"source": "mcp"}, "unknown"),
    ],
)
def test_a_thread_that_an_agent_started_names_its_parent(mem, tmp_path, fields, parent):
    imported(mem, save(tmp_path, "r.jsonl", [meta("s", **fields), says("user", "Look"), *ran("ls")]))
    context = mem.policy().episode("s").steps()[0].context
    assert (context.get("parent_session"), context["user"]) == (parent, local_user())
    assert context["project"].endswith("shop")


def test_a_subagent_keeps_only_the_request_of_the_history_that_it_inherits(mem, tmp_path):
    own = meta("s", parent_thread_id="p", forked_from_id="p", subagent_history_start_ordinal=6)
    lines = [own, meta("p"), says("user", "Hi"), says("user", "Build"), *ran("a", "b")]
    imported(mem, save(tmp_path, "r.jsonl", [each | {"ordinal": at} for at, each in enumerate(lines)]))
    assert (said(mem, "user"), commands(mem)) == ({"s": ["Build"]}, {"s": ["b"]})


PARENT = [meta("parent"), says("user", "Build"), *ran("a"), says("assistant", "Built")]
FORK = [meta("fork", forked_from_id="parent"), *PARENT, meta("parent"), says("user", "Lint"), *ran("b")]
LAST = [meta("last", forked_from_id="fork"), *FORK, says("user", "Ship"), *ran("c")]
FILES = {"parent": [*PARENT, says("user", "Test"), *ran("d")], "fork": FORK, "last": LAST}


@pytest.mark.parametrize("order", list(itertools.permutations(FILES)), ids=str)
def test_forks_that_come_together_each_keep_their_own_turns(mem, tmp_path, order):
    imported(mem, [save(tmp_path, f"{id}.jsonl", FILES[id]) for id in order])
    assert commands(mem) == {"parent": ["a", "d"], "fork": ["b"], "last": ["c"]}
    assert [forked_from(mem, id) for id in FILES] == [None, "parent", "fork"]


@pytest.mark.parametrize("order", list(itertools.permutations(FILES)), ids=str)
def test_forks_that_come_one_by_one_lose_and_repeat_nothing(mem, tmp_path, order):
    imported(mem, *(save(tmp_path, f"{id}.jsonl", FILES[id]) for id in order))
    assert sorted(itertools.chain(*commands(mem).values())) == list("abcd")
    assert list(itertools.chain(*said(mem, "reply").values())) == ["Built"]
    assert (forked_from(mem, "parent"), imported(mem, tmp_path).added) == (None, 0)


def test_a_rollback_or_a_compaction_repeats_nothing(mem, tmp_path):
    history = [each["payload"] for each in PARENT[1:]]
    compacted = {"type": "compacted", "payload": {"message": "No pip", "replacement_history": history}}
    read(mem, tmp_path, *PARENT[1:], event("thread_rolled_back", num_turns=1), compacted, *ran("b"))
    assert (said(mem, "user"), commands(mem)) == ({"s": ["Build"]}, {"s": ["a", "b"]})


def test_a_packed_rollout_is_read_and_one_that_is_cut_off_is_named(mem, tmp_path):
    packed = zstd.compress(save(tmp_path, ".plain", PARENT).read_bytes())
    (tmp_path / "whole.jsonl.zst").write_bytes(packed)
    (cut := tmp_path / "cut.jsonl.zst").write_bytes(packed[:-9])
    assert str(cut) in imported(mem, tmp_path).passed_over
    assert commands(mem) == {"parent": ["a"]}
    with pytest.raises(InvalidInputError, match="Zstandard"):
        imported(mem, cut)
