from dataclasses import replace
from datetime import timedelta

import pytest

from graphmem import AgentMemory, Step
from tests.support.embedders import WordEmbedder
from tests.support.histories import START, chain, random_steps

BATTERY, REWORDED = "battery level is critically low", "device battery is almost empty"
THIRD = "the battery is about to run out"
REFERENCE = [
    Step(BATTERY, "recharge_now", 1.0),
    Step(BATTERY, "continue_task", -1.0),
    Step("external API rate limit reached", "back_off_60s", 0.9),
    Step("external API rate limit reached", "retry_immediately", -0.5),
]


def test_one_failure_under_a_new_wording_is_not_the_only_advice(real_mem):
    policy = real_mem.policy()
    policy.record_steps([*REFERENCE, Step(REWORDED, "continue_task", -1.0)])
    assert [policy.best_action(text).action for text in (REWORDED, THIRD)] == ["recharge_now"] * 2
    assert [(a.action, a.exact) for a in policy.rank_actions(REWORDED)] == [
        ("recharge_now", False),
        ("continue_task", True),
    ]


@pytest.mark.parametrize(("success", "failure"), [(1, 0), (5, 1), (-1, -30), (0, -1)])
def test_a_poor_record_borrows_on_any_reward_scale(real_mem, success, failure):
    policy = real_mem.policy()
    policy.record_steps(
        [
            Step(BATTERY, "recharge_now", success),
            Step(BATTERY, "continue_task", failure),
            Step(REWORDED, "continue_task", failure),
        ]
    )
    assert policy.best_action(REWORDED).action == "recharge_now"


def test_a_log_of_successes_follows_the_nearest_state(real_mem):
    policy = real_mem.policy()
    policy.record_steps([Step("the laptop battery is empty", "charge", 1)])
    policy.record_steps([Step("the laptop screen is cracked", "repair", 1)] * 5)
    assert policy.best_action("my laptop ran out of battery").action == "charge"
    assert policy.best_action("my laptop's display is broken").action == "repair"


def test_a_long_record_beats_one_lucky_try(real_mem):
    policy = real_mem.policy()
    policy.record_steps([Step(BATTERY, "proven", float(i >= 10)) for i in range(100)])
    policy.record_steps([Step(BATTERY, "lucky", 1)])
    assert [policy.best_action(text).action for text in (BATTERY, REWORDED)] == ["proven"] * 2


def test_a_small_policy_is_found_beside_thousands_of_closer_states(mem):
    mem.policy("crowd").record_steps(Step(f"the disk is full now {i}", "wrong", 9) for i in range(2000))
    mem.policy("few").record_steps(Step(f"disk is full on {host} again", "clean", 1) for host in "abc")
    assert mem.policy("few").best_action("the disk is full now").action == "clean"
    assert mem.reward.get_best_action("the disk is full now", "few") == ("clean", 1)


def test_a_quick_fix_wins_only_at_a_horizon_of_one(policy):
    policy.record_steps(chain(("leak", "restart", 1), ("crash", "apologise", -10)))
    policy.record_steps(chain(("leak", "debug", -1), ("found", "patch", 5)))
    assert policy.best_action("leak", horizon=1).action == "restart"
    assert policy.best_action("leak").action == "debug"


def test_a_rare_jackpot_loses_to_a_sure_thing(policy):
    policy.record_steps([Step("table", "gamble", 10 * (i == 0)) for i in range(10)])
    policy.record_steps([Step("table", "sure", 2)] * 10)
    assert [(a.action, a.value) for a in policy.rank_actions("table")] == [("sure", 2), ("gamble", 1)]


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_scale_of_rewards_changes_no_ranking(mem, factor):
    steps = random_steps(5)
    mem.policy("plain").record_steps(steps)
    mem.policy("scaled").record_steps(replace(step, reward=step.reward * factor, id=None) for step in steps)
    for text in [f"room {number}" for number in range(12)] + ["room 3 room 7"]:
        plain, scaled = ([a.action for a in mem.policy(p).rank_actions(text)] for p in ("plain", "scaled"))
        assert plain == scaled != []


def test_borrowed_advice_follows_rule_3(policy):
    (id,) = policy.record_steps([Step("the disk is full", "clean", 3)])
    (advice,) = policy.rank_actions("the disk is nearly full")
    assert (advice.value, advice.score, advice.count, advice.support) == (3, 2, 1, 1)
    assert (advice.exact, advice.std_error, advice.evidence) == (False, None, [id])
    assert 0.35 < advice.similarity < 1
    policy.configure(min_similarity=0.99)
    assert policy.best_action("the disk is nearly full") is None


def test_only_valid_actions_are_advised(policy):
    policy.record_steps([Step("disk is full", "clean", 1), Step("disk is full again", "grow", 0.5)])
    assert [a.action for a in policy.rank_actions("disk is full", valid_actions=["grow", "x"])] == ["grow"]
    assert policy.rank_actions("disk is full", valid_actions=[]) == []


def test_ties_go_to_support_and_then_to_code_points(policy):
    policy.record_steps(Step("s", action, 1) for action in ["b", "a", "B", "z", "z"])
    assert [advice.action for advice in policy.rank_actions("s")] == ["z", "B", "a", "b"]


def test_a_known_state_needs_no_embedding(config, policy, mem):
    policy.record_steps([Step("s", "good", 1), Step("s", "bad", -1), Step("t", "bad", -1)])
    with AgentMemory(config, embedder := WordEmbedder()) as other:
        assert [other.policy().best_action(state).action for state in "st"] == ["good", "bad"]
        other.record_reward("s", "good", 1)
    assert embedder.texts == []


def test_texts_that_differ_only_in_form_are_one_state(policy):
    policy.record_steps([Step("café\r\nopen ", "enter", 1), Step(" cafe\u0301\nopen", "enter", 0)])
    assert policy.best_action("café\nopen").count == 2


def test_advice_follows_a_changed_world_only_with_a_half_life(policy):
    for day, count, rewards in ((0, 30, (1, 0)), (100, 5, (0, 1))):
        when = START + timedelta(days=day)
        policy.record_steps(
            [Step("s", a, r, created_at=when) for a, r in zip(("old", "new"), rewards, strict=True)] * count
        )
    assert policy.best_action("s").action == "old"
    assert policy.configure(half_life=timedelta(days=7)).half_life == timedelta(days=7)
    assert policy.best_action("s").action == "new"
    assert policy.configure(discount=0.9).half_life == timedelta(days=7)
    policy.configure(half_life=None)
    assert policy.best_action("s").action == "old"
