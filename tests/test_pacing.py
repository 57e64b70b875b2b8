"""Long work rests while other threads ask questions, unless one of them waits for it."""

import threading

import pytest

from graphmem import pacing
from graphmem.pacing import Lock, give_way, giving_way, note_question, without_rests
from tests.support.clocks import FakeClock, in_another_thread, wait_until


@pytest.fixture
def clock(monkeypatch):
    return FakeClock(monkeypatch)


def rest_after(clock, seconds):
    """How long `give_way` rests after so much work."""
    clock.now += seconds
    start = clock.now
    give_way()
    return pytest.approx(clock.now - start)


def test_work_rests_five_times_as_long_as_it_ran_while_questions_keep_coming(clock):
    clock.keep_asking()
    with giving_way():
        assert [rest_after(clock, seconds) for seconds in (0.1, 0.03)] == [0.5, 0.15]


def test_short_stretches_add_up_before_a_rest(clock):
    clock.keep_asking()
    with giving_way():
        assert [rest_after(clock, 0.015) for _ in range(3)] == [0, 0.15, 0]


def test_nothing_rests_outside_giving_way(clock):
    clock.keep_asking()
    assert rest_after(clock, 1) == 0
    with giving_way():
        in_another_thread(lambda: (setattr(clock, "now", clock.now + 1), give_way()))
    assert rest_after(clock, 1) == 0 and not clock.naps


def test_a_rest_ends_once_questions_are_quiet_and_no_other_follows(clock):
    with giving_way():
        assert rest_after(clock, 1) == 0
        in_another_thread(note_question)
        assert [rest_after(clock, 1), rest_after(clock, 1)] == [0.1, 0]


def test_work_does_not_rest_for_its_own_threads_questions_or_for_other_work(clock):
    def other_work():
        with giving_way():
            note_question()

    note_question()
    with giving_way():
        note_question()
        in_another_thread(other_work)
        assert rest_after(clock, 1) == 0


def test_work_that_a_question_waits_for_never_rests(clock):
    clock.keep_asking()
    with without_rests(), giving_way():
        assert rest_after(clock, 1) == 0


@pytest.mark.parametrize(("is_held_by_the_work", "rests"), [(True, [0.02, 0]), (False, [0.5, 0.5])])
def test_a_rest_ends_when_a_thread_waits_for_a_lock_that_the_work_holds(clock, is_held_by_the_work, rests):
    lock = Lock()
    waiter = threading.Thread(target=lambda: (lock.acquire(), lock.release()), daemon=True)

    def come():
        if not waiter.ident:
            waiter.start()
            wait_until(lambda: pacing._awaited)

    clock.keep_asking()
    lock.acquire() if is_held_by_the_work else in_another_thread(lock.acquire)
    with giving_way():
        assert rest_after(clock, 0.1) == 0.5
        clock.on_nap.append(come)
        assert [rest_after(clock, 0.1), rest_after(clock, 0.1)] == rests
        assert not lock.acquire(blocking=False)
        lock.release()
        waiter.join()
        assert rest_after(clock, 0.1) != 0


def test_a_stop_ends_a_long_rest_also_of_an_inner_block(clock):
    def check_stop():
        if len(clock.naps) == 3:
            raise InterruptedError

    clock.keep_asking()
    with pytest.raises(InterruptedError), giving_way(check_stop), giving_way():
        rest_after(clock, 10)
    assert sum(clock.naps) < 0.1
