import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from graphmem import AgentMemory, MemoryConfig, Step
from graphmem.models import word_usage
from tests.support.chats import REFUND, call, reply, result, user
from tests.support.embedders import WordEmbedder

UNLIKE = [
    "Refund my lamp",
    "Track this parcel",
    "Cancel tomorrow's flight",
    "Print an invoice",
    "Reset a router",
]


def refund(policy, episode, reason="damaged", request=REFUND, **context):
    chat = [request, call("refund", reason=reason), result(), reply("It is on its way to Okafor.")]
    policy.record_chat(chat, episode=episode, reward=1, context=context)


def texts(policy, messages=(REFUND,), **context):
    """What an asker is told."""
    told = policy.explain(messages=messages, context=context)
    told += policy.advise(messages, episode="asking", context=context)
    policy.episode("asking").delete()
    return told


def passed_on(policy):
    report, drawn = policy.report(by="user"), policy.map()
    return "\n".join([str(report), report.to_html(), *(each.label for each in [*drawn.nodes, *drawn.edges])])


def test_a_word_is_shown_once_five_users_have_used_it_and_no_longer_when_one_is_forgotten(policy):
    for number in range(8):
        refund(policy, str(number), user=number % 4)
    assert "reason" in texts(policy, user="new")
    assert "damaged" not in texts(policy, user="new")
    refund(policy, "fifth", user="eve")
    assert "damaged" in texts(policy, user="new")
    policy.forget(context={"user": "eve"})
    assert "damaged" not in texts(policy, user="new")


@pytest.mark.parametrize(
    ("requests", "is_shown"),
    [
        (UNLIKE, True),
        (UNLIKE[:4], False),
        ([f"Refund my lamp {how}" for how in ("now", "soon", "today", "quickly", "again")], False),
        ([f"{request}, I am ann_5120" for request in UNLIKE], False),
    ],
)
def test_where_no_users_are_named_it_takes_five_unlike_requests_that_share_no_id(policy, requests, is_shown):
    for request in requests:
        refund(policy, request, request=user(request))
    assert ("damaged" in texts(policy, [user(UNLIKE[0])])) == is_shown


def test_one_users_unlike_requests_make_no_word_common(policy):
    for request in UNLIKE:
        refund(policy, request, request=user(request), user="ann")
    assert "damaged" not in texts(policy, [user(UNLIKE[0])])


@pytest.mark.parametrize("key", ["user", "customer", "visitor_token"])
def test_a_user_sees_their_own_chats_whole_and_nobody_else_sees_a_reply(policy, key):
    policy.configure(user_key=key)
    for number in range(6):
        refund(policy, str(number), **{key: f"user-{number}"})
    asked = [REFUND, call("refund", reason="damaged"), result()]
    assert "on its way to Okafor" in texts(policy, asked, **{key: "user-5"})
    assert "its way" not in texts(policy, asked, **{key: "another"}) + texts(policy, asked)


def test_one_who_goes_on_under_another_users_episode_id_is_not_taken_for_them(policy):
    chat = [user("Find my notes"), call("bash", command="ls"), result(), call("bash", command="cat Okafor")]
    policy.record_chat(chat, episode="old", reward=1, context={"user": "ann"})
    policy.record_chat(chat[:2], episode="new", context={"user": "ann"})
    assert "Okafor" not in policy.advise(chat[:3], episode="new")
    assert "Okafor" in policy.advise(chat[:3], episode="new", context={"user": "ann"})


def test_the_value_of_an_argument_that_matters_is_shown_only_to_those_who_may_see_it(policy):
    for number, reason in enumerate(["damaged", "late"] * 4):
        chat = [REFUND, call("refund", reason=reason), result()]
        policy.record_chat(chat, episode=str(number), reward=1 - number % 2, context={"user": "ann"})
    assert '{"reason": "damaged"}' in policy.advise([REFUND], episode="a", context={"user": "ann"})
    assert "damaged" not in (told := policy.advise([REFUND], episode="b", context={"user": "bo"}))
    assert "`reason`" in told


def test_a_chat_that_changed_hands_is_neither_users_own(policy):
    chat = [REFUND, call("find", name="Okafor"), result(), call("refund", name="Okafor"), result()]
    policy.record_chat(chat[:3], episode="a", context={"user": "ann"})
    policy.record_chat(chat, episode="a", reward=1, context={"user": "bo"})
    assert "Okafor" not in texts(policy, [REFUND, call("find"), result()], user="bo")


def test_in_a_large_policy_the_steps_most_like_the_quoted_one_count_too(policy, monkeypatch):
    monkeypatch.setattr(word_usage, "_MOST_SAMPLED", 2)
    for number in range(5):
        refund(policy, str(number), user=number)
    assert "damaged" in texts(policy)


def test_runs_of_the_askers_project_outweigh_the_others(policy):
    for number, (project, command) in enumerate([("web", "npm test")] * 3 + [("engine", "cargo test")]):
        chat = [user("Run the tests"), call("bash", command=command), result()]
        policy.record_chat(chat, episode=str(number), reward=1, context={"repo": project})
    policy.configure(project_key="repo")
    assert "`cargo test`" in policy.advise(chat[:1], episode="a", context={"repo": "engine"})
    assert "`npm test`" in policy.advise(chat[:1], episode="b", context={"repo": "docs"})


def test_a_report_is_its_users_own_only_while_all_chats_are_theirs(policy):
    failing = [REFUND, call("refund", name="Okafor"), result("Error: Okafor has no order")]
    for number in range(30):
        policy.record_chat(failing, episode=f"okafor-{number}", reward=0, context={"user": "ann"})
    assert "Okafor has no order" in passed_on(policy)
    refund(policy, "other", user="bo")
    assert "`refund` fails" in passed_on(policy)
    assert "okafor" not in passed_on(policy).lower()


def record_plans(policy, users):
    for number in range(40):
        first = Step("Okafor waits at gate B4471", "retry" if number % 2 else "wait", episode=str(number))
        first.context = {"user": number % users} if users else {}
        middle = Step("Okafor is refused", "ask", episode=str(number), outcome="Okafor left")
        policy.record_steps(
            [first, middle, Step("over", "stop", number % 2, episode=str(number), terminated=True)]
        )
    return passed_on(policy) + policy.explain("is refused")


@pytest.mark.parametrize(
    ("users", "examples", "shown"),
    [
        (0, "masked", {"Okafor"}),
        (4, "masked", set()),
        (5, "masked", {"Okafor", "B4471"}),
        (0, "none", set()),
        (4, "full", {"Okafor", "B4471"}),
    ],
)
def test_a_planners_states_follow_the_rule_where_it_names_users_and_else_lose_ids(
    policy, users, examples, shown
):
    policy.configure(examples=examples)
    text = record_plans(policy, users)
    assert "retry" in text
    assert {word for word in ("Okafor", "B4471") if word in text} == shown
    assert len({node.label for node in policy.map().nodes}) == 5


# Each is a word that the product never says itself. Those that start with "rr" come only in replies.
WORDS = st.sampled_from(["qqa", "qqb", "Qqc", "qq4", "QQE", "qq_f", "qq@g.example", "qqé"])
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
CALLS = st.one_of(
    st.builds(lambda a, b, c: call("book", note=a, seats={b: [c]}), PHRASES, WORDS, WORDS),
    st.builds(
        lambda form, *words: call("bash", command=form.format(*words)),
        st.sampled_from(["git -C {} add {}", "sudo -u {} ls | grep '; {}'", "cat <<END\n{}\n{}\nEND"]),
        WORDS,
        WORDS,
    ),
)
TURNS = st.one_of(
    st.builds(
        lambda made, text, failed: [made, result(f"Error: {text}" if failed else text)],
        CALLS,
        PHRASES,
        st.booleans(),
    ),
    st.builds(lambda said, answer: [reply(f"rrsay {said}"), user(answer)], PHRASES, PHRASES),
)
CHATS = st.builds(
    lambda asked, turns: [user(f"Please book {asked}"), *(message for turn in turns for message in turn)],
    WORDS,
    st.lists(TURNS, min_size=1, max_size=3),
)


def words_of(text):
    return set(re.findall(r"qq(?:@g\.example|\w+)|rrsay", re.sub(r"\\+u00e9", "é", str(text).lower())))


@settings(max_examples=25, phases=[Phase.generate])  # Shrinking so many chats takes minutes.
@given(
    st.lists(st.tuples(st.integers(0, 6), CHATS, st.booleans()), min_size=4, max_size=12), st.integers(0, 7)
)
def test_for_any_chats_of_several_users_no_quote_has_a_word_that_the_rule_does_not_allow(runs, asker):
    runs, used = [*runs, (9, runs[0][1][:3], True)], {}
    with AgentMemory(MemoryConfig(path=":memory:"), WordEmbedder()) as mem:
        policy = mem.policy()
        for number, (name, chat, won) in enumerate(runs):
            policy.record_chat(chat, episode=str(number), reward=int(won), context={"user": name})
            used[name] = used.get(name, set()) | words_of(chat)
        common = {w for w in set().union(*used.values()) if sum(w in own for own in used.values()) >= 5} - {
            "rrsay"
        }
        assert words_of(passed_on(policy)) <= common
        for _, chat, _ in runs[:3]:
            for end in range(1, len(chat), 2):
                allowed = common | used.get(asker, set()) | (words_of(chat[:end]) - {"rrsay"})
                assert words_of(texts(policy, chat[:end], user=asker)) <= allowed


def test_one_unnamed_persons_five_unlike_requests_do_not_make_their_details_common(policy):
    requests = ["Cancel the hotel", "Pay the invoice", "Book a dentist", "Order flowers", "Renew insurance"]
    details = {"first_name": "Annika", "note": "mail annika@example.com", "channel": "postcard"}
    for number, request in enumerate(requests):
        chat = [user(request), call("notify", **details), result(), reply()]
        policy.record_chat(chat, episode=str(number), reward=1)
    text = policy.explain(messages=[user("Cancel the hotel")])
    assert "postcard" in text and "annika" not in text.lower()
