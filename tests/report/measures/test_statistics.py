import numpy as np
import pytest
from scipy.stats import binomtest

from benchmarks.report.lift import looks
from graphmem.report.measures.habits import costly
from graphmem.report.measures.lift import episodes_needed, measure
from graphmem.report.measures.means import tally


@pytest.mark.parametrize(("wins", "size"), [(0, 3), (7, 10), (50, 50)])
def test_the_interval_of_passes_and_failures_is_wilsons(wins, size):
    found = tally(np.array([5.0] * wins + [1.0] * (size - wins) + [np.nan]), (1, 5))
    wilson = binomtest(wins, size).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx((1 + 4 * wilson.low, 1 + 4 * wilson.high), abs=1e-3)
    assert (found.episodes, found.rated) == (size + 1, size)


def test_the_interval_of_graded_ratings_covers_their_mean():
    samples = np.random.default_rng(0).beta(8, 2, (400, 30))
    found = [tally(sample, (0, 1)) for sample in samples]
    assert np.mean([each.low < 0.8 < each.high for each in found]) >= 0.95
    assert np.mean([each.high - each.low for each in found]) < 0.13


def test_shuffled_ratings_show_no_habit_nineteen_times_in_twenty():
    draw, tasks, found = np.random.default_rng(0), np.arange(200) // 8, 0
    for _ in range(100):
        runs, tokens = np.nonzero(draw.random((200, 40)) < 0.15)
        found += any(True for _ in costly(runs, tokens, np.ones(40), (draw.random(200) < 0.5) * 1.0, tasks))
    assert found <= 5


def test_daily_looks_at_no_lift_declare_one_at_most_one_time_in_twenty():
    ours, plain, _ = np.mean([looks(seed, 0.2, 0.7, 0) for seed in range(60)], axis=0)
    assert ours <= 0.05 < plain


def test_a_good_month_under_a_smaller_holdout_is_no_lift():
    held_out = np.append(np.arange(2000) % 2 == 0, np.arange(2000) % 20 == 0)
    ratings, holdouts = np.repeat([0.2, 0.8], 2000), np.repeat([0.5, 0.05], 2000)
    assert ratings[~held_out].mean() - ratings[held_out].mean() > 0.3
    assert measure(ratings, held_out, holdouts).value == pytest.approx(0)


def test_the_episodes_needed_are_about_those_that_bring_the_verdict():
    def after(size):
        places = np.arange(size)
        return measure((places // 2 % 10 < 5 + places % 2) * 1.0, places % 2 == 0, np.full(size, 0.5))

    needed = episodes_needed(after(100), 0.5, 1)
    assert after(int(0.8 * (100 + needed))).radius > 0.1 > after(int(1.2 * (100 + needed))).radius
    assert episodes_needed(after(100), 0.5, 0.5) == pytest.approx(2 * needed, rel=0.1)
