import copy
import dataclasses
import gc
import pickle
import random
import weakref
from statistics import fmean

import pytest

from graphmem import Advice, Step
from graphmem.advice import track_record
from tests.support.internals import core_of

WORTH_OF_TRACKING = (-1 + 0.95 * 5, -1 + 0.95 * (5 - 3) / 2, 2)


@pytest.fixture
def support(policy):
    """After tracking, the agent once did the best thing, and once did not."""
    policy.record_steps(
        [
            Step("the parcel is late", "track", -1, episode="1", id="first"),
            Step("it was lost", "resend", 5, episode="1", terminated=True),
            Step("the parcel is late", "track", -1, episode="2"),
            Step("it was lost", "argue", -3, episode="2", terminated=True),
        ]
    )
    return policy


def figures(advice):
    return pytest.approx((advice.value, advice.earned, advice.episodes))


@pytest.mark.parametrize("text", ["the parcel is late", "the parcel is very late"])
def test_earned_is_what_the_logged_agent_got_and_value_what_it_could_have(support, text):
    assert figures(support.best_action(text)) == WORTH_OF_TRACKING


def test_an_episode_counts_once_and_a_step_with_none_as_one(policy):
    policy.record_steps([Step("s", "a", 1, episode="again and again")] * 3 + [Step("s", "a", 1)] * 2)
    policy.episode("again and again").finish()
    advice = policy.best_action("s")
    assert (advice.count, advice.episodes) == (5, 3)


@pytest.mark.parametrize("seed", range(8))
def test_earned_is_the_mean_return_of_those_very_episodes_where_they_ended(policy, seed):
    draw, returns, opened = random.Random(seed), {}, set()
    for episode in map(str, range(25)):
        hops = [
            (draw.choice("stu"), draw.choice("ab"), draw.uniform(-3, 3)) for _ in range(draw.randint(1, 6))
        ]
        ending = draw.choice([{"terminated": True}, {"truncated": True}, {}])
        policy.record_steps(
            [Step(*hop, episode=episode) for hop in hops[:-1]] + [Step(*hops[-1], episode=episode, **ending)]
        )
        for place, (state, action, _) in enumerate(hops):
            opened.add((state, action))
            if "terminated" in ending:
                got = sum(0.95**later * reward for later, (*_, reward) in enumerate(hops[place:]))
                returns.setdefault((state, action), {}).setdefault(episode, got)
    for state, action in opened:
        (advice,) = policy.rank_actions(state, valid_actions=[action])
        ended = returns.get((state, action), {})
        assert advice.earned == (pytest.approx(fmean(ended.values())) if ended else None)
        assert advice.episodes == len(ended) or not ended


def test_steps_whose_outcome_nobody_saw_are_no_support(policy):
    policy.record_steps(Step("s", "stall", episode=f"left {n}") for n in range(99))
    policy.record_steps(Step("s", "solve", float(n < 80), terminated=True) for n in range(100))
    stall = policy.rank_actions("s")[1]
    assert (stall.count, stall.support, stall.earned, stall.episodes) == (99, 0, None, 99)
    assert "99 episodes with no end on record" in policy.explain("s")
    policy.record_steps(
        [Step("s", "stall", episode="won"), Step("t", "close", 1, episode="won", terminated=True)]
    )
    solve, stall = policy.rank_actions("s")
    assert (solve.action, stall.support, stall.earned, stall.episodes) == ("solve", pytest.approx(1), 0.95, 1)


def test_steps_with_no_episode_earn_along_their_transitions(mem, policy):
    first, second = mem.record_reward("a", "go", 1), mem.record_reward("b", "on", 2)
    mem.reward.record_transition(first.id, second.id, "go")
    assert policy.best_action("a").earned == pytest.approx(1 + 0.95 * 2)
    mem.reward.record_transition(second.id, first.id, "back")
    assert policy.best_action("a").earned is None


def test_a_caller_who_never_reads_them_pays_for_no_pass_over_the_log(support, monkeypatch):
    backups, returns = [], track_record._returns
    monkeypatch.setattr(track_record, "_returns", lambda *of: backups.append(1) or returns(*of))
    ranked = support.rank_actions("it was lost")
    assert ranked == support.rank_actions("it was lost")
    assert "resend" in repr(ranked) and dataclasses.asdict(ranked[0])["value"] == 5
    assert not backups
    assert [(advice.earned, advice.episodes) for advice in ranked] == [(5, 1), (-3, 1)]
    assert len(backups) == 1


LATER = {
    "a write": lambda mem: mem.record_reward("the parcel is late", "track", 100),
    "a late reward": lambda mem: mem.policy().episode("2").finish(100),
    "a change": lambda mem: mem.reward.patch("first", action="wait"),
    "a delete": lambda mem: mem.policy().episode("2").delete(),
    "a new discount": lambda mem: mem.policy().configure(discount=0.5),
    "the policy's deletion": lambda mem: mem.policy().delete(),
}


@pytest.mark.parametrize("change", LATER.values(), ids=LATER)
def test_they_are_as_of_the_question_however_late_they_are_read(mem, support, change):
    advice = support.best_action("the parcel is late")
    change(mem)
    now = support.best_action("the parcel is late")
    assert now is None or figures(now) != WORTH_OF_TRACKING
    mem.close()
    gc.collect()
    assert figures(advice) == WORTH_OF_TRACKING


def test_kept_advice_does_not_keep_each_revisions_values(mem, support):
    advice = support.best_action("the parcel is late")
    revision = weakref.ref(core_of(mem).snapshot("default"))
    mem.record_reward("the parcel is late", "track", 100)
    support.best_action("the parcel is late")
    assert revision() is None and figures(advice) == WORTH_OF_TRACKING


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, dataclasses.replace, lambda of: pickle.loads(pickle.dumps(of))]
)
def test_a_copy_has_them_too(support, copied):
    advice = support.best_action("the parcel is late")
    assert copied(advice) == advice and figures(copied(advice)) == WORTH_OF_TRACKING


def test_advice_that_a_program_makes_itself_needs_neither(support):
    fields = dataclasses.asdict(support.best_action("it was lost"))
    plain, given = Advice(**fields), Advice(**fields, earned=2.5, episodes=4)
    assert (plain.earned, plain.episodes, given.earned, given.episodes) == (None, 0, 2.5, 4)
