import random

import pytest

from graphmem import AgentMemory, Step
from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, store, user
from tests.support.embedders import WordEmbedder
from tests.support.internals import core_of
from tests.support.lessons import GUESSED, LATE, TO_REFUND, TRACKED, learned, parting, shown


def texts(lessons):
    return [lesson.experience for lesson in lessons]


def test_a_lesson_says_when_what_to_do_what_to_avoid_and_its_evidence(policy):
    lesson = learned(policy)
    assert lesson.experience == (
        f"For a task that involves `refund`: {TO_REFUND} "
        "That worked in 10 of 10 like runs, and other ways in 0 of 10."
    )
    assert (lesson.status, lesson.lift, lesson.policy) == ("trial", None, "experience")
    assert lesson.sources == [f"chat-{number}" for number in range(20)]


def test_reading_the_same_episodes_again_writes_nothing_in_any_process(mem, policy, config):
    lesson = learned(policy)
    before = core_of(mem).store.head("experience").revision
    with AgentMemory(config, WordEmbedder()) as other:
        assert policy.learn() == other.policy().learn() == []
    assert (policy.lessons(), core_of(mem).store.head("experience").revision) == ([lesson], before)


def test_more_of_the_same_runs_join_the_lesson_and_keep_its_utility(mem, policy):
    lesson = learned(policy)
    mem.experience.feedback([lesson.id], 1)
    record_all(policy, parting(), first=20)
    assert policy.learn() == []
    (after,) = policy.lessons()
    assert (after.id, after.q, len(after.sources)) == (lesson.id, pytest.approx(0.65), 40)
    assert "20 of 20" in after.experience


def test_each_kind_of_request_gets_its_own_lesson_and_sees_no_other(policy):
    record_all(policy, parting() + parting(TRACKED, GUESSED))
    policy.configure(lessons="experience")
    assert len(policy.learn()) == 2
    for request, tool in ((REFUND, "find_order"), (LATE, "track_parcel")):
        lines = {line for number in range(12) for line in shown(policy, f"{tool}-{number}", request)}
        assert [tool in line for line in lines] == [True]
    assert not any(shown(policy, f"other-{number}", user("Translate a poem")) for number in range(8))


@pytest.mark.parametrize(
    "rated",
    [
        parting(pairs=2),
        [(CAREFUL, 1), (HASTY, 1)] * 10,
        [(CAREFUL, 1), (CAREFUL, 0), (HASTY, 1), (HASTY, 0)] * 8,
        [(CAREFUL, None), (HASTY, None)] * 10,
        parting(CAREFUL, GUESSED),
    ],
    ids=["too few", "all good", "no difference", "unrated", "a tool marks the harder request"],
)
def test_nothing_is_written_where_like_runs_do_not_part(mem, policy, rated):
    store(policy, *rated)
    assert (policy.learn(), mem.policies()) == ([], ["default"])


def test_ratings_that_are_tosses_of_a_coin_give_no_lesson(policy):
    draw, tools = random.Random(0), [f"tool_{letter}" for letter in "abcdefghijkl"]
    chats = (
        [REFUND, *(part for tool in draw.sample(tools, 3) for part in (call(tool), result())), reply()]
        for _ in range(120)
    )
    record_all(policy, [(chat, draw.randrange(2)) for chat in chats])
    assert policy.learn() == []


def test_a_lesson_names_the_word_of_a_result_on_which_the_right_call_depends(policy):
    def run(seen, tool):
        return [REFUND, call("find_order"), result(f"The lamp is {seen}"), call(tool), result(), reply()]

    cases = [
        ("shipped", "recall", 1),
        ("shipped", "cancel", 0),
        ("waiting", "recall", 0),
        ("waiting", "cancel", 1),
    ]
    policy.configure(examples="full")
    record_all(policy, [(run(seen, tool), rating) for seen, tool, rating in cases] * 10)
    said = " ".join(texts(policy.learn()))
    assert "if `find_order` shows “shipped”, call `recall`" in said
    assert "if `find_order` shows “waiting”, call `cancel`" in said


def test_a_shells_grammar_is_no_choice(policy):
    good, bad = ([REFUND, call("bash", command=each), result(), reply()] for each in ("ls", "ls; if ls; fi"))
    record_all(policy, parting(good, bad))
    assert policy.learn() == []


def test_a_lesson_goes_once_corrected_ratings_no_longer_bear_it_out(policy):
    learned(policy)
    for number in range(1, 20, 2):
        policy.episode(f"chat-{number}").finish(1)
    assert policy.learn() == policy.lessons() == []


def test_a_lesson_that_its_owner_deleted_is_not_written_again(mem, policy):
    mem.reward.delete(learned(policy).id)
    record_all(policy, parting(), first=20)
    assert policy.learn() == policy.lessons() == []


def test_lessons_go_to_the_policy_that_is_configured_and_each_policy_lists_its_own(mem):
    for name, rated in (("refunds", parting()), ("parcels", parting(TRACKED, GUESSED))):
        mem.policy(name).configure(lessons="shared")
        assert learned(mem.policy(name), rated).policy == "shared"
    assert [len(mem.policy(name).lessons()) for name in ("refunds", "parcels", "shared")] == [1, 1, 2]


def test_a_planners_steps_and_an_empty_policy_give_nothing(mem, policy):
    assert (policy.learn(), mem.policies()) == ([], [])
    policy.record_steps(Step("s", "ab"[n % 2], n % 2, episode=str(n), terminated=True) for n in range(30))
    assert policy.learn() == []


def of_users(policy, users):
    request = user("Refund the lamp of Zebulon Quill at Larch Road, order 88213")
    for number, (chat, rating) in enumerate(parting()):
        context = {"user": users[number % len(users)]}
        policy.record_chat([request, *chat[1:]], episode=f"chat-{number}", reward=rating, context=context)


def test_a_lesson_from_a_few_users_quotes_none_of_their_words(policy):
    of_users(policy, ["ann", "bob", "cy"])
    (lesson,) = policy.learn()
    assert not any(word in lesson.intent + lesson.experience for word in ("Zebulon", "Larch", "88213"))
    assert lesson.context == {}


def test_a_lesson_from_one_users_chats_is_that_users_and_hidden_from_others(policy):
    of_users(policy, ["ann"])
    (lesson,) = policy.learn()
    assert "Zebulon" in lesson.experience and lesson.context == {"user": "ann"}

    def sees(name):
        options = {"lessons": "experience", "context": {"user": name}}
        request = user("Refund the lamp of Quill at Larch Road, order 88213")
        return any(shown(policy, f"{name}-{number}", request, **options) for number in range(12))

    assert (sees("ann"), sees("bob")) == (True, False)


def test_a_lesson_that_was_written_unmasked_is_hidden_once_masking_is_back(policy):
    policy.configure(examples="full", lessons="experience")
    of_users(policy, ["ann", "bob", "cy"])
    assert "Zebulon" in policy.learn()[0].experience
    policy.configure(examples="masked")
    assert policy.lessons(to_share=True) == []
    policy.learn()
    assert ["Zebulon" in each for each in texts(policy.lessons(to_share=True))] == [False]


def test_a_call_that_did_not_run_gets_no_credit(policy):
    denied = [REFUND, call("delete_order"), result("[call stopped] Not now"), reply()]
    record_all(policy, parting(denied, HASTY))
    (lesson,) = policy.learn()
    assert "send_voucher" in lesson.experience and "delete_order" not in lesson.experience
