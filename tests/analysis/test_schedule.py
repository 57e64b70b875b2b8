import logging
import threading
import time
from dataclasses import replace

import pytest

from graphmem import AgentMemory, Step, StoreError
from graphmem.analysis import runner, schedule
from tests.support.chats import CAREFUL, HASTY, record_all
from tests.support.embedders import WordEmbedder


def tickets(start, stop):
    cures = {"the disk is full": "clean up", "a printer has jammed": "open the tray"}
    for number in range(start, stop):
        fault, action = list(cures)[number % 2], list(cures.values())[number // 2 % 2]
        yield Step(
            f"{number}: {fault}", action, float(cures[fault] == action), episode=f"{number}", terminated=True
        )


@pytest.fixture
def analyses(monkeypatch):
    """The threads in which analyses were started."""
    threads, analyze = [], runner.analyze
    monkeypatch.setattr(
        runner, "analyze", lambda *a: (threads.append(threading.current_thread()), analyze(*a))[1]
    )
    return threads


@pytest.mark.parametrize(
    "ask",
    [
        lambda policy: policy.best_action("the disk is full").action,
        lambda policy: policy.snapshot().plan("the disk is full").steps[0].action,
        lambda policy: policy.episode().act("the disk is full"),
    ],
)
def test_a_question_waits_for_an_analysis_that_is_due(policy, ask):
    policy.record_steps(tickets(0, 120))
    assert policy.analysis() is None
    assert ask(policy) == "clean up" and policy.analysis().steps == 120


def test_it_comes_due_when_the_log_has_doubled_or_a_setting_has_changed(policy, analyses):
    steps = []
    for start, stop in ((0, 99), (99, 100), (100, 199), (199, 200)):
        policy.record_steps(tickets(start, stop))
        policy.best_action("the disk is full")
        steps.append(policy.analysis() and policy.analysis().steps)
    policy.configure(discount=0.5)
    policy.best_action("the disk is full")
    assert (steps, len(analyses)) == ([None, 100, 100, 200], 3)


def test_none_starts_for_chats_or_plain_values_or_where_it_is_switched_off(config, mem, analyses):
    record_all(mem.policy("chats"), [(CAREFUL, 1), (HASTY, 0)] * 25)
    mem.policy("plain").configure(generalize=False)
    for name in ("plain", "default"):
        mem.policy(name).record_steps(tickets(0, 120))
    assert mem.policy("chats").best_action(messages=CAREFUL[:1]) and mem.policy("plain").best_action(
        "disk is full"
    )
    mem.policy().value_backup()
    with AgentMemory(replace(config, auto_analyze=False), WordEmbedder()) as other:
        assert other.policy().best_action("the disk is full")
    assert not analyses


def test_one_that_fails_leaves_the_question_answered_and_is_not_repeated(policy, monkeypatch, caplog):
    def fail(*arguments):
        raise StoreError("The store can only be read.")

    monkeypatch.setattr(runner, "analyze", fail)
    policy.record_steps(tickets(0, 120))
    with caplog.at_level(logging.WARNING, "graphmem"):
        assert [policy.best_action("the disk is full").action for _ in range(3)] == ["clean up"] * 3
    assert ["can only be read" in message for message in caplog.messages] == [True]


def test_a_large_logs_runs_in_the_background(policy, analyses, monkeypatch):
    monkeypatch.setattr(schedule, "WAITS_UP_TO", 100)
    monkeypatch.setattr(schedule, "_QUIET", 0.01)
    policy.record_steps(tickets(0, 120))
    policy.best_action("the disk is full")
    deadline = time.monotonic() + 60
    while policy.analysis() is None and time.monotonic() < deadline:
        time.sleep(0.02)
    assert policy.analysis().steps == 120 and analyses != [threading.current_thread()]


def test_closing_stops_one_in_the_background(config, monkeypatch):
    monkeypatch.setattr(schedule, "WAITS_UP_TO", 100)
    monkeypatch.setattr(schedule, "_QUIET", 60)
    monkeypatch.setattr(schedule, "_FIRST_REST", 60)
    with AgentMemory(config, WordEmbedder()) as mem:
        mem.policy().record_steps(tickets(0, 120))
        before = set(threading.enumerate())
        mem.policy().best_action("the disk is full")
        (thread,) = (t for t in set(threading.enumerate()) - before if t.name == "graphmem-analysis")
    assert not thread.is_alive()
    with AgentMemory(config, WordEmbedder()) as mem:
        assert mem.policy().analysis() is None
