"""HTTP requests to the database, once warm."""

import pytest

from graphmem import AgentMemory, Step
from tests.support.chats import CAREFUL
from tests.support.embedders import WordEmbedder


@pytest.fixture
def warm(standin_mem):
    for action, reward in (("charge", 1), ("drive", -1)):
        standin_mem.record_reward("the battery is low", action, reward)
    standin_mem.policy().best_action("a low battery")
    return standin_mem


def test_recording_a_reward(standin, warm):
    assert standin.requests_for(lambda: warm.record_reward("the tank is empty", "refuel", 1)) == 2
    assert standin.requests_for(lambda: warm.record_reward("the tank", "refuel", 1, policy="new")) == 2
    assert standin.requests_for(lambda: warm.record_reward("the tank", "refuel", 1, state_key="k")) <= 3


def test_advice_after_a_write(standin, warm):
    policy = warm.policy()
    warm.record_reward("the tank is empty", "refuel", 1)
    assert standin.requests_for(lambda: policy.best_action("the battery is low")) == 1
    warm.record_reward("the tank is full", "drive", 1)
    assert standin.requests_for(lambda: policy.best_action("the battery is nearly low")) == 2


def test_a_chat_that_grows(standin, warm):
    policy = warm.policy()
    policy.record_chat(CAREFUL[:3], episode="earlier")
    counts = [
        standin.requests_for(lambda sent=CAREFUL[:length]: policy.record_chat(sent, episode="chat"))
        for length in (3, 5, 6)
    ]
    assert counts == [5, 3, 3]


def test_a_thousand_steps(standin, standin_config):
    with AgentMemory(standin_config, WordEmbedder(384)) as mem:
        mem.record_reward("warm", "up", 0)
        steps = [Step(f"room {i}", "walk", episode=str(i // 10)) for i in range(1000)]
        assert standin.requests_for(lambda: mem.policy().record_steps(steps)) == 2
