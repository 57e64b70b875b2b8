from datetime import UTC, datetime

import pytest

from graphmem import ConflictError, RewardMemory, Step
from tests.support.internals import core_of

ODD = 'it\'s a "quote" a/b\\c 100% ? @x 🙂 日本語 עברית'


@pytest.fixture
def ids(real_mem):
    return [
        real_mem.record_reward(state, action, reward, outcome=outcome, policy="default").id
        for state, action, reward, outcome in [
            ("battery level is critically low", "recharge_now", 1.0, "battery restored"),
            ("battery level is critically low", "continue_task", -1.0, "device shutdown"),
            ("external API rate limit reached", "back_off_60s", 0.9, "requests resumed"),
            ("external API rate limit reached", "retry_immediately", -0.5, "429 error repeated"),
        ]
    ]


def test_the_best_action_is_found_in_new_words(real_mem, ids):
    best = real_mem.reward.get_best_action
    assert best("device battery is almost empty", policy="default") == ("recharge_now", 1.0)
    assert best("API throttled too many requests") == ("back_off_60s", 0.9)
    assert best("how long should I bake sourdough bread") is None


def test_statistics_describe_the_policy(real_mem, ids):
    reward = real_mem.reward
    ones = {"count": 1, "avg_reward": 1.0, "max_reward": 1.0, "min_reward": 1.0}
    assert reward.get_action_stats("default")["recharge_now"] == ones
    summary = {"total": 4, "avg_reward": 0.1, "max_reward": 1.0, "min_reward": -1.0, "unique_actions": 4}
    assert reward.get_policy_summary("default") == summary
    assert [node.reward for node in reward.get_top_rewards(limit=3, policy="default")] == [1.0, 0.9, -0.5]
    assert [node.id for node in reward.get_by_policy("default", limit=100)] == [ids[i] for i in (0, 2, 3, 1)]
    assert reward.get_policy_summary("empty") == dict.fromkeys(summary, 0)


def test_nodes_can_be_linked_searched_updated_and_deleted(real_mem, ids):
    reward = real_mem.reward
    reward.record_transition(ids[0], ids[1], action="recharge_now")
    (successor,) = reward.get_successor_states(ids[0])
    assert (successor["_key"], successor["id"], successor["action"]) == (ids[1], ids[1], "continue_task")

    found = reward.search("API throttled too many requests", top_k=3)
    assert {node.id for node in found[:2]} == set(ids[2:])
    assert found[0].score > found[1].score > found[2].score

    node = reward.retrieve(ids[0])
    node.reward = 0.8
    reward.update(node)
    assert reward.retrieve(ids[0]) == node
    assert reward.delete(node.id)
    assert (reward.retrieve(ids[0]), reward.delete(ids[0])) == (None, False)


def test_long_texts_that_differ_at_the_end_stay_distinct(real_mem):
    start = "The nightly job copied the files and wrote its report. " * 60
    texts = [start + "Then the disk caught fire.", start + "Then a customer asked for a refund."]
    ids = [real_mem.record_reward(text, "look", 1).id for text in texts]
    assert [real_mem.reward.search(text, top_k=1)[0].id for text in texts] == ids
    assert [real_mem.policy().best_action(text).evidence for text in texts] == [[id] for id in ids]


def test_other_policies_are_asked_only_when_the_own_has_nothing_similar(mem):
    mem.record_reward("the disk is full", "theirs", 9, policy="other")
    mem.record_reward("a cake burned", "ours", 1)
    mem.experience.write("the disk is full", "a lesson", 99)
    assert mem.reward.get_best_action("the disk is full") == ("theirs", 9)
    assert mem.reward.get_best_action("the disk is full", same_policy_only=True) is None
    assert [node.action for node in mem.reward.search("the disk is full")] == ["theirs", "ours"]
    assert mem.policy().best_action("the disk is full") is None
    mem.record_reward("the disk is nearly full", "ours", 2)
    assert mem.reward.get_best_action("the disk is full") == ("ours", 2)


def test_top_k_counts_distinct_states(mem):
    mem.policy().record_steps([Step("the disk is full", "wait", 0)] * 30 + [Step("disk is full", "clean", 1)])
    assert [mem.reward.get_best_action("the disk is full", top_k=k)[0] for k in (1, 2)] == ["wait", "clean"]


def test_odd_characters_stay_text_everywhere(mem):
    stored = mem.record_reward(ODD, ODD, 1, outcome=ODD, policy=ODD, context={ODD: [ODD]}, id=ODD)
    mem.policy(ODD).record_steps([Step(ODD + "!", ODD, episode=ODD, state_key=ODD, id=ODD + "2")])
    mem.reward.record_transition(ODD, ODD + "2", ODD)
    assert mem.reward.retrieve(ODD) == stored
    assert (stored.content, stored.context, stored.created_at.tzinfo) == (ODD, {ODD: [ODD]}, UTC)
    assert mem.policy(ODD).plan(ODD).steps[0].next_state_key == ODD
    assert (list(mem.reward.get_action_stats(ODD)), mem.policies()) == ([ODD], [ODD])
    assert mem.policy(ODD).episode(ODD).delete() == 1


def test_a_write_sent_again_changes_nothing_even_after_an_update(mem):
    node = mem.record_reward("s", "a", 1, context={"x": 1, "y": 2}, id="once")
    node.reward = 5
    mem.reward.update(node)
    revision = core_of(mem).store.head("default").revision
    assert mem.record_reward("s", "a", 1, context={"y": 2, "x": 1}, id="once") == node
    assert mem.reward.store(node) == "once"
    assert core_of(mem).store.head("default").revision == revision


def test_an_id_is_taken_across_policies_until_it_is_deleted(mem):
    mem.record_reward("s", "a", 1, id="mine")
    for other in ({"reward": 2}, {"reward": 1, "policy": "other"}):
        with pytest.raises(ConflictError, match="'mine' is taken"):
            mem.record_reward("s", "a", id="mine", **other)
    mem.reward.delete("mine")
    assert mem.record_reward("s", "a", 2, id="mine").reward == 2


def test_an_update_is_embedded_again(mem):
    when = datetime(2020, 2, 2, tzinfo=UTC)
    id = mem.reward.store(RewardMemory("the disk is full", "clean", 1, created_at=when))
    mem.reward.update(RewardMemory("a cake burned", "bake again", 1, id=id))
    assert mem.reward.get_best_action("the disk is full") is None
    assert mem.policy().best_action("my cake burned").action == "bake again"
    assert mem.reward.search("a cake burned bake again")[0].score == pytest.approx(1)
    assert mem.reward.retrieve(id).created_at == when


def test_traversals_honour_depth_in_both_directions(mem):
    ids = mem.policy().record_steps(Step(state, "go", episode="e") for state in "abc")
    mem.reward.record_transition(ids[2], ids[0], "again")
    after, before = mem.reward.get_successor_states, mem.reward.get_predecessor_states
    assert [[n["state"] for n in after(ids[0], depth=d)] for d in (0, 1, 9)] == [[], ["b"], ["b", "c"]]
    assert [node["state"] for node in before(ids[0], depth=9)] == ["c", "b"]
