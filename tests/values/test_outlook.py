import gc
import pickle
import weakref

import pytest

from graphmem import Step
from graphmem.values import chains
from tests.support.histories import chain
from tests.support.twin_routes import outcomes, returns, world, worst_tenth


def test_a_sure_step_into_a_coin_flip_has_that_flips_doubt_and_downside(policy):
    for reward in (100, 100, 100, -100):
        policy.record_steps(chain(("depot", "take the pass", 0), ("pass", "descend", reward)))
    advice = policy.best_action("depot")
    assert (advice.value, advice.std_error, advice.downside) == pytest.approx((47.5, 47.5, -95))
    assert policy.plan("depot").downside == policy.best_action("the depot").downside == advice.downside
    near = policy.best_action("depot", horizon=1)
    assert (near.value, near.std_error, near.downside) == (0, 0, 0)
    assert "± 47.5" in policy.explain("depot")


@pytest.mark.parametrize("seed", range(8))
def test_the_downside_is_that_of_every_path_under_the_advice(policy, seed, monkeypatch):
    monkeypatch.setattr(chains, "SMALL_GRAPH", [0, 5000][seed % 2])
    policy.record_steps(steps := world(seed, states=7, chance=True, rewards=(-4, -1, 0, 2, 7), forward=True))
    rules = outcomes(steps)
    best = {state: next(a for a in policy.rank_actions(state) if a.exact).action for state in rules}
    for state in rules:
        for advice in policy.rank_actions(state):
            twin = worst_tenth(returns(rules, best.get, state, advice.action, 0.95))
            assert advice.downside == pytest.approx(min(twin, advice.value), abs=1e-6)


def test_a_retry_has_the_downside_and_the_doubt_of_its_geometric_law(policy):
    policy.configure(discount=0.99)
    policy.record_steps([Step("busy", "retry", -1, next_state=to) for to in ["busy"] * 30 + [None] * 10])
    advice = policy.best_action("busy")
    law = [(-(1 - 0.99**n) / 0.01, 0.25 * 0.75 ** (n - 1)) for n in range(1, 200)]
    assert advice.downside == pytest.approx(worst_tenth(law), rel=0.005)
    # By the delta method, on V = -1 / (1 - 0.99·p).
    assert advice.std_error == pytest.approx(0.99 / (1 - 0.99 * 0.75) ** 2 * (0.75 * 0.25 / 39) ** 0.5)


def test_unread_advice_keeps_its_figures_as_of_the_question_and_not_its_revisions_values(policy):
    policy.record_steps([Step("table", "bet", reward) for reward in (1, -1)])
    kept, values = policy.best_action("table"), weakref.ref(policy.snapshot()._pinned.values())
    for reward in range(12):
        policy.record_steps([Step("table", "bet", -reward)])
        policy.best_action("table")
    gc.collect()
    assert values() is None and (kept.std_error, kept.downside) == (1, -1)
    assert pickle.loads(pickle.dumps(kept)) == kept
