"""What was stored in format 1 opens whole. To make these pass, change the code and never the samples."""

import json
from dataclasses import asdict
from datetime import timedelta

import pytest

from graphmem import AgentMemory, PolicySettings, Step, import_file
from tests.samples.format_1.make import FOLDER, START, LetterEmbedder
from tests.samples.format_1.stores import opened
from tests.support.internals import core_of


@pytest.fixture
def from_sqlite(tmp_path):
    with opened("store.db", tmp_path) as mem:
        yield mem


def test_the_sqlite_file_opens_whole(from_sqlite):
    tickets = from_sqlite.policy("tickets")
    old = tickets.analysis()
    assert (old.outdated, old.generalizes, old.verdicts) == (True, False, [])
    assert "earlier release" in str(old)
    assert_whole(from_sqlite)
    new = tickets.analysis()  # A question has made it.
    assert (new.outdated, new.group_by) == (False, "desk")
    assert from_sqlite.experience.feedback(["rated"], 1, request_id="once")[0].uses == 1


def test_the_export_opens_whole(config):
    with AgentMemory(config, LetterEmbedder()) as mem:
        import_file(mem, FOLDER / "export.jsonl")
        assert_whole(mem)


def assert_whole(mem):
    assert mem.policies() == ["experience", "only settings", "shop", "tickets"]
    assert [finding for finding in core_of(mem).store.check() if finding.status == "failure"] == []
    assert_each_line_is_there(mem)

    shop = mem.policy("shop")
    assert shop.configure() == PolicySettings(
        discount=0.9, min_similarity=0.5, half_life=timedelta(days=30), generalize=False, finished_only=True
    )
    assert mem.policy("only settings").configure().discount == 0.5
    assert shop.best_action("door is locked").value == pytest.approx(-1 + 0.9 * (0.1 + 0.9 * 11))
    assert shop.best_action("garden").value == pytest.approx(0.9 * 3)
    assert shop.best_action("the door is locked").action == "find key"
    assert mem.reward.search("window is open climb", policy="shop")[0].id == "shop-5"

    lesson = mem.experience.retrieve("free disk space")[0]
    assert (lesson.id, lesson.q, lesson.initial_q, lesson.uses) == ("rated", pytest.approx(0.475), 0.25, 1)

    analysis = mem.policy("tickets").analysis()
    assert (analysis.steps, analysis.group_by) == (108, "desk")
    assert mem.policy("tickets").best_action("ticket 999: printer is jammed").action == "open tray"

    # Sent again as it first was, before its episode was finished, a step is still known.
    first_sent = Step(
        None, "take", 1, episode="won", state_key="vault", id="shop-3", created_at=START + timedelta(3)
    )
    shop.record_steps([first_sent])
    shop.episode("open").record("door is locked", "leave")
    assert [len(shop.episode(id).steps()) for id in ("won", "open")] == [3, 2]


def assert_each_line_is_there(mem):
    lines = [json.loads(line) for line in (FOLDER / "export.jsonl").read_text().splitlines()]
    nodes, edges = ([line for line in lines if line["type"] == kind] for kind in ("node", "edge"))
    assert (len(nodes), len(edges)) == (117, 57)
    assert sum(mem.reward.get_policy_summary(policy)["total"] for policy in mem.policies()) == len(nodes)
    for line in nodes:
        node = mem.reward.retrieve(line["id"])
        held = asdict(node) | {"state": node.state, "created_at": node.created_at.isoformat()}
        assert {name: held[name] for name in line if name in held} == {
            n: v for n, v in line.items() if n in held
        }
    stored = core_of(mem).store.edges_from([line["id"] for line in nodes])
    assert sorted(stored) == sorted((edge["source"], edge["target"], edge["action"]) for edge in edges)
