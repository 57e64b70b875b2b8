import random

import pytest

from benchmarks.decisions.books.chatter import CLOSINGS
from graphmem.models.negation import Stance, affirmed, denied, forbidden
from tests.support.histories import run


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("No, please do not cancel my reservation", {"cancel"}),
        ("Don’t cancel it", {"cancel"}),
        ("dont cancel", {"cancel"}),
        ("I do not want you to cancel", {"cancel"}),
        ("The parcel has NOT yet arrived", {"arrived"}),
        ("It is no longer covered", {"covered"}),
        ("Book it without insurance", {"insurance"}),
        ("I cannot log in", {"can"}),
        ("No parcel has arrived", {"arrived"}),
        ("No, cancel it", set()),
        ("No thanks", set()),
        ("Cancel the first, but do not cancel the second", set()),
        ("A knot is nothing", set()),
    ],
)
def test_it_finds_the_word_that_a_text_denies(text, words):
    assert denied(text) == words
    assert words.isdisjoint(affirmed(text))


def test_a_complaint_forbids_nothing():
    assert forbidden("You did not refund me, and I can't cancel") == set()
    assert forbidden("There is no need to refund me, and never cancel") == {"refund", "cancel"}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Truck has NOT arrived at the customer", "Truck has arrived at the customer"),
        ("The build didn’t pass", "The build passed"),
        ("The parcel did not come", "The parcel came"),
        ("The truck is not yet at the depot", "The truck is at the depot"),
        ("The job isn't completely finished", "The job is finished"),
        ("The light is not on", "The light is on"),
        ("The user cannot log in", "The user is logged in"),
        ("The truck failed to arrive", "The truck arrived"),
        ("Nobody answered the phone", "Somebody answered the phone"),
        ("There is no stock left", "There is stock left"),
        ("The door is unlocked", "The door is locked"),
        ("The payment failed", "The payment succeeded"),
        ("arrived: false", "arrived: true"),
    ],
)
def test_states_that_say_the_opposite_reverse_each_other(one, other):
    assert Stance(one).is_reversed_by(other) and Stance(other).is_reversed_by(one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The truck has not arrived", "The truck never arrived"),
        ("The door is not locked", "The door is unlocked"),
        ("The payment did not succeed", "The payment failed"),
        ("No space left on the disk", "Free disk space is low"),
        ("The truck is not at the depot", "The truck has left the depot"),
        ("Users cannot log in", "Login is failing for users"),
        ("The truck has arrived, no problems", "The truck has arrived"),
    ],
)
def test_states_that_agree_in_other_words_do_not(one, other):
    assert not Stance(one).is_reversed_by(other) and not Stance(other).is_reversed_by(one)


@pytest.mark.parametrize("runs", [30, 70])
def test_a_truck_that_has_not_arrived_is_not_told_to_hand_over(real_mem, runs):
    """With 70 runs, the policy is analysed."""
    policy = real_mem.policy()
    for number in range(runs):
        ticket = f"Job {number}: " * (runs > 30)
        arrived = (f"{ticket}Truck has arrived at the customer", "hand over", 20)
        policy.record_steps(run((f"{ticket}Truck is on the highway", "drive on", -1), arrived))
    for text in ("Truck has not arrived at the customer", "Truck hasn't reached the customer"):
        plan = policy.plan(text)
        assert plan is None or plan.steps[0].action == "drive on"
    assert policy.plan("The truck has arrived at the customer's").steps[0].action == "hand over"


@pytest.mark.slow
def test_situations_keep_a_state_and_its_denial_apart(real_mem):
    policy, draw = real_mem.policy(), random.Random(0)
    for number in range(400):
        is_in, action = draw.random() < 0.5, draw.choice(["wait", "hand over"])
        truck = f"the truck has {'' if is_in else 'not '}arrived at the customer"
        text = f"Job {number}: {truck}. {draw.choice(CLOSINGS)}"
        policy.record_steps(run((text, action, float(is_in == (action == "hand over")))))
    asked = [f"Job 7000: the truck has {word}arrived at the customer" for word in ("", "not ")]
    assert [policy.best_action(text).action for text in asked] == ["hand over", "wait"]
    assert policy.analysis().verdicts == ["situations"], policy.analysis().findings[-1]
