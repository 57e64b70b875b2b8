import pytest

from graphmem import AgentMemory, Question
from tests.support.chats import call, record_all, reply, result, user
from tests.support.embedders import WordEmbedder


def advised(policy, messages, **keywords):
    text = policy.advise(messages, episode="new", **keywords)
    return text.partition("Call `")[2].partition("`")[0] or None


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        ("Yes, please cancel my flight to Boston", "No, please do not cancel my flight to Boston"),
        ("Please don't cancel my flight to Boston", "Please cancel my flight to Boston"),
        ("My parcel from Boston has arrived", "My parcel from Boston has NOT arrived"),
        ("My parcel from Boston arrived", "My parcel from Boston didn't arrive"),
    ],
)
@pytest.mark.parametrize("before", [[], [user("Hello there"), reply("How can I help?")]])
def test_a_message_is_not_taken_for_one_that_it_reverses(policy, stored, asked, before):
    record_all(policy, [([*before, user(stored), call("act"), result()], 1)] * 6)
    assert advised(policy, [*before, user(stored)]) == "act"
    assert advised(policy, [*before, user(asked)]) is None
    assert "act" not in [each.action for each in policy.rank_actions(messages=[*before, user(asked)])]


def test_a_result_is_not_taken_for_one_that_it_reverses(policy):
    start = [user("Replace my kettle"), call("look")]
    record_all(policy, [([*start, result("The kettle is covered"), call("replace"), result()], 1)] * 6)
    assert advised(policy, [*start, result("The kettle is covered")]) == "replace"
    assert advised(policy, [*start, result("The kettle is not covered")]) is None


def test_a_tool_that_the_user_rules_out_is_not_advised_whatever_like_runs_said(policy):
    record_all(policy, [([user("About my flight to Boston: call it off"), call("cancel_flight")], 1)] * 6)
    assert advised(policy, [user("About my flight to Boston: call it off")]) == "cancel_flight"
    assert advised(policy, [user("About my flight to Boston: do not cancel it")]) is None


def test_outcomes_teach_which_words_of_a_request_tell_its_kind(policy):
    """By its words alone, the question is nearer to the runs of the other kind."""
    crops = [f"{crop} {crop}s {crop}y" for crop in ("bean", "melon", "pepper", "leek", "pea", "plum")]
    kinds = {"ripe ready": "harvest", "dry wilting": "water"}
    runs = [([user(f"{crop} {words}"), call(tool)], 1) for crop in crops[1:] for words, tool in kinds.items()]
    record_all(policy, [*runs * 2, *[([user(f"{crops[0]} ripe ready"), call("harvest")], 1)] * 2])
    assert advised(policy, [user(f"{crops[0]} dry wilting")]) == "water"


def test_the_askers_own_failures_outweigh_another_projects_successes(policy):
    chat = [user("Release the new version"), call("push_tag"), result()]
    record_all(policy, [(chat, 0), (chat, 1), (chat, 1), (chat, 1)] * 6)
    for number in range(8):
        policy.record_chat(chat, episode=f"own-{number}", reward=0, context={"project": "engine"})
    assert "failed in 8 of 8" in policy.advise(chat[:1], episode="a", context={"project": "engine"})
    assert policy.best_action(Question(messages=chat[:1], context={"project": "engine"})).count == 8


def test_a_forgotten_run_no_longer_counts(policy):
    chat = [user("Release the new version"), call("push_tag"), result()]
    record_all(policy, [(chat, 1)] * 3)
    assert policy.best_action(messages=chat[:1]).worked == 3
    policy.forget(episodes=["chat-0"])
    assert policy.best_action(messages=chat[:1]).worked == 2


def test_another_process_reads_the_requests_vectors_and_embeds_none_again(mem, config):
    asks = [user(f"Release the new {thing}") for thing in ("version", "image", "package")]
    record_all(mem.policy(), [([ask, call("push_tag"), result()], 1) for ask in asks])
    expected = mem.policy().rank_actions(messages=asks[:1])
    with AgentMemory(config, embedder := WordEmbedder()) as other:
        assert other.policy().rank_actions(messages=asks[:1]) == expected
    assert expected[0].worked == 3
    assert not any("Release" in text for text in embedder.texts)


def test_a_call_is_not_advised_if_the_user_has_just_said_that_they_lack_its_argument(policy):
    opening = [user("Change my flight"), reply("Who are you?")]
    has_an_id = user("My user ID is ann_1, but I don't have the booking ID")
    record_all(policy, [([*opening, has_an_id, call("get_user", user_id="ann_1"), result()], 1)] * 4)
    assert "`get_user`" in policy.advise([*opening, has_an_id], episode="with")
    lacks_it = user("My booking ID is B7, but I don't have the user ID")
    assert policy.advise([*opening, lacks_it], episode="without") == ""


def test_a_signature_that_a_user_repeats_makes_no_turns_alike(policy):
    def signed(text):
        return user(f"{text}\nKind regards from Fairweather Marine Insurance Brokers, accounts department")

    opening = [signed("I have a question."), reply("Go on.")]
    record_all(policy, [([*opening, signed("Cancel it."), call("cancel"), result()], 1)] * 4)
    assert "`cancel`" in policy.advise([*opening, signed("Cancel it.")], episode="same")
    assert policy.advise([*opening, signed("What does it cost?")], episode="other") == ""
