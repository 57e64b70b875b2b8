"""Salvage and repair, page by page. `benchmarks.service.damage` does the same at random."""

import io
import json
import re

import pytest

from graphmem import MemoryConfig, Step, StoreError, diagnose, salvage_store
from tests.support.embedders import WordEmbedder
from tests.support.files import destroy, nodes_in, opened, page_with, root_of, run_sql
from tests.support.logs import exported, load

DERIVED = ["nodes_by_state", "sqlite_autoindex_nodes_1", "vectors", "change_log", "analyses", "transitions"]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The file and its export. It was rewritten at its close, since something was erased."""
    with opened(path := tmp_path_factory.mktemp("sample") / "a.db") as mem:
        policy = mem.policy("robot é")
        policy.configure(discount=0.5)
        steps = [Step(f"room {n % 50}", "go", n % 3, episode=str(n // 4), id=f"n{n}.") for n in range(300)]
        policy.record_steps([*steps, Step("long " * 5000, "go", 0.5)])
        mem.experience.write("an intent", "a lesson")
        policy.episode("3").delete()
        export = exported(mem)
    return path.read_bytes(), export


@pytest.fixture
def path(sample, tmp_path):
    (tmp_path / "a.db").write_bytes(sample[0])
    return tmp_path / "a.db"


def salvaged(path, **options):
    report = salvage_store(MemoryConfig(path=path), out := io.BytesIO(), **options)
    return out.getvalue(), report


def doctor(path, **options):
    return {found.check: found for found in diagnose(MemoryConfig(path=path), WordEmbedder(), **options)}


@pytest.mark.parametrize("tree", [None, "sqlite_master", "nodes", *DERIVED])
def test_a_page_that_holds_nothing_of_its_own_costs_nothing(path, sample, tree):
    if tree:
        destroy(path, 1 if tree == "sqlite_master" else root_of(path, tree))
    before = path.read_bytes()
    export, report = salvaged(path)
    assert (export, report.lost, path.read_bytes()) == (sample[1], [], before)


def test_the_nodes_of_a_lost_page_are_named_and_the_rest_imports(path):
    destroy(path, page_with(path, b"room 30"))
    export, report = salvaged(path)
    ids = {line["id"] for line in map(json.loads, export.splitlines()) if line["type"] == "node"}
    lost = [id for n in range(300) if (id := f"n{n}.") not in ids and n // 4 != 3]
    assert 0 < len(lost) < 100 and f"{len(lost)}. Their ids: '{lost[0]}'" in report.lost[0]
    with opened(":memory:") as new:
        assert load(new, export).added == report.nodes == 298 - len(lost)


def test_lost_policies_keep_their_names_and_kinds(path):
    destroy(path, root_of(path, "policies"))
    export, report = salvaged(path)
    policies = [line for line in map(json.loads, export.splitlines()) if line["type"] == "policy"]
    assert [(p["name"], p["kind"]) for p in policies] == [("experience", "experience"), ("robot é", "steps")]
    assert report.nodes == 298 and "settings of 'robot é' are lost" in report.lost[0]


def test_a_cut_off_file_gives_its_first_nodes(path):
    path.write_bytes(path.read_bytes()[: page_with(path, b"room 30") * 8192])
    report = salvaged(path)[1]
    assert 40 < report.nodes < 298 and report.lost


def test_the_log_counts_and_what_was_erased_does_not_come_back(path, tmp_path):
    with opened(path) as mem:
        mem.policy("gone").record_steps(Step(f"SECRET {n}", "a") for n in range(500))
        run_sql(path, "PRAGMA wal_checkpoint(TRUNCATE)")
        mem.policy("gone").delete()
        mem.record_reward("only in the log", "a", 1)
        assert b"only in the log" in salvaged(path)[0]
        run_sql(path, "PRAGMA wal_checkpoint(TRUNCATE)")
        (copy := tmp_path / "copy.db").write_bytes(path.read_bytes())
    assert b"SECRET" in copy.read_bytes()
    for page in (root_of(copy, "nodes"), 1):
        destroy(copy, page)
        export, report = salvaged(copy)
        assert b"SECRET" not in export and report.nodes == 299


def test_a_text_that_changed_by_itself_is_kept_and_named(path):
    path.write_bytes(
        path.read_bytes().replace(b"room 49", b"room 48", 1).replace(b"room 47", b"room 4\xff", 1)
    )
    lost = " ".join(salvaged(path)[1].lost)
    assert "could not be read: 1. Their ids: 'n47.'" in lost and "may be altered: 1" in lost


def test_another_kind_of_file_is_named(path):
    path.write_text("state,action\n" * 9999)
    with pytest.raises(StoreError, match="Nothing of a graphmem store"):
        salvaged(path)


@pytest.mark.parametrize("tree", ["sqlite_master", "nodes", *DERIVED])
def test_doctor_rebuilds_a_file_that_has_lost_nothing_of_its_own(path, sample, tree):
    destroy(path, 1 if tree == "sqlite_master" else root_of(path, tree))
    before = path.read_bytes()
    assert "`graphmem doctor` rebuilds" in doctor(path)["file"].cure and path.read_bytes() == before
    found = doctor(path, repair=True)
    assert "with all 298 nodes" in found["repair"].detail and "replaced" in found["leftovers"].detail
    assert "failure" not in [finding.status for finding in doctor(path).values()] and nodes_in(path) == 0
    with opened(path) as mem:
        assert exported(mem) == sample[1]
        assert mem.policy("robot é").best_action("the room 7").action == "go"


def test_doctor_leaves_a_file_that_has_lost_nodes_to_the_operator(path):
    destroy(path, page_with(path, b"room 30"))
    before, found = path.read_bytes(), doctor(path, repair=True)["file"]
    assert (found.status, "--salvage" in found.cure, path.read_bytes()) == ("failure", True, before)


def test_a_lost_analysis_stops_neither_advice_nor_export(path):
    with opened(path) as mem:
        mem.policy("robot é").analyze()
    destroy(path, root_of(path, "analyses"))
    with opened(path) as mem:
        assert mem.policy("robot é").best_action("room 1") and exported(mem)
        assert "in use" in doctor(path, repair=True)["store"].detail
    doctor(path, repair=True)
    with opened(path) as mem:
        assert mem.policy("robot é").analysis().steps == 297


def test_an_index_that_leads_to_other_rows_is_damage(path, sample):
    messages = []
    for found in re.finditer(b"n16[0-2][.]", sample[0]):
        path.write_bytes(sample[0][: found.start()] + b"a" + sample[0][found.start() + 1 :])
        try:
            with opened(path) as mem:
                exported(mem)
        except StoreError as error:
            messages.append(str(error))
    assert messages and all("damaged" in message for message in messages)
