import numpy as np
import pytest

from benchmarks.chats import scores

TASKS = np.array([0, 0, 0, 0, 1, 1, 1, 1])
RATINGS = np.array([1, 0, 0, 0, 1, 1, 1, 0.0])


def test_knowing_only_which_task_is_easy_scores_as_chance():
    assert scores.auc(TASKS * 1.0, RATINGS, TASKS) == 0.5
    assert scores.best_of_four(TASKS * 1.0, RATINGS, TASKS) == pytest.approx(0)


def test_a_perfect_judge_keeps_a_success_whenever_there_is_one():
    assert (scores.auc(RATINGS, RATINGS, TASKS), scores.auc(-RATINGS, RATINGS, TASKS)) == (1, 0)
    assert scores.best_of_four(RATINGS, RATINGS, TASKS) == pytest.approx(50)
