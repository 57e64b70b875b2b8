import random
from datetime import timedelta

import gymnasium
import numpy as np
import pytest

from graphmem import Step
from graphmem.values import backup, layers, solver
from tests.support.histories import chain, random_steps
from tests.support.twin import assert_rankings_agree, assert_values_agree, twin_of


def link_at_random(mem, ids, seed):
    draw = random.Random(seed)
    for _ in range(len(ids) // 6):
        mem.reward.record_transition(draw.choice(ids[:8]), draw.choice(ids), "any")


@pytest.mark.parametrize("seed", range(24))
def test_values_agree_with_the_twin(mem, policy, seed):
    rewards = [(-3, -1, 0, 0, 0.5, 2), (-1, -2, -30), (-2, -1, -1, 1)][seed % 3]
    policy.configure(discount=[0.5, 0.9][seed % 2], half_life=timedelta(days=5) if seed % 4 == 3 else None)
    ids = policy.record_steps(random_steps(seed, 15 + 3 * seed, rewards=rewards, chance=seed % 5 > 0))
    if seed % 5:
        link_at_random(mem, ids, seed)
    for horizon in (None, 1, 2, 5):
        twin = twin_of(mem, horizon=horizon)
        assert_values_agree(policy.value_backup(horizon=horizon), twin)
        assert_rankings_agree(policy, twin, horizon)
    for horizon in (None, 3):
        earned = policy.value_backup(observed=True, horizon=horizon)
        assert_values_agree(earned, twin_of(mem, observed=True, horizon=horizon))


@pytest.mark.parametrize("chance", [True, False])
def test_the_sparse_solvers_agree_with_the_twin(mem, policy, chance, monkeypatch):
    monkeypatch.setattr(solver, "ROUND_COST", 1)
    policy.configure(discount=0.8)
    policy.record_steps(random_steps(1, 900, states=300, rewards=(-2, -1, -1, 1), chance=chance))
    assert_values_agree(policy.value_backup(), twin_of(mem))


@pytest.mark.parametrize("seed", range(4))
def test_local_updates_agree_with_the_twin(mem, policy, seed, monkeypatch):
    monkeypatch.setattr(solver, "ROUND_COST", 1)
    monkeypatch.setattr(backup, "LOCAL_SHARE", 1000)
    monkeypatch.setattr(layers, "MAX_PATCH", 25)
    policy.configure(discount=0.6)
    steps, draw = random_steps(seed, 70, states=25, chance=seed > 0), random.Random(seed)
    ids = policy.record_steps(steps[:40])
    for step in steps[40:]:
        assert_values_agree(policy.value_backup(), twin_of(mem))
        ids += policy.record_steps([step])
        mem.reward.delete(ids.pop(draw.randrange(len(ids))))
    assert_rankings_agree(policy, twin_of(mem))


def test_plain_sweeps_finish_what_policy_iteration_leaves(mem, policy, monkeypatch):
    monkeypatch.setattr(solver, "MAX_POLICY_ROUNDS", 0)
    policy.record_steps(random_steps(3))
    assert_values_agree(policy.value_backup(), twin_of(mem))


def test_a_backup_that_did_not_converge_says_so(policy, monkeypatch):
    monkeypatch.setattr(solver, "MAX_SWEEPS", 1)
    policy.record_steps(random_steps(3))
    result = policy.value_backup()
    assert not result.converged
    assert result.residual > 1e-3


def test_taxi_has_its_exact_values(policy):
    table = gymnasium.make("Taxi-v4").unwrapped.P
    moves = np.array([[table[s][a][0][1:] for a in range(6)] for s in range(500)])
    after, reward, ends = moves.transpose(2, 0, 1)
    policy.record_steps(
        Step(f"{s}", f"{a}", reward[s, a], next_state=f"{after[s, a]}", terminated=bool(ends[s, a]))
        for s, a in np.ndindex(500, 6)
    )
    exact = np.zeros(500)
    for _ in range(100):
        exact = (reward + 0.95 * (1 - ends) * exact[after]).max(axis=1)
    values = policy.value_backup()
    assert [values.value(f"{s}") for s in range(500)] == pytest.approx(exact, abs=20e-6)


def test_a_maze_is_worth_its_distances(policy):
    side, moves = 40, {"up": (0, -1), "down": (0, 1), "left": (-1, 0), "right": (1, 0)}
    policy.configure(discount=0.99)
    policy.record_steps(
        Step(f"{x} {y}", action, -1, next_state="{} {}".format(*to), terminated=to == [0, 0])
        for x, y in np.ndindex(side, side)
        for action, (dx, dy) in moves.items()
        for to in [np.clip([x + dx, y + dy], 0, side - 1).tolist()]
    )
    values = policy.value_backup()
    for x, y in [(0, 1), (7, 20), (39, 39)]:
        assert values.value(f"{x} {y}") == pytest.approx(-(1 - 0.99 ** (x + y)) / 0.01, abs=1e-6)


def test_a_discount_of_one_adds_rewards_up_to_the_horizon(policy):
    policy.record_steps([Step("loop", "stay", 1, next_state="loop")])
    assert policy.value_backup(discount=1, horizon=7).value("loop") == 7
    assert policy.value_backup().value("loop") == pytest.approx(20)


def test_a_truncated_step_keeps_its_next_states_value_and_a_terminated_one_does_not(policy):
    policy.record_steps(
        [
            Step("a", "cut off", next_state="b", truncated=True),
            Step("a", "ended", next_state="b", terminated=True),
            Step("b", "win", 1),
        ]
    )
    values = policy.value_backup()
    assert (values.q("a", "cut off"), values.q("a", "ended")) == (pytest.approx(0.95), 0)


@pytest.mark.parametrize("next_state", [None, "nobody looked"])
def test_giving_up_does_not_look_cheap(policy, next_state):
    policy.record_steps(chain(("broken", "fix", -1), ("open", "mend", -1), ("mended", "close", -1)) * 20)
    policy.record_steps([Step("broken", "shrug", -1, next_state=next_state, episode="abandoned")])
    assert policy.best_action("broken").action == "fix"


def test_an_unfinished_repeat_leaves_the_value_unchanged(policy):
    policy.record_steps(chain(("a", "go", -1), ("b", "win", 9)))
    before = policy.value_backup().q("a", "go")
    policy.record_steps([Step("a", "go", -1, episode="still running")])
    assert policy.value_backup().q("a", "go") == pytest.approx(before)


def test_observed_values_are_what_the_agent_earned(policy):
    policy.record_steps(chain(("a", "go", 0), ("b", "win", 1)) + chain(("a", "go", 0), ("b", "lose", 0)) * 3)
    assert policy.value_backup().value("a") == pytest.approx(0.95)
    assert policy.value_backup(observed=True).value("a") == pytest.approx(0.95 / 4)


def test_a_backup_does_not_change_with_later_writes(policy):
    policy.record_steps([Step("a", "go", 1)])
    values = policy.value_backup()
    policy.record_steps([Step("a", "go", 0), Step("b", "go", 1)])
    assert policy.value_backup().value("a") == 0.5
    assert (values.value("a"), values.value("b"), values.q("a", "never")) == (1, None, None)
