from datetime import timedelta

import pytest

from graphmem.lessons import memrl as experience


def names(lessons):
    return [lesson.experience for lesson in lessons]


def test_feedback_moves_the_utility_toward_the_reward(mem):
    lesson = mem.experience.write("sort a list", "use sorted")
    (after,) = mem.experience.feedback([lesson.id, lesson.id], 1)
    assert (lesson.q, after.q, after.uses) == (0.5, pytest.approx(0.65), 1)
    assert mem.experience.write("sort a list", "use sorted", id=lesson.id) == after


def test_meaning_finds_what_word_overlap_misses(real_mem):
    for intent, lesson, q in [
        ("sort a list of integers", "sorted", 0.58),
        ("sort a list descending", "reverse", 0.62),
        ("fix IndexError in Python", "check the length", 0.24),
        ("optimize slow loop", "vectorise", 0.6),
    ]:
        real_mem.experience.write(intent, lesson, q)
    assert names(real_mem.experience.retrieve("debugging IndexError in code"))[0] == "check the length"


def test_a_failing_lesson_sinks_and_an_unrelated_one_never_rises(mem):
    bad = mem.experience.write("fix the build", "bad")
    mem.experience.write("fix the build", "good")
    mem.experience.write("bake a cake", "unrelated", 1000)
    assert names(mem.experience.retrieve("fix the build")) == ["bad", "good"]
    mem.experience.feedback([bad.id], 0)
    assert names(mem.experience.retrieve("fix the build", q_weight=1)) == ["good", "bad"]
    assert "unrelated" not in names(mem.experience.retrieve("fix the build", epsilon=1))


def test_the_weight_trades_similarity_for_utility(mem):
    mem.experience.write("fix the slow build", "near", 0.1)
    mem.experience.write("fix the slow build on windows today", "useful", 0.9)

    def first(**options):
        return names(mem.experience.retrieve("fix the slow build", top_k_q=1, **options))

    assert [first(q_weight=0), first(q_weight=1)] == [["near"], ["useful"]]
    assert first(q_weight=1, top_k_semantic=1) == ["near"]
    assert {first(epsilon=1, seed=seed)[0] for seed in range(12)} == {"near", "useful"}


def test_a_repeated_request_counts_once(mem):
    lesson = mem.experience.write("intent", "lesson")
    results = [mem.experience.feedback([lesson.id], 1, request_id="r") for _ in range(2)]
    assert results[0] == results[1]
    assert results[1][0].uses == 1


def test_update_q_reaches_exactly_that_intent(mem):
    for intent, lesson in [("fix it", "a"), ("fix it", "b"), ("fix it now", "c")]:
        mem.experience.write(intent, lesson)
    assert names(mem.experience.update_q("fix it", 1)) == ["a", "b"]
    assert [lesson.uses for lesson in mem.experience.retrieve("fix it")] == [1, 1, 0]


def test_a_utility_fades_back_to_the_initial_one(mem, monkeypatch):
    mem.policy("experience").configure(half_life=timedelta(seconds=1))
    lesson = mem.experience.write("intent", "lesson")
    monkeypatch.setattr(experience, "now", lambda: 5_000_000)
    mem.experience.feedback([lesson.id], 1, alpha=1)
    monkeypatch.setattr(experience, "now", lambda: 6_000_000)
    assert mem.experience.retrieve("intent")[0].q == 0.75
    assert mem.experience.feedback([lesson.id], 0, alpha=0.5)[0].q == 0.375


@pytest.mark.parametrize("copies", [4, 12, 150])
def test_copies_of_a_lesson_take_one_place_and_hide_no_other(mem, copies):
    lessons = mem.experience
    for number in range(copies):
        lessons.write("deploy the service to staging", "Retry the deploy.", initial_q=0)
        lessons.write(f"deploy the service to staging ticket {number}", "retry  the deploy.", initial_q=0)
    lessons.write("release the service to the staging cluster", "Run migrations first.", initial_q=1)
    found = lessons.retrieve("deploy the service to staging", q_weight=0.7)
    assert [lesson.experience for lesson in found] == ["Run migrations first.", "Retry the deploy."]


def test_feedback_on_a_lesson_is_not_shrugged_off_by_its_copies(mem):
    lessons = mem.experience
    for text in ["Run it again."] * 9 + ["Seed the generator."]:
        last = lessons.write("fix a flaky test", text)
    (first,) = lessons.retrieve("fix a flaky test", top_k_q=1)
    lessons.feedback([first.id], 0)
    assert lessons.retrieve("fix a flaky test", top_k_q=1)[0].id == last.id != first.id
