from datetime import UTC, date, datetime, timedelta

import pytest

from graphmem import AgentMemory, Step
from graphmem.models.chats import task_groups
from graphmem.replica.revision import Revision
from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, store, user
from tests.support.embedders import WordEmbedder

MONDAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


def rated(policy, *days):
    policy.record_steps(
        Step("s", "a", n % 2, episode=str(n), terminated=True, created_at=MONDAY + timedelta(days=day))
        for n, day in enumerate(days)
    )


@pytest.mark.parametrize(
    ("days", "unit", "starts"),
    [
        ((0, 0.01, 0.25), "hour", ["2026-03-02 09", "2026-03-02 15"]),
        ((0, 0.5, 3), "day", ["2026-03-02 00", "2026-03-05 00"]),
        ((0, 6, 100), "week", ["2026-03-02 00", "2026-06-08 00"]),
        ((0, 6, 1000), "month", ["2026-03-01 00", "2028-11-01 00"]),
        ((0, 6, 2_912_380), "year", ["2026-01-01 00", "9999-01-01 00"]),
    ],
)
def test_periods_are_as_short_as_the_logs_span_allows(policy, days, unit, starts):
    rated(policy, *days)
    report = policy.report()
    assert (report.period, [f"{each.start:%Y-%m-%d %H}" for each in report.periods]) == (unit, starts)
    assert [(each.episodes, each.mean_reward) for each in report.periods] == [(2, 0.5), (1, 0)]
    assert policy.report(report.periods[0].start, report.periods[0].end).episodes == 2


def test_since_is_included_and_until_is_not(policy):
    rated(policy, 0, 1, 2)
    assert policy.report(MONDAY, MONDAY + timedelta(days=2)).episodes == 2
    assert policy.report(since=date(2026, 3, 3)).episodes == 2


def test_groups_and_filters_go_by_context_and_an_unrated_chat_is_no_failure(policy):
    for id, model, rating in [
        ("a", "big", 1),
        ("b", "big", 1),
        ("c", "big", None),
        ("d", 7, 0),
        ("e", None, 0),
    ]:
        policy.record_chat(CAREFUL, episode=id, reward=rating, context=model and {"model": model})
    report = policy.report(by="model")
    assert (report.episodes, report.rated, report.mean_reward, report.context_items) == (5, 4, 0.5, ["model"])
    assert [(g.value, g.episodes, g.mean_reward) for g in report.groups] == [
        ("big", 3, 1),
        (None, 1, 0),
        (7, 1, 0),
    ]
    assert policy.report(context={"model": "big"}).mean_reward == 1
    assert "None has the `context` item 'modle'. They have: 'model'" in policy.report(by="modle").summary


def test_a_planners_episode_is_rated_by_its_rewards_once_it_has_ended(mem, policy):
    policy.record_steps([Step("s", "a", 2, episode="open"), Step("s", "a", 3, episode="over")])
    assert policy.report().mean_reward == 2.5  # A log with no ends at all.
    policy.episode("over").finish(4)
    mem.record_reward("s", "alone", 0)
    report = policy.report()
    assert (report.episodes, report.rated, report.mean_reward) == (3, 2, 3.5)


def test_the_report_after_an_analysis_reads_only_the_chats_that_changed_and_equals_a_fresh_one(
    config, policy, monkeypatch
):
    def fresh_report():
        with AgentMemory(config, WordEmbedder()) as other:
            return other.policy().report()

    def counting(at, episodes):
        read.extend(at.past.table.episodes.items[number] for number in episodes)
        return read_chats(at, episodes)

    read, read_chats = [], Revision.chats
    monkeypatch.setattr(Revision, "chats", counting)
    monkeypatch.setattr(task_groups, "_ALWAYS_ANEW", 0)
    broken = [REFUND, call("refund"), result("Error: down"), reply()]
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12)
    store(policy, (broken, 0), (broken[:2], None))
    policy.analyze()
    read.clear()
    assert fresh_report() == policy.report() and read == []

    policy.record_chat(broken[:3], episode="chat-25")  # Only a result is new.
    policy.record_chat(HASTY, episode="new", reward=0)
    policy.episode("chat-1").delete()
    first = policy.episode("chat-3").steps()[0]
    with AgentMemory(config, WordEmbedder()) as other:
        other.reward.delete(first.id)
    report = fresh_report()
    assert sorted(read) == ["chat-25", "chat-3", "new"]
    assert (report.habits[0].episodes, report.errors[0].episodes) == (11, 2)
    assert report == policy.report()


def test_a_policy_may_mix_chats_and_plain_steps(policy):
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12)
    policy.record_steps(Step("door", action, float(action == "knock")) for action in ["knock", "kick"] * 10)
    assert [habit.action for habit in policy.report().habits] == ["send_voucher", "kick"]
    assert {"door", "send_voucher"} <= {node.label for node in policy.map().nodes}
    assert policy.find_episodes(action="kick").episodes[0].id is None


def test_an_agent_that_speaks_first_has_its_tasks_told_by_the_first_request(policy):
    def chat(request, tool):
        return [reply("How can I help?"), user(request), call(tool), result(), reply()]

    hard, easy = chat("Untangle my accounts", "escalate"), chat("What time is it", "clock")
    record_all(policy, [(hard, 0)] * 14 + [(hard, 1), (easy, 0)] + [(easy, 1)] * 14)
    assert policy.report().habits == []
    assert policy.find_episodes(limit=1).episodes[0].opening == "What time is it"


def test_open_episodes_are_listed_also_where_only_finished_ones_count(policy):
    policy.configure(finished_only=True)
    policy.record_steps([Step("hall", "north", 1, episode="walk"), Step("vault", "open", episode="walk")])
    policy.record_chat(CAREFUL, episode="chat")
    assert (policy.report().episodes, policy.find_episodes().total) == (2, 2)
    assert {"hall", "refund"} <= {node.label for node in policy.map().nodes}
    assert policy.transcript("walk").values == [None] * 3 and len(policy.transcript("chat").lines) == 6
