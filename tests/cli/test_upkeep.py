import json
from pathlib import Path

import pytest

from graphmem import Step
from tests.support.chats import CAREFUL
from tests.support.files import destroy, opened, page_with, root_of, write


def test_forget_says_first_how_many_and_erases_only_on_a_yes(cli, mem):
    for policy in ("default", "other"):
        mem.policy(policy).record_steps(Step("s", "a", episode=e, context={"by": e}) for e in "aab")
    for arguments, answer, code in [((), b"", 1), ((), b"n\n", 1), (("--dry-run", "--yes"), b"", 0)]:
        result = cli("forget", "--episode", "a", *arguments, stdin=answer)
        assert (result.code, result.out) == (code, "Matching in 'default': 1 episode and 2 nodes in all.\n")
    assert cli("forget", "--before", "90d").out == "Matching in 'default': 0 episodes and 0 nodes in all.\n"
    assert "--before" in cli("forget", "--yes").err and mem.policy().count_episodes() == 2
    assert cli("forget", "--episode", "a", stdin=b"Y\n").out.endswith(
        "Erased 1 episode and 2 nodes in all.\n"
    )
    everywhere = cli("forget", "--context", '{"by": "b"}', "--all-policies", "--yes", "--json")
    assert everywhere.json == {"episodes": 2, "nodes": 2, "lessons": 0, "rules": 0}
    assert [mem.policy(name).count_episodes() for name in ("default", "other")] == [0, 1]


@pytest.fixture
def path(run):
    with opened(path := Path("graphmem.db")) as mem:
        write(mem, "old", 200)
    return path


def test_a_backup_brings_a_damaged_store_back_and_salvage_gives_what_is_left(run, path):
    assert "verified 'b.db': 200 nodes of 1 policy" in run("backup", "b.db").out
    destroy(path, page_with(path, b"old 100"))
    assert "--salvage" in run("export", "x.jsonl").err and not Path("x.jsonl").exists()
    salvaged = run("export", "x.jsonl", "--salvage")
    assert salvaged.code == 0 and "'default' that could not be read" in salvaged.err
    assert "JSON Lines" in run("export", "x.csv", "--salvage").err
    assert "graphmem.db.replaced-" in run("restore", "b.db").out
    assert run("export", "x.jsonl", "--json").json["nodes"] == 200


def test_doctor_repairs_unless_it_is_told_not_to(run, path):
    destroy(path, root_of(path, "nodes_by_state"))
    assert "failure file" in run("doctor", "--no-repair").out
    assert "It is rebuilt, with all 200 nodes" in run("doctor").out


def test_a_forgotten_chat_is_neither_recorded_nor_imported_until_it_is_unforgotten(cli):
    log = json.dumps({"id": "e", "messages": CAREFUL, "reward": 1}).encode()
    assert cli("import", "-", "--no-analyze", "--json", stdin=log).json["added"] == 3
    assert cli("forget", "--episode", "e", "--yes").code == 0
    assert "forgotten" in cli("record", "--episode", "e", stdin=log).err
    again = cli("import", "-", "--no-analyze", "--json", stdin=log).json
    assert (again["added"], again["forgotten"]) == (0, 1)
    assert cli("unforget", "e", "other").out == "'e' may be stored again.\n'other' was not forgotten.\n"
    assert cli("unforget", "e", "--json").json == {"e": False}
    assert cli("record", "--episode", "e", stdin=log).out == "e\n"
