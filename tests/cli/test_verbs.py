import json
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import typer

from graphmem import Advice, Plan
from graphmem.cli import app
from tests.support.formats import LOGS

ROOT = Path(__file__).parents[2]
LOG = str(ROOT / "examples" / "support_log.csv")
PARCEL = "Customer says the parcel has not arrived"


def test_import_shows_a_run_and_its_own_hint_rates_it(cli):
    Path("logs").mkdir()
    Path("logs/session.jsonl").write_bytes(LOGS["Claude Code"].replace(b"Cancel my", rb"\u001b[2J"))
    Path("logs/notes.txt").write_text("Hello")
    Path("FILE").write_text("id,reward\nr1,1\nr2,0\n")
    out = cli("import", "logs", "--policy", "my agent", "--no-analyze").out
    assert "Read Claude Code in JSON Lines: 1 run, 2 turns, 1 tool call, 0 ratings" in out
    assert "1. User: \\x1b[2J café order -> cancel" in out
    assert "Passed over logs/notes.txt: It looks like plain text." in out
    hint = re.search("1 run stored as unrated.*`graphmem (.*)`", out)[1]
    assert cli(*shlex.split(hint), "--no-analyze").out.splitlines() == [
        "Matched 1 rating to stored episodes.",
        "Changed 1 stored episode.",
        "1 id of --rewards matched nothing: 'r2'.",
    ]


def test_import_says_what_it_read_and_what_was_there(cli):
    first = cli("import", LOG)
    assert "39 steps, 18 episodes, 12 states" in first.out
    assert "Analysis of 'default'" in first.out
    again = cli("import", "-", "--json", stdin=Path(LOG).read_bytes()).json
    assert (again["added"], again["already_present"]) == (0, 39)


def test_a_progress_bar_shows_on_a_terminal_only(cli, monkeypatch):
    assert cli("import", LOG).err == ""
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    result = cli("import", LOG, "--policy", "watched", "--json")
    assert ("Storing" in result.err, result.json["added"]) == (True, 39)


def test_skipped_rows_are_reported_on_standard_error(cli):
    result = cli(
        "import", "-", "--skip-bad-rows", "--map", "state=at", stdin=b"at,action,reward\ns,a,1\ns,a,x\n"
    )
    assert (result.code, result.err.count("Skipped row 3, column 'reward': 'x'")) == (0, 1)


def test_best_shows_what_was_really_earned_beside_each_value(cli):
    cli("import", LOG)
    first, second = cli("best", PARCEL, "--json").json
    assert first.keys() == {field.name for field in fields(Advice)} | {"earned", "episodes"}
    assert (first["action"], first["episodes"], second["action"]) == (
        "check the tracking",
        5,
        "refund at once",
    )
    assert second["earned"] == pytest.approx(2 + 0.95 * (3 * -8 - 2) / 4)
    assert re.search(r"refund at once +0\.100 +\S+ +\S+ +-4\.175 +4 ", cli("best", PARCEL).out)
    for narrowing in (["--horizon", "1"], ["--valid-action", "refund at once"]):
        assert cli("best", PARCEL, "--json", *narrowing).json[0]["action"] == "refund at once"


def test_no_advice_is_said_and_is_no_failure(cli):
    cli("import", LOG)
    assert (cli("best", "zebra", "--json").json, cli("plan", "zebra", "--json").json) == ([], None)
    assert cli("best", "zebra")[:2] == (0, "")
    assert "No advice" in cli("plan", "zebra").err


def test_plan_has_pythons_field_names(cli):
    cli("import", LOG)
    plan = cli("plan", PARCEL, "--json", "--max-steps", "2").json
    assert plan.keys() == {field.name for field in fields(Plan)}
    assert [move["action"] for move in plan["steps"]] == ["check the tracking", "tell them which neighbour"]


def test_plan_finds_a_route_round_what_is_closed_and_says_why_there_is_none(cli):
    rows = ["home,ferry,-1,isle,dry", "home,bridge,-4,isle,wet", "isle,rest,0,,dry"]
    cli("import", "-", stdin="\n".join(["state,action,reward,next_state,season", *rows]).encode())
    route = "plan", "home", "--goal", "isle"
    assert "ferry" in cli(*route).out and "It reaches the goal." in cli(*route).out
    for limit in (["--avoid", "ferry"], ["--where", "season=wet"], ["--where", '{"season": "wet"}']):
        assert [move["action"] for move in cli(*route, *limit, "--json").json["steps"]] == ["bridge"]
    assert "state that is to be avoided" in cli(*route, "--avoid-state", "isle").err
    assert "--where must be NAME=VALUE" in cli(*route, "--where", "wet").err
    assert [move["probability"] for move in cli("predecessors", "isle", "--json").json] == [0.5, 0.5]
    assert "Raise --limit" in cli("predecessors", "isle", "--limit", "1").err


def test_best_recalls_lessons_from_a_policy_of_lessons(cli):
    cli("import", "-", "--as", "experience", stdin=b"intent,experience\nfree space,delete logs\n")
    assert "delete logs" in cli("best", "free space", "--policy", "experience").out
    assert "1 lesson" in cli("stats", "--policy", "experience").out


def test_stats_and_doctor_say_when_the_analysis_is_missing_or_old(cli):
    def said():
        (finding,) = [f for f in cli("doctor", "--json").json if f["check"] == "analysis"]
        status = cli("stats", "--json").json["analysis"]
        assert status in finding["detail"]
        assert status in cli("stats").out
        return status, finding["status"]

    cli("import", LOG, "--no-analyze")
    stats = cli("stats", "--json").json
    assert (stats["total"], stats["episodes"], stats["avg_reward"]) == (39, 18, pytest.approx(-14 / 39))
    assert said() == ("missing", "warning")
    assert cli("analyze", "--group-by", "channel", "--json").json["group_by"] == "channel"
    assert said() == ("current", "ok")
    cli("import", "-", "--no-analyze", stdin=b"state,action,reward\n" + b"s,a,1\n" * 10)
    assert said() == ("outdated", "warning")


def test_control_characters_never_reach_the_terminal(cli):
    text = "[bold]red \x1b[31m\x07\x9b\x7f\u202e\r end"
    row = json.dumps([{"state": text, "action": text, "reward": 1, text: 1}]).encode()
    results = [cli("import", "-", "--policy", text, *dry, stdin=row) for dry in (["--dry-run"], [])]
    for verb in (["best", text], ["plan", text], ["stats"], ["analyze"]):
        results += [cli(*verb, "--policy", text, *json_flag) for json_flag in ([], ["--json"])]
    results += [cli("export", "-"), cli("doctor")]
    assert {result.code for result in results} == {0}
    for result in [*results, cli("stats")]:
        assert (result.out + result.err).replace("\n", "").isprintable()
    assert r"[bold]red \x1b[31m" in results[2].out


@pytest.mark.parametrize("verb", ["best x", "plan x", "stats", "analyze", "publish", "export a.jsonl"])
def test_a_mistyped_policy_is_named_and_creates_nothing(cli, verb):
    cli("import", "-", "--no-analyze", stdin=b"state,action,reward\ns,a,1\n")
    code, out, err = cli(*verb.split(), "--policy", "defualt")
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert re.search("'defualt'.*'default'", err)
    assert cli("stats", "--json").json["policies"] == ["default"]


@pytest.mark.parametrize(
    "verb", ["best x", "plan x", "stats", "analyze", "export a.csv", "reembed", "doctor"]
)
def test_a_mistyped_store_is_named_and_creates_nothing(run, tmp_path, verb):
    result = run(*verb.split(), "--db", "typo.db")
    assert (result.code, list(tmp_path.iterdir())) == (1, [])
    assert re.search("no store at .*typo.db", result.out + result.err)


def test_a_dry_run_or_a_bad_file_creates_no_store(run, tmp_path):
    assert re.search("observation +state", run("import", LOG, "--dry-run").out)
    assert run("import", "-", stdin=b"state,action,reward\ns,a,x\n").code == 1
    assert list(tmp_path.iterdir()) == []


def test_a_flag_beats_the_variables_and_two_stores_are_refused(cli):
    cli("import", LOG, "--db", "flag.db")
    assert (cli("stats", "--db", "flag.db").code, cli("stats").code) == (0, 1)
    assert "not both" in cli("stats", "--db", "flag.db", "--arango-database", "x").err


def test_an_export_can_be_piped_into_another_store(cli, monkeypatch):
    cli("import", LOG)
    cli("import", LOG, "--policy", "second")
    with monkeypatch.context() as patch:
        patch.setenv("GRAPHMEM_POLICY", "second")
        backup = cli("export", "-").out
    assert cli("import", "-", "--db", "copy.db", "--json", stdin=backup.encode()).json["added"] == 78
    assert cli("export", "-", "--db", "copy.db").out == backup


def test_doctor_finds_the_wrong_model_and_reembed_cures_it(cli):
    cli("import", LOG)
    other = ("--embedding-model", "other")
    ill = cli("doctor", *other)
    assert (ill.code, "graphmem reembed" in ill.out) == (1, True)
    assert "failure model" in cli("doctor", "--embedding-model", "absent").out
    assert cli("reembed", *other).code == 0
    assert (cli("doctor", *other).code, cli("doctor").code) == (0, 1)


def test_doctor_names_a_bad_variable(run, monkeypatch):
    monkeypatch.setenv("GRAPHMEM_TIMEOUT", "soon")
    assert run("doctor").out.startswith("failure configuration: GRAPHMEM_TIMEOUT")


def test_publish_writes_the_graph_or_says_that_this_store_has_no_ui(cli, config):
    cli("import", LOG)
    result = cli("publish", "--json")
    assert result.json["states"] == 12 if config.arango else "graphml" in result.err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "graphmem", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "reembed" in result.stdout
    assert not re.findall(r"\| +(numpy|scipy|strawberry|mcp|arango|chardet)$", result.stderr, re.MULTILINE)


def test_help_shows_no_value_after_a_flag():
    commands = typer.main.get_command(app).commands.values()
    flags = [p for command in commands for p in command.params if getattr(p, "is_flag", False)]
    assert {flag.metavar for flag in flags} == {""}


def test_the_docs_name_every_verb_and_flag():
    page = (ROOT / "docs" / "reference" / "generated" / "cli.md").read_text()
    for verb, command in typer.main.get_command(app).commands.items():
        flags = [flag for p in command.params for flag in p.opts + p.secondary_opts if flag.startswith("--")]
        assert [name for name in [f"graphmem {verb}", *flags] if name not in page] == []


def test_the_tutorial_shows_what_its_commands_print(run, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    page = (ROOT / "docs" / "tutorial.md").read_text()
    sessions = re.findall(r"^\$ graphmem (.*)\n((?:(?![$`]).*\n)*)", page, re.MULTILINE)
    assert len(sessions) > 5
    for command, shown in sessions:
        result = run(*shlex.split(command))
        assert result.code == 0
        for line in shown.splitlines():
            assert " ".join(line.removesuffix("...").split()) in " ".join(result.out.split())
