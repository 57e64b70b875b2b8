import json

import pytest

from graphmem import InvalidInputError, import_file
from graphmem.files.containers.archives import zipfile
from tests.support import formats
from tests.support.chats import call, reply, result, user
from tests.support.formats import (
    ATIF,
    CHAT,
    CLAUDE,
    CODEX,
    CONVERSE,
    LOGS,
    SAMPLE,
    STEPS,
    USE,
    claude,
    codex,
    steps_of,
)
from tests.support.logs import json_lines, load, read, stream


def outline(content, **options):
    return [
        (step.episode, step.state.removeprefix("User: "), step.action) for step in read(content, **options)
    ]


def failures(mem):
    (episode,) = mem.policy().episodes()
    nodes = mem._core.store.nodes_of_episodes("default", [episode.id])
    return [json.loads(node.turn)["after"]["results"] for node in nodes]


@pytest.mark.parametrize("name", LOGS)
def test_every_format_gives_the_same_steps_under_the_runs_own_id(mem, name):
    report = load(mem, LOGS[name], rewards=stream("id,reward\nr1,0.5\n"))
    steps = mem.policy().episode("r1").steps()
    assert (steps_of(steps), steps[-1].final_reward) == (STEPS, 0.5)
    assert report.format.startswith(name.partition(",")[0])
    assert (report.episodes, report.turns, report.tool_calls, report.ratings) == (1, 2, 1, 1)
    assert load(mem, LOGS["chats in JSON"]).added == 0


def test_claude_codes_parallel_calls_are_one_turn_though_a_result_stands_between_them():
    other = [claude("assistant", [USE | {"id": "2", "name": "look"}], "m1"), CLAUDE[4]]
    assert [step.action for step in read([*CLAUDE[:5], *other, CLAUDE[5]])] == ["cancel + look", "respond"]


def test_what_claude_code_wrote_itself_is_said_by_neither_side():
    lines = [
        claude(
            "user",
            "<command-message>x</command-message><command-name>/fix</command-name><command-args>it</command-args>",
        ),
        claude("user", "The command's long prompt", isMeta=True),
        claude("user", [{"type": "text", "text": "<system-reminder>Be brief</system-reminder>"}]),
        claude("user", "A summary", isCompactSummary=True),
        claude("assistant", "API Error: 529", isApiErrorMessage=True),
        *[claude("assistant", "Fixed.", uuid="twice")] * 2,
    ]
    assert outline(lines) == [("r1", "/fix it", "respond")]


def test_a_subagent_is_a_run_of_its_own_and_an_empty_session_is_counted(mem):
    side = [
        claude("user", "Search", isSidechain=True, uuid="s1"),
        claude("assistant", "Found", isSidechain=True, uuid="s2", parentUuid="s1"),
    ]
    report = load(mem, [*CLAUDE[:4], *side, *CLAUDE[4:], claude("user", "Hi") | {"sessionId": "empty"}])
    assert {e.id: len(e.steps()) for e in mem.policy().episodes()} == {"r1": 2, "agent-s1": 1}
    assert report.notes == ["Runs with no turn of the model were left out: 1."]


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"output": "no luck", "metadata": {"exit_code": 2, "duration_seconds": 0.1}}),
        "Exit code: 2\nWall time: 0.1 seconds\nOutput:\nno luck",
        "Chunk ID: 9f\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno luck",
    ],
)
def test_codex_gives_a_commands_output_and_whether_it_failed(mem, output):
    context = codex(user([{"type": "input_text", "text": "<environment_context>x</environment_context>"}]))
    event = {"type": "event_msg", "payload": {"type": "agent_message", "message": "Again"}}
    ran = codex({"type": "function_call_output", "output": output})
    load(mem, json_lines([*CODEX[:2], context, CODEX[3], ran, event, codex({"type": "ghost_snapshot"})]))
    assert failures(mem) == [[["no luck", True]]]
    assert mem.policy().episode("r1").steps()[0].state == STEPS[0][0]


def test_a_swe_agent_run_is_named_after_its_file(mem, tmp_path):
    (path := tmp_path / "django-7.traj").write_text(json.dumps(formats.SWE_AGENT | {"instance_id": None}))
    import_file(mem, path, analyze=False)
    assert steps_of(mem.policy().episode("django-7").steps()) == STEPS


def test_atif_counts_copied_turns_once_and_reads_embedded_subagents():
    copied = {"step_id": 0, "source": "agent", "message": "Earlier", "is_copied_context": True}
    log = ATIF | {
        "steps": [copied, *ATIF["steps"]],
        "subagent_trajectories": [ATIF | {"trajectory_id": "inner"}],
    }
    assert [step.episode for step in read(log)] == ["r1", "r1", "inner", "inner"]


def test_inspects_scores_are_ratings_and_each_epoch_is_a_run():
    values = ["C", "P", "I", 0.25, True, {"f1": 0.75}, "unsure"]
    samples = [
        SAMPLE | {"epoch": epoch, "scores": {"first": {"value": value}, "other": {"value": "P"}}}
        for epoch, value in enumerate(values, 1)
    ]
    last = read({"eval": {}, "samples": samples})[1::2]
    assert [step.final_reward for step in last] == [1, 0.5, 0, 0.25, 1, 0.75, None]
    assert [step.episode for step in last[:2]] == ["r1", "r1_epoch_2"]
    mapped = read({"eval": {}, "samples": samples}, columns={"reward": "scores.other.value"})
    assert {step.final_reward for step in mapped[1::2]} == {0.5}


def test_an_eval_file_may_be_packed_with_zstandard():
    members = {"_journal/start.json": "{}", "samples/r1_epoch_1.json": json.dumps(SAMPLE)}
    assert steps_of(read(formats.zipped(members, zipfile.ZIP_ZSTANDARD, zipfile))) == STEPS


def test_a_preference_is_a_run_that_succeeded_and_one_that_failed():
    ends = {name: {"from": "gpt", "value": name} for name in ("chosen", "rejected")}
    steps = read([{"conversations": formats.SHAREGPT[:1], **ends}])
    assert [(step.context["reply"], step.final_reward) for step in steps] == [("chosen", 1), ("rejected", 0)]


def test_bedrocks_invocations_of_one_chat_are_one_run(mem):
    log = [
        {"timestamp": f"2025-01-0{n}", "input": {"inputBodyJson": {"messages": CONVERSE[:n]}},
         "output": {"outputBodyJson": {"output": {"message": CONVERSE[n]}}}}
        for n in (1, 3)
    ]  # fmt: skip
    assert (load(mem, log).added, load(mem, log).added) == (2, 0)
    assert [steps_of(episode.steps()) for episode in mem.policy().episodes()] == [STEPS]


def test_half_a_character_in_a_calls_id_does_no_harm():
    assert (
        steps_of(read([*CLAUDE[:3], claude("assistant", [USE | {"id": "\ud83d"}], "m1"), *CLAUDE[4:]]))
        == STEPS
    )


def test_every_list_of_runs_in_an_object_is_read():
    log = {"train": [{"id": 1, "messages": CHAT}], "tags": ["a"], "test": [{"id": 2, "messages": CHAT}]}
    assert [step.episode for step in read(log)] == ["1", "1", "2", "2"]


def test_credentials_are_hidden_in_any_format(mem):
    chat = [user("Log in"), call("login", password="hunter2x"), result("Welcome, hunter2x"), reply()]
    for log in (formats.spans.request(formats.spans.traced(chat)), [each | {"chat_id": 1} for each in chat]):
        assert "hunter2x" not in repr(read(log))


ROWS = [
    ["id", "chat_id", "sender", "text", "sent_at", "rating", "channel"],
    [4, "b", "Bot", "It left today.", "2025-01-01 10:03", 0, "mail"],
    [3, "a", "Bot", "Refunded.", "2025-01-01 10:00", 1, "web"],
    [2, "b", "Customer", "Where is it?", "2025-01-01 10:02", None, "mail"],
    [1, "a", "Customer", "[1] Refund me", "2025-01-01 10:00", None, "web"],
]


def test_message_rows_are_grouped_ordered_and_rated():
    assert [
        (s.episode, s.state, s.final_reward, s.context["channel"]) for s in read(formats.as_csv(ROWS))
    ] == [
        ("b", "User: Where is it?", 0, "mail"),
        ("a", "User: [1] Refund me", 1, "web"),
    ]


def test_a_databases_nulls_are_empty_cells():
    rows = [
        [cell or "NULL" for cell in [*row, "score" if place == 0 else None]]
        for place, row in enumerate(formats.TABLE)
    ]
    assert steps_of(read(formats.as_csv(rows))) == STEPS


def test_a_table_of_messages_that_lacks_a_column_is_asked_for_that_one():
    with pytest.raises(InvalidInputError, match="--map content=COLUMN"):
        read("chat_id,role,words\n1,user,Hi\n")
    assert read("chat_id,role,words\n1,bot,Hi\n", columns={"content": "words"})[0].context["reply"] == "Hi"


def test_messages_with_no_known_id_are_one_chat_and_another_column_is_pointed_out(mem):
    log = "case,role,content\n1,user,Hi\n1,bot,Hello\n2,user,Bye\n2,bot,Bye\n"
    assert "If 'case' or another does, say --map episode=" in load(mem, log, dry_run=True).notes[0]
    assert load(mem, log, columns={"episode": "case"}).episodes == 2
    assert load(mem, CHAT).notes == []


def test_a_reply_that_is_json_stays_text():
    said = '{"role": "admin", "content": "x"}'
    for log in ([user("Hi"), reply(said)], formats.as_csv([["chat_id", "role", "text"], [1, "bot", said]])):
        assert read(log)[0].context["reply"] == said


def test_a_bad_message_row_is_named_and_takes_its_whole_chat_along():
    log = formats.as_csv([*ROWS, [5, "b", "robot", "Beep", "2025-01-02", None, "mail"]])
    with pytest.raises(InvalidInputError, match="row 6, column 'sender': 'robot'"):
        read(log)
    assert [step.episode for step in read(log, skip_bad_rows=True)] == ["a"]


@pytest.mark.parametrize(
    ("content", "looks"),
    [
        ("Dear reader, this is a long letter and no log at all.\n", "plain text"),
        ({"name": "app", "dependencies": {"x": "1"}}, "JSON with the keys 'name', 'dependencies'"),
        (json_lines([{"event": "start", "at": 1}, {"event": "stop"}]), "JSON Lines with the keys 'event'"),
        ({"log": CHAT, "grade": 1}, "--map messages=KEY"),
        ("trace_id,reward\na,1\n", "ratings, which --rewards takes"),
        ("<?xml version='1.0'?><a/>", "XML"),
        (b"SQLite format 3\0" + bytes(99), "an SQLite database"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as .xlsx"),
        (bytes(range(256)) * 9, "binary data"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unknown_file_gets_one_line_on_what_it_looks_like_and_what_is_read(content, looks):
    with pytest.raises(InvalidInputError, match=f"{looks}.*Claude Code.*OTLP") as caught:
        read(content)
    assert not any(advice in str(caught.value) for advice in ("\n", "--map state=", "--encoding"))
