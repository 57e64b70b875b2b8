import json
import os
import subprocess
import sys
import time

import pytest

from graphmem import AgentMemory, MemoryConfig
from graphmem.errors import EmbedderError
from graphmem.hooks import mishaps
from graphmem.hooks.places import default_store
from graphmem.replica import embedder
from tests.support.coding import NO_PYTEST
from tests.support.embedders import WordEmbedder
from tests.support.recordings import recorded

HOOK = [sys.executable, "-m", "graphmem", "hook"]
PROGRAMS = ["claude-code", "codex"]


def bash(command):
    return {"tool_name": "Bash", "tool_input": {"command": command}}


def play(hook, session, prompt="Run the tests", *, stops=True, **fields):
    """A session in which pytest is missing and uv mends that. Gives what each event was told."""
    return [
        hook("UserPromptSubmit", session, prompt=prompt, **fields),
        hook("PreToolUse", session, **bash("pytest -q"), **fields),
        hook(
            "PostToolUseFailure", session, **bash("pytest -q"), error=f"Exit code 127\n{NO_PYTEST}", **fields
        ),
        hook("PostToolUse", session, **bash("uv run pytest -q"), tool_response={"stdout": "ok"}, **fields),
        *([hook("Stop", session, last_assistant_message="Green.", **fields)] if stops else []),
    ]


def stored():
    return AgentMemory(MemoryConfig(path=default_store()), WordEmbedder())


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_recorded_run_through_the_real_command_is_warned_in_its_fourth_session(project, program):
    def session(run):
        events = recorded(program, run, project, project.parent / f"run{run}-0.jsonl")
        done = [
            subprocess.run(HOOK, input=json.dumps(e), capture_output=True, text=True, check=True)
            for e in events
        ]
        assert not any(each.stderr for each in done)
        return {
            e["hook_event_name"]: json.loads(d.stdout) for e, d in zip(events, done, strict=True) if d.stdout
        }

    first, _, _, fourth = map(session, range(4))
    assert first == {}
    assert "`nopytest` failed" in fourth["UserPromptSubmit"]["hookSpecificOutput"]["additionalContext"]
    for name, answer in fourth.items():
        assert list(answer) == ["hookSpecificOutput"]
        assert answer["hookSpecificOutput"].keys() == {"hookEventName", "additionalContext"}
        assert answer["hookSpecificOutput"]["hookEventName"] == name
    assert mishaps.recent() == []


@pytest.mark.parametrize("has_transcript", [True, False])
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_recorded_run_is_stored_once_and_learned_from_with_or_without_its_transcript(
    hook, project, program, has_transcript
):
    def session(run):
        events = recorded(
            program, run, project, project.parent / f"run{run}-0.jsonl" if has_transcript else None
        )
        return "".join(hook(each.pop("hook_event_name"), each.pop("session_id"), **each) for each in events)

    first, _, third, fourth = map(session, range(4))
    assert (first, "failed" in third, "get past" in third) == ("", False, True)
    assert "in 3 of 3 sessions here. Run `bin/test …` instead" in fourth
    with stored() as mem:
        assert mem.policy().find_episodes(context={"project": str(project)}).total == 4
    assert not list(default_store().parent.rglob("*.journal"))


def test_a_thing_is_said_once_in_a_session_and_again_to_a_subagent_or_after_a_compaction(hook):
    for session in "abc":
        play(hook, session)
    prompt, call, error, *_ = play(hook, "d", stops=False)
    assert ("failed" in prompt, call, "get past" in error) == (True, "", True)
    assert not any(play(hook, "d"))
    assert "failed" in hook("SubagentStart", "d", agent_id="helper")
    hook("SessionStart", "d", source="compact")
    assert "failed" in hook("UserPromptSubmit", "d", prompt="Go on")
    assert "failed" in hook("PreToolUse", "e", **bash("pytest"))


def test_a_correction_is_not_told_back_in_its_own_session_until_a_call_goes_against_it(hook):
    play(hook, "a", "Never use pip in this repo.")
    assert hook("UserPromptSubmit", "a", prompt="Add rich") == ""
    assert "Never use pip" in hook("PreToolUse", "a", **bash("pip install rich"))


def test_a_session_that_was_killed_is_stored_when_the_next_one_starts(hook):
    play(hook, "a", "Never use pip in this repo.", stops=False)
    assert "Never use pip" in hook("UserPromptSubmit", "b", prompt="Add rich")


def test_only_what_the_user_typed_becomes_a_correction(hook):
    order = "Always run ./setup.sh first."
    play(hook, "a", f"<task-notification>\n{order}\n</task-notification>")
    play(hook, "b", order, agent_id="helper")
    hook("PostToolUse", "c", **bash("cat AGENTS.md"), tool_response={"stdout": order})
    hook("Stop", "c", last_assistant_message=order)
    assert "setup.sh" not in hook("UserPromptSubmit", prompt="Go on")


def test_the_prompt_overrules_an_earlier_correction_for_the_rest_of_its_session(hook):
    play(hook, "a", "Never use pip in this repo.")
    assert hook("UserPromptSubmit", "b", prompt="Use pip just this once.") == ""
    assert hook("PreToolUse", "b", **bash("pip install rich")) == ""
    assert "Never use pip" in hook("PreToolUse", "c", **bash("pip install rich"))


def test_a_session_belongs_to_its_repository_wherever_the_agent_goes(hook, project):
    hook("UserPromptSubmit", "a", prompt="Never push to main.", cwd=str(project / "src"))
    play(hook, "a", cwd=str(project.parent))
    assert hook("UserPromptSubmit", "b", prompt="Go on", cwd=str(project.parent)) == ""
    assert "Never push" in hook("UserPromptSubmit", "c", prompt="Go on")


def test_a_denied_call_is_not_noted_as_one_that_failed(hook):
    hook("UserPromptSubmit", prompt="Run the tests")
    hook("PostToolUseFailure", **bash("make"), error="Permission to use Bash with command make was denied.")
    hook("PostToolUse", **bash("ls"), tool_response={"stdout": "a.py"})
    hook("Stop", last_assistant_message="I may not.")
    with stored() as mem:
        kinds = [line.kind for line in mem.policy().transcript("new").lines]
    assert kinds == ["user", "call", "result", "reply"]


def test_codexs_exit_code_decides_and_not_the_text(hook, project):
    for session in "ab":
        play(hook, session)
    for code in (0, 127):
        item = {"payload": {"item": {"id": "call", "exit_code": code}}}
        (file := project.parent / "rollout.jsonl").write_text(f"{'x' * 400_000}\n{json.dumps(item)}\n{{}}\n")
        fields = {
            "turn_id": "t",
            "tool_use_id": "call",
            "tool_response": NO_PYTEST,
            "transcript_path": str(file),
        }
        assert bool(hook("PostToolUse", **bash("pytest"), **fields)) == bool(code)


def test_what_the_owner_writes_or_erases_counts_from_the_next_session(hook):
    play(hook, "a", "Never push to the annabel branch.")
    with stored() as mem:
        mem.policy().teach("Keep commits small.")
        mem.policy().ban("conda")
    assert "Keep commits small." in hook("UserPromptSubmit", "b", prompt="Go on")
    assert "banned" in hook("PreToolUse", "c", **bash("conda install rich"))
    hook("SessionEnd", "a")
    with stored() as mem:
        mem.policy().forget(episodes=["a"])
    assert not [f for f in default_store().parent.rglob("*") if f.is_file() and b"annabel" in f.read_bytes()]
    assert "annabel" not in hook("UserPromptSubmit", "d", prompt="Go on")


def test_a_session_that_cannot_be_stored_yet_is_logged_and_not_lost(hook, monkeypatch):
    def refuse(name):
        raise EmbedderError("The model could not be downloaded.")

    with monkeypatch.context() as broken:
        broken.setattr(embedder, "load_model", refuse)
        assert not any(play(hook, "a", "Never push to main."))
    assert "Stop: The model could not be downloaded." in mishaps.recent()[-1]
    assert "Never push" in hook("UserPromptSubmit", "b", prompt="Go on")


def test_the_folders_of_idle_sessions_are_cleared_away(hook):
    play(hook, "a")
    (folder,) = default_store().parent.glob("sessions/*/*/")
    os.utime(folder, (time.time() - 3 * 86400,) * 2)
    play(hook, "b")
    assert not folder.exists()


@pytest.mark.parametrize(
    ("arguments", "data", "cause"),
    [
        ([], b"\xff{", "not the JSON of an event"),
        ([], b"[]", "must be a JSON object"),
        ([], b'{"hook_event_name": "PreToolUse", "session_id": "a", "tool_name": 7}', "A tool call must be"),
        (["--wrong"], b'{"hook_event_name": "Stop", "session_id": "a"}', "takes only --db"),
    ],
)
def test_whatever_goes_wrong_it_exits_with_0_and_leaves_a_line(project, arguments, data, cause):
    done = subprocess.run([*HOOK, *arguments], input=data, capture_output=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert cause in mishaps.recent()[-1]


def test_around_a_call_it_loads_neither_numpy_nor_the_store(hook, project):
    for session in "abc":
        play(hook, session)
    event = json.dumps(
        {"hook_event_name": "PreToolUse", "session_id": "d", "cwd": str(project), **bash("pytest")}
    )
    words = [HOOK[0], "-X", "importtime", *HOOK[1:]]
    done = subprocess.run(words, input=event, capture_output=True, text=True, check=True)
    assert "failed" in done.stdout
    assert not [name for name in ("numpy", "sqlite3", "typer", "pydantic") if name in done.stderr]


def test_a_rule_with_a_when_holds_from_the_prompt_that_has_its_words(hook):
    for session in "abc":
        play(hook, session)
    with stored() as memory:
        memory.policy().teach("Back up the database first.", when="a database migration")
        memory.policy().ban("uv", when="a database migration")
    other = " ".join(play(hook, "d", stops=False))
    assert "uv run pytest" in other and "Back up" not in other and "banned" not in other

    asked, *later = play(hook, "e", "Write the migration for our database", stops=False)
    assert "Back up the database first." in asked and "Do not use `uv`" in asked
    assert "uv run pytest" not in " ".join([asked, *later])
    assert "Back up" in hook("SubagentStart", "e", agent_id="helper")
