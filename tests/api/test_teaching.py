import pytest

from graphmem import GraphmemError, InvalidInputError, Step
from tests.support.chats import CAREFUL, REFUND, store
from tests.support.lessons import TO_REFUND, learned


def test_a_learned_lesson_is_listed_retrieved_and_reported(mem, policy):
    lesson = learned(policy)
    assert TO_REFUND in lesson.experience and len(lesson.sources) == 20
    assert (policy.lessons(), policy.lessons("trial"), policy.lessons("proven")) == ([lesson], [lesson], [])
    assert [each.id for each in mem.experience.retrieve(REFUND["content"])] == [lesson.id]
    report = policy.report()
    assert (report.lessons, report.lessons_summary) == (
        [lesson],
        "1 lesson: 0 proven, 1 on trial and 0 retired.",
    )


def test_the_configured_lessons_are_the_default_of_advise(mem, policy):
    mem.experience.write(REFUND["content"], "Ask for a photo.", policy="tips")
    assert policy.advise([REFUND], episode="a") == ""
    assert policy.configure(lessons="tips").lessons == "tips"
    assert "Ask for a photo." in policy.advise([REFUND], episode="b")
    policy.configure(lessons=None)
    assert policy.advise([REFUND], episode="c") == ""


def test_lessons_come_in_pages_and_those_to_share_are_nobodys_own(mem, policy):
    first = mem.experience.write("refund", "Be brief.")
    second = mem.experience.write("refund", "Write to maria@example.com.", context={"user": "ann"})
    assert (policy.lessons(limit=1), policy.lessons(after=first.id)) == ([first], [second])
    assert (second.context, policy.lessons(to_share=True)) == ({"user": "ann"}, [first])


def test_rules_are_listed_once_each_and_dropped_by_their_ids(policy):
    taught, banned = policy.teach("Be brief.", "a refund", {"desk": 1}), policy.ban("restart")
    assert (taught.kind, taught.text, taught.when, taught.context) == (
        "teach",
        "Be brief.",
        "a refund",
        {"desk": 1},
    )
    assert (banned.kind, banned.action, banned.text) == ("ban", "restart", None)
    assert (policy.ban("restart"), policy.rules()) == (banned, [taught, banned])
    assert [policy.drop_rule(taught.id), policy.drop_rule(taught.id), policy.rules()] == [
        True,
        False,
        [banned],
    ]


def test_renaming_an_action_to_one_that_exists_joins_them(policy):
    policy.record_steps(Step("s", action, 1, episode=action) for action in ("old", "new"))
    assert policy.rename_action("old", "new") == 1
    assert [(each.action, each.episodes) for each in policy.rank_actions("s")] == [("new", 2)]


@pytest.mark.parametrize(
    ("field", "attempt"),
    [
        ("text", lambda policy: policy.teach(" ")),
        ("text", lambda policy: policy.teach("x" * 4001)),
        ("when", lambda policy: policy.ban("a", when="")),
        ("context", lambda policy: policy.ban("a", context=["ann"])),
        ("new", lambda policy: policy.rename_action("refund", "respond")),
        ("status", lambda policy: policy.lessons("good")),
    ],
)
def test_bad_input_is_refused_by_name_and_changes_nothing(policy, field, attempt):
    store(policy, (CAREFUL, 1))
    with pytest.raises(InvalidInputError, match=field):
        attempt(policy)
    assert policy.rules() == [] and policy.episode("chat-0").steps()[1].action == "refund"


def test_a_policy_of_lessons_takes_no_rules_and_one_of_steps_holds_no_lessons(mem, policy):
    mem.experience.write("refund", "Be brief.")
    mem.record_reward("s", "a", 1, policy="steps")
    for attempt in (lambda: mem.policy("experience").ban("a"), lambda: policy.configure(lessons="steps")):
        with pytest.raises(GraphmemError, match="holds"):
            attempt()
