"""Luck and loops, as advice shows them."""

import random
from dataclasses import replace

import numpy as np
import pytest

from graphmem import Step
from graphmem.values import backup, chains, layers, solver
from tests.support.histories import random_steps, run
from tests.support.twin_routes import world


def tracks(before):
    """Twenty tracks pay 10 three times in ten, and else -10. Of two tries each, one won both."""
    for track in range(20):
        for reward in (10, 10) if track == 0 else (10, -10) if track < 11 else (-10, -10):
            yield from run(
                *before(track), (f"end{track}" if before(0)[-1][1] == "on" else "pass", f"t{track}", reward)
            )


@pytest.mark.parametrize(
    "before",
    [
        lambda track: [("depot", "climb", 0)],
        lambda track: [("depot", "climb", 0), ("foot", "up", 0), ("slope", "up", 0)],
        lambda track: [("depot", "climb", 0), ("pass", f"to {track}", 0), (f"way{track}", "on", 0)],
    ],
)
def test_luck_further_on_does_not_beat_a_sure_thing(policy, before):
    policy.configure(generalize=False)
    policy.record_steps([*tracks(before), *[Step("depot", "motorway", 8)] * 50])
    best, other = policy.rank_actions("depot")
    assert (best.action, best.value, best.std_error, best.downside) == ("motorway", 8, 0, 8)
    assert other.value < 5 and policy.value_backup().q("depot", "climb") > 8


@pytest.mark.parametrize("seed", range(6))
def test_with_no_chance_values_are_exact_and_with_it_none_exceeds_the_plain_one(policy, seed):
    policy.record_steps(world(seed, chance=seed % 2))
    plain = policy.value_backup()
    for state in (f"p{n}" for n in range(6)):
        for advice in policy.rank_actions(state):
            q = plain.q(state, advice.action)
            assert advice.downside <= advice.value <= q + 1e-5
            assert seed % 2 or (advice.value, advice.downside, advice.std_error) == (q, q, 0)


def test_doubt_of_the_way_out_does_not_make_waiting_for_ever_the_advice(policy):
    policy.record_steps(Step("stuck", "hurry", reward) for reward in [-12, 4] * 20)
    policy.record_steps([Step("stuck", "mend", 11), *[Step("stuck", "wait", -0.5, next_state="stuck")] * 5])
    assert policy.best_action("stuck").action == "mend"


@pytest.mark.parametrize("rounds", [2, 5, 20, 60])
@pytest.mark.parametrize("length", [1, 3, 40])
def test_a_loop_that_paid_n_times_is_worth_about_n_more_rounds_and_the_plan_leaves_it(policy, rounds, length):
    policy.configure(discount=0.99, generalize=False)
    rounds = min(rounds, 400 // length)
    loop = [(f"s{n}", "round", float(n == 0)) for n in range(length)]
    policy.record_steps(run(*loop * rounds, ("s0", "finish", 0.5)))
    plan = policy.plan("s0", max_steps=1000)
    earned = sum(move.mean_reward * 0.99**n for n, move in enumerate(plan.steps))
    assert [move.action for move in plan.steps] == ["round"] * (rounds * length) + ["finish"]
    assert plan.stop_reason == "end" and 0.75 * earned < plan.value <= earned + 1e-6
    short = policy.plan("s0", max_steps=length + 1)
    assert (len(short.steps), short.stop_reason) == (length + 1, "end")


def test_a_plan_goes_round_no_more_often_than_one_episode_did(policy):
    for _ in range(9):
        policy.record_steps(run(("open", "survey", 1), ("open", "resolve", 10)))
    assert [move.action for move in policy.plan("open").steps] == ["survey", "resolve"]


def test_reward_memorys_own_example_is_worth_what_it_earned(mem, policy):
    one, other = (
        mem.record_reward("battery low", "recharge", 1),
        mem.record_reward("battery low", "go on", -1),
    )
    mem.reward.record_transition(one.id, other.id, action="recharge")
    plan = policy.plan("battery low")
    assert ([m.action for m in plan.steps], plan.value) == (["recharge", "go on"], pytest.approx(0.05))
    assert policy.value_backup().value("battery low") == pytest.approx(20)


def test_a_loop_with_a_rare_way_out_or_a_branch_is_limited_too(mem):
    leaky, branching = mem.policy("leaky"), mem.policy("branching")
    leaky.record_steps([Step("a", "pay", 1, next_state="b")] * 2 + [Step("b", "back", next_state="a")] * 49)
    leaky.record_steps([Step("b", "back")])
    branching.record_steps([Step("a", "roam", next_state=to) for to in "aab" * 9])
    branching.record_steps([Step("b", "pay", 1, next_state="a")] * 2)
    for policy in (leaky, branching):
        assert 1 < policy.best_action("a").value <= 3 < policy.value_backup().value("a")


def test_a_retry_that_ends_by_itself_and_a_loop_with_no_gain_stay_exact(policy):
    policy.record_steps([Step("a", "retry", 1, next_state=to) for to in ("a", "a", None)])
    policy.record_steps([Step("x", "give", 1, next_state="y"), Step("y", "take", -1, next_state="x")])
    assert [policy.best_action(s).value for s in "ax"] == pytest.approx(
        [policy.value_backup().value(s) for s in "ax"]
    )


@pytest.mark.parametrize("seed", range(8))
def test_in_a_tangle_of_loops_no_value_is_much_more_than_all_that_was_ever_paid(policy, seed):
    policy.configure(discount=0.999)
    policy.record_steps(steps := world(seed, states=12, rewards=(0, 1, 1)))
    paid = sum(step.reward for step in steps)
    assert max(policy.best_action(f"p{n}").value for n in range(12)) <= 2 * paid


@pytest.mark.parametrize("seed", range(6))
def test_values_that_follow_writes_are_those_of_a_fresh_start(mem, policy, seed, monkeypatch):
    for module, name, value in (
        (solver, "ROUND_COST", 1),
        (backup, "LOCAL_SHARE", 1000),
        (layers, "MAX_PATCH", 25),
        (chains, "SMALL_GRAPH", 0),
    ):
        monkeypatch.setattr(module, name, value)
    draw = random.Random(seed)
    steps = [replace(s, reward=s.reward * draw.uniform(1, 1.1)) for s in random_steps(seed, 60, states=16)]
    steps = (
        steps
        if seed % 2
        else world(seed, states=30, chance=True, forward=True, rewards=np.linspace(-2, 2, 99))[:90]
    )
    states = sorted({step.state for step in steps if not step.state_key})
    for number, step in enumerate(steps):
        policy.record_steps([step])
        if number % 3:
            policy.best_action(states[0])
    mem.policy("fresh").record_steps(replace(step, id=None) for step in steps)
    for state in states:
        one, other = (
            {a.action: a.value for a in p.rank_actions(state)} for p in (policy, mem.policy("fresh"))
        )
        assert one == pytest.approx(other, abs=1e-3)


def test_no_figure_or_text_shows_rounding_noise(policy):
    for _ in range(3):
        policy.record_steps([Step("a", "even", reward) for reward in (0.1, 0.2, -0.3)])
        policy.record_steps(run(("b", "sure", 0.1), ("c", "sure", 0.2 / 0.95), ("d", "sure", -0.3 / 0.95**2)))
    even, sure = policy.best_action("a"), policy.best_action("b")
    assert [even.value, even.mean_reward, even.earned, policy.successors("a")[0].mean_reward] == [0] * 4
    assert [sure.value, sure.std_error, sure.downside, sure.earned, policy.value_backup().value("b")] == [
        0
    ] * 5
    assert "e-1" not in policy.explain("a") + policy.explain("b")


@pytest.mark.parametrize("in_one_run", [True, False])
def test_no_report_shows_rounding_noise(policy, in_one_run):
    steps = [("a", "x", 0.1), ("b", "y", 0.2), ("c", "z", -0.3)]
    for each in ([steps] if in_one_run else [[step] for step in steps]) * 12:
        policy.record_steps(run(*each))
    report = policy.report()
    assert "The mean rating is 0" in str(report) and "e-1" not in f"{report} {policy.find_episodes()}"
