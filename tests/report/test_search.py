import pytest

from graphmem import InvalidInputError, Step
from tests.support.chats import call, reply, result, user

BILL = [
    user("Hello, it is about the harbour office."),
    user(f"Please pay the bill. {'It has been on my desk. ' * 30}It is from the Café Chandlery."),
    call("read_file", path="invoice_2041.txt"),
    result("line of the invoice\n" * 60 + "Total due: 98 doubloons => 支払い済み"),
    reply("Paid."),
]


@pytest.fixture
def found(policy):
    policy.record_chat(BILL, episode="chat-7", context={"region": "Nordic"})
    policy.record_chat([user("Pay my rent"), reply("Paid.")], episode="other")
    policy.record_steps(
        [
            Step("the harbour is closed", "pay toll", episode="plan"),
            Step("at sea", "sail", outcome="A bill came", episode="plan"),
        ]
    )
    return lambda text: sorted(each.id for each in policy.find_episodes(text=text).episodes)


@pytest.mark.parametrize(
    "text",
    [
        *("doubloons", "DOUBLOONS hello", "chandlery cafe", "doubl", "read_file", "invoice_2041.txt", "=>"),
        *('"pay the bill"', "“total due” harbour", "払い", "nordic paid", "chat-7 paid", 'due"'),
    ],
)
def test_a_chat_is_found_by_any_of_its_words_in_any_order(found, text):
    assert found(text) == ["chat-7"]


def test_a_planners_episode_is_found_by_the_same_rule(found):
    assert (found("bill pay harbour"), found('"harbour is closed" sail')) == (["chat-7", "plan"], ["plan"])


@pytest.mark.parametrize(
    "text", ['"bill the pay"', "doubloons rent", '"doubl"', "pay OR rent", "NEAR(a b) *", "text:pay"]
)
def test_all_words_must_be_there_a_phrase_as_it_stands_and_none_is_syntax(found, text):
    assert found(text) == []


def test_the_step_is_the_first_that_has_a_word(policy, found):
    assert policy.find_episodes(text="paid", context={"region": "Nordic"}).episodes[0].step == 1


def test_too_many_words_are_refused(found):
    with pytest.raises(InvalidInputError, match="in quotes"):
        found(" ".join(f"w{n}" for n in range(65)))


def test_a_summarys_path_names_the_programs_that_a_shell_ran(policy):
    chat = [user("Test it"), call("bash", command="pytest -q"), result(), call("read"), result(), reply()]
    policy.record_chat(chat, episode="shell")
    policy.record_steps([Step("hall", "north", episode="walk", state_key="h1")])
    assert [(each.actions, each.path) for each in policy.find_episodes().episodes] == [
        (["north"], ["north"]),
        (["bash", "read", "respond"], ["pytest", "read", "respond"]),
    ]
