from dataclasses import replace
from datetime import UTC, datetime

import pytest

from graphmem import ConflictError, InvalidInputError, Step
from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, store, user
from tests.support.coding import ran, record


def ids(policy, *asked, **filters):
    return [each.id for each in policy.find_episodes(*asked, **filters).episodes]


def test_every_review_is_the_same_record_however_it_is_reached(mem, policy):
    policy.configure(holdout=0.5)
    broken = [REFUND, call("refund"), result("Error: down"), call("refund", again=True), result(), reply()]
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12)
    for id in "ab":
        policy.advise([REFUND], episode=id)
        policy.record_chat(broken, episode=id, reward=1, context={"model": {"size": 7}})
    local, since = getattr(mem, "served", mem).policy(), datetime(2020, 1, 1)
    report = policy.report(since, by="model")
    assert report == local.report(since, by="model") and report.habits and report.errors and report.lift
    assert policy.map(context={"model": {"size": 7}}) == local.map(context={"model": {"size": 7}})
    assert policy.find_episodes(verdict="failed", offset=2) == local.find_episodes(verdict="failed", offset=2)
    assert policy.transcript("chat-1") == local.transcript("chat-1")
    assert policy.preview([REFUND]) == local.preview([REFUND]) and local.preview([REFUND]).actions
    assert policy.groups("model") == report.groups


def test_a_policy_with_nothing_in_it_has_an_empty_review(policy):
    report = policy.report(by="model")
    assert (report.episodes, report.mean_reward, report.periods, report.groups, report.habits) == (
        0,
        None,
        [],
        [],
        [],
    )
    assert "0 episodes" in report.to_html()
    assert (policy.map().nodes, policy.find_episodes(text="a").total, policy.transcript("e")) == ([], 0, None)


def test_episodes_are_found_by_any_of_their_texts_but_not_by_how_those_are_stored(policy):
    store(policy, (CAREFUL, 1), (HASTY, 0), ([REFUND, reply('Größe "L"\n100%')], None))
    assert ids(policy) == ["chat-2", "chat-1", "chat-0"] and ids(policy, limit=1, offset=1) == ["chat-1"]
    assert (
        ids(policy, text="A VOUCHER")
        == ids(policy, text="chat-1")
        == ids(policy, verdict="failed")
        == ["chat-1"]
    )
    assert ids(policy, text='größe "l"\n100%') == ids(policy, verdict="unrated") == ["chat-2"]
    assert ids(policy, text="one order, paid") == ids(policy, action="refund") == ["chat-0"]
    assert ids(policy, text="checksums") == ids(policy, text="lamp", verdict="failed", action="refund") == []


def test_the_episodes_behind_advice_are_those_that_it_counts(policy):
    tried = [
        ("door is shut", "knock"),
        ("door is shut", "knock"),
        ("door is shut", "kick"),
        ("dog barks", "knock"),
    ]
    policy.record_steps(Step(*each, 1, episode=str(n), terminated=True) for n, each in enumerate(tried))
    for state in ("door is shut", "the door is shut tight"):
        advice = policy.best_action(state, valid_actions=["knock"])
        assert ids(policy, state, action="knock") == ["1", "0"] and advice.episodes == 2


@pytest.mark.parametrize(
    ("field", "ask"),
    [
        ("since", lambda policy: policy.report(since="yesterday")),
        ("since", lambda policy: policy.map(datetime.now(UTC), datetime(2020, 1, 1))),
        ("context", lambda policy: policy.report(context=["model"])),
        ("by", lambda policy: policy.report(by="")),
        ("limit", lambda policy: policy.map(limit=-1)),
        ("having", lambda policy: policy.find_episodes(having="send_voucher")),
        ("verdict", lambda policy: policy.find_episodes(verdict="bad")),
        ("episode", lambda policy: policy.transcript(7)),
    ],
)
def test_bad_input_names_its_field(policy, field, ask):
    with pytest.raises(InvalidInputError) as caught:
        ask(policy)
    assert caught.value.field == field


def test_lessons_have_no_report(mem):
    mem.experience.write("a task", "a lesson")
    with pytest.raises(ConflictError, match="lessons"):
        mem.policy("experience").report()


def test_the_owner_reads_every_users_corrections_the_latest_first(policy):
    for name, words in [("ann", "Never push to main."), ("bob", "Never use pip in this repo.")]:
        record(policy, *ran("ls"), user(words), context={"user": name, "project": "shop", "model": "m"})
    assert [(each.text, each.context, each.examples) for each in policy.corrections()] == [
        ("Never use pip in this repo.", {"user": "bob", "project": "shop"}, ["s1"]),
        ("Never push to main.", {"user": "ann", "project": "shop"}, ["s0"]),
    ]
    assert len(policy.corrections(limit=1)) == len(policy.corrections(context={"user": "ann"})) == 1
    assert policy.report().corrections == []


def test_the_last_written_policy_is_the_one_that_last_got_steps_however_old_they_are(mem):
    assert mem.last_written_policy() is None
    mem.policy("large").record_steps([Step(f"state {n}", "go") for n in range(3)])
    mem.policy("small").record_steps([Step("state", "go")])
    record_all(mem.policy("imported"), [(HASTY, 0)], created_at=datetime(2020, 1, 1, tzinfo=UTC))
    mem.policy("large").configure(discount=0.5)
    mem.policy("large").teach("Take care.")
    mem.experience.write("a task", "a lesson")
    assert mem.last_written_policy() == mem.policy("imported").info()
    mem.policy("small").record_steps([Step("state", "stay")])
    assert mem.last_written_policy().name == "small"
    for name in ("small", "imported"):
        mem.policy(name).delete()
    assert mem.last_written_policy().name == "large"


def test_groups_follow_each_change_of_an_episodes_context(mem, policy):
    def sizes():
        return {group.value: group.episodes for group in policy.groups("project")}

    (lone,) = policy.record_steps([Step("hall", "north", context={"project": "maze"})])
    policy.record_chat(CAREFUL[:3], episode="a", context={"project": "shop"})
    assert sizes() == {"maze": 1, "shop": 1}
    policy.record_chat(CAREFUL, episode="a", context={"project": "blog"})
    mem.reward.update(replace(mem.reward.retrieve(lone), context={"project": "blog"}))
    assert sizes() == {"blog": 2}
    policy.episode("a").delete()
    assert sizes() == {"blog": 1}
