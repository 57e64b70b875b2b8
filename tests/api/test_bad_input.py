import math
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

from graphmem import AgentMemory, ConflictError, GraphmemError, MemoryConfig, RewardMemory, Step
from tests.support.internals import core_of

circular = {}
circular["self"] = circular

BAD_FIELDS = {
    "state": ["", " \n", None, 5, b"bytes", "\ud800"],
    "action": ["", None, 3],
    "reward": [math.nan, math.inf, "1", None, True, 10**5000, 1e101, 1j],
    "context": [[1], {"x": math.nan}, {"x": object()}, {1: 2}, {"x": "\udc00"}, {"x": 10**5000}, circular],
    "next_state": ["", 5],
    "terminated": ["no", 1, None],
    "episode": ["", 7, "a\0b"],
    "id": ["", 7, "x" * 2000],
    "state_key": ["", 7],
    "valid_actions": ["abc", [1], [""], 5],
    "outcome": [None, 5],
    "created_at": ["2024-01-01", 0],
}


@pytest.mark.parametrize("field", BAD_FIELDS)
def test_a_bad_step_names_its_field_and_its_whole_batch_is_refused(mem, policy, field):
    good = Step("s", "a", 1)
    for value in BAD_FIELDS[field]:
        with pytest.raises(GraphmemError, match=rf"steps\[1\]: {field} ") as raised:
            policy.record_steps([good, replace(good, **{field: value})])
        assert raised.value.field == field
    assert mem.policies() == []


def test_a_bad_call_names_its_field_and_changes_nothing(mem, policy):
    node = mem.record_reward("s", "a", 1)
    foreign = mem.record_reward("s", "a", 1, policy="other")
    lesson = mem.experience.write("intent", "lesson")
    reward, experience, episode = mem.reward, mem.experience, policy.episode()
    calls = [
        ("state_description", lambda: mem.record_reward("", "a", 1)),
        ("state_description", lambda: reward.store(RewardMemory(action="a"))),
        ("policy", lambda: mem.policy("")),
        ("policy", lambda: mem.record_reward("s", "a", 1, policy="experience")),
        ("policy", lambda: mem.policy("experience").best_action("s")),
        ("policy", lambda: experience.write("intent", "lesson", policy="default")),
        ("policy", lambda: reward.update(replace(node, policy="other"))),
        ("memory", lambda: reward.store({"action": "a"})),
        ("id", lambda: reward.update(replace(node, id="unknown"))),
        ("top_k", lambda: reward.search("s", top_k=-1)),
        ("top_k", lambda: reward.get_best_action("s", top_k=1.5)),
        ("limit", lambda: reward.get_top_rewards(limit=10**30)),
        ("from_id", lambda: reward.record_transition("unknown", node.id, "a")),
        ("to_id", lambda: reward.record_transition(node.id, "unknown", "a")),
        ("to_id", lambda: reward.record_transition(node.id, foreign.id, "a")),
        ("steps", lambda: policy.record_steps(Step("s", "a"))),
        ("step", lambda: policy.record_steps([("s", "a", 1)])),
        ("id", lambda: policy.record_steps([Step("s", "a", id="x"), Step("s", "b", id="x")])),
        ("state", lambda: policy.best_action()),
        ("horizon", lambda: policy.best_action("s", horizon=0)),
        ("max_steps", lambda: policy.plan("s", max_steps=0)),
        ("discount", lambda: policy.configure(discount=1)),
        ("discount", lambda: policy.value_backup(discount=1)),
        ("half_life", lambda: policy.configure(discount=0.5, half_life=7)),
        ("half_life", lambda: policy.configure(half_life=timedelta(0))),
        ("context", lambda: policy.delete_where(context={})),
        ("episode", lambda: episode.finish(1)),
        ("epsilon", lambda: episode.act("s", ["a"], epsilon=2)),
        ("after", lambda: policy.episodes(after="unknown")),
        ("ids", lambda: experience.feedback(lesson.id, 1)),
        ("ids", lambda: experience.feedback([lesson.id, "unknown"], 1)),
        ("ids", lambda: experience.feedback([node.id], 1)),
        ("alpha", lambda: experience.feedback([lesson.id], 1, alpha=2)),
        ("config", lambda: AgentMemory("agent.db")),
        ("embedder", lambda: AgentMemory(MemoryConfig(), embedder=print)),
    ]
    before = {head.policy: head for head in core_of(mem).store.heads()}
    for field, call in calls:
        with pytest.raises(GraphmemError) as raised:
            call()
        assert raised.value.field == field
        assert field in str(raised.value) or isinstance(raised.value, ConflictError)
    assert {head.policy: head for head in core_of(mem).store.heads()} == before


def test_numpy_values_and_extreme_ones_are_stored_faithfully(mem, policy):
    extremes = [
        Step(np.str_("s"), "a", np.float32(0.5), terminated=np.True_, created_at=datetime.min),
        Step("s\0", "a", 1e100, next_state="s\0", context={"n": 10**30}, created_at=datetime.max),
    ]
    first, second = map(mem.reward.retrieve, policy.record_steps(extremes))
    assert (first.reward, first.terminated, first.created_at.year) == (0.5, True, 1)
    assert (second.state, second.context, second.created_at.year) == ("s\0", {"n": 10**30}, 9999)
    assert (policy.best_action("s\0").value, policy.value_backup().value("s\0")) == pytest.approx(
        (1e100, 2e101)
    )


def test_a_state_of_tens_of_megabytes_is_refused(mem):
    with pytest.raises(GraphmemError, match="32 MiB"):
        getattr(mem, "served", mem).policy().record_steps([Step("語" * 12_000_000, "a")])
    assert mem.policies() == []
