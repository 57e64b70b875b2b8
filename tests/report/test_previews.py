import pytest

from tests.support.chats import CAREFUL, HASTY, REFUND, call, record_all, reply, result, store, user
from tests.support.coding import HERE, MENDED, MISSING, ran, record
from tests.support.lessons import learned

BROKEN = [REFUND, call("find_order", item="lamp"), result("Error: signed out"), *CAREFUL[1:]]


@pytest.mark.parametrize("asked", [[REFUND], HASTY[:2], CAREFUL[:3]])
def test_the_text_is_the_one_that_advise_gives_and_nothing_is_stored(policy, asked):
    store(policy, *[(CAREFUL, 1), (HASTY, 0)] * 6)
    policy.teach("Be brief.", context={"project": "shop"})
    revision, text = policy.info().revision, policy.preview(asked, context=HERE).text
    assert policy.info().revision == revision
    assert (
        text == policy.advise(asked, episode="new", context=HERE) and "Be brief." in text and "6 of 6" in text
    )


def test_no_trial_withholds_anything_from_a_preview(policy):
    policy.configure(lessons="experience", holdout=0.99)
    lesson = learned(policy)
    for request in ("", " today", " now", " please", " again", " at once"):
        assert lesson.experience in policy.preview([user(REFUND["content"] + request)]).text


@pytest.mark.parametrize("keep", [lambda policy, rated: store(policy, *rated), record_all])
def test_each_action_has_the_very_runs_that_its_counts_are_of(policy, keep):
    keep(policy, [*[(CAREFUL, 1)] * 4, (BROKEN, 1), (CAREFUL, 0), *[(HASTY, 0)] * 6])
    ids = [f"chat-{number}" for number in range(12)]
    found = policy.preview([REFUND])
    assert (found.succeeded, found.failed, found.unrated) == (5, 7, 0)
    assert [(each.action, each.worked, each.failed) for each in found.actions] == [
        (each.action, each.worked, each.failed) for each in policy.rank_actions(messages=[REFUND])
    ]
    careful, hasty = ({run.episode.id: run.outcome for run in each.runs} for each in found.actions)
    assert careful == dict(zip(ids, [*["worked"] * 4, "erred", "failed"], strict=False))
    assert hasty == dict.fromkeys(ids[6:], "failed")
    assert {run.episode.step for run in policy.preview(CAREFUL[:3]).actions[0].runs} >= {1}


def test_the_counts_are_whole_where_the_lists_are_cut(policy):
    record_all(policy, [(CAREFUL, 1)] * 60 + [(CAREFUL, 0)] * 2)
    (only,) = policy.preview([REFUND]).actions
    assert (only.worked, only.failed) == (60, 2)
    assert [run.outcome for run in only.runs] == ["worked"] * 50 + ["failed"] * 2


def test_an_argument_that_decides_makes_two_actions_of_one_tool(policy):
    def refund(method):
        return [REFUND, call("refund", method=method), result(), reply()]

    store(policy, *[(refund("card"), 1), (refund("voucher"), 0)] * 8)
    assert [(each.setting, each.worked) for each in policy.preview([REFUND]).actions] == [
        ('method: "card"', 8),
        ('method: "voucher"', 0),
    ]


def test_with_no_ratings_it_has_the_fix_and_the_commands_that_like_runs_ran(policy):
    record(policy, *MENDED, times=5)
    record(policy, *MISSING, *ran("ls"), times=2)
    found = policy.preview([user("Run the tests of part 9"), *MISSING], context=HERE)
    assert "uv run pytest -q" in found.text and (found.succeeded, found.failed, found.unrated) == (0, 0, 7)
    assert [(each.is_command, each.unrated) for each in found.actions] == [
        (True, 5),
        (True, 2),
    ]
    assert [line.kind for line in found.lines] == ["user", "call", "error"]


def test_nothing_is_like_nonsense_or_like_anything_in_an_empty_policy(policy):
    assert policy.preview([REFUND]).actions == []
    store(policy, *[(CAREFUL, 1), (HASTY, 0)] * 3)
    found = policy.preview([user("purple monkey dishwasher")])
    assert (found.text, found.actions, found.succeeded, found.failed) == ("", [], 0, 0)
