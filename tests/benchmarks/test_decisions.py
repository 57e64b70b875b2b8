import random
from statistics import fmean

import pytest

from benchmarks.chats.logs import HashedWords
from benchmarks.decisions import table
from benchmarks.decisions.baselines import baselines
from benchmarks.decisions.gym_tasks import GymTask
from benchmarks.decisions.rows import Figure
from benchmarks.decisions.runbook import Runbook
from benchmarks.decisions.thin_worlds import ThinWorld
from benchmarks.decisions.worlds import play
from tests.support.histories import chain


def test_the_optima_are_the_known_ones():
    optima = [GymTask(task, 0).world.optimum() for task in ("taxi", "cliff", "blackjack")]
    assert optima == pytest.approx([7.93, -13, -0.0431], abs=1e-3)


@pytest.mark.parametrize(
    ("task", "margin"),
    [
        (GymTask("blackjack", 0), 0.04),
        (Runbook("plain", 0, new_wordings=False), 1.5),
        (ThinWorld(4, 3, 0), 0.4),
    ],
)
def test_the_computed_return_is_what_playing_earns(task, margin):
    draw = random.Random(0)
    earned = [
        sum(s.reward for s in play(task, lambda _: draw.choice(task.world.actions), "")) for _ in range(4000)
    ]
    assert fmean(earned) == pytest.approx(task.world.expected_return(lambda state: [None]), abs=margin)


def test_a_missed_target_is_marked_and_shares_count_from_the_floor():
    figure = Figure("a task", at_least=0.8, relative=True)
    assert "missed" not in table.line(figure, [{"optimum": 10, "plain_model": 7, "graphmem": 8}])
    assert "missed" in table.line(figure, [{"optimum": 10, "plain_model": 9, "graphmem": 7}])
    assert "missed" in table.line(figure, [{"optimum": 10, "floor": 5, "graphmem": 8}])


def test_only_q_learning_joins_episodes_and_only_returns_look_past_the_first_reward():
    log = chain(("start", "slow", -1), ("middle", "fail", 0), episode="1") + chain(
        ("middle", "win", 9), episode="2"
    )
    log += chain(("start", "quick", 1), ("trap", "pay", -5), episode="3") + chain(
        ("start", "quit", 0), episode="4"
    )
    recipes = baselines(log, HashedWords())
    first = {name: rank("start", ["slow", "quick", "quit"])[0] for name, rank in recipes.items()}
    assert first == {
        "copy_nearest": "slow",
        "reward_memory": "quick",
        "by_return": "quit",
        "q_learning": "slow",
    }
