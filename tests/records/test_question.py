from dataclasses import replace

import pytest

from graphmem import InvalidInputError, Question, Step, state_from_messages

CHAT = [{"role": "user", "content": "the parcel is late"}]


@pytest.fixture
def support(policy):
    policy.record_steps(
        [
            Step(state_from_messages(CHAT), "track", -1, episode="1", state_key="late"),
            Step("the parcel is lost", "resend", 5, episode="1", terminated=True),
            Step(state_from_messages(CHAT), "voucher", 1, episode="2", state_key="late", terminated=True),
        ]
    )
    return policy


@pytest.mark.parametrize(
    ("field", "arguments"),
    [
        ("state", {}),
        ("state", {"state": 5}),
        ("state_key", {"state": "s", "state_key": ""}),
        ("messages", {"messages": "hello"}),
        ("valid_actions", {"state": "s", "valid_actions": "abc"}),
        ("horizon", {"state": "s", "horizon": 0}),
    ],
)
def test_a_bad_question_names_its_field_when_it_is_made(field, arguments):
    with pytest.raises(InvalidInputError, match=field) as raised:
        Question(**arguments)
    assert raised.value.field == field


def test_a_text_beside_messages_is_refused():
    with pytest.raises(InvalidInputError, match="messages"):
        Question("the parcel is late", messages=CHAT)


def test_a_question_can_be_asked_again_whatever_becomes_of_its_arguments(support):
    chat = list(CHAT)
    question = Question(messages=chat, valid_actions=iter(["voucher"]))
    chat.clear()
    assert [support.best_action(question).action for _ in range(2)] == ["voucher"] * 2
    assert replace(question, horizon=1).text == state_from_messages(CHAT)


@pytest.mark.parametrize("call", ["rank_actions", "best_action", "successors", "plan"])
def test_a_whole_question_gets_the_answer_that_its_keywords_get(support, call):
    ask = getattr(support, call)
    assert ask(Question(state_key="late", horizon=1)) == ask(state_key="late", horizon=1)
    assert ask(Question(state_key="late", horizon=1)) != ask(state_key="late")
    assert ask(Question(messages=CHAT)) == ask(state_from_messages(CHAT))


def test_explain_act_and_the_immediate_best_take_a_question_too(mem, support):
    question = Question(messages=CHAT, valid_actions=["track"])
    assert support.explain(question) == support.explain(question.text, valid_actions=["track"])
    assert support.episode().act(replace(question, valid_actions=["voucher"])) == "voucher"
    assert mem.reward.get_best_action(Question(state_key="late"), top_k=1) == ("voucher", 1)


def test_a_keyword_replaces_the_questions_own(support):
    question = Question(state_key="late", horizon=1)
    assert support.best_action(question).action == "voucher"
    assert support.best_action(question, horizon=2).action == "track"


def test_valid_actions_restrict_only_the_first_step_of_a_walk(support):
    question = Question(state_key="late", valid_actions=["track"])
    assert [move.action for move in support.plan(question).steps] == ["track", "resend"]
    assert [move.action for move in support.successors(question, depth=2)] == ["track", "resend"]
    assert support.plan(replace(question, valid_actions=[])) is None
