"""Logs from which a lesson can be learned, and an agent that tries lessons out."""

import random

from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, user

TO_REFUND = "call `find_order`. Do not call `send_voucher` instead."
LATE = user("Where is my parcel? It is a week late")
TRACKED = [LATE, call("track_parcel"), result("in the depot"), reply()]
GUESSED = [LATE, call("send_apology"), result("sent"), reply()]


def parting(good=CAREFUL, bad=HASTY, pairs=10):
    """Like runs, of which those that go one way succeed, and the others fail."""
    return [(good, 1), (bad, 0)] * pairs


def learned(policy, rated=None, **fields):
    """The one lesson of such a log."""
    record_all(policy, rated or parting(), **fields)
    (lesson,) = policy.learn()
    return lesson


def shown(policy, episode="asker", request=REFUND, **options):
    text = policy.advise([request], episode=episode, **options)
    return [line for line in text.splitlines() if line.startswith("- Lesson: ")]


def play(policy, episodes, worths, *, base=0.5, first=0):
    """Chats whose chance of success is `base`, plus the worth of each text that they are shown."""
    for number in range(first, first + episodes):
        text = policy.advise([REFUND], episode=f"try-{number}", lessons="experience")
        chance = base + sum(worth for lesson, worth in worths.items() if lesson in text)
        rating = int(random.Random(number).random() < chance)
        policy.record_chat([REFUND, reply()], episode=f"try-{number}", reward=rating)


def proven(mem, text="Look the order up first.", **fields):
    """A lesson, written by hand, on which alone success depends. It is tried until that is proven."""
    lesson, policy = mem.experience.write(REFUND["content"], text, **fields), mem.policy()
    for first in range(0, 100, 10):
        play(policy, 10, {"Lesson: ": 1}, base=0, first=first)
        if found := [each for each in policy.lessons("proven") if each.id == lesson.id]:
            return found[0]
    raise AssertionError("It was never proven.")
