import random
from datetime import UTC, datetime, timedelta

import pytest

from graphmem import AgentMemory, Estimate, InvalidInputError, Step, steps_from_messages
from tests.support.chats import CAREFUL, HASTY, REFUND, store
from tests.support.embedders import WordEmbedder
from tests.support.logs import exported, load
from tests.support.stores import fresh_config


@pytest.fixture
def seasoned(policy):
    """It always has advice on a refund, so silence shows a held-out episode."""
    store(policy, (CAREFUL, 1), (CAREFUL, 1), (HASTY, 0))
    return policy


def silent(policy, ids):
    return {id for id in ids if not policy.advise([REFUND], episode=id)}


def run(policy, count, rate):
    """`rate` gets whether an episode was advised, and gives its rating or `None`."""
    ids = [f"live-{n}" for n in range(count)]
    held_out = silent(policy, ids)
    ratings = {id: rate(id not in held_out) for id in ids}
    policy.record_steps(
        step
        for id, rating in ratings.items()
        if rating is not None
        for step in steps_from_messages(CAREFUL, rating, episode=id)
    )
    return held_out


def test_with_no_holdout_there_is_no_lift_and_nobody_is_held_out(seasoned):
    assert silent(seasoned, "abcdef") == set() and seasoned.report().lift is None
    seasoned.configure(holdout=0.2)
    lift = seasoned.report().lift
    assert (lift.verdict, lift.low, lift.high, lift.advised.episodes) == ("too_early", -1, 1, 0)
    with pytest.raises(InvalidInputError, match="holdout"):
        seasoned.configure(holdout=10)


def test_an_episodes_arm_comes_from_its_id_and_outlasts_the_setting(mem, seasoned):
    ids, other = [str(n) for n in range(24)], mem.policy("other")
    store(other, (CAREFUL, 1), (HASTY, 0))
    for each in (seasoned, other):
        each.configure(holdout=0.5)
    held_out = silent(seasoned, ids)
    assert 6 <= len(held_out) <= 18 and silent(other, ids[::-1]) == held_out
    for holdout in (0, 1):
        seasoned.configure(holdout=holdout)
        assert silent(seasoned, ids) == held_out


def test_a_held_out_chat_is_stored_and_is_shown_no_lesson(mem, seasoned):
    lesson = mem.experience.write(REFUND["content"], "Look it up first")
    seasoned.configure(holdout=1)
    assert seasoned.advise(CAREFUL[:3], episode="quiet", lessons="experience") == ""
    seasoned.episode("quiet").finish(1)
    assert seasoned.transcript("quiet", judged=False).held_out is True
    assert [each.uses for each in mem.experience.retrieve(lesson.intent)] == [0]


@pytest.mark.parametrize(("sign", "verdict"), [(1, "helps"), (-1, "hurts")])
def test_a_planted_lift_is_covered_and_named(seasoned, sign, verdict):
    draw = random.Random(0)
    seasoned.configure(holdout=0.5)
    held_out = run(
        seasoned, 60, lambda advised: float(draw.random() < 0.5 + sign * (0.45 if advised else -0.45))
    )
    lift = seasoned.report().lift
    assert isinstance(lift, Estimate) and lift.low < sign * 0.9 < lift.high
    assert lift.value == pytest.approx(lift.advised.mean_reward - lift.held_out.mean_reward)
    assert (lift.verdict, lift.needed, lift.warning) == (verdict, None, None) and verdict in lift.summary
    # The three that `advise` never saw are in neither arm.
    assert (lift.advised.episodes, lift.held_out.episodes) == (60 - len(held_out), len(held_out))
    assert {each.id for each in seasoned.find_episodes(having=lift.held_out.key).episodes} == held_out
    assert seasoned.report(since=datetime.now(UTC) + timedelta(days=1)).lift.advised.episodes == 0


def test_it_says_how_many_more_it_takes_and_warns_of_an_arm_that_goes_unrated(seasoned):
    draw = random.Random(0)
    seasoned.configure(holdout=0.5)
    run(seasoned, 50, lambda advised: float(draw.random() < 0.5) if advised or draw.random() < 0.3 else None)
    lift = seasoned.report().lift
    assert lift.verdict == "too_early" and f"roughly {lift.needed:,} more episodes" in lift.summary
    assert lift.warning.startswith("Held-out episodes are rated less often")


def test_episodes_count_by_assignment_also_where_there_was_nothing_to_say(policy):
    policy.configure(holdout=0.5)
    assert len(silent(policy, map(str, range(12)))) == 12
    policy.record_steps(Step("any", "thing", 1, episode=str(n), terminated=True) for n in range(12))
    lift = policy.report().lift
    assert lift.advised.rated + lift.held_out.rated == 12 and lift.advised.rated > 2


def test_arms_go_into_an_export_and_go_with_their_episodes(mem, seasoned, tmp_path):
    seasoned.configure(holdout=0.5)
    run(seasoned, 8, float)
    seasoned.advise([REFUND], episode="no turn yet")
    (tmp_path / "copy").mkdir()
    with fresh_config("sqlite", tmp_path / "copy") as config, AgentMemory(config, WordEmbedder()) as copy:
        load(copy, exported(mem))
        assert copy.policy().report().lift == seasoned.report().lift
    for id in ("live-3", "no turn yet"):
        assert id.encode() in exported(mem)
        seasoned.episode(id).delete()
        assert id.encode() not in exported(mem)
