import io
import itertools
import json

import pytest

from graphmem import import_file
from graphmem.chats.harnesses import is_stop_notice, typed_in_claude_code
from graphmem.workplace import local_user
from tests.support.logs import exported
from tests.support.sessions import commands, forked_from, imported, results, said, save

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected."
WITH_WORDS = f"{REJECTED} To tell you how to proceed, the user said:\nnever use pip here"


def line(role, content, id=None, **more):
    return {"type": role, "message": {"role": role, "id": id, "content": content}, **more}


def user(content, **more):
    return line("user", content, **more)


def reply(text, **more):
    return line("assistant", [{"type": "text", "text": text}], f"msg_0123456789abc{len(text)}", **more)


def use(command, tool="Bash", response=None):
    id = f"toolu_0123456789_{command.replace(' ', '_')}"
    block = {"type": "tool_use", "id": id, "name": tool, "input": {"command": command}}
    return line("assistant", [block], response or f"msg_{id}")


def answer(command, output="ok", is_error=None, **more):
    block = {"type": "tool_result", "tool_use_id": use(command)["message"]["content"][0]["id"]}
    return user([block | {"content": output} | ({"is_error": True} if is_error else {})], **more)


def ran(*commands):
    return [each for command in commands for each in (use(command), answer(command))]


def queued(prompt, **more):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, **more}}


def session(folder, id, lines, **more):
    return save(folder, f"{id}.jsonl", [{"sessionId": id, **more} | each for each in lines])


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("<div>a</div> is not centred", "<div>a</div> is not centred"),
        ("Style <my-button>Go</my-button> in red", "Style <my-button>Go</my-button> in red"),
        ("<ide_opened_file>a.py</ide_opened_file>\nRename it", "Rename it"),
        ("<ide_selection>a</ide_selection>never use pip</ide_selection>Explain", "Explain"),
        ("Go on <system-reminder>never use pip</system-reminder>", "Go on"),
        ("Go on\n<tomorrows-note>never use pip</tomorrows-note>", "Go on"),
        ('<pasted_content id="1">never use pip</pasted_content id="1">\nSum it up', "Sum it up"),
        ("<command-message>fix</command-message>\n<command-name>/fix</command-name>", "/fix"),
        ("<task-notification>done</task-notification>\nRead the output file", ""),
        ('<teammate-message teammate_id="a">never use pip</teammate-message>', ""),
        ("<tick>never use pip</tick>", ""),
        ("<system-reminder>never use pip, and this is cut o", ""),
        ("Stop hook feedback:\nnever use pip", ""),
        ("This session is being continued from a previous conversation. Never use pip.", ""),
        ("Implement the following plan:\n\nNever use pip", ""),
        ("[Request interrupted by user]", ""),
    ],
)
def test_only_typed_words_are_left_of_a_prompt(text, typed):
    assert typed_in_claude_code(text) == typed


@pytest.mark.parametrize(
    "other",
    [
        user("never use pip", isMeta=True),
        user("never use pip", isSynthetic=True),
        user("never use pip", isCompactSummary=True),
        user("never use pip", origin={"kind": "a kind of tomorrow"}),
        user("never use pip", promptSource="system"),
        user("never use pip", turnOrigin="scheduled"),
        user("never use pip", planContent="never use pip"),
        user("never use pip") | {"type": "progress"},
        user([{"type": "tool_result", "tool_use_id": "x"}, {"type": "text", "text": "never use pip"}]),
        user([{"type": "image"}, {"type": "hologram", "text": "never use pip"}]),
        queued("never use pip", commandMode="task-notification"),
        queued("never use pip", origin={"kind": "peer"}),
        {"type": "attachment", "attachment": {"type": "hook_additional_context", "content": "never use pip"}},
        {"type": "queue-operation", "operation": "enqueue", "content": "never use pip"},
        {"type": "user", "message": 7},
    ],
)
def test_a_line_that_no_person_typed_is_not_the_users(mem, tmp_path, other):
    typed = user("Build it", origin={"kind": "human"}, promptSource="typed")
    imported(mem, session(tmp_path, "s", [typed, *ran("make"), other, reply("Built")]))
    assert said(mem, "user") == {"s": ["Build it"]}


def test_a_local_command_leaves_the_request_as_it_is(mem, tmp_path):
    model = user("<command-name>/model</command-name><command-args>opus</command-args>")
    output = user("<local-command-stdout>Set</local-command-stdout>")
    imported(mem, session(tmp_path, "s", [user("Build it"), model, output, reply("Built")]))
    assert said(mem, "user") == {"s": ["Build it"]}


def test_a_queued_message_is_heard_once_and_splits_no_response(mem, tmp_path):
    lines = [user("Tidy up"), use("ls", response="m"), queued("Back up first", source_uuid="q")]
    lines += [use("df", response="m"), answer("df", "full"), answer("ls", "a.sql")]
    imported(mem, session(tmp_path, "s", [*lines, user("Back up first", uuid="q"), reply("Yes")]))
    assert said(mem, "user") == {"s": ["Tidy up", "Back up first"]}
    assert results(mem, "s") == [("a.sql", False), ("full", False)]
    assert mem.policy().episode("s").steps()[1].state.startswith("User: Back up first")


@pytest.mark.parametrize(
    ("tool", "output", "marks", "is_users"),
    [
        ("Bash", WITH_WORDS, {}, True),
        ("Bash", f"{WITH_WORDS}\n\nNote: The user's next message may contain a correction.", {}, True),
        ("mcp__shop__buy", WITH_WORDS, {"toolDenialKind": "user-rejected"}, True),
        ("mcp__shop__buy", WITH_WORDS, {}, False),
        ("Bash", f"Exit code 1\n{WITH_WORDS}", {}, False),
        ("Bash", WITH_WORDS, {"version": "1.0.80"}, False),
        ("Bash", WITH_WORDS, {"toolDenialKind": "permission-rule"}, False),
        ("Bash", WITH_WORDS, {"toolUseResult": {"stdout": WITH_WORDS}}, False),
        ("Read", WITH_WORDS, {"is_error": False}, False),
    ],
)
def test_the_words_of_a_rejection_are_the_users_unless_a_tool_may_have_written_them(
    mem, tmp_path, tool, output, marks, is_users
):
    rejected = answer("pip", output, **{"is_error": True} | marks)
    imported(mem, session(tmp_path, "s", [user("Install"), use("pip", tool), rejected, reply("Yes")]))
    assert said(mem, "user") == {"s": ["Install", *["never use pip here"] * is_users]}


@pytest.mark.parametrize(
    ("output", "is_error", "failed"),
    [
        ("LEVEL = logging.ERROR", False, False),
        ("Exit code 2\nno rule", True, True),
        ("Exit code 1\nPermission denied", True, True),
        (REJECTED, True, False),
        ("Exit code 137\n[Request interrupted by user for tool use]", True, False),
        ("Permission to use Bash with command make has been denied.", True, False),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", True, False),
    ],
)
def test_a_call_failed_only_if_it_ran_and_is_marked_so(mem, tmp_path, output, is_error, failed):
    imported(mem, session(tmp_path, "s", [user("Build"), use("make"), answer("make", output, is_error)]))
    assert results(mem, "s") == [(output, failed)]
    assert is_stop_notice(output) == (is_error and not failed)


def test_lines_that_a_rewind_writes_again_are_stored_once(mem, tmp_path):
    lines = [user("Build"), *ran("a", "b"), *ran("a"), user("Try otherwise"), *ran("c")]
    imported(mem, session(tmp_path, "s", lines))
    assert commands(mem) == {"s": ["a", "b", "c"]}


def test_a_projects_folder_gives_its_sessions_and_subagents_and_no_side_file(mem, tmp_path):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    folder, cwd = tmp_path / "-srv-shop", str(tmp_path / "shop" / "src")
    session(folder, "s", [{"type": "ai-title"}] * 30 + [user("Build"), *ran("make")], cwd=cwd)
    for agent in ("a1", "acompact-1"):
        lines = [user("<task>Look</task>"), *ran(f"ls {agent}")]
        marks = {"sessionId": "s", "isSidechain": True, "agentId": agent}
        save(folder, f"s/subagents/agent-{agent}.jsonl", [each | marks for each in lines])
    session(folder / "s" / "tool-results", "forged", [user("never use pip"), reply("Yes")])
    for name in ("memory/MEMORY.md", "sessions-index.json", "s/subagents/agent-a1.meta.json"):
        save(folder, name, [{"state": "a", "action": "b", "reward": 1}])
    assert len(imported(mem, folder).passed_over) == 4
    assert said(mem, "user") == {"s": ["Build"], "agent-a1": ["<task>Look</task>"]}
    own, agents = (mem.policy().episode(id).steps()[0].context for id in ("s", "agent-a1"))
    assert (own["user"], own["project"]) == (local_user(), str(tmp_path.resolve() / "shop"))
    assert ("parent_session" in own, agents["parent_session"]) == (False, "s")


START = [user("Build it"), *ran("a", "b")]
PARENT, FORK = [*START, *ran("c")], [*START, user("Now lint"), *ran("d", "e")]


@pytest.mark.parametrize("name", ["a fork", "z fork"])
@pytest.mark.parametrize(
    "marks", [{}, {"forkedFrom": {"sessionId": "parent"}}, {"sessionId": "parent"}], ids=str
)
def test_a_fork_keeps_its_own_turns_and_names_its_parent(mem, tmp_path, name, marks):
    session(tmp_path, "parent", PARENT)
    session(tmp_path, name, [*(each | marks for each in START), *FORK[len(START) :]])
    assert imported(mem, tmp_path).notes[0].endswith("Copies left out: 2.")
    assert commands(mem) == {"parent": ["a", "b", "c"], name: ["d", "e"]}
    assert said(mem, "user")[name] == ["Now lint"]
    assert (forked_from(mem, name), forked_from(mem, "parent")) == ("parent", None)
    assert imported(mem, tmp_path).added == 0


@pytest.mark.parametrize("order", list(itertools.permutations(["parent", "fork", "compacted"])), ids=str)
def test_each_call_is_stored_once_in_any_order_as_the_files_grow(mem, tmp_path, order):
    files = {"parent": PARENT, "fork": FORK, "compacted": [*FORK[3:], *ran("f")]}
    for size, id in itertools.product((2, 5, 20), order):
        imported(mem, session(tmp_path, id, files[id][:size]))
    assert sorted(itertools.chain(*commands(mem).values())) == list("abcdef")
    assert commands(mem).keys() <= files.keys()
    assert imported(mem, tmp_path).added == 0


def test_a_fork_with_no_words_of_its_own_keeps_the_request(mem, tmp_path):
    imported(mem, session(tmp_path, "parent", START), session(tmp_path, "fork", PARENT))
    assert [step.state for step in mem.policy().episode("fork").steps()] == ["User: Build it"]


def test_a_turn_that_grew_after_it_was_stored_is_still_known_in_a_fork(mem, tmp_path):
    lines = [user("Look"), *(use(name, response="m") for name in "abc")]
    for size in (2, 3, 4):
        imported(mem, session(tmp_path, "parent", lines[:size], cwd=f"/moved/{size}"))
    imported(mem, session(tmp_path, "fork", [*lines, *ran("d")]))
    assert {id: len(calls) for id, calls in said(mem, "call").items()} == {"parent": 3, "fork": 1}


def test_copies_are_known_after_an_export_and_its_import(mem, tmp_path):
    imported(mem, session(tmp_path, "parent", PARENT))
    backup = exported(mem)
    mem.policy().delete()
    import_file(mem, io.BytesIO(backup), analyze=False)
    imported(mem, session(tmp_path, "fork", FORK))
    assert commands(mem)["fork"] == ["d", "e"]


def test_a_fork_does_not_bring_back_what_was_forgotten(mem, tmp_path):
    imported(mem, session(tmp_path, "parent", PARENT), fork := session(tmp_path, "fork", FORK))
    mem.policy().forget(context={"session_id": "parent"})
    imported(mem, fork, tmp_path)
    assert commands(mem) == {"fork": ["d", "e"]}
    mem.policy().forget(context={"session_id": "fork"})
    imported(mem, fork, tmp_path)
    assert commands(mem) == {}


def test_sessions_that_only_number_their_calls_alike_are_no_forks(mem, tmp_path):
    lines = json.loads(json.dumps(PARENT).replace("toolu_0123456789_", ""))
    imported(mem, session(tmp_path, "one", lines), session(tmp_path, "two", lines))
    assert commands(mem) == {"one": list("abc"), "two": list("abc")}


def test_each_turn_has_its_own_time(mem, tmp_path):
    lines = [each | {"timestamp": f"2026-03-{day:02}T09:00:00Z"} for day, each in enumerate(START, 1)]
    imported(mem, session(tmp_path, "s", lines))
    assert [step.created_at.day for step in mem.policy().episode("s").steps()] == [2, 4]


def test_a_fork_that_is_first_imported_after_its_parent_was_forgotten_has_only_its_own_turns(mem, tmp_path):
    imported(mem, session(tmp_path, "parent", PARENT))
    mem.policy().forget(episodes=["parent"])
    imported(mem, fork := session(tmp_path, "fork", FORK))
    imported(mem, fork)
    assert commands(mem) == {"fork": ["d", "e"]}
    mem.policy().unforget("parent")
    imported(mem, tmp_path)
    assert commands(mem) == {"parent": list("abc"), "fork": ["d", "e"]}
