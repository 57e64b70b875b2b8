from dataclasses import replace

import pytest

from benchmarks.decisions.runbook import CLOSE, WORLD, situation_of
from graphmem import AgentMemory, MemoryConfig, Step, connect
from tests.support.embedders import WordEmbedder
from tests.support.runbooks import assert_same_advice, questions, rankings, runbook_log
from tests.support.stores import fill_once

pytestmark = pytest.mark.slow


def share_right(policy, asked):
    ranked = rankings(policy, asked)
    return sum(bool(r) and r[0].action == best for r, best in zip(ranked, asked.values(), strict=True)) / len(
        asked
    )


def test_an_analysis_sees_through_small_talk_unless_generalize_is_off(policy):
    policy.record_steps(runbook_log(1500, "chatter"))
    asked = questions("chatter")
    assert share_right(policy, asked) > 0.7 and policy.analysis().verdicts == ["situations"]
    assert policy.best_action("zebra quartz") is None
    policy.configure(generalize=False)
    assert share_right(policy, asked) < 0.4 and not policy.analysis().generalizes
    assert policy.situations() == []


def test_processes_and_stores_agree_after_one_analysis_and_later_writes(config, tmp_path):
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
            assert "situations" in policy.analyze().verdicts
            for start in range(550, 600, 10):
                policy.best_action(asked[0])
                policy.record_steps(log[start : start + 10])
            answers.append(rankings(policy, asked))
        with AgentMemory(store, WordEmbedder()) as reader:
            answers.append(rankings(reader.policy(), asked))
    for others in answers[1:]:
        assert_same_advice(answers[0], others)


def test_writes_and_deletes_show_at_once(policy):
    log, text = runbook_log(), next(iter(questions()))
    policy.record_steps(log)
    policy.analyze()
    before = policy.rank_actions(text)
    policy.record_steps([Step(text, "a miracle", 1000, terminated=True, episode="new")])
    assert policy.best_action(text).action == policy.best_action(f"{text} again").action == "a miracle"
    policy.episode("new").delete()
    assert_same_advice([before], [policy.rank_actions(text)])


def test_a_deleted_reward_is_no_longer_borrowed(policy):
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


def test_a_difference_that_pays_only_later_is_not_blurred(policy):
    cures = {"disk is full": "clean up", "printer is jammed": "open tray", "login fails": "reset"}
    for number in range(180):
        fault, action = list(cures)[number % 3], list(cures.values())[number // 3 % 3]
        is_cured, episode = cures[fault] == action, policy.episode()
        episode.record(f"ticket {number}: {fault}", action)
        episode.record(f"case {number}: {'all works now' if is_cured else 'still broken'}", "close")
        episode.finish(float(is_cured))
    assert policy.analyze().verdicts == ["situations"]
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


def test_with_finished_only_open_episodes_change_no_advice_until_they_are_finished(mem):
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


def learn(policy):
    policy.record_steps(runbook_log(2000))
    policy.analyze()


@pytest.fixture
def learned(mem):
    fill_once(mem, learn)
    return mem.policy()


def test_each_situation_has_its_wordings_its_value_and_its_best_action(mem, learned, serve):
    situations = learned.situations()
    assert connect(serve(mem)).policy().situations() == situations
    assert {situation_of(each.text) for each in situations} == set(WORLD.rules) and len(situations) < 21
    assert sum(each.steps for each in situations) == 2000
    # A stray has one try, and borrows its advice.
    situations = [each for each in situations if each.steps > 1]
    for each in situations:
        assert {situation_of(text) for text in each.wordings} == {situation_of(each.text)}
        best = learned.best_action(each.wordings[-1])
        assert (each.value, each.best_action) == (best.value, best.action)
        assert best.action == WORLD.best_actions()[situation_of(each.text)] or each.steps < 60


def test_a_report_on_random_play_does_not_disown_the_situations_that_it_chose(learned):
    report = learned.analysis()
    assert not report.signal and report.findings[0].startswith("Learned situations predict")


def test_an_erased_text_no_longer_stands_for_its_situation(mem, learned):
    before = learned.situations()[0]
    for step in runbook_log(2000):
        if before.text == step.state:
            learned.episode(step.episode).delete()
    after = [each for each in learned.situations() if situation_of(each.text) == situation_of(before.text)]
    assert len(after) == 1 and before.text not in after[0].wordings


def test_a_plan_goes_on_through_situations_where_no_episode_did(policy):
    for number in range(200):
        first, action = number % 2, "ab"[number // 2 % 2]
        hop = ("the disk is full", "old logs were found", -1) if first else ("old logs were found", None, 10)
        following = hop[1] and action == "a" and f"{hop[1]} {number}x"
        reward = hop[2] if action == "a" else -5 + 8 * first
        policy.record_steps([Step(f"{hop[0]} {number}", action, reward, next_state=following or None)])
    policy.configure(generalize=False)
    assert policy.plan("the disk is full again").steps[0].action == "b"
    policy.configure(generalize=True)
    plan = policy.plan("the disk is full again")
    assert [(move.action, move.mean_reward) for move in plan.steps] == [("a", -1), ("a", 10)]
    assert (plan.stop_reason, plan.exact) == ("end", False) and plan.support > 25
    assert 0.5 < plan.probability < 1
    assert policy.episode().act("the disk is full again") == "a" and '1. "a"' in policy.explain(
        "the disk is full again"
    )


def test_a_rare_disaster_does_not_hide_in_a_good_situation(policy):
    log = runbook_log(2000, habit="expert")
    disaster = "the building has burnt to the ground"
    policy.record_steps([*log, Step(disaster, CLOSE, -100, terminated=True)])
    policy.analyze()
    assert [each.wordings for each in policy.situations() if disaster in each.wordings] == [[disaster]]


def test_a_new_kind_of_situation_counts_at_once(learned):
    learned.record_steps(Step(f"printer {n} has caught fire somehow", "extinguish", 3) for n in range(3))
    assert learned.best_action("printer 9 has caught fire somehow").action == "extinguish"
    assert [each.steps for each in learned.situations() if each.best_action == "extinguish"] == [3]


def test_what_one_state_has_shown_beyond_doubt_holds_within_its_situation(learned):
    text = next(text for text, best in questions().items() if best == CLOSE)
    learned.record_steps([Step(text, CLOSE, 0), Step(text, "roll back", 1)] * 2)
    ranked = learned.rank_actions(text)
    assert [(advice.action, advice.exact) for advice in ranked[:2]] == [("roll back", True), (CLOSE, True)]
    assert learned.best_action(f"{text} again").action == CLOSE


def test_an_untried_cure_is_advised_by_its_name_where_the_habit_only_makes_matters_worse(policy):
    rules = [
        ("the filter is dirty", "kick it", 1, "everything has burnt down"),
        ("a filter was found dirty today", "change the dirty filter", -1, "all works well"),
        ("tyres are flat", "kick it", 1, "everything has burnt down"),
        ("everything has burnt down", "rebuild", -30, None),
        ("all works well", "close", 10, None),
        ("lids stick", "kick it", 8, None),
        ("lids stick", "rebuild", -4, None),
        ("sheds rot", "rebuild", 20, None),
        ("sheds rot", "close", -10, None),
    ]
    policy.record_steps(
        Step(f"{state} {n}", action, reward, next_state=to and f"{to} {n}")
        for n in range(40)
        for state, action, reward, to in rules
    )
    advised = [
        policy.best_action(f"{state} 999").action for state in ("the filter is dirty", "tyres are flat")
    ]
    assert (policy.analysis().verdicts, advised) == (["situations"], ["change the dirty filter", "kick it"])


def test_a_situation_where_nothing_paid_borrows_from_a_like_one(policy):
    for number in range(150):
        policy.record_steps(
            [
                Step(f"order {number} is late and the customer is angry", "apologise", 0),
                Step(f"the customer waits for an order and is angry {number}", "reship", 1),
                Step(f"a lawyer wrote {number}", "reship", -5),
            ]
        )
    assert policy.analyze().verdicts == ["situations"]
    assert policy.best_action("order 999 is late and the customer is angry").action == "reship"
