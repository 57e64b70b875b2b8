import random
from dataclasses import replace

import pytest

from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.learning.generalizing import fitting
from tests.support.embedders import WordEmbedder
from tests.support.runbooks import assert_same_advice, questions, rankings, runbook_log


@pytest.fixture(params=["lens", "no lens"])
def either_way(request, monkeypatch):
    """The runbook earns a lens, which a larger log would go without."""
    if request.param == "no lens":
        monkeypatch.setattr(fitting, "LENS_UP_TO", 0)


def share_right(policy, asked):
    ranked = rankings(policy, asked)
    return sum(bool(r) and r[0].action == best for r, best in zip(ranked, asked.values(), strict=True)) / len(
        asked
    )


def test_an_analysis_sees_through_small_talk_unless_generalize_is_off(policy):
    policy.record_steps(runbook_log(1500, "chatter"))
    asked = questions("chatter")
    before, plain = share_right(policy, asked), rankings(policy, asked)
    assert {"focused", "pooled"} <= set(policy.analyze().verdicts)
    assert before < 0.4 and share_right(policy, asked) > 0.7
    assert policy.best_action("zebra quartz") is None
    policy.configure(generalize=False)
    assert rankings(policy, asked) == plain and not policy.analysis().generalizes


def test_processes_and_stores_agree_after_one_analysis_and_later_writes(config, tmp_path, either_way):
    """The writer numbers states as they came, and updates its values; the reader starts cold."""
    log, asked = runbook_log(), [*questions(), *(step.state for step in runbook_log()[::60])]
    answers = []
    for store in (config, MemoryConfig(path=tmp_path / "other.db")):
        with AgentMemory(store, WordEmbedder()) as writer:
            policy = writer.policy()
            if store is config:
                policy.record_steps(replace(step, episode="erased") for step in log[::-7])
                policy.best_action(asked[0])
                policy.episode("erased").delete()
            policy.record_steps(log[:550])
            assert "trusted" in policy.analyze().verdicts
            for start in range(550, 600, 10):
                policy.best_action(asked[0])
                policy.record_steps(log[start : start + 10])
            answers.append(rankings(policy, asked))
        with AgentMemory(store, WordEmbedder()) as reader:
            answers.append(rankings(reader.policy(), asked))
    for others in answers[1:]:
        assert_same_advice(answers[0], others)


def test_writes_and_deletes_show_at_once(policy, either_way):
    log, text = runbook_log(), next(iter(questions()))
    policy.record_steps(log)
    policy.analyze()
    before = policy.rank_actions(text)
    policy.record_steps([Step(text, "a miracle", 1000, terminated=True, episode="new")])
    assert policy.best_action(text).action == policy.best_action(f"{text} again").action == "a miracle"
    policy.episode("new").delete()
    assert_same_advice([before], [policy.rank_actions(text)])


def test_a_deleted_reward_is_no_longer_borrowed(policy, either_way):
    log = runbook_log()
    jackpots = [
        Step(f"{step.state} today", "a miracle", 50, terminated=True, context={"poison": 1})
        for step in log[::20]
    ]
    policy.record_steps(log + jackpots)
    policy.analyze()

    def highest():
        return max(a.value for ranked in rankings(policy, questions()) for a in ranked)

    assert highest() > 30
    policy.delete_where(context={"poison": 1})
    assert highest() < 20


def test_one_lucky_run_does_not_outvote_an_agents_habit(policy):
    draw = random.Random(0)
    usual = [
        Step(f"yes please go ahead {n}", "respond", float(draw.random() < 0.4), terminated=True)
        for n in range(150)
    ]
    policy.record_steps([*usual, Step("yes please go ahead now", "transfer", 3, terminated=True)])
    policy.record_steps(
        [Step(f"yes please go ahead now {n}", "respond", 0, terminated=True) for n in "qrstuvwxyz"]
    )
    assert policy.best_action("yes please go ahead now then").action == "transfer"
    verdicts = policy.analyze().verdicts
    assert "habitual" in verdicts and "trusted" not in verdicts
    ranked = policy.rank_actions("yes please go ahead now then")
    assert [advice.action for advice in ranked] == ["respond", "transfer"] and ranked[0].score > ranked[
        1
    ].score


def test_an_action_never_tried_is_judged_by_its_name(policy):
    draw = random.Random(0)
    rewards = {
        f"{verb}_{thing}": reward for verb, reward in (("take", 1), ("smash", -1)) for thing in "abcdefgh"
    }
    actions = draw.choices(list(rewards), k=200)
    policy.record_steps(Step(f"in a room {n}", a, rewards[a], terminated=True) for n, a in enumerate(actions))
    policy.analyze()
    ranked = policy.rank_actions("in a room", valid_actions=["smash_vase", "take_vase", "unheard"])
    assert [(a.action, a.count, a.exact) for a in ranked] == [
        ("take_vase", 0, False),
        ("smash_vase", 0, False),
    ]


def test_a_difference_that_pays_only_later_is_not_blurred(policy):
    cures = {"disk is full": "clean up", "printer is jammed": "open tray", "login fails": "reset"}
    for number in range(90):
        fault, action = list(cures)[number % 3], list(cures.values())[number // 3 % 3]
        is_cured, episode = cures[fault] == action, policy.episode()
        episode.record(f"ticket {number}: {fault}", action)
        episode.record(f"case {number}: {'all works now' if is_cured else 'still broken'}", "close")
        episode.finish(float(is_cured))
    policy.analyze()
    assert {fault: policy.best_action(f"ticket 999: {fault}").action for fault in cures} == cures


def test_a_horizon_holds_after_an_analysis(policy):
    policy.record_steps(runbook_log(1000))
    policy.analyze()
    text = next(iter(questions()))
    assert policy.best_action(text, horizon=1).action == "restart the service"
    assert policy.best_action(text).action == "inspect the logs"


def test_a_small_policy_keeps_the_plain_rules(policy):
    policy.record_steps(runbook_log(99))
    before = rankings(policy, questions())
    assert not policy.analyze().generalizes
    assert_same_advice(rankings(policy, questions()), before)


def test_with_finished_only_open_episodes_change_no_advice_until_they_are_finished(mem, either_way):
    log, asked = runbook_log(1200), list(questions())
    rated = [step for step in log if int(step.episode) % 10 < 3 and step.episode != log[-1].episode]
    episodes = {step.episode for step in rated}
    mixed, alone = mem.policy("mixed"), mem.policy("alone")
    mixed.configure(finished_only=True)
    mixed.record_steps(
        s if s.episode in episodes else replace(s, terminated=False, truncated=False) for s in log
    )
    alone.record_steps(rated)
    assert_same_advice(rankings(mixed, asked), rankings(alone, asked))
    assert mixed.analyze().findings == alone.analyze().findings
    assert_same_advice(rankings(mixed, asked), rankings(alone, asked))

    last = [step for step in log if step.episode == "5"][-1]
    assert not any(advice.exact for advice in mixed.rank_actions(last.state))
    mixed.episode("5").finish(100)
    assert (mixed.best_action(last.state).action, mixed.best_action(last.state).exact) == (last.action, True)
