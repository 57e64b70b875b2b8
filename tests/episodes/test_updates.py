import pytest

from graphmem import Step
from tests.support.internals import core_of


def vector_counts(mem):
    return [len(core_of(mem).store.vectors("default", kind)[0]) for kind in ("state", "observation")]


def test_deleting_a_node_leaves_no_edge_vector_or_value(mem, policy):
    first, second = policy.record_steps([Step("a", "go", episode="e"), Step("b", "win", 1, episode="e")])
    assert (policy.value_backup().value("a"), vector_counts(mem)) == (pytest.approx(0.95), [2, 2])
    mem.reward.delete(second)
    values = policy.value_backup()
    assert (values.value("a"), values.value("b"), vector_counts(mem)) == (0, None, [1, 1])
    assert mem.reward.get_successor_states(first) == []
    assert "b" not in policy.to_networkx()


def test_a_keyed_state_is_its_earliest_surviving_text(mem, policy):
    texts = ["the disk is full", "a cake burned"]
    ids = policy.record_steps(Step(text, "look", 1, state_key="k") for text in [*texts, None])
    for id, shown in zip(ids, [*texts, "k"], strict=True):
        assert policy.successors(state_key="k")[0].state == shown
        assert [text for text in texts if policy.best_action(text)] == [shown] * (shown != "k")
        mem.reward.delete(id)
    assert (policy.best_action(state_key="k"), vector_counts(mem)) == (None, [0, 0])


def test_a_keyed_state_may_get_its_text_as_a_next_state(policy):
    policy.record_steps([Step(None, "clean", 1, state_key="k")])
    policy.record_steps([Step("start", "go", next_state="the disk is full", next_state_key="k")])
    advice = policy.best_action("the disk is full")
    assert (advice.action, advice.exact) == ("clean", False)


def test_delete_where_needs_every_item_to_match(mem, policy):
    contexts = [{"who": "x", "n": 1}, {"who": "x", "n": True}, {"who": "x"}, {"who": "y", "n": 1}]
    policy.record_steps(Step("s", "a", context=context) for context in contexts)
    mem.record_reward("s", "a", 0, policy="other", context=contexts[0])
    assert policy.delete_where(context={"who": "x", "n": 1}) == 1
    assert policy.delete_where(context={"n": None}) == 0
    assert policy.delete_where(context={"who": "x"}) == 2
    assert [node.context for node in mem.reward.get_by_policy("default")] == contexts[3:]
    assert mem.reward.get_policy_summary("other")["total"] == 1


def test_a_deleted_policy_starts_afresh(mem, policy):
    policy.configure(discount=0.5)
    policy.record_steps([Step("the disk is full", "clean", 1, id="x")])
    assert policy.best_action("the disk is nearly full")
    assert (policy.delete(), policy.delete(), mem.policies()) == (True, False, [])
    assert policy.best_action("the disk is full") is mem.reward.get_best_action("the disk is full") is None
    assert policy.configure().discount == 0.95
    assert mem.experience.write("intent", "lesson", id="x", policy="default").id == "x"


def test_advice_survives_deleting_most_of_a_policy(policy):
    policy.record_steps(Step(f"s{i % 50}", "bad", -1, context={"old": True}) for i in range(2501))
    policy.record_steps([Step("s1", "good", 1)])
    assert len(policy.rank_actions("s1")) == 2
    assert policy.delete_where(context={"old": True}) == 2501
    for _ in range(2):  # The second read finds the table mostly dead, and reloads it.
        assert [advice.action for advice in policy.rank_actions("s1")] == ["good"]


def test_a_keyed_delete_is_not_starved_by_writers_and_leaves_their_state_findable(mem, policy, monkeypatch):
    (gone,) = policy.record_steps([Step("private words", "wait", state_key="ticket")])
    store, attempts = core_of(mem).store, []
    commit = store.commit

    def after_another_writer(batch):
        if batch.deletes:
            attempts.append(batch)
            assert len(attempts) == 1
            policy.record_steps([Step("printer is jammed", "open it", 1, state_key="ticket")])
        commit(batch)

    monkeypatch.setattr(store, "commit", after_another_writer)
    assert mem.reward.delete(gone)
    assert policy.best_action("private words") is None
    assert policy.best_action("the printer is jammed").action == "open it"
