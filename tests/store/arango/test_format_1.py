"""A database as format version 1 wrote it. Every later release must open it, so the sample never changes."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from graphmem import AgentMemory, PolicySettings, RewardMemory, Step
from tests.support.chats import CAREFUL, store
from tests.support.internals import core_of, publish_values
from tests.support.stores import load_dump

SAMPLE = json.loads(Path(__file__).with_name("format_1.json").read_text(encoding="utf-8"))
MOMENT = datetime(2026, 1, 2, 3, 4, 5, 678901, tzinfo=UTC)


class VowelEmbedder:
    def embed_batch(self, texts):
        return [[text.count(vowel) for vowel in "aeiou"] for text in texts]


@pytest.fixture
def mem(config):
    load_dump(config.arango, SAMPLE)
    with AgentMemory(config, VowelEmbedder()) as mem:
        yield mem


def test_its_nodes_edges_and_settings_read_back(mem):
    assert mem.policies() == ["experience", "robot é"]
    assert mem.policy("robot é").configure() == PolicySettings(discount=0.5, half_life=timedelta(days=30))
    assert mem.reward.retrieve("step/1") == RewardMemory(
        "battery low",
        "dock",
        -1.0,
        "it rolled home",
        "robot é",
        {"site": "東京", "load": 1.0, "serial": 2**70},
        id="step/1",
        created_at=MOMENT,
        next_state="docked",
        episode="day 1",
        index=0,
        next_state_key="dock",
        valid_actions=["dock", "drive on"],
    )
    steps = mem.policy("robot é").episode("day 1").steps()
    assert [(step.id, step.state_key, step.final_reward) for step in steps] == [
        ("step/1", None, None),
        ("second", "dock", 10),
    ]
    assert [node["id"] for node in mem.reward.get_predecessor_states("second")] == ["step/1"]
    assert mem.reward.get_policy_summary("robot é")["total"] == 3
    assert [finding for finding in core_of(mem).store.check() if finding.status == "failure"] == []


def test_its_values_vectors_and_analysis_serve_advice(mem):
    policy = mem.policy("robot é")
    assert policy.analysis().steps == 3
    assert policy.value_backup().value("battery low") == pytest.approx(4)
    advice = policy.best_action("the battery is low")
    assert (advice.action, advice.exact) == ("dock", False)
    (found,) = mem.reward.search("battery low, dock: it rolled home", top_k=1)
    assert (found.id, found.score) == ("step/1", pytest.approx(1))


def test_it_remembers_what_was_sent_and_takes_new_writes(mem, db):
    (lesson,) = mem.experience.feedback(["lesson"], 1.0, alpha=0.5, request_id="request 1")
    assert (lesson.q, lesson.initial_q, lesson.uses) == (0.75, 0.5, 1)
    policy = mem.policy("robot é")
    policy.record_steps([Step("battery low", "drive on", -5, truncated=True, id="third", created_at=MOMENT)])
    assert mem.reward.get_policy_summary("robot é")["total"] == 3
    vectors = db.collection("state_vectors").count()
    mem.record_reward("battery low", "swap", 100, policy="robot é")
    assert (policy.best_action("battery low").action, db.collection("state_vectors").count()) == (
        "swap",
        vectors,
    )
    assert publish_values(mem, "robot é").moves == db.collection("state_moves").count() == 4


@pytest.mark.slow
def test_it_gains_the_graph_of_situations_which_erasures_reach(mem, db):
    policy = mem.policy("tickets")
    policy.record_steps(
        Step(
            f"{word * 9} {'u' * (n % 3)} {n}", action, float(word == action), episode=str(n), terminated=True
        )
        for n in range(400)
        for word, action in [("ao"[n % 2], "ao"[n // 2 % 2])]
    )
    policy.analyze()
    assert policy.publish().situations == 2
    assert db.has_graph("situation_graph") and db.collection("situation_moves").count() == 4
    assert [finding for finding in core_of(mem).store.check() if finding.status == "failure"] == []
    policy.episode("1").delete()
    assert db.collection("situation_nodes").count() == db.collection("situation_moves").count() == 0


def test_it_gains_the_map(mem, db):
    store(mem.policy("shop"), (CAREFUL, 1))
    assert db.document(mem.policy("shop").publish().map_start)["policy"] == "shop"
