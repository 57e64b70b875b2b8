import numpy as np
import pytest

from graphmem import AgentMemory, InvalidInputError, MemoryConfig, export_file, import_file
from graphmem.models.success import rating_scale
from tests.support.chats import CAREFUL, HASTY, REFUND, record_all, reply, user
from tests.support.embedders import WordEmbedder

SCALES = {
    "0 and 1": ([0, 1] * 20, 1),
    "one failure in 200": ([1] * 199 + [0], 1),
    "one success in 200": ([0] * 199 + [1], 1),
    "4 and 5 stars": ([4, 5] * 20, 4),
    "1 to 5 stars": ([1, 2, 3, 4, 5] * 8, 3),
    "1 and 2": ([1, 2] * 20, 2),
    "thumbs": ([-1, 0, 1] * 10, 1),
    "returns": (list(range(-20, -6)) * 5, -13),
}


def scale_of(ratings, success=None):
    return rating_scale(np.array(ratings, float), success)


@pytest.mark.parametrize(("ratings", "success"), SCALES.values(), ids=SCALES)
@pytest.mark.parametrize("stray", [np.nan, 100, -100])
def test_success_is_derived_from_the_ratings_and_a_stray_one_does_not_move_it(ratings, success, stray):
    scale = scale_of([*ratings, stray])
    assert scale.success == success
    assert scale.high == max(ratings) and scale.low >= min(*ratings, 0)


@pytest.mark.parametrize("strays", [[5], [2], [1.9], [-1], [-1.5], [100, -100], [5, 5]])
def test_strays_near_or_far_leave_ones_successes_that_weigh_more_than_zeros(strays):
    scale = scale_of([0, 1] * 20 + strays)
    zero, one = scale.shares(np.array([0.0, 1.0]))
    assert scale.success == 1 and one - zero > 0.5


def test_continuous_scores_keep_their_whole_scale_and_part_near_its_middle():
    scores = np.random.default_rng(0).random(200).tolist()
    assert scale_of(scores)[1:] == (min(scores), max(scores))
    assert all(0.47 < scale_of([*scores, stray]).success < 0.53 for stray in (np.nan, 1.9, 100, -100))


@pytest.mark.parametrize("ratings", [[], [np.nan], [0], [0] * 10, [-7] * 10])
def test_with_no_rating_above_zero_and_none_better_than_another_nothing_succeeded(ratings):
    assert not scale_of(ratings).succeeded(np.array(ratings, float)).any()


@pytest.mark.parametrize(("rare", "success"), [(1, 1), (0, 1), (-100, 1), (5, 5)])
def test_where_all_other_ratings_are_equal_a_rare_one_shows_the_scale(rare, success):
    assert scale_of([1] * 199 + [rare]) == (success, min(rare, 1), max(rare, 1))


def test_a_rating_that_is_set_as_the_success_is_no_stray():
    assert scale_of([0, 1] * 20 + [5], success=5) == (5, 0, 5)


def test_a_stray_rating_changes_neither_advice_nor_verdicts_nor_the_judges_scale(policy):
    record_all(policy, [(CAREFUL, 1), (HASTY, 0)] * 12)
    advice, cost = policy.advise([REFUND], episode="a"), policy.report().habits[0].cost
    record_all(policy, [([user("What are your hours"), reply()], 100)], first=24)
    assert policy.advise([REFUND], episode="b") == advice and "find_order" in advice
    assert policy.find_episodes(verdict="succeeded").total == 13
    assert 0 <= policy.judge(HASTY).value < 0.2 and 0.8 < policy.judge(CAREFUL).value <= 1
    assert policy.report().habits[0].cost == pytest.approx(cost)


def test_the_setting_decides_for_advice_and_the_report_until_it_is_cleared(policy):
    assert policy.report().success is None
    record_all(policy, [(CAREFUL, 5), (HASTY, 4)] * 6)

    def seen():
        is_warned = "Avoid `send_voucher`" in policy.advise([REFUND], episode="new")
        return policy.report().success, policy.find_episodes(verdict="failed").total, is_warned

    assert seen() == (4, 0, False)
    assert policy.configure(success=4.5).success == policy.configure(discount=0.9).success == 4.5
    assert seen() == (4.5, 6, True)
    assert all("rated 4.5 or more" in text for text in (str(policy.report()), policy.report().to_html()))
    assert policy.configure(success=None).success is None
    assert seen() == (4, 0, False)


@pytest.mark.parametrize("bad", ["4", True, float("nan"), float("inf")])
def test_success_must_be_a_finite_number(policy, bad):
    with pytest.raises(InvalidInputError, match="success"):
        policy.configure(success=bad)


def test_the_setting_travels_in_an_export(mem, policy, tmp_path):
    policy.configure(success=-3)
    export_file(mem, tmp_path / "all.jsonl")
    with AgentMemory(MemoryConfig(path=tmp_path / "other.db"), WordEmbedder()) as other:
        import_file(other, tmp_path / "all.jsonl")
        assert other.policy().configure().success == -3


def test_a_huge_stray_among_nothing_but_successes_fails_none_of_them():
    assert scale_of([1] * 20 + [100]) == (1, 1, 1)
