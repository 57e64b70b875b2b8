import random

import pytest

from graphmem.lessons.trial import chance_of, counted, lift_of, open_block
from graphmem.store.lesson_facts import Trial


def course(seed, episodes, rating, trial=None):
    """The trial after each chat. `rating` gets a chance draw, the chat's number and whether it is shown."""
    draw, trial = random.Random(seed), trial or Trial()
    for number in range(episodes):
        if not (chance := chance_of(trial)):
            return
        is_shown = draw.random() < chance
        value = rating(draw.random(), number, is_shown)
        block = open_block(trial, chance)
        yield (trial := counted(trial, block, chance, is_shown=is_shown, rating=value, instead_of=None))


def worth(lift, base=0.5):
    return lambda luck, number, is_shown: float(luck < base + lift * is_shown)


@pytest.mark.parametrize(("lift", "status"), [(0.3, "proven"), (-0.3, "retired")])
def test_a_lesson_that_helps_is_proven_and_one_that_harms_is_retired(lift, status):
    *_, last = course(0, 400, worth(lift))
    assert last.status == status and lift_of(last).low < lift < lift_of(last).high


def test_the_interval_of_a_proven_lesson_never_reaches_zero():
    trials = (trial for seed in range(3) for trial in course(seed, 300, worth(0.3)))
    assert min(lift_of(trial).low for trial in trials if trial.status == "proven") > 0


def test_the_interval_of_a_lesson_worth_nothing_holds_zero_at_every_look():
    lifts = [lift_of(trial) for seed in range(5) for trial in course(seed, 600, worth(0))]
    assert all(lift.low < 0 < lift.high for lift in lifts if lift)


def test_better_times_do_not_pass_for_a_lift():
    def rating(luck, number, is_shown):
        return float(luck < 0.1 + 0.8 * number / 800)

    assert "proven" not in {trial.status for seed in range(3) for trial in course(seed, 800, rating)}


def test_a_proven_lesson_is_seldom_withheld_and_goes_back_on_trial_when_its_lift_fades():
    *_, settled = course(0, 500, worth(0.3))
    assert (chance_of(Trial()), chance_of(settled) >= 0.9) == (0.5, True)
    assert "trial" in (trial.status for trial in course(1, 300, worth(0), settled))


def test_the_scale_of_the_ratings_changes_no_verdict():
    def in_stars(*arguments):
        return 1 + 4 * worth(0.3)(*arguments)

    plain, stars = ([trial.status for trial in course(0, 300, each)] for each in (worth(0.3), in_stars))
    assert plain == stars and plain[-1] == "proven"


def test_a_corrected_rating_leaves_the_lift_as_if_it_had_been_right():
    *_, trial = course(0, 12, worth(0))
    where = open_block(trial, 0.5), 0.5
    wrong, right = (counted(trial, *where, is_shown=True, rating=each, instead_of=None) for each in (1, 0))
    corrected = counted(wrong, *where, is_shown=True, rating=0, instead_of=1)
    assert lift_of(corrected).value == pytest.approx(lift_of(right).value) != lift_of(wrong).value


def test_a_long_trial_takes_no_more_room_than_a_short_one():
    *_, trial = course(0, 2500, worth(0.3))
    assert len(trial.blocks) <= 16
