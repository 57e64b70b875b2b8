"""Values that a person would agree with, on seeded logs of many shapes."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from graphmem import Step
from tests.support.histories import chain, random_steps

seeds = pytest.mark.parametrize("seed", range(8))


def ends(state, action, rewards, **more):
    return [Step(state, action, reward, terminated=True, **more) for reward in rewards]


def order(policy, state):
    return [advice.action for advice in policy.rank_actions(state)]


@seeds
def test_rewards_that_cannot_be_reached_change_no_exact_advice(mem, seed):
    draw, here = random.Random(seed), random_steps(seed)
    huge = 10.0 ** draw.randint(3, 8)
    elsewhere = [
        Step(
            f"far {draw.randrange(30)}",
            "a",
            draw.uniform(-huge, huge),
            next_state=f"far {draw.randrange(40)}",
        )
        for _ in range(draw.choice([1, 2, 300]))
    ]
    alone, beside = mem.policy("alone"), mem.policy("beside")
    alone.record_steps(here)
    beside.record_steps(elsewhere + [replace(step, id=None) for step in here[:-5]])
    beside.best_action("room 0")
    beside.record_steps(replace(step, id=None) for step in here[-5:])
    for state in {step.state for step in here if not step.state_key}:
        one, other = ([a for a in policy.rank_actions(state) if a.exact] for policy in (alone, beside))
        assert [a.action for a in one] == [a.action for a in other]
        for name in ("value", "score", "std_error"):
            assert [getattr(a, name) for a in other] == pytest.approx(
                [getattr(a, name) for a in one], abs=1e-3
            )


@seeds
def test_an_action_whose_worst_beats_anothers_best_ranks_above_it(mem, seed):
    draw = random.Random(seed)
    for case in range(10):
        rewards = {
            f"a{action}": [centre + spread * draw.uniform(-1, 1) for _ in range(draw.choice([1, 2, 3, 60]))]
            for action in range(6)
            for centre, spread in [(draw.uniform(-2, 2), draw.choice([0, 0.1, 1, 1e6]))]
        }
        mem.policy().record_steps(step for a, of in rewards.items() for step in ends(f"s{case}", a, of))
        ranked = order(mem.policy(), f"s{case}")
        for place, later in enumerate(ranked):
            assert len(rewards[later]) == 1 or all(
                min(rewards[later]) <= max(rewards[a]) for a in ranked[:place]
            )


@seeds
@pytest.mark.parametrize("length", [1, 2, 5])
def test_one_lucky_sight_of_a_loop_that_pays_does_not_beat_finishing(policy, seed, length):
    draw = random.Random(seed)
    prize = draw.uniform(1, 10)
    policy.record_steps(ends("s0", "finish", [prize] * draw.randint(2, 9)))
    policy.record_steps([Step("s0", "wait", -0.1, next_state="s0")])
    policy.record_steps(
        chain(("start", "go", 0), ("s0", "finish", prize)) + ends("start", "sure", [1.1 * prize])
    )
    loop = [
        Step(f"s{n}", "loop", 0 if n else draw.uniform(0.5, 2) * prize, next_state=f"s{(n + 1) % length}")
        for n in range(length)
    ]
    policy.record_steps(loop)
    assert (order(policy, "s0")[0], order(policy, "start")[0]) == ("finish", "sure")
    assert policy.plan("s0").stop_reason == "end"
    policy.record_steps(loop * 20)
    assert order(policy, "s0")[0] == "loop"


def test_a_lucky_loop_loses_to_a_costly_end_too_and_stands_where_nothing_ends(policy):
    policy.record_steps([*ends("s", "finish", [-0.2] * 9), Step("s", "loop", 0.1, next_state="s")])
    policy.record_steps(
        Step("for ever", a, r, next_state="for ever") for a, r in (("little", 1), ("much", 2))
    )
    assert (order(policy, "s"), order(policy, "for ever")) == (["finish", "loop"], ["much", "little"])


@pytest.mark.parametrize("copies", [5, 20, 199, 450])
@pytest.mark.parametrize("seed", range(3))
def test_many_near_identical_states_do_not_hide_the_action_that_paid(policy, copies, seed):
    draw, late = random.Random(seed), "order {} is late and the customer is very angry"
    failures = [("apologise", draw.choice([0, -1])), ("ignore", -3)][: 1 + seed % 2]
    policy.record_steps(Step(late.format(n), *failure) for n in range(copies) for failure in failures)
    policy.record_steps(
        ends("an angry customer is waiting for the order", "reship", [draw.uniform(0.1, 5)] * 3)
    )
    assert order(policy, late.format("new"))[0] == "reship"
    assert order(policy, late.format(0))[0] == "reship"


@seeds
def test_a_half_life_works_among_similar_states(policy, seed):
    draw, now = random.Random(seed), datetime.now(UTC)
    long_ago = now - timedelta(days=draw.uniform(100, 900))
    rows = [("old", 1, long_ago)] * draw.choice([9, 40, 150]) + [("old", 0, now), ("new", 0.6, now)] * 3
    policy.record_steps(
        Step(f"download {n} is due", a, r, created_at=at) for n, (a, r, at) in enumerate(rows)
    )
    assert order(policy, "download x is due")[0] == "old"
    policy.configure(half_life=timedelta(days=7))
    assert order(policy, "download x is due")[0] == "new"


@seeds
def test_a_date_in_the_future_silences_nothing(policy, seed):
    draw, now = random.Random(seed), datetime.now(UTC)
    then, future = now - timedelta(days=draw.choice([0, 400])), now + timedelta(days=draw.uniform(30, 9000))
    policy.configure(half_life=timedelta(days=7))
    for state in ("the mirror is slow", "the mirror is slow today")[: 1 + seed % 2]:
        policy.record_steps(ends(state, "broken", [1], created_at=future))
    for action, reward in (("broken", 0), ("fine", 0.8)):
        policy.record_steps(ends("the mirror is slow", action, [reward] * 50, created_at=then))
    assert order(policy, "the mirror is slow")[0] == order(policy, "so the mirror is slow")[0] == "fine"
