"""An analysis gives way to questions, but never to one that waits for it."""

import threading

import pytest

from graphmem import AgentMemory, Step, pacing
from graphmem.analysis import holdout, schedule
from graphmem.models.chats.turns import TurnIndex
from tests.support.chats import CAREFUL, HASTY, record_all
from tests.support.clocks import FakeClock, in_another_thread, wait_until
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of

TICKETS = [
    Step(
        f"{n}: the disk is {['full', 'slow'][n % 2]}", f"fix {n % 3}", n % 2, episode=f"{n}", terminated=True
    )
    for n in range(100)
]


@pytest.fixture
def busy(monkeypatch):
    """A clock by which other threads never stop asking, and each stretch of work earns a rest."""
    clock = FakeClock(monkeypatch, tick=0.03)
    monkeypatch.setattr(pacing, "_QUIET", 1e9)
    # So the clock's first question, which is of no thread, stays the latest.
    monkeypatch.setattr("graphmem.replica.core.note_question", lambda: None)
    return clock


def test_an_analysis_that_was_called_for_rests_only_after_another_threads_question(policy, monkeypatch):
    clock = FakeClock(monkeypatch, tick=0.015)
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)])
    policy.best_action(messages=CAREFUL[:1])
    policy.analyze()
    assert not clock.naps
    record_all(policy, [(CAREFUL, 1)], first=2)
    policy.analyze(progress=lambda *_: in_another_thread(lambda: policy.best_action(messages=CAREFUL[:1])))
    assert clock.naps


def test_one_that_a_question_waits_for_never_rests(policy, busy):
    policy.record_steps(TICKETS)
    policy.best_action("the disk is full")
    assert policy.analysis().steps == 100 and not busy.naps


def test_work_on_an_index_rests_until_a_question_waits_for_that_index(mem, policy, busy, monkeypatch):
    monkeypatch.setattr("graphmem.models.chats.turns._MANY_TURNS", 1)
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 5)
    snapshot, answers = core_of(mem).snapshot("default"), []
    asker = threading.Thread(target=lambda: answers.append(policy.best_action(messages=CAREFUL[:1]).action))

    def ask():
        if not asker.ident:
            asker.start()
            wait_until(lambda: pacing._awaited)

    busy.on_nap.append(ask)
    with pacing.giving_way(), snapshot.models.index(TurnIndex, snapshot.revision):
        pass
    asker.join()
    assert (len(busy.naps), answers) == (1, ["find_order"])


def test_closing_stops_one_in_the_background_in_the_middle_of_a_rest(config, busy, monkeypatch):
    monkeypatch.setattr(schedule, "WAITS_UP_TO", 50)
    monkeypatch.setattr(schedule, "_FIRST_REST", 0)
    is_closing, answer, answered, resting = threading.Event(), holdout._Fold.answer, [], []
    monkeypatch.setattr(holdout._Fold, "answer", lambda *given: answered.append(1) or answer(*given))

    def nap():
        if answered and not resting:
            resting.append((len(busy.naps), len(answered)))
            is_closing.wait(30)

    busy.on_nap.append(nap)
    with AgentMemory(config, WordEmbedder()) as mem:
        mem.policy().record_steps(TICKETS)
        mem.policy().best_action("the disk is full")
        wait_until(lambda: resting)
        # Closing tells the thread to stop, and then waits for it.
        thread = schedule._jobs[core_of(mem)]["default"].thread
        thread.join = lambda: (is_closing.set(), threading.Thread.join(thread))
    assert not thread.is_alive() and resting == [(len(busy.naps), len(answered))]
    with AgentMemory(config, WordEmbedder()) as mem:
        assert mem.policy().analysis() is None
