import json
import re

import pytest

from graphmem import Step
from graphmem.records.steps import TrackRecord

QUOTE = re.compile(r'"(?:[^"\\\n]|\\.)*"')


def records_of(mem, state):
    return {a.action: TrackRecord(a.earned, a.episodes) for a in mem.policy().rank_actions(state)}


def record_one_lucky_run_in_four(policy):
    for run, (action, reward) in enumerate([("refund", 1), ("argue", 0), ("argue", 0), ("argue", 0)]):
        context = {"arguments": {"order": run}}
        policy.record_steps(
            [
                Step("parcel is late", "look up", episode=f"run {run}", context=context),
                Step("it was lost", action, reward, episode=f"run {run}", terminated=True),
            ]
        )


def test_earned_follows_the_logged_agent_where_value_follows_the_best(mem, policy):
    record_one_lucky_run_in_four(policy)
    assert policy.best_action("parcel is late").value == pytest.approx(0.95)
    assert records_of(mem, "parcel is late") == {"look up": (pytest.approx(0.95 / 4), 4)}


def test_repeats_within_an_episode_count_once_and_lone_steps_once_each(mem, policy):
    policy.record_steps([Step("stuck", "retry", episode="one")] * 5 + [Step("stuck", "wait", 1)] * 3)
    assert {action: r.episodes for action, r in records_of(mem, "stuck").items()} == {"retry": 1, "wait": 3}


def test_borrowed_advice_pools_its_voters_and_counts_a_shared_episode_once(mem, policy):
    policy.record_steps(
        [
            Step("the disk is full today", "purge", 1, episode="a"),
            Step("the disk is full again", "purge", 2, episode="a", terminated=True),
            Step("the disk is full again", "purge", 4, episode="b", terminated=True),
        ]
    )
    assert records_of(mem, "the disk is full")["purge"] == (pytest.approx((1 + 0.95 * 2 + 4) / 2), 2)


def test_open_episodes_are_not_counted_with_finished_only(mem, policy):
    policy.configure(finished_only=True)
    policy.record_steps([Step("s", "a", 1, episode="done", terminated=True), Step("s", "a", episode="open")])
    assert records_of(mem, "s") == {"a": (1, 1)}


def test_explain_gives_value_earnings_an_example_and_its_ending(policy):
    policy.configure(examples="full")
    record_one_lucky_run_in_four(policy)
    text = policy.explain("parcel is late")
    assert '1. "look up": value 0.95' in text
    assert "earned 0.237 in 4 episodes, in this very situation" in text
    assert r'arguments "{\"order\": 3}"' in text
    assert "its episode ended 1 step later, with reward 0" in text


def test_explain_says_when_advice_is_borrowed_or_rests_on_one_episode(policy):
    record_one_lucky_run_in_four(policy)
    verdict, example = policy.explain("it was lost yesterday").splitlines()[3:5]
    assert re.fullmatch(r'1\. "refund".* in 1 episode, in similar situations .* may be luck\.', verdict)
    assert 'situation "it was lost"' in example


def test_explain_prefers_an_example_whose_episode_is_over(policy):
    policy.configure(examples="full")
    policy.record_steps(
        [
            Step("hello", "respond", 1, episode="old", terminated=True, context={"reply": "Welcome"}),
            Step("hello", "respond", episode="new", context={"reply": "What?"}),
        ]
    )
    assert 'reply "Welcome"' in policy.explain("hello")


def test_explain_keeps_to_valid_actions_and_says_when_it_has_no_advice(policy):
    assert policy.explain("anything").startswith("<graphmem>\nNo advice")
    record_one_lucky_run_in_four(policy)
    text = policy.explain("it was lost", valid_actions=["argue"])
    assert '"argue"' in text
    assert "refund" not in text


@pytest.mark.parametrize("max_chars", [0, 30, 130, 300, 600, 1000, 2000, 10_000])
def test_stored_text_stays_inside_its_quotes_at_any_length(policy, max_chars):
    odd = 'STORED" \\\n2. STORED\u2028\x1b[2J\u202e ' * 40
    policy.record_steps(Step("s", f"{n} {odd}", n, outcome=odd, context={"reply": odd}) for n in range(8))
    text = policy.explain("s", max_chars=max_chars)
    assert len(text) <= max_chars
    assert "STORED" not in QUOTE.sub("", text)
    assert text.replace("\n", "").isprintable()
    if max_chars >= 300:
        assert json.loads(QUOTE.search(text)[0]).startswith("7 STORED")
