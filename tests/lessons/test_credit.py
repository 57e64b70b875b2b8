import pytest

from graphmem import StoreUnavailableError
from graphmem.lessons import credit
from tests.support.chats import CAREFUL, REFUND, reply, store, user
from tests.support.lessons import play, shown

REQUEST = REFUND["content"]


def rate(policy, episode, rating):
    policy.record_chat([REFUND, reply()], episode=episode, reward=rating)


def first_shown(policy, prefix):
    return next(f"{prefix}{n}" for n in range(50) if shown(policy, f"{prefix}{n}", lessons="experience"))


def test_two_lessons_that_are_always_retrieved_together_are_told_apart(mem, policy):
    worths = {"Look the order up first.": 0.5, "Send a voucher.": -0.5}
    for text in worths:
        mem.experience.write(REQUEST, text)
    play(policy, 130, worths)
    good, bad = policy.lessons()
    assert (good.status, bad.status, good.lift.low > 0 > bad.lift.value) == ("proven", "retired", True)
    lines = [line for number in range(10) for line in shown(policy, f"later-{number}", lessons="experience")]
    assert set(lines) == {'- Lesson: "Look the order up first."'}
    assert [each.id for each in mem.experience.retrieve(REQUEST, q_weight=0)] == [good.id, bad.id]


def test_a_chat_keeps_its_draw_for_all_its_turns_and_only_a_shown_lesson_gets_feedback(mem, policy):
    mem.experience.write(REQUEST, "Look the order up first.")
    store(policy, (CAREFUL, 1))
    times = 0
    for episode in "abcdefghij":
        texts = [policy.advise(CAREFUL[:end], episode=episode, lessons="experience") for end in (1, 3, 5)]
        (is_shown,) = {"Lesson:" in text for text in texts}
        policy.record_chat(CAREFUL, episode=episode, reward=1)
        times += is_shown
    assert 0 < times == policy.lessons()[0].uses < 10


def test_nothing_is_withheld_in_a_policy_with_no_ratings(mem, policy):
    mem.experience.write(REQUEST, "Look the order up first.")
    assert all(shown(policy, episode, lessons="experience") for episode in "abcdefgh")


def test_a_corrected_rating_corrects_the_utility_under_later_feedback(mem, policy):
    lesson = mem.experience.write(REQUEST, "Promise delivery tomorrow.")
    rate(policy, episode := first_shown(policy, "a"), 1)
    mem.experience.feedback([lesson.id], 1)
    policy.episode(episode).finish(0)
    (after,) = policy.lessons()
    assert (after.q, after.uses) == (pytest.approx(0.35 + 0.3 * (1 - 0.35)), 2)


def test_a_credit_that_is_cut_short_is_completed_once_by_rating_again(mem, policy, monkeypatch):
    mem.experience.write(REQUEST, "Look the order up first.")
    episode = first_shown(policy, "a")

    def failing(given):
        raise StoreUnavailableError("The store is away.")

    with monkeypatch.context() as patch, pytest.raises(StoreUnavailableError):
        patch.setattr(credit, "_settling", failing)
        rate(policy, episode, 1)
    rate(policy, episode, 1)
    assert [(each.q, each.uses) for each in policy.lessons()] == [(pytest.approx(0.65), 1)]


def test_lessons_add_at_most_four_lines_and_900_characters_to_a_turn(mem, policy):
    for number in range(8):
        mem.experience.write(REQUEST, f"Guideline {number}. " + "Check it all. " * 6 * number)
    lines = shown(policy, lessons="experience")
    assert 2 <= len(lines) <= 4 and len("".join(lines)) <= 900


def test_a_users_lesson_is_shown_to_nobody_else_and_no_credential_to_anybody(mem, policy):
    text = "Refund maria@example.com first, with the key sk-proj-Zq81hT4mXw92LpB7vNc3RdY6"
    mem.experience.write(REQUEST, text, context={"user": "ann"})
    (own,) = shown(policy, "a", lessons="experience", context={"user": "ann"})
    assert "maria@" in own and "sk-proj" not in own
    assert shown(policy, "b", lessons="experience", context={"user": "bob"}) == []
    assert shown(policy, "c", user(REQUEST), lessons="experience") == []
    found = [
        mem.experience.retrieve(REQUEST, context=each) for each in (None, {"user": "ann"}, {"user": "bob"})
    ]
    assert list(map(len, found)) == [1, 1, 0]
